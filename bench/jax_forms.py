"""The three forms of `emit --target jax`, on JAX's default device: `vector` against the cpu back end, and the others
against `vector`. Compilation is not timed. Grids are 4096 across on an accelerator, and 1024 on a processor."""

import functools
import runpy
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from harness import MODELS, RATE, Bench, Row, main

CHECKED_STEPS = 10
FORMS = {
    "vector": [],
    "matrix": ["--form", "matrix"],
    "tiles": ["--form", "tiles"],
    "tiles-bf16": ["--form", "tiles", "--products", "bf16"],
}


def size_of(bench: Bench) -> tuple[int, int]:
    """The side of the grid, and the steps."""
    return (bench.side(1024), 10) if jax.default_backend() == "cpu" else (bench.side(4096), 200)


@functools.cache
def answer(bench: Bench, model: str) -> dict[str, Any]:
    bench.run(model, size_of(bench)[0], "--steps", CHECKED_STEPS, "--out", f"{model}/")
    return {path.stem: np.load(path) for path in (bench.folder / model).glob("*.npy")}


@functools.cache
def compiled(bench: Bench, model: str, form: str) -> Callable[[], Any]:
    """One run of the exported model, which has been compiled and has agreed with the cpu back end."""
    n, steps = size_of(bench)
    path = bench.folder / f"{model}-{form}.py"
    export = [bench.binary, "emit", MODELS / f"{model}.pde", "--set", f"n={n}", "--target", "jax", *FORMS[form]]
    path.write_text(bench.execute(*export).stdout, encoding="utf-8")
    module = runpy.run_path(str(path))
    start = module["init"]()

    def run() -> Any:
        return {name: array.block_until_ready() for name, array in module["run"](start, steps).items()}

    end, expected = module["run"](start, CHECKED_STEPS), answer(bench, model)
    error = max(abs(np.asarray(end[name]) - expected[name]).max() for name in end.keys() & expected.keys())
    if not error < (0.1 if "bf16" in form else 1e-4):
        sys.exit(f"{model} in the form {form} differs from the cpu back end by {error:.3g}")
    print(f"{model}-{form} on {jax.default_backend()}: largest difference {error:.2g}", file=sys.stderr)
    run()
    return run


def rate(bench: Bench, model: str, form: str) -> float:
    n, steps = size_of(bench)
    run = compiled(bench, model, form)
    began = time.perf_counter()
    run()
    return n * n * steps / (time.perf_counter() - began) / 1e6


def row(model: str, form: str) -> Row:
    def measure(bench: Bench) -> tuple[float, float]:
        n, steps = size_of(bench)
        other = bench.rate(model, n, "--steps", steps) if form == "vector" else rate(bench, model, "vector")
        return rate(bench, model, form), other

    return Row(measure, RATE, "the cpu back end" if form == "vector" else "the vector form", "")


if __name__ == "__main__":
    main(__doc__, {f"{model}-{form}": row(model, form) for model in ("heat2d", "wave2d", "swe") for form in FORMS})
