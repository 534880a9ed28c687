"""Time batched float32 products against LIBXSMM (libxsmm-dev), and check that the results have the same bits."""

import os
import shlex
from functools import partial
from pathlib import Path

from harness import MODELS, Bench, Row, main

STREAMED_BYTES = 768 << 20
CACHED_BYTES_A_THREAD = 384 << 10


def build(bench: Bench) -> Path:
    program = bench.folder / "gemm"
    if not program.exists():
        ours = ["-Wl,--start-group", *bench.binary.parent.glob("src/**/libtw_*.a"), "-Wl,--end-group"]
        options = ["-O3", "-march=native", "-fopenmp", "-I", MODELS.parent / "include", "-o", program]
        compiler = shlex.split(os.environ.get("CC", "cc"))
        bench.execute(*compiler, *options, MODELS / "gemm.c", *ours, "-lxsmm", "-lxsmmnoblas", "-lm", "-ldl")
    return program


def rates(side: int, streaming: bool, bench: Bench) -> list[float]:
    moved = STREAMED_BYTES // bench.shrink
    size = moved if streaming else CACHED_BYTES_A_THREAD * bench.threads
    passes = 1 if streaming else max(1, 2 * moved // size)
    printed = bench.execute(build(bench), side, max(1, size // (12 * side * side)), passes).stdout
    return [float(word) for word in printed.split()]


ROWS = {
    f"{side}-{place}": Row(partial(rates, side, place == "streaming"), "GFLOP/s", "LIBXSMM", "ratio ≥ 0.9")
    for side in (8, 32)
    for place in ("streaming", "cached")
}

if __name__ == "__main__":
    main(__doc__, ROWS)
