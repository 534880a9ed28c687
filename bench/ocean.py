"""Time the ocean kernels against JAX, on 4.3 million cells in f64, and check that the answers agree.

Both sides read the same arrays, and neither is charged for compiling or loading.
"""

import functools
import importlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from harness import RATE, Bench, Row, main
from ocean_formulas import Arrays, Library, eos_closed_form, eos_quadrature, isoneutral, tke
from ocean_inputs import model_reading, random_inputs, relative_error

jax = importlib.import_module("jax")  # this way mypy gives one verdict, whether JAX is installed or not
Formulas = Callable[[Library, Arrays], Arrays]
SIDE, LEVELS = 323, 41
STEPS, JAX_CALLS = 10, 3
TOLERANCE = 1e-10


@functools.lru_cache(maxsize=1)
def prepare(bench: Bench, kernel: str, formulas: Formulas) -> tuple[Path, Callable[[], Arrays]]:
    """The model and the compiled JAX function, once both have given the same answer."""
    # JAX has no setting for its threads: it starts one for each processor that the process may use.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: bench.threads])
    jax.config.update("jax_enable_x64", True)
    inputs = random_inputs(kernel, (bench.side(SIDE), bench.side(SIDE), LEVELS))
    compiled = jax.jit(functools.partial(formulas, Library(jax.numpy, jax.lax.scan)))
    call = functools.partial(compiled, jax.device_put(inputs))
    expected = call()

    # Looking at a result after every step keeps time tiling from sharing one trip to memory between several.
    pause = f"stop when abs({next(iter(expected))}(x=dx, y=dy, z=dz)) < 0\n"
    model = bench.folder / "ocean.pde"
    model.write_text(model_reading(kernel, inputs, bench.folder) + pause, encoding="utf-8")
    bench.execute(bench.binary, "run", model, "--steps", 1, "--threads", bench.threads, "--quiet", "--out", "out/")
    for name, array in expected.items():
        error = relative_error(np.load(bench.folder / f"out/{name}.npy"), np.asarray(array))
        if not error <= TOLERANCE:
            sys.exit(f"{name} differs by {error:.2g} of its largest value, and only {TOLERANCE:g} is allowed")
    return model, call


def against_jax(kernel: str, formulas: Formulas, bench: Bench) -> tuple[float, float]:
    model, call = prepare(bench, kernel, formulas)
    options = ["--steps", STEPS, "--threads", bench.threads, "--json", "--quiet", "--out", "none"]
    ours = bench.execute(bench.binary, "run", model, *options).summary("cell_updates_per_second")
    start = time.perf_counter()
    for _ in range(JAX_CALLS):
        jax.block_until_ready(call())
    return ours / 1e6, JAX_CALLS * bench.side(SIDE) ** 2 * LEVELS / (time.perf_counter() - start) / 1e6


def row(kernel: str, formulas: Formulas, baseline: str = "JAX") -> Row:
    return Row(functools.partial(against_jax, kernel, formulas), RATE, baseline, "ratio ≥ 3")


ROWS = {
    "eos": row("eos", eos_quadrature, "JAX, the model's quadrature"),
    "eos-closed-form": row("eos", eos_closed_form, "JAX, the original's closed form"),
    "isoneutral": row("isoneutral", isoneutral),
    "tke": row("tke", tke),
}

if __name__ == "__main__":
    main(__doc__, ROWS)
