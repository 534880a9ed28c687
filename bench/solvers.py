"""Time the solvers against SciPy, PyAMG and a plain Thomas loop, and check that the answers agree."""

import sys
import time

import numpy as np
import pyamg
import scipy.fft
import scipy.sparse
from numpy.typing import NDArray

from harness import RATE, Bench, Row, main

Array = NDArray[np.float64]
DIRECT_SOLVES = 10
ADI_STEPS = 20


def check_agreement(bench: Bench, expected: Array, tolerance: float) -> None:
    """Compares with the field u that the latest run left in out/."""
    difference = np.abs(np.load(bench.folder / "out/u.npy") - expected).max() / np.abs(expected).max()
    if not difference <= tolerance:
        sys.exit(f"the answers differ by {difference:.2g} of the largest value, and only {tolerance:g} is allowed")


def direct(bench: Bench) -> tuple[float, float]:
    n = bench.side(2048) + 1
    source = np.random.default_rng(0).standard_normal((n, n))
    np.save(bench.folder / "source.npy", source)
    ours = bench.run("poisson", n, "--set", "source=source.npy", "--steps", DIRECT_SOLVES, "--out", "out/")

    # The type-1 sine transform diagonalises the five-point Laplacian with zero edges.
    line = -((2 * (n - 1) * np.sin(np.pi * np.arange(1, n - 1) / (2 * (n - 1)))) ** 2)
    inverse_eigenvalues = 1 / (line[:, None] + line)
    start = time.perf_counter()
    for step in range(DIRECT_SOLVES):
        modes = scipy.fft.dstn((step + 1) * source[1:-1, 1:-1], type=1, workers=bench.threads, overwrite_x=True)
        modes *= inverse_eigenvalues
        u = scipy.fft.idstn(modes, type=1, workers=bench.threads, overwrite_x=True)
    seconds = time.perf_counter() - start

    check_agreement(bench, np.pad(u, 1), 1e-8)
    return DIRECT_SOLVES / ours.summary("seconds"), DIRECT_SOLVES / seconds


def darcy_matrix(n: int) -> scipy.sparse.csr_matrix:
    """The operator of darcy.pde, as G^T K G along each axis: G takes cells to faces, and K holds the faces' k."""
    centres = (np.arange(n) + 0.5) / n
    k = np.pad(1000 ** (np.outer(np.sin(6 * np.pi * centres), np.cos(4 * np.pi * centres)) / 2), 1, mode="edge")
    across_x = 2 / (1 / k[1:, 1:-1] + 1 / k[:-1, 1:-1])
    across_y = 2 / (1 / k[1:-1, 1:] + 1 / k[1:-1, :-1])
    across_x[[0, -1], :] *= 2  # a wall is only half a cell away
    across_y[:, [0, -1]] *= 2
    difference, identity = n * (scipy.sparse.eye(n + 1, n) - scipy.sparse.eye(n + 1, n, -1)), scipy.sparse.eye(n)
    gx, gy = scipy.sparse.kron(difference, identity), scipy.sparse.kron(identity, difference)
    matrix = gx.T @ scipy.sparse.diags(across_x.ravel()) @ gx + gy.T @ scipy.sparse.diags(across_y.ravel()) @ gy
    return scipy.sparse.csr_matrix(matrix)


def against_pyamg(bench: Bench) -> tuple[float, float]:
    """Tilewave's time is that of its whole process, with kernels cached, so none of its set-up goes uncounted.

    PyAMG, which uses one thread, is handed the assembled matrix. Both stop at a relative residual of 1e-8.
    """
    n = bench.side(1000)
    bench.run("darcy", n, "--out", "out/")
    ours = bench.run("darcy", n, "--out", "none")
    matrix = darcy_matrix(n)
    start = time.perf_counter()
    u = pyamg.ruge_stuben_solver(matrix).solve(np.ones(n * n), tol=1e-8, accel="cg")
    seconds = time.perf_counter() - start
    check_agreement(bench, u.reshape(n, n), 1e-6)
    return 1 / ours.seconds, 1 / seconds


def multigrid_scaling(bench: Bench) -> list[float]:
    return [bench.run("darcy", bench.side(side), "--out", "none").summary("seconds") for side in (3163, 1000)]


def adi(bench: Bench) -> tuple[float, float]:
    n = bench.side(256)
    ours = bench.run("adi", n, "--steps", ADI_STEPS, "--out", "out/")
    theirs = bench.execute(bench.compile("thomas"), n, ADI_STEPS, "u.f32")
    check_agreement(bench, np.fromfile(bench.folder / "u.f32", np.float32).reshape(n, n, n).astype(np.float64), 1e-5)
    return ours.summary("cell_updates_per_second") / 1e6, float(theirs.stdout)


ROWS = {
    "direct": Row(direct, "solves/s", "SciPy dstn and idstn", "ratio ≥ 1"),
    "multigrid-scaling": Row(multigrid_scaling, "s", "a tenth of the cells", "ratio ≤ 15"),
    "multigrid": Row(against_pyamg, "solves/s with set-up", "PyAMG Ruge-Stüben with CG", "ratio ≥ 5"),
    "adi": Row(adi, RATE, "thomas.c", "ratio ≥ 3"),
}

if __name__ == "__main__":
    main(__doc__, ROWS)
