"""Time a frame of the adaptive-optics integrator against NumPy, and check that the commands agree.

Both sides are called from Python, a frame at a time, and give the rate of their median frame. The control matrix is
that of the synthetic instrument, cut to 1377 actuators and 2480 slopes.
"""

import functools
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import threadpoolctl
from numpy.typing import NDArray

from harness import Bench, Row, main

Array = NDArray[Any]
ACTUATORS, SLOPES, FRAMES, GAIN, LEAK = 1377, 2480, 2000, 0.4, 0.99


@functools.cache
def package(bench: Bench) -> Any:
    threadpoolctl.threadpool_limits(bench.threads)
    return bench.package("tilewave.ao")


@functools.cache
def control_matrix(bench: Bench, is_random: bool) -> Array:
    if is_random:
        return np.random.default_rng(0).standard_normal((ACTUATORS, SLOPES), np.float32)
    return np.ascontiguousarray(package(bench).Instrument(stars=1).control()[:ACTUATORS, :SLOPES])


def timed(step: Callable[[Array], Array], frames: Array) -> tuple[Array, float]:
    """The last commands, and the median time. The pause lets the other side's threads stop spinning."""
    time.sleep(0.15)
    times = []
    for slopes in frames:
        start = time.perf_counter()
        commands = step(slopes)
        times.append(time.perf_counter() - start)
    return commands, float(np.median(times))


def rates(tolerance: float, is_random: bool, bench: Bench) -> tuple[float, float]:
    control = control_matrix(bench, is_random)
    frames = np.random.default_rng(1).standard_normal((FRAMES // bench.shrink, SLOPES), np.float32)
    loop = package(bench).Loop(control, tolerance=tolerance, gain=GAIN, leak=LEAK, threads=bench.threads)
    scaled, state = np.float32(GAIN) * control, np.zeros(ACTUATORS, np.float32)

    def step(slopes: Array) -> Array:
        np.multiply(state, np.float32(LEAK), out=state)
        return np.asarray(np.subtract(state, scaled @ slopes, out=state))

    (found, ours), (expected, theirs) = timed(loop.step, frames), timed(step, frames)
    difference = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    if not difference <= 2 * tolerance + 1e-5:
        sys.exit(f"the commands differ by {difference:.2g}")
    return 1 / ours, 1 / theirs


def row(tolerance: float, is_random: bool = False) -> Row:
    return Row(functools.partial(rates, tolerance, is_random), "frames/s", "NumPy", "ratio > 1")


ROWS = {"dense": row(0), "1e-4": row(1e-4), "1e-3": row(1e-3), "random-1e-4": row(1e-4, is_random=True)}

if __name__ == "__main__":
    main(__doc__, ROWS)
