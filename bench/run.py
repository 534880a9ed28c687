"""Time the explicit models against plain C loops, and against simpler twins of themselves."""

import tempfile
from pathlib import Path

from harness import RATE, Bench, Row, main

SMALL_SIDE = 64


def against_plain(model: str, side: int, plain_steps: int, goal: float) -> Row:
    """plain.c sweeps memory once a step, so a few steps give its rate."""

    def measure(bench: Bench) -> tuple[float, float]:
        n = bench.side(side)
        return bench.rate(model, n), float(bench.execute(bench.compile("plain"), model, n, plain_steps).stdout)

    return Row(measure, RATE, "plain.c", f"ratio ≥ {goal}")


def against_twin(model: str, twin: str, side: int, baseline: str, goal: float, *twin_options: str) -> Row:
    def measure(bench: Bench) -> tuple[float, float]:
        return bench.rate(model, bench.side(side)), bench.rate(twin, bench.side(side), *twin_options)

    return Row(measure, RATE, baseline, f"ratio ≥ {goal}")


def sweep(bench: Bench) -> tuple[float, float]:
    steps = ["--steps", max(100_000 // bench.shrink**2, 1)]
    batch = bench.rate("heat2d", SMALL_SIDE, *steps, "--sweep", "alpha=0.05:0.2:256")
    return batch, bench.threads * bench.rate("heat2d", SMALL_SIDE, *steps, threads=1)


def cold_start(bench: Bench) -> tuple[float]:
    with tempfile.TemporaryDirectory(dir=bench.folder) as cache:
        return (bench.run("heat2d", SMALL_SIDE, cache=Path(cache)).seconds,)


def warm_start(bench: Bench) -> tuple[float]:
    bench.run("heat2d", SMALL_SIDE)
    return (bench.run("heat2d", SMALL_SIDE).seconds,)


def peak_memory(bench: Bench) -> tuple[float]:
    return (bench.run("heat2d", bench.side(8000)).peak_bytes / 1e6,)


ROWS = {
    "heat2d": against_plain("heat2d", 8000, 20, 2.5),
    "heat3d": against_plain("heat3d", 360, 20, 1.6),
    "aliev": against_plain("aliev", 7000, 20, 2.0),
    "swe": against_plain("swe", 4096, 40, 2.5),
    "wave3d": against_plain("wave3d", 384, 10, 1.15),
    "periodic2d": against_twin("heat2d_periodic", "heat2d", 8000, "walls", 0.85),
    "periodic3d": against_twin("heat3d_periodic", "heat3d", 360, "walls", 0.85),
    "receivers": against_twin("shot", "wave2d", 4000, "no source or receivers", 0.95),
    "zeros": against_twin("wave2d", "wave2d", 4000, "random data", 1, "--set", "scatter=1"),
    "sweep": Row(sweep, RATE, "threads × one member on one thread", "ratio ≥ 0.8"),
    "cold-start": Row(cold_start, "s, whole process with default outputs", "", "< 1"),
    "warm-start": Row(warm_start, "s, whole process with default outputs", "", "< 0.15"),
    "memory": Row(peak_memory, "MB at peak with default outputs", "", "< 620"),
}

if __name__ == "__main__":
    main(__doc__, ROWS)
