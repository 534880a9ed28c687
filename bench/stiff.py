"""Time `stiff` against CVODE at equal error, and a step of Navier-Stokes against an earlier release.

These are rows of solvers.py. TILEWAVE_BASELINE names the earlier release's program; without it, this one stands in.
"""

import json
import sys
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from harness import MODELS, Bench, Row

Array = NDArray[np.float64]
TOLERANCE = 1e-4
EXACT_TOLERANCE = 1e-7


def side_of(axes: int, bench: Bench) -> int:
    return bench.side(20000 if axes == 1 else 256)


def run_stiff(axes: int, bench: Bench, tolerance: float) -> tuple[float, Array]:
    ours = bench.run(f"brusselator{axes}d", side_of(axes, bench), "--tolerance", tolerance, "--out", "out/")
    state = np.stack([np.load(bench.folder / f"out/{name}.npy") for name in "uv"], axis=-1)
    return ours.summary("seconds"), (state[1:-1] if axes == 1 else state).ravel()


def run_cvode(axes: int, bench: Bench, tolerance: float) -> tuple[float, Array]:
    program = bench.folder / "cvode"
    if not program.exists():
        libraries = ["-lsundials_cvode", "-lsundials_nvecopenmp", "-lm"]
        bench.execute("cc", "-O3", "-march=native", "-fopenmp", MODELS / "cvode.c", "-o", program, *libraries)
    seconds = float(bench.execute(program, axes, side_of(axes, bench), tolerance, "state.f64").stdout)
    return seconds, np.fromfile(bench.folder / "state.f64")


@cache
def matching_tolerance(axes: int, bench: Bench) -> float:
    """The tightest of CVODE's tolerances at which its error is still above Tilewave's, so the rounding favours it."""
    exact = run_stiff(axes, bench, EXACT_TOLERANCE)[1]
    error = np.abs(run_stiff(axes, bench, TOLERANCE)[1] - exact).max()
    tolerance = 1e-3
    while np.abs(run_cvode(axes, bench, tolerance / 4)[1] - exact).max() > error:
        tolerance /= 4
        if tolerance < 1e-11:
            sys.exit(f"CVODE does not come within {error:.2g} of Tilewave's answer")
    return tolerance


def against_cvode(axes: int, bench: Bench) -> tuple[float, float]:
    tolerance = matching_tolerance(axes, bench)
    return 1 / run_stiff(axes, bench, TOLERANCE)[0], 1 / run_cvode(axes, bench, tolerance)[0]


def flow_step(model: str, bench: Bench) -> tuple[float, float]:
    runs = [
        bench.run(model, bench.side(128), "--out", "none"),
        bench.earlier().run("navier_stokes_split", bench.side(128), "--out", "none"),
    ]
    energies = [json.loads(run.stdout)["measures"]["energy"] for run in runs]
    if not abs(energies[0] / energies[1] - 1) < 1e-4:
        sys.exit(f"the energies are {energies[0]} and {energies[1]}")
    ours, theirs = (run.summary("steps") / run.summary("seconds") for run in runs)
    return ours, theirs


def flow_memory(model: str, bench: Bench) -> list[float]:
    """The peak of the whole process."""
    return [bench.run(model, bench.side(128), "--steps", 2, "--out", "none").peak_bytes / bench.side(128) ** 3]


BASELINE = "the earlier release, with one projection a step"
ROWS = {
    "stiff-1d": Row(partial(against_cvode, 1), "runs/s", "CVODE with its band solver", "ratio ≥ 2"),
    "stiff-2d": Row(partial(against_cvode, 2), "runs/s", "CVODE with preconditioned GMRES", "ratio ≥ 2"),
    "flow-split": Row(partial(flow_step, "navier_stokes_split"), "steps/s", BASELINE, "ratio ≥ 2"),
    "flow-constraint": Row(
        partial(flow_step, "navier_stokes"), "steps/s, with four projections", BASELINE, "ratio ≥ 2"
    ),
    "flow-memory": Row(partial(flow_memory, "navier_stokes"), "bytes a point", "", "at most 200"),
}
