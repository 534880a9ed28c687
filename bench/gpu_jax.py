"""heat2d.pde or heat3d.pde in JAX, for bench/gpu: gpu_jax.py RANK SIDE STEPS f32|f64."""

import importlib
import json
import sys
import time
from typing import Any


def main(rank: int, side: int, steps: int, precision: str) -> None:
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    index = jax.numpy.indices((side,) * rank, dtype="float64", sparse=True)
    wave = jax.numpy.sin(0.05 * index[0] + 0.3) * jax.numpy.cos(0.03 * index[1])
    if rank == 3:
        wave = wave * jax.numpy.cos(0.04 * index[2])
    start = (0.5 + 0.4 * wave).astype("float" + precision[1:]).block_until_ready()
    inner = (slice(1, -1),) * rank
    sides = (slice(None, -2), slice(2, None))
    neighbours = [(*inner[:axis], side, *inner[axis + 1 :]) for axis in range(rank) for side in sides]

    def step(_: Any, u: Any) -> Any:
        change = 0.1 * (sum(u[neighbour] for neighbour in neighbours) - 2 * rank * u[inner])
        return u + jax.numpy.pad(change, 1)

    run = jax.jit(lambda u: jax.lax.fori_loop(0, steps, step, u, unroll=2)).lower(start).compile()
    began = time.perf_counter()
    end = run(start).block_until_ready()
    rate = side**rank * steps / (time.perf_counter() - began)
    print(json.dumps({"cell_updates_per_second": rate, "power": float((end.astype("float64") ** 2).mean())}))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
