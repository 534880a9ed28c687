"""Runs the two sides of each comparison in turn, for several rounds, and prints a Markdown table.

Taking turns exposes both sides to the same load from the rest of the machine, so ratios are taken round by round.
"""

import argparse
import importlib
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

MODELS = Path(__file__).resolve().parent
RATE = "million cell updates/s"


@dataclass(frozen=True)
class Finished:
    stdout: str
    seconds: float
    peak_bytes: int

    def summary(self, key: str) -> float:
        return float(json.loads(self.stdout)[key])


@dataclass(frozen=True)
class Bench:
    """Runs programs in a scratch folder, which also holds the kernel cache."""

    binary: Path
    threads: int
    shrink: int
    folder: Path

    def side(self, full: int) -> int:
        return max(full // self.shrink, 32)

    def earlier(self) -> "Bench":
        """With the earlier release's program, which TILEWAVE_BASELINE names. Without it, this one stands in."""
        return replace(self, binary=Path(os.environ.get("TILEWAVE_BASELINE", self.binary)).resolve())

    def package(self, module: str) -> Any:
        """Imports a module of the Python package that was built beside the program."""
        folder = str(self.binary.parent / "python")
        if folder not in sys.path:
            sys.path.insert(0, folder)
        return importlib.import_module(module)

    def execute(self, *command: object, cache: Path | None = None) -> Finished:
        words = [str(word) for word in command]
        env = {"OMP_NUM_THREADS": str(self.threads), "XDG_CACHE_HOME": str(cache or self.folder / "cache")}
        start = time.perf_counter()
        with subprocess.Popen(words, cwd=self.folder, env=os.environ | env, stdout=subprocess.PIPE, text=True) as child:
            assert child.stdout
            stdout = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            sys.exit(f"exit status {child.returncode} from {shlex.join(words)}")
        return Finished(stdout, time.perf_counter() - start, usage.ru_maxrss * 1024)

    def compile(self, name: str) -> Path:
        program, compiler = self.folder / name, shlex.split(os.environ.get("CC", "cc"))
        if not program.exists():
            self.execute(*compiler, "-O3", "-march=native", "-fopenmp", MODELS / f"{name}.c", "-o", program, "-lm")
        return program

    def run(self, model: str, n: int, *options: object, threads: int = 0, cache: Path | None = None) -> Finished:
        common = ["--set", f"n={n}", "--threads", threads or self.threads, "--json", "--quiet"]
        return self.execute(self.binary, "run", MODELS / f"{model}.pde", *common, *options, cache=cache)

    def rate(self, model: str, n: int, *options: object, threads: int = 0) -> float:
        return self.run(model, n, "--out", "none", *options, threads=threads).summary("cell_updates_per_second") / 1e6


@dataclass(frozen=True)
class Row:
    """`measure` runs one round, and gives Tilewave's figure and then the baseline's, if the row has one."""

    measure: Callable[[Bench], Sequence[float]]
    unit: str
    baseline: str
    goal: str


def spread(values: Sequence[float]) -> str:
    def rounded(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"

    return f"{rounded(statistics.median(values))} ({rounded(min(values))} to {rounded(max(values))})"


def table_line(name: str, row: Row, rounds: Sequence[Sequence[float]]) -> str:
    figures = [spread(side) for side in zip(*rounds, strict=True)]
    figures += [spread([ours / theirs for ours, theirs in rounds])] if row.baseline else ["", ""]
    return "| " + " | ".join([name, row.unit, row.baseline, *figures, row.goal]) + " |"


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options(parser: argparse.ArgumentParser, rows: Collection[str]) -> argparse.Namespace:
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(rows)} (default: all)")
    parser.add_argument("--threads", type=positive, default=2, help="for both sides (default: 2)")
    parser.add_argument("--rounds", type=positive, default=3, help="(default: 3)")
    parser.add_argument("--shrink", type=positive, default=1, help="divide the sides of the grids, for a quick trial")
    parser.add_argument("--binary", type=Path, default=MODELS.parent / "build/tilewave")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.rows if name not in rows]:
        parser.error(f"no row is called {unknown[0]}; choose from {', '.join(rows)}")
    if not options.binary.is_file():
        parser.error(f"{options.binary} is missing: run make")
    return options


@contextmanager
def open_bench(options: argparse.Namespace) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory(prefix="tilewave-bench-") as folder:
        yield Bench(options.binary.resolve(), options.threads, options.shrink, Path(folder))


def table_head(columns: Sequence[str]) -> str:
    return "| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|"


def print_heading(options: argparse.Namespace, columns: Sequence[str]) -> None:
    shrunk = f" Grids are shrunk by {options.shrink}, so the goals do not apply." if options.shrink > 1 else ""
    print(f"Median (range) of {options.rounds} rounds on {options.threads} threads.{shrunk}\n")
    print(table_head(columns), flush=True)


def print_table(options: argparse.Namespace, bench: Bench, rows: Mapping[str, Row]) -> None:
    print_heading(options, ["Row", "Unit", "Against", "Tilewave", "Baseline", "Ratio", "Goal"])
    for name, row in rows.items():
        print(table_line(name, row, [row.measure(bench) for _ in range(options.rounds)]), flush=True)


def main(description: str | None, rows: Mapping[str, Row]) -> None:
    options = parse_options(argparse.ArgumentParser(description=description), rows)
    with open_bench(options) as bench:
        print_table(options, bench, {name: rows[name] for name in options.rows or rows})
