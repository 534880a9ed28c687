"""Time batched products against the better of LIBXSMM (libxsmm-dev) and NumPy, and check that the results agree.

A row of many shapes gives the geometric mean of their rates, or the shape whose ratio is the lowest. LIBXSMM has no
kernels for complex or transposed operands, so those rows compare tilewave.batch.gemm with numpy.matmul, on one thread.
"""

import os
import random
import shlex
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from harness import MODELS, Bench, Row, main

Shape = tuple[int, int, int]
Rates = tuple[float, float]

STREAMED_BYTES = 192 << 20
CACHED_BYTES_A_THREAD = 384 << 10
SECONDS = 0.03


def random_shapes(largest: int, count: int) -> list[Shape]:
    draw = random.Random(largest).randint
    return [(draw(1, largest), draw(1, largest), draw(1, largest)) for _ in range(count)]


@cache
def build(bench: Bench) -> Path:
    program = bench.folder / "gemm"
    ours = ["-Wl,--start-group", *bench.binary.parent.glob("src/**/libtw_*.a"), "-Wl,--end-group"]
    options = ["-O3", "-march=native", "-fopenmp", "-I", MODELS.parent / "include", "-o", program]
    compiler = shlex.split(os.environ.get("CC", "cc"))
    bench.execute(*compiler, *options, MODELS / "gemm.c", *ours, "-lxsmm", "-lxsmmnoblas", "-lm", "-ldl")
    return program


def items_in(size: int, shape: Shape, element: int) -> int:
    m, n, k = shape
    return max(1, size // (element * (m * k + k * n + m * n)))


def in_c(bench: Bench, shape: Shape, dtype: str = "f32", streaming: bool = False) -> Rates:
    blas = next((Path(np.__file__).parents[1] / "numpy.libs").glob("libscipy_openblas*"), None)
    if not blas:
        sys.exit("this needs NumPy from PyPI, which has its own OpenBLAS")
    size = STREAMED_BYTES // bench.shrink if streaming else CACHED_BYTES_A_THREAD
    count = bench.threads * items_in(size, shape, 4 if dtype == "f32" else 8)
    printed = bench.execute(build(bench), blas, dtype, *shape, count, int(streaming), SECONDS).stdout
    ours, *peers = map(float, printed.split())
    return ours, max(peers)


def in_python(bench: Bench, shape: Shape, dtype: str, transposed: bool = False) -> Rates:
    gemm, (m, n, k) = bench.package("tilewave.batch").gemm, shape
    count = items_in(8 << 20, shape, np.dtype(dtype).itemsize)
    draw, is_complex = np.random.default_rng(0).integers, np.dtype(dtype).kind == "c"
    a, b = (draw(-3, 4, (count, *sides, 2)) @ [1, 1j if is_complex else 0] for sides in ((m, k), (k, n)))
    a, b = a.astype(dtype), b.astype(dtype)
    if transposed:
        b = np.ascontiguousarray(b.swapaxes(1, 2)).swapaxes(1, 2)
    results, least = np.empty((2, count, m, n), dtype), [np.inf, np.inf]
    ways: list[Callable[..., object]] = [partial(gemm, threads=1), np.matmul]
    for _ in range(4):
        for way, multiply in enumerate(ways):
            start = time.thread_time()
            multiply(a, b, results[way])
            least[way] = min(least[way], time.thread_time() - start)
    if not np.array_equal(*results):
        sys.exit(f"the results differ for {shape}")
    flops = (8e-9 if is_complex else 2e-9) * count * m * n * k
    return flops / least[0], flops / least[1]


def mean_of(measure: Callable[..., Rates], shapes: Sequence[Shape], bench: Bench) -> list[float]:
    return [statistics.geometric_mean(side) for side in zip(*(measure(bench, shape) for shape in shapes), strict=True)]


def worst_of(measure: Callable[..., Rates], shapes: Sequence[Shape], bench: Bench) -> Rates:
    return min((measure(bench, shape) for shape in shapes), key=lambda rates: rates[0] / rates[1])


def row(
    summary: Callable[..., Sequence[float]], measure: Callable[..., Rates], shapes: Sequence[Shape], peer: str
) -> Row:
    return Row(partial(summary, measure, shapes), "GFLOP/s", peer, "ratio ≥ 1")


BOTH = "LIBXSMM or NumPy"
SMALL, LARGE = random_shapes(32, 16), random_shapes(128, 16)
ROWS = {
    **{f"{side}-cached": row(mean_of, in_c, [(side,) * 3], BOTH) for side in (8, 13, 32, 65, 128)},
    **{f"{side}-streaming": row(mean_of, partial(in_c, streaming=True), [(side,) * 3], BOTH) for side in (8, 32)},
    **{
        f"{dtype}-{name}": row(summary, partial(in_c, dtype=dtype), shapes, BOTH)
        for dtype in ("f32", "f64")
        for name, summary, shapes in (
            ("to-32", mean_of, SMALL),
            ("to-128", mean_of, LARGE),
            ("worst", worst_of, SMALL + LARGE),
        )
    },
    **{
        f"{name}-worst": row(worst_of, measure, [*SMALL[:4], *LARGE[:4], (1, 64, 64), (64, 1, 64)], "NumPy")
        for name, measure in {
            "c64": partial(in_python, dtype="complex64"),
            "c128": partial(in_python, dtype="complex128"),
            "transposed": partial(in_python, dtype="float32", transposed=True),
        }.items()
    },
}

if __name__ == "__main__":
    main(__doc__, ROWS)
