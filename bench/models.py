"""Time the models of bench/models through the command, C and Python, large and small, beside the machine's limits.

The rate is that of the command's steps. "Peak" is its share of the processor's arithmetic, and "Memory" is its multiple
of the most that a program can reach if it moves each field to and from memory once a step. "Stepping" is the share of
the whole process that the steps take. C and Python give the time of a whole run, as a multiple of the command's.
"""

import argparse
import json
import math
import os
import re
import shlex
import statistics
import sys
import time
import warnings
from functools import cache
from pathlib import Path
from typing import Any

from harness import MODELS, Bench, open_bench, parse_options, print_heading

PATHS = {path.stem: path for path in sorted((MODELS / "models").glob("*.pde"))}
COLUMNS = ["Model", "Million cells/s", "Peak", "Memory", "Stepping", "C", "Python", "Small, ms", "C", "Python"]
SMALL_SIDES = {2: 128, 3: 32}


@cache
def limits(bench: Bench) -> Any:
    return json.loads(bench.execute(bench.binary, "bench", "--json", "--threads", bench.threads).stdout)


@cache
def c_program(bench: Bench) -> Path:
    program, libraries = bench.folder / "model", bench.binary.parent
    flags = [f"-I{MODELS.parent / 'include'}", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-ltilewave"]
    bench.execute(*shlex.split(os.environ.get("CC", "cc")), MODELS / "model.c", "-o", program, *flags)
    return program


def find(pattern: str, text: str) -> list[float]:
    found = re.search(pattern, text)
    assert found, pattern
    return [float(number) for number in found.groups()]


def through_python(bench: Bench, name: str, n: int) -> tuple[float, float]:
    """The seconds and the result."""
    tilewave = bench.package("tilewave")
    start = time.perf_counter()
    simulation = tilewave.load(PATHS[name], n=n, threads=bench.threads)
    simulation.run()
    result = simulation.measure("result")
    return time.perf_counter() - start, result


def one_round(bench: Bench, name: str, n: int) -> list[float]:
    """The rate, the share of the steps, the command's seconds, and those of C and of Python as multiples of them."""
    command = bench.run(f"models/{name}", n, "--out", "none")
    report = json.loads(command.stdout)
    c = bench.execute(c_program(bench), PATHS[name], n, report["steps"], bench.threads)
    python_seconds, python_result = through_python(bench, name, n)
    expected = report["measures"]["result"]
    # C takes whole steps, where the others shorten the last to land on an `until`.
    is_c_right = "until" in PATHS[name].read_text() or math.isclose(float(c.stdout), expected, rel_tol=1e-12)
    if not is_c_right or not math.isclose(python_result, expected, rel_tol=1e-12):
        sys.exit(f"{name} gives {expected}, but {c.stdout.strip()} from C and {python_result} from Python")
    shares = [seconds / command.seconds for seconds in (report["seconds"], c.seconds, python_seconds)]
    return [report["cell_updates_per_second"], shares[0], command.seconds, *shares[1:]]


def medians(bench: Bench, name: str, n: int, rounds: int) -> list[float]:
    bench.run(f"models/{name}", n, "--out", "none", "--steps", 2)  # compiles the kernels
    return [statistics.median(each) for each in zip(*(one_round(bench, name, n) for _ in range(rounds)), strict=True)]


def table_line(bench: Bench, name: str, rounds: int) -> str:
    text = PATHS[name].read_text()
    n = bench.side(int(find(r"param n = (\d+)", text)[0]))
    plan = bench.execute(bench.binary, "check", PATHS[name], "--set", f"n={n}").stdout
    operations, moved = find(r"cost +(\S+) operations and (\S+) bytes", plan)
    peak = limits(bench)["flops_per_second"]["f32" if "precision = f32" in text else "f64"]
    rate, stepping, _, c, python = medians(bench, name, n, rounds)
    cells = [name, f"{rate / 1e6:,.0f}", f"{rate * operations / peak:.0%}"]
    cells += [f"{rate * moved / limits(bench)['bytes_per_second']['triad']:.2f}", f"{stepping:.0%}"]
    cells += [f"{c:.2f}", f"{python:.2f}"]
    small = SMALL_SIDES[max(text.count("\naxis "), 2)]  # A model with one axis has n^2 points.
    _, _, seconds, c, python = medians(bench, name, min(small, n), rounds)
    return "| " + " | ".join([*cells, f"{1e3 * seconds:.0f}", f"{c:.2f}", f"{python:.2f}"]) + " |"


def main() -> None:
    options = parse_options(argparse.ArgumentParser(description=__doc__), PATHS)
    warnings.simplefilter("ignore")  # The command shows the same warnings.
    print_heading(options, COLUMNS)
    with open_bench(options) as bench:
        os.environ["XDG_CACHE_HOME"] = str(bench.folder / "cache")
        for name in options.rows or PATHS:
            print(table_line(bench, name, options.rounds), flush=True)


if __name__ == "__main__":
    main()
