"""What Python costs: one step a call against many, and a long run against the command line.

It needs NumPy, and the package of the build tree: cmake --build build --target tilewave_shared
"""

import sys
import time
from typing import TYPE_CHECKING

from harness import MODELS, RATE, Bench, Row, main

if TYPE_CHECKING:
    from tilewave import Simulation

CALLS = 20000
LONG_STEPS = 1000


def load(bench: Bench, n: int) -> "Simulation":
    sys.path.insert(0, str(bench.binary.parent / "python"))
    import tilewave

    return tilewave.load(MODELS / "heat2d.pde", n=n, threads=bench.threads)


def seconds(sim: "Simulation", calls: int, steps: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        sim.run(steps=steps)
    return time.perf_counter() - start


def overhead(bench: Bench, holds_view: bool) -> list[float]:
    singly, at_once, calls = load(bench, 64), load(bench, 64), CALLS // bench.shrink
    _view = singly["u"] if holds_view else None
    extra = seconds(singly, calls, 1) - seconds(at_once, 1, calls)
    if (singly["u"] != at_once["u"]).any():
        sys.exit("single steps gave another result")
    return [extra / calls * 1e6]


def long_run(bench: Bench) -> list[float]:
    import numpy as np

    n = bench.side(4096)
    sim = load(bench, n)
    ours = sim["u"].size * LONG_STEPS / seconds(sim, 1, LONG_STEPS)
    theirs = bench.run("heat2d", n, "--steps", LONG_STEPS, "--out", "long/").summary("cell_updates_per_second")
    if (sim["u"] != np.load(bench.folder / "long/u.npy")).any():
        sys.exit("Python and the command line disagree")
    return [ours / 1e6, theirs / 1e6]


ROWS = {
    "step": Row(lambda bench: overhead(bench, False), "extra µs a call, on 64²", "", "under 50"),
    "step-with-view": Row(lambda bench: overhead(bench, True), "extra µs a call, on 64²", "", "under 50"),
    "long-run": Row(long_run, RATE, "command line", "1"),
}

if __name__ == "__main__":
    main(__doc__, ROWS)
