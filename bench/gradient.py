"""The cost of a gradient in forward runs, for one acoustic shot and its misfit.

The rows `once` time the whole commands `gradient` and `run`. The rows `again` time one more evaluation through the C
library, as `fit` makes it, against the stepping of `run`. In those, `fits` has all its tape in memory, and `tenth` may
keep a tenth of that. The rows `c` and `python` time one whole gradient through those interfaces, from reading the model
to having the derivative, against the command."""

import ctypes
import json
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from harness import MODELS, Bench, Finished, Row, main

Array = NDArray[np.float64]

MOST_EVALUATIONS = 60


@dataclass(frozen=True)
class Shot:
    model: str
    sides: tuple[tuple[str, int], ...]
    steps: int
    receivers: int


SHOTS = {
    "small": Shot("gradient2d.pde", (("nx", 128), ("nz", 96)), 400, 12),
    "2d": Shot("gradient2d.pde", (("nx", 2301), ("nz", 751)), 400, 575),
    "3d": Shot("gradient3d.pde", (("n", 200),), 80, 160),
}


class Options(ctypes.Structure):
    _fields_ = (("backend", ctypes.c_char_p), ("threads", ctypes.c_int), ("defaults", ctypes.c_void_p * 8))


class AdjointOptions(ctypes.Structure):
    _fields_ = (
        ("of", ctypes.c_char_p),
        ("outputs", ctypes.c_void_p * 2),
        ("wrt", ctypes.POINTER(ctypes.c_char_p)),
        ("wrt_count", ctypes.c_int),
        ("given_and_sweeps", ctypes.c_void_p * 4),
        ("memory", ctypes.c_double),
        ("defaults", ctypes.c_void_p * 8),
    )


class Costs(ctypes.Structure):
    _fields_ = (
        ("members", ctypes.c_int),
        ("steps", ctypes.c_int64),
        ("repeated_steps", ctypes.c_int64),
        ("bytes_and_seconds", ctypes.c_double * 4),
    )


@cache
def params(bench: Bench, shot: Shot) -> Mapping[str, object]:
    """Saves a record of noise for the shot to match, and gives the model's params."""
    record = np.random.default_rng(0).normal(scale=1e-3, size=(shot.steps + 1, 1 + shot.receivers))
    record[:, 0] = np.linspace(0, 1, shot.steps + 1)
    path = bench.folder / f"traces{shot.receivers}.npy"
    np.save(path, record)
    sides = {name: max(bench.side(side), 96) for name, side in shot.sides}
    return {**sides, "steps": shot.steps, "receivers": shot.receivers, "traces": path}


def command(bench: Bench, shot: Shot, *words: object) -> Finished:
    settings = [f"--set={name}={value}" for name, value in params(bench, shot).items()]
    options = ["--threads", bench.threads, "--json", "--quiet", "--out", "none"]
    return bench.execute(bench.binary, words[0], MODELS / shot.model, *words[1:], *settings, *options)


def gradient(bench: Bench, shot: Shot, *options: object) -> Finished:
    return command(bench, shot, "gradient", "--of", "misfit", "--wrt", "c", *options)


@cache
def whole_tape(bench: Bench, shot: Shot) -> float:
    """Its bytes. This also compiles the kernels of both commands, and checks that they agree."""
    found, expected = gradient(bench, shot), json.loads(command(bench, shot, "run").stdout)["measures"]["misfit"]
    assert math.isclose(found.summary("value"), expected, rel_tol=1e-4)
    return found.summary("unbounded_bytes")


def once(shot: Shot, bench: Bench) -> tuple[float, float]:
    whole_tape(bench, shot)
    return gradient(bench, shot).seconds, command(bench, shot, "run").seconds


