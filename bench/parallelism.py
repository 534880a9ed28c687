"""Count the parallelism of the tiles that Tilewave plans for many threads, by simulating its scheduler.

Each tile takes a time in proportion to its points, and waits for those that src/backend/cpu/tiles.c has it wait for.
The figure is the share of the threads' time that is not spent waiting. It knows nothing of the memory's speed.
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


def plan_queue(bench: Bench, name: str, threads: int) -> Queue:
    side, rank, lag = ROWS[name]
    model = MODELS / f"{name}.pde"
    plan = bench.execute(bench.binary, "check", model, "--set", f"n={side}", "--threads", threads).stdout
    found = re.search(r"(\d+) steps? a pass, in tiles of ([\d x]+);", plan)
    assert found, plan
    steps, (rows, width, length) = int(found[1]), [*map(int, found[2].split(" x ")), side][:3]
    span, layers = side + steps * lag, math.ceil((side - 1) / length) if rank == 3 else 1
    blocks = MOST_QUEUED_STEPS // steps
    reach = (steps + 2) * lag
    if width >= side - 1:  # Each thread takes whole rows, in a time block of its own.
        return Queue(
            math.ceil(blocks / threads) * threads, (math.ceil(span / rows), 1, 1), (math.ceil(reach / rows), 0, 0)
        )
    strips = math.ceil(span / width)
    sharers = blocks if 3 * strips < 2 * threads else 1
    strips = math.ceil(strips * sharers / threads) * threads // sharers
    width = 4 * math.ceil(span / strips / 4)
    leads = (math.ceil(reach / rows), math.ceil(reach / width), math.ceil(reach * layers / span))
    return Queue(blocks, (math.ceil(span / rows), math.ceil(span / width), layers), leads)


def busy_share(queue: Queue, threads: int) -> float:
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


def main() -> None:
    options = parse_options(argparse.ArgumentParser(description=__doc__), ROWS)
    print(table_head(["Model", "Side", *(f"{threads} threads" for threads in THREADS)]))
    with open_bench(options) as bench:
        for name in options.rows or ROWS:
            shares = (busy_share(plan_queue(bench, name, threads), threads) for threads in THREADS)
            print(f"| {name} | {ROWS[name][0]} | " + " | ".join(f"{share:.0%}" for share in shares) + " |", flush=True)


if __name__ == "__main__":
    main()
