"""Time the explicit models against their peers, and against simpler twins of themselves.

The row "peers" stands for all of the first kind, and "twins" for all of the second.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness import RATE, Bench, Row, open_bench, parse_options, print_heading, print_table, table_head
from peers import chart, report
from peers.contest import contest, started
from peers.rows import MODELS, PEERS, ROOT

SMALL_SIDE = 64
PUBLISHED, SCRATCH = ROOT / "docs/speed.json", ROOT / "build/speed.json"


def against_twin(model: str, twin: str, side: int, baseline: str, goal: float, *twin_options: str) -> Row:
    def measure(bench: Bench) -> tuple[float, float]:
        return bench.rate(model, bench.side(side)), bench.rate(twin, bench.side(side), *twin_options)

    return Row(measure, RATE, baseline, f"ratio ≥ {goal}")


def sweep(bench: Bench) -> tuple[float, float]:
    steps = ["--steps", max(100_000 // bench.shrink**2, 1)]
    batch = bench.rate("heat2d", SMALL_SIDE, *steps, "--sweep", "alpha=0.05:0.2:256")
    return batch, bench.threads * bench.rate("heat2d", SMALL_SIDE, *steps, threads=1)


def cold_start(bench: Bench) -> tuple[float]:
    with tempfile.TemporaryDirectory(dir=bench.folder) as cache:
        return (bench.run("heat2d", SMALL_SIDE, cache=Path(cache)).seconds,)


def warm_start(bench: Bench) -> tuple[float]:
    bench.run("heat2d", SMALL_SIDE)
    return (bench.run("heat2d", SMALL_SIDE).seconds,)


def peak_memory(bench: Bench) -> tuple[float]:
    return (bench.run("heat2d", bench.side(8000)).peak_bytes / 1e6,)


TWINS = {
    "periodic2d": against_twin("heat2d_periodic", "heat2d", 8000, "walls", 0.85),
    "periodic3d": against_twin("heat3d_periodic", "heat3d", 360, "walls", 0.85),
    "receivers": against_twin("shot", "wave2d", 4000, "no source or receivers", 0.95),
    "zeros": against_twin("wave2d", "wave2d", 4000, "random data", 1, "--set", "scatter=1"),
    "sweep": Row(sweep, RATE, "threads × one member on one thread", "ratio ≥ 0.8"),
    "cold-start": Row(cold_start, "s, whole process with default outputs", "", "< 1"),
    "warm-start": Row(warm_start, "s, whole process with default outputs", "", "< 0.15"),
    "memory": Row(peak_memory, "MB at peak with default outputs", "", "< 620"),
}

GROUPS = {"peers": list(MODELS), "twins": list(TWINS)}


def peer_list(text: str) -> list[str]:
    names = text.replace("py-pde", "pde").split(",")
    if unknown := [name for name in names if name not in PEERS]:
        raise argparse.ArgumentTypeError(f"no peer is called {unknown[0]!r}; choose from {', '.join(PEERS)}")
    return [peer for peer in PEERS if peer in names]


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=peer_list, default=list(PEERS), help=f"(default: {','.join(PEERS)})")
    parser.add_argument(
        "--seconds", type=float, default=0.4, help="a peer's sample, and half Tilewave's (default: 0.4)"
    )
    parser.add_argument("--merge", action="store_true", help="keep the JSON's other rows and peers")
    parser.add_argument("--redraw", action="store_true", help="only print the JSON's table and draw its chart")
    parser.add_argument(
        "--json",
        type=Path,
        help="the figures, beside which the chart is drawn as .svg "
        "(default: docs/speed.json for a whole run, --merge and --redraw, and otherwise build/speed.json)",
    )
    options = parse_options(parser, [*MODELS, *TWINS, *GROUPS])
    options.rows = list(dict.fromkeys(row for name in options.rows or GROUPS for row in GROUPS.get(name, [name])))
    is_whole = set(options.rows) >= set(MODELS) and options.peers == list(PEERS) and options.shrink == 1
    options.json = options.json or (PUBLISHED if is_whole or options.merge or options.redraw else SCRATCH)
    if not 0 < options.seconds < 3600:
        parser.error("--seconds must be above 0, and under an hour")
    if options.json.suffix != ".json" or not options.json.parent.is_dir():
        parser.error(f"{options.json} must end in .json, and be in a folder that exists")
    return options


def finish(figures: report.Figures, path: Path) -> None:
    chart.draw(figures, path.with_suffix(".svg"))
    print("", report.LEGEND, *report.absences(figures["rows"]), f"See {path} and its .svg.\n", sep="\n")


def against_peers(options: argparse.Namespace, bench: Bench, names: Sequence[str]) -> bool:
    """Tells whether all the answers agreed."""
    figures, all_agree = report.begin(bench, options.peers), True
    if options.merge:
        report.take_over(figures, options.json)
    print_heading(options, report.COLUMNS)
    with started(bench, options.peers) as remotes:
        for name in names:
            row = contest(bench, name, remotes, options.rounds, options.seconds)
            all_agree &= not any("disagrees" in entry for entry in row["peers"].values())
            report.record(figures, name, row, options.json)
            print(report.table_line(name, row), flush=True)
    finish(report.load(options.json), options.json)
    return all_agree


def redraw(path: Path) -> None:
    figures = report.load(path)
    print(
        table_head(report.COLUMNS), *(report.table_line(name, row) for name, row in figures["rows"].items()), sep="\n"
    )
    finish(figures, path)


def main() -> None:
    options = read_options()
    if options.redraw:
        redraw(options.json)
        return
    # XLA has no setting for its threads, and takes every core that it is allowed.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    models = [name for name in options.rows if name in MODELS]
    twins = {name: TWINS[name] for name in options.rows if name in TWINS}
    with open_bench(options) as bench:
        all_agree = not models or against_peers(options, bench, models)
        if twins:
            print_table(options, bench, twins)
    if not all_agree:
        sys.exit("A peer's answer differs from Tilewave's.")


if __name__ == "__main__":
    main()