@contextmanager
def adjoint_of(bench: Bench, shot: Shot, memory: float) -> Iterator[tuple[ctypes.CDLL, ctypes.c_void_p]]:
    os.environ["XDG_CACHE_HOME"] = str(bench.folder / "cache")
    library = ctypes.CDLL(str(bench.binary.parent / "libtilewave.so"))
    library.tw_adjoint_latest_costs.restype = Costs
    model, adjoint = ctypes.c_void_p(), ctypes.c_void_p()
    assert library.tw_model_load(bytes(MODELS / shot.model), ctypes.byref(model), None) == 0
    for name, value in params(bench, shot).items():
        assert library.tw_model_set_param(model, name.encode(), str(value).encode(), None) == 0
    options = Options(threads=bench.threads)
    asked = AdjointOptions(of=b"misfit", wrt=(ctypes.c_char_p * 1)(b"c"), wrt_count=1, memory=memory)
    assert library.tw_adjoint_create(model, *map(ctypes.byref, (options, asked, adjoint)), None) == 0
    library.tw_model_destroy(model)
    yield library, adjoint
    library.tw_adjoint_destroy(adjoint)


def again(shot: Shot, share: float, bench: Bench) -> tuple[float, float]:
    """An adjoint takes the memory for its whole tape only once it has been run often enough for that to pay."""
    with adjoint_of(bench, shot, share * whole_tape(bench, shot)) as (library, adjoint):

        def evaluate() -> float:
            start = time.perf_counter()
            assert library.tw_adjoint_evaluate(adjoint, ctypes.byref(ctypes.c_double()), None) == 0
            return time.perf_counter() - start

        for _ in range(MOST_EVALUATIONS):
            evaluate()
            if share < 1 or not library.tw_adjoint_latest_costs(adjoint).repeated_steps:
                return evaluate(), command(bench, shot, "run").summary("seconds")
    raise RuntimeError("the adjoint never kept its whole tape")


def through_c(shot: Shot, bench: Bench) -> tuple[float, Array]:
    sides = [int(str(params(bench, shot)[name])) for name, _ in shot.sides]
    value, derivative = ctypes.c_double(), np.empty(sides if len(sides) > 1 else 3 * sides)
    with adjoint_of(bench, shot, 0) as (library, adjoint):
        assert library.tw_adjoint_evaluate(adjoint, ctypes.byref(value), None) == 0
        count = ctypes.c_int64(derivative.size)
        assert library.tw_adjoint_derivative(adjoint, b"c", ctypes.c_void_p(derivative.ctypes.data), count, None) == 0
    return value.value, derivative


def through_python(shot: Shot, bench: Bench) -> tuple[float, Array]:
    os.environ["XDG_CACHE_HOME"] = str(bench.folder / "cache")
    given = {name: str(value) for name, value in params(bench, shot).items()}
    find = bench.package("tilewave").gradient
    value, derivatives = find(MODELS / shot.model, of="misfit", wrt="c", params=given, threads=bench.threads)
    return value, derivatives["c"]


def against_command(shot: Shot, find: Callable[[Shot, Bench], tuple[float, Array]], bench: Bench) -> Sequence[float]:
    whole_tape(bench, shot)
    start = time.perf_counter()
    value, derivative = find(shot, bench)
    seconds = time.perf_counter() - start
    expected = gradient(bench, shot)
    assert value == expected.summary("value")
    assert derivative.any()
    return seconds, expected.seconds


ROWS = {}
for key, each in SHOTS.items():
    ROWS[f"{key}-once"] = Row(partial(once, each), "s", "run", "")
    ROWS[f"{key}-c"] = Row(partial(against_command, each, through_c), "s", "the command", "")
    ROWS[f"{key}-python"] = Row(partial(against_command, each, through_python), "s", "the command", "")
    ROWS[f"{key}-again-fits"] = Row(partial(again, each, 1.1), "s", "run's steps", "ratio ≤ 3")
    ROWS[f"{key}-again-tenth"] = Row(partial(again, each, 0.1), "s", "run's steps", "ratio ≤ 5")

if __name__ == "__main__":
    main(__doc__, ROWS)
