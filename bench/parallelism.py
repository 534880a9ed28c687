"""Count the parallelism of the tiles that Tilewave plans for many threads, by simulating its scheduler.

Each tile takes a time in proportion to its points, and waits for those that strips.c or slabs.c, in src/backend/cpu,
has it wait for. The figure is the share of the threads' time that is not spent waiting. It knows nothing of the
memory's speed.
"""

import argparse
import heapq
import math
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from harness import MODELS, Bench, open_bench, parse_options, table_head

THREADS = [16, 64, 128]
MOST_QUEUED_STEPS = 256  # A queue is shorter only where each thread has seconds of work.

# Each model's side, its axes, and how far a tile moves back in a step. All have walls.
ROWS = {"heat2d": (8000, 2, 1), "swe": (4096, 2, 1), "heat3d": (360, 3, 1), "wave3d": (384, 3, 4)}
ROWS |= {"aliev": (7000, 2, 1), "wave2d": (4000, 2, 4)}


@dataclass(frozen=True)
class Queue:
    """The time blocks that are queued together. Each has layers of strips, and each strip has tiles."""

    blocks: int
    counts: tuple[int, int, int]  # of tiles in a strip, strips in a layer, and layers
    leads: tuple[int, int, int]  # how many of those the block before must be ahead


def queue_of_strips(name: str, threads: int, steps: int, tile: list[int]) -> Queue:
    side, rank, lag = ROWS[name]
    rows, width, length = [*tile, side][:3]
    span, layers = side + steps * lag, math.ceil((side - 1) / length) if rank == 3 else 1
    blocks = MOST_QUEUED_STEPS // steps
    strips = math.ceil(span / width)
    sharers = blocks if 3 * strips < 2 * threads else 1
    strips = math.ceil(strips * sharers / threads) * threads // sharers
    width = 4 * math.ceil(span / strips / 4)
    reach = (steps + 2) * lag
    leads = (math.ceil(reach / rows), math.ceil(reach / width), math.ceil(reach * layers / span))
    return Queue(blocks, (math.ceil(span / rows), math.ceil(span / width), layers), leads)


def busy_share_in_strips(queue: Queue, threads: int) -> float:
    tiles, across, layers = queue.counts
    order = np.arange(tiles)
    free_at = [0] * threads
    ends: dict[tuple[int, ...], NDArray[np.int64]] = {}  # when each tile of each strip is done
    for block, layer, strip in np.ndindex(queue.blocks, layers, across):
        ready = np.full(tiles, heapq.heappop(free_at))
        for neighbour in (block, layer, strip - 1), (block, layer - 1, strip):
            ready = np.maximum(ready, ends.get(neighbour, 0))
        if block:
            before = ends[block - 1, min(layer + queue.leads[2], layers - 1), min(strip + queue.leads[1], across - 1)]
            ready = np.maximum(ready, before[np.minimum(order + queue.leads[0], tiles - 1)])
        ends[block, layer, strip] = np.maximum.accumulate(ready - order) + order + 1
        heapq.heappush(free_at, int(ends[block, layer, strip][-1]))
    return len(ends) * tiles / (threads * max(free_at))


def busy_share_in_slabs(name: str, threads: int, steps: int, rows: int) -> float:
    """For one strip of one time block. Each slab's tile waits for the same tile of the next slab."""
    side, _, lag = ROWS[name]
    lags = lag * np.arange(steps)[:, None]
    tile_faces = np.clip(np.arange(0, side + steps * lag + rows, rows) - lags, 0, side)
    slab_faces = [-math.inf, *(side * i // threads - lags[-1, 0] // 2 for i in range(1, threads)), math.inf]
    next_ends, finish = np.zeros(tile_faces.shape[1] - 1), 0.0
    for slab in reversed(range(threads)):
        work = np.diff(np.clip(tile_faces, slab_faces[slab] + lags, slab_faces[slab + 1] + lags)).sum(axis=0)
        done = np.cumsum(work)
        next_ends = done + np.maximum.accumulate(np.where(work > 0, next_ends - (done - work), 0).clip(0))
        finish = max(finish, next_ends[-1])
    return side * steps / (threads * finish)


def busy_share(bench: Bench, name: str, threads: int) -> float:
    model = MODELS / f"{name}.pde"
    plan = bench.execute(bench.binary, "check", model, "--set", f"n={ROWS[name][0]}", "--threads", threads).stdout
    found = re.search(r"(\d+) steps? a pass, in tiles of ([\d x]+);", plan)
    assert found, plan
    steps, tile = int(found[1]), [*map(int, found[2].split(" x "))]
    if "a slab each" in plan:
        return busy_share_in_slabs(name, threads, steps, tile[0])
    return busy_share_in_strips(queue_of_strips(name, threads, steps, tile), threads)


def main() -> None:
    options = parse_options(argparse.ArgumentParser(description=__doc__), ROWS)
    print(table_head(["Model", "Side", *(f"{threads} threads" for threads in THREADS)]))
    with open_bench(options) as bench:
        for name in options.rows or ROWS:
            shares = (busy_share(bench, name, threads) for threads in THREADS)
            print(f"| {name} | {ROWS[name][0]} | " + " | ".join(f"{share:.0%}" for share in shares) + " |", flush=True)


if __name__ == "__main__":
    main()
