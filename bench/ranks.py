"""Ranks against threads, and the planner against both. `predictions` only prints the table of docs/plan.md."""

import argparse
import json
import sys
from dataclasses import dataclass, replace
from typing import Any

from harness import MODELS, Bench, Finished, open_bench, parse_options, spread, table_head

MPIRUN = MODELS.parent / "tests/mpirun"
SIDES = {"heat2d": 8000, "heat3d": 360}
STEPS = 320
GOAL = 0.85
SHARED_MEMORY_MICROSECONDS = 0.5  # assumed
CLUSTER_SIDES = {"heat2d": 150_000, "heat3d": 3000}
CLUSTER_RANKS = [10, 100, 1000, 10_000, 100_000]
CLUSTER_THREADS = 8
# Each rank runs under this, since the peak of the whole job may be that of mpirun itself.
NOTE_PEAK = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
with open("peaks", "a") as peaks:
    peaks.write(f"{usage.ru_maxrss * 1024}\\n")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Layout:
    ranks: int
    threads: int


def plan(bench: Bench, model: str, n: int, layout: Layout, *figures: object) -> dict[str, Any]:
    options = ["--set", f"n={n}", "--ranks", layout.ranks, "--threads", layout.threads, *figures, "--json"]
    return dict(json.loads(bench.execute(bench.binary, "plan", MODELS / f"{model}.pde", *options).stdout))


def run(bench: Bench, model: str, n: int, layout: Layout) -> Finished:
    launcher = [MPIRUN, "-n", layout.ranks] if layout.ranks > 1 else []
    options = ["--set", f"n={n}", "--steps", STEPS, "--threads", layout.threads, "--out", "none", "--json", "--quiet"]
    peaks = bench.folder / "peaks"
    peaks.unlink(missing_ok=True)
    rank = [sys.executable, "-S", "-c", NOTE_PEAK, bench.binary, "run", MODELS / f"{model}.pde", *options]
    finished = bench.execute(*launcher, *rank)
    return replace(finished, peak_bytes=max(map(int, peaks.read_text().split())))


def figures_for(machine: dict[str, Any], layout: Layout) -> list[object]:
    """Ranks share the memory, and cores if there are too few. A message is a copy, which STREAM counts twice."""
    core = machine["flops_per_second"]["f32"] / max(machine["threads"], layout.ranks * layout.threads)
    memory = machine["bytes_per_second"]["triad"] / layout.ranks
    network = machine["bytes_per_second"]["copy"] / layout.ranks / 2
    rates = ["--core-gflops", core / 1e9, "--memory-bandwidth", memory / 1e9, "--network-bandwidth", network / 1e9]
    return [*rates, "--latency", SHARED_MEMORY_MICROSECONDS]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def lengths(values: list[int]) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(map(str, values))


def compare(bench: Bench, model: str, machine: dict[str, Any], rounds: int) -> None:
    n, threaded, ranked = bench.side(SIDES[model]), Layout(1, bench.threads), Layout(bench.threads, 1)
    runs: dict[Layout, list[Finished]] = {threaded: [], ranked: []}
    for _ in range(rounds):
        for layout, finished in runs.items():
            finished.append(run(bench, model, n, layout))
    for layout in (Layout(ranks, 1) for ranks in (3, 4, 6) if ranks != bench.threads):
        runs[layout] = [run(bench, model, n, layout)]
    powers = {json.loads(one.stdout)["measures"]["power"] for finished in runs.values() for one in finished}
    if len(powers) != 1:
        sys.exit(f"the results of {model} depend on the ranks: {sorted(powers)}")

    print(f"{model}, n = {n}:\n")
    print(
        table_head(["ranks", "threads", "largest block", "ms a step", "predicted", "peak MB a rank", "planned arrays"])
    )
    for layout, finished in runs.items():
        found = plan(bench, model, n, layout, *figures_for(machine, layout))
        print_row(
            f"{layout.ranks}{' (sharing cores)' * (layout.ranks > bench.threads)}",
            layout.threads,
            lengths(found["largest_block"]),
            spread([1e3 * one.summary("seconds") / STEPS for one in finished]),
            f"{1e3 * found['predicted_step']:#.3g}",
            f"{finished[-1].peak_bytes / 1e6:.0f}",
            f"{found['bytes'] / 1e6:.0f}",
        )
    ratios = [a.summary("seconds") / b.summary("seconds") for a, b in zip(runs[threaded], runs[ranked], strict=True)]
    print(f"\n{bench.threads} ranks run at {spread(ratios)} of the rate of as many threads. The goal is {GOAL}.\n")


def print_predictions(bench: Bench) -> None:
    times = ["compute", "exchange", "sync", "step"]
    print(table_head(["model", "ranks", "largest block", "steps a pass", "GB a rank", *times, "efficiency"]))
    for model, n in CLUSTER_SIDES.items():
        plans = {ranks: plan(bench, model, n, Layout(ranks, CLUSTER_THREADS)) for ranks in CLUSTER_RANKS}
        fewest = CLUSTER_RANKS[0]
        for ranks, found in plans.items():
            print_row(
                f"{model}, n = {n:,}" if ranks == fewest else "",
                f"{ranks:,}",
                lengths(found["largest_block"]),
                found["steps_a_pass"],
                f"{found['bytes'] / 1e9:.3g}{'' if found['fits'] else ', too many'}",
                *(f"{1e3 * found[f'predicted_{time}']:.3g}" for time in times),
                f"{fewest * plans[fewest]['predicted_step'] / (ranks * found['predicted_step']):.0%}",
            )


def main() -> None:
    options = parse_options(argparse.ArgumentParser(description=__doc__), [*SIDES, "predictions"])
    models = [name for name in options.rows or SIDES if name in SIDES]
    with open_bench(options) as bench:
        if models:
            machine = json.loads(bench.execute(bench.binary, "bench", "--threads", bench.threads, "--json").stdout)
            print(f"Median (range) of {options.rounds} rounds. Peak memory includes the program and MPI.\n")
            for model in models:
                compare(bench, model, machine, options.rounds)
        if not options.rows or "predictions" in options.rows:
            print_predictions(bench)


if __name__ == "__main__":
    main()
