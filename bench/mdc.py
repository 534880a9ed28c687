"""Time seismic convolution, deconvolution and Marchenko redatuming against PyLops, and check that the answers agree.

PyLops has its fastest settings: single precision throughout, SciPy's FFT on all the threads, and a stored adjoint.
Check that OPENBLAS_CORETYPE does not hold NumPy to an older processor.
Making the operators is not timed. Rows that end in `dense` keep the kernel whole, and the others compress it to 1e-3.
"""

import functools
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pylops
import threadpoolctl
from numpy.typing import NDArray

import tlr_inputs
from harness import Bench, Row, main

Array = NDArray[Any]
SAMPLES, FREQUENCIES, DT, DR, ITERATIONS = 255, 60, 0.004, 400.0, 5
LEAST_SECONDS, LONG_SECONDS = 0.2, 2


@functools.cache
def package(bench: Bench) -> Any:
    threadpoolctl.threadpool_limits(bench.threads)
    return bench.package("tilewave.mdc")


@functools.cache
def survey(bench: Bench) -> tuple[Array, Array, Array]:
    """768 sources and 512 receivers, up to 58 Hz."""
    hertz = [f / (SAMPLES * DT) for f in range(FREQUENCIES)]
    return tlr_inputs.seismic_kernel(hertz, min(2 * bench.shrink, 8))


@functools.cache
def compressed(bench: Bench, tolerance: float) -> Any:
    kernel, sources, receivers = survey(bench)
    return package(bench).compress(kernel, tolerance, sources=sources, receivers=receivers, threads=bench.threads)


@functools.lru_cache(maxsize=1)
def peer(bench: Bench, sides: int) -> Any:
    kernel = survey(bench)[0] * np.float32(np.sqrt(SAMPLES) * DT * DR)
    options = {"fftengine": "scipy", "usematmul": True, "prescaled": True, "workers": bench.threads}
    return pylops.waveeqprocessing.MDC(kernel, SAMPLES, sides, **options)


def timed(work: Callable[[], Array]) -> tuple[Array, float]:
    """The result, and the least time. The pause lets the other side's threads stop spinning."""
    time.sleep(0.15)
    times: list[float] = []
    while sum(times) < (LONG_SECONDS if len(times) < 3 else LEAST_SECONDS):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def compare(ours: Callable[[], Array], theirs: Callable[[], Array], tolerance: float) -> tuple[float, float]:
    (found, our_time), (expected, their_time) = timed(ours), timed(theirs)
    difference = np.linalg.norm(found.ravel() - expected.ravel()) / np.linalg.norm(expected)
    if not difference <= 5 * tolerance + 1e-3:
        sys.exit(f"the answers differ by {difference:.2g}")
    return 1 / our_time, 1 / their_time


def rates(task: str, sides: int, tolerance: float, bench: Bench) -> tuple[float, float]:
    options = {"dt": DT, "dr": DR, "nt": SAMPLES, "nv": sides, "two_sided": True, "threads": bench.threads}
    ours, theirs = package(bench).Operator(compressed(bench, tolerance), **options), peer(bench, sides)
    x = np.random.default_rng(0).standard_normal(ours.dims, np.float32)
    y = ours.convolve(x)
    if task == "apply":
        return compare(lambda: ours.correlate(ours.convolve(x)), lambda: theirs.H @ (theirs @ x.ravel()), tolerance)
    if task == "causal":
        mask = np.ones(ours.dims, np.float32)
        mask[: SAMPLES // 2] = 0
        theirs = theirs @ pylops.Diagonal(mask.ravel(), dtype="float32")
    return compare(
        lambda: ours.invert(y, ITERATIONS, causal=task == "causal")[0],
        lambda: pylops.optimization.basic.cgls(theirs, y.ravel(), niter=ITERATIONS, tol=0)[0],
        tolerance,
    )


def marchenko_rates(points: int, bench: Bench) -> tuple[float, float]:
    """A line of 201 stations over three reflectors. Both times include making the windows."""
    mdc, t, line = package(bench), DT * np.arange(250), 10.0 * np.arange(200 // bench.shrink + 1)

    def ricker(delay: Array) -> Array:
        square = (np.pi * 20 * (t - delay[..., None])) ** 2
        return np.asarray((1 - 2 * square) * np.exp(-square), np.float32)

    offsets = line[:, None] - line
    r = sum(a * ricker(np.hypot(offsets, 2 * z) / 2000) for z, a in ((150, 0.1), (330, -0.08), (700, 0.06)))
    times = np.hypot(line[:, None] - np.linspace(0, line[-1], points), 500) / 2000
    direct = ricker(times)
    kernel = mdc.compress(r, 0, frequencies=120, two_sided=True, threads=bench.threads)
    ours = mdc.Operator(kernel, dt=DT, dr=10, nv=points, scale="physical", threads=bench.threads)
    scaled = np.fft.rfft(np.pad(r, [(0, 0), (0, 0), (249, 0)]))[..., :120] * (DT * 10)
    spectra = np.ascontiguousarray(scaled.transpose(2, 0, 1), np.complex64).transpose(1, 2, 0)
    options = {"prescaled": True, "fftengine": "scipy", "dtype": "float32", "kwargs_fft": {"workers": bench.threads}}
    theirs = pylops.waveeqprocessing.Marchenko(spectra, DT, 250, 10, toff=0.04, **options)
    return compare(
        lambda: ours.marchenko(times, ITERATIONS, direct=np.moveaxis(direct, -1, 0), offset=0.04).green_up,
        lambda: np.moveaxis(
            theirs.apply_multiplepoints(times, direct, greens=True, usematmul=True, iter_lim=ITERATIONS)[2], -1, 0
        ),
        0,
    )


def row(task: str, sides: int, tolerance: float) -> Row:
    baseline = "PyLops MDC and its adjoint" if task == "apply" else "PyLops CGLS"
    return Row(functools.partial(rates, task, sides, tolerance), "runs/s", baseline, "ratio ≥ 2")


ROWS = {
    f"{task}-{sides}{ending}": row(task, sides, tolerance)
    for sides in (1, 4, 16, 128)
    for task in ("apply", "invert", "causal")
    for ending, tolerance in (("", 1e-3), ("-dense", 0))
} | {"marchenko-16-dense": Row(functools.partial(marchenko_rates, 16), "runs/s", "PyLops Marchenko", "ratio ≥ 2")}

if __name__ == "__main__":
    main(__doc__, ROWS)
