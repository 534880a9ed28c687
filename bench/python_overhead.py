"""What Python costs: one step a call against many, reading a value, and each call against the command line.

It needs ffmpeg, xarray and netCDF4, and the package of the build tree: cmake --build build --target tilewave_shared
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from harness import MODELS, RATE, Bench, Row, main

if TYPE_CHECKING:
    from tilewave import Simulation

CALLS = 20000
LONG_STEPS = 1000
SHORT_STEPS = 10
MODEL = MODELS / "heat2d.pde"


def load(bench: Bench, n: int, **keywords: object) -> "Simulation":
    sim: Simulation = bench.package("tilewave").load(MODEL, n=n, threads=bench.threads, **keywords)
    return sim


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


def milliseconds(work: Callable[[], object]) -> float:
    """Of the second call, since the first may import a library or compile kernels."""
    work()
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1e3


def step_and_read(bench: Bench) -> list[float]:
    sim = load(bench, bench.side(4096))
    view = sim.view("u")

    def steps(reads: bool) -> None:
        for _ in range(SHORT_STEPS):
            sim.run(steps=1)
            if reads:
                view[5, 5]

    return [milliseconds(partial(steps, reads)) / SHORT_STEPS for reads in (True, False)]


def run_dataset(bench: Bench, n: int, **keywords: object) -> object:
    return bench.package("tilewave").run(
        MODEL, n=n, steps=SHORT_STEPS, threads=bench.threads, as_dataset=True, **keywords
    )


# Each call is made on a simulation that has taken its steps. Beside it are the options with which the command gives a
# user the same thing.
CALLS_AND_OPTIONS: dict[str, tuple[Callable[[Bench, "Simulation", int], object], list[str]]] = {
    "load": (lambda bench, _, n: load(bench, n), ["--out", "none"]),
    "reset": (lambda _, sim, __: sim.reset(), ["--out", "none"]),
    "param": (lambda _, sim, n: sim.params.update(n=n), ["--out", "none"]),
    "copy": (lambda _, sim, __: sim.copy(), ["--out", "none", "--checkpoint", "theirs.state"]),
    "checkpoint": (
        lambda bench, sim, _: sim.checkpoint(bench.folder / "ours.state"),
        ["--out", "none", "--checkpoint", "theirs.state"],
    ),
    "history": (lambda _, sim, __: sim.history, ["--out", "records.csv"]),
    "to_xarray": (lambda _, sim, __: sim.to_xarray(), ["--out", "fields/"]),
    "plot": (lambda _, sim, __: sim.plot(), ["--out", "figure.png"]),
    "animate": (lambda _, sim, __: sim.animate(steps=SHORT_STEPS, every=2), ["--every", "2", "--out", "movie.mp4"]),
    "measures": (lambda _, sim, __: sim.measures, ["--out", "none"]),
    "run": (lambda bench, _, n: run_dataset(bench, n), ["--out", "result.nc"]),
}


def beside_command(name: str, side: int, bench: Bench) -> list[float]:
    n, (work, options) = bench.side(side), CALLS_AND_OPTIONS[name]
    sim = load(bench, n)
    sim.run(steps=SHORT_STEPS)

    def command() -> None:
        for earlier in bench.folder.glob("*.state"):
            earlier.unlink()
        bench.run("heat2d", n, "--steps", SHORT_STEPS, *options)

    theirs = milliseconds(command)
    return [milliseconds(lambda: work(bench, sim, n)), theirs]


# The calls that take a model and not a simulation, with the words of the same command.
TOOLS: dict[str, tuple[Callable[..., object], list[str]]] = {
    "check": (lambda tilewave, n: tilewave.check(MODEL, n=n), ["check"]),
    "emit": (lambda tilewave, n: tilewave.emit(MODEL, "c", n=n), ["emit", "--target", "c"]),
}


def beside_tool(name: str, side: int, bench: Bench) -> list[float]:
    n, (work, words) = bench.side(side), TOOLS[name]
    theirs = milliseconds(lambda: bench.execute(bench.binary, *words, MODEL, "--set", f"n={n}"))
    return [milliseconds(partial(work, bench.package("tilewave"), n)), theirs]


ROWS = {
    "step": Row(lambda bench: overhead(bench, False), "extra µs a call, on 64²", "", "under 50"),
    "step-with-view": Row(lambda bench: overhead(bench, True), "extra µs a call, on 64²", "", "under 50"),
    "long-run": Row(long_run, RATE, "command line", "1"),
    "step-and-read": Row(step_and_read, "ms a step, on 4096²", "no read", "1"),
    **{
        f"{name}-{side}": Row(partial(beside_command, name, side), "ms", "command line, 10 steps", "at most 1")
        for name in CALLS_AND_OPTIONS
        for side in (64, 2048)
    },
    **{
        f"{name}-{side}": Row(partial(beside_tool, name, side), "ms", "command line", "at most 1")
        for name in TOOLS
        for side in (64, 2048)
    },
}

if __name__ == "__main__":
    main(__doc__, ROWS)
