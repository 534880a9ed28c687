"""Processor time and peak memory when one dimension of a job grows tenfold. Neither should grow more than that.

The kernels are compiled beforehand. That time is the C compiler's, and is spent once, so it is shown but not judged.
"""

import argparse
import os
import shlex
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import MODELS, positive

Job = tuple[str, list[object]]  # a model, and the options of `run`
MOST_GROWTH = 15  # ten, with room for noise and for a grid that has outgrown a cache


def heat(rows: int = 64, columns: int = 64, start: str = "sin(x + y)", source: str = "0") -> str:
    return f"""param k = 0.1
axis x from 0 by 1 cells {rows}
axis y from 0 by 1 cells {columns}
field u = {start}
at walls: u = 0
d(u,t) = k*laplace(u) + {source}
measure total = sum(u)
set method = euler
set dt = 1
"""


def outputs(*names: str) -> list[object]:
    return [word for name in names for word in ("--out", name)]


ALL = outputs("a.nc", "a.csv", "a/")


def balanced_sum(terms: list[str]) -> str:
    half = len(terms) // 2
    return f"({balanced_sum(terms[:half])} + {balanced_sum(terms[half:])})" if half else terms[0]


def points(n: int) -> Job:
    return heat(n, 2000), ["--steps", 20, "--checkpoint", "state", *ALL, "--out", "a.png"]


def steps(n: int) -> Job:
    return heat(), ["--steps", n, *ALL]


def frames(n: int) -> Job:
    return heat(16, 16), ["--steps", n, "--every", 1, *ALL]


def records(n: int) -> Job:
    model = heat(16, 16) + "measure probe = u(x=3, y=4) every 1\nmeasure top = max(u) every 1\n"
    return model, ["--steps", n, "--checkpoint", "state", *ALL]


def receivers(n: int) -> Job:
    model = heat(256, 256) + f"measure line = u(x=linspace(1, 250, {n}), y=linspace(250, 1, {n})) every 1\n"
    return model, ["--steps", 50, *outputs("a.nc", "a/", "a.png")]


def sources(n: int) -> Job:
    terms = [f"sin({i + 1}*t)*delta(x={2 + i * 37 % 251}.3, y={2 + i * 101 % 241}.6)" for i in range(n)]
    return heat(256, 256, source=balanced_sum(terms)), ["--steps", 200, *ALL]


def members(n: int) -> Job:
    return heat(16, 16), ["--steps", 10, "--sweep", f"k=0.1:0.2:{n}", *ALL]


def table_rows(n: int) -> Job:
    with open("table.csv", "w") as table:  # line by line, since a child's peak is at least its parent's
        table.writelines(f"{i},{i / 7},1e-3,-4.5\n" for i in range(n))
    return heat(n, 4, start='load("table.csv")'), ["--steps", 1, "--out", "none"]


def definitions(n: int) -> Job:
    text = "".join(f"param p{i} = {i}\nlet f{i} = p{i}/{n}\n" for i in range(n))
    return text + heat(source=balanced_sum([f"f{i}" for i in range(n)])), ["--steps", 1, *ALL]


def terms(n: int) -> Job:
    return heat(source=balanced_sum([f"1e-6*abs(u - {i}/{n})" for i in range(n)])), ["--steps", 1, *ALL]


def fields(n: int) -> Job:
    text = "".join(f"field v{i} = {i}\nd(v{i},t) = u - v{i}/{i + 2}\n" for i in range(n))
    return heat() + text, ["--steps", 1, "--checkpoint", "state", *ALL]


def measures(n: int) -> Job:
    return heat() + "".join(f"measure m{i} = u(x={1 + 60 * i / n}, y=5)\n" for i in range(n)), ["--steps", 1, *ALL]


USUAL_SIZES: dict[Callable[[int], Job], int] = {
    points: 2000,
    steps: 100_000,
    frames: 1000,
    records: 20_000,
    receivers: 10_000,
    sources: 20,
    members: 200,
    table_rows: 100_000,
    definitions: 2000,
    terms: 100,
    fields: 20,
    measures: 100,
}


def cost(binary: Path, options: list[object]) -> tuple[float, float]:
    """Seconds of processor time, and megabytes at the peak."""
    words = [str(word) for word in (binary, "run", "model.pde", "--quiet", "--threads", 1, *options)]
    _, status, usage = os.wait4(os.posix_spawn(binary, words, os.environ), 0)
    if status != 0:
        sys.exit(f"this failed: {shlex.join(words)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def figures(binary: Path, job: Job) -> tuple[float, float, float]:
    """The run's cost, and the seconds that it takes to start with an empty cache."""
    model, options = job
    Path("model.pde").write_text(model)
    os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(dir=Path.cwd())
    first_start, _ = cost(binary, ["--steps", 0, "--out", "none"])
    return (*cost(binary, options), first_start)


def main() -> None:
    jobs = {job.__name__: job for job in USUAL_SIZES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(jobs)} (default: all)")
    parser.add_argument("--shrink", type=positive, default=1, help="divide the sizes, for a quick trial")
    parser.add_argument("--binary", type=Path, default=MODELS.parent / "build/tilewave")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.rows if name not in jobs]:
        parser.error(f"no row is called {unknown[0]}")
    binary, too_fast = options.binary.resolve(), []
    print("| Row | Size | Seconds | Ratio | MB | Ratio | Seconds to compile and start | Ratio |\n" + "|---" * 8 + "|")
    with tempfile.TemporaryDirectory(prefix="tilewave-bench-") as folder:
        os.chdir(folder)
        for name in options.rows or jobs:
            size = max(USUAL_SIZES[jobs[name]] // options.shrink, 2)
            pairs = list(zip(*(figures(binary, jobs[name](n)) for n in (size, 10 * size)), strict=True))
            cells = [f"{usual:.3g} to {tenfold:.3g} | {tenfold / usual:.1f}" for usual, tenfold in pairs]
            print(f"| {name} | {size} | {' | '.join(cells)} |", flush=True)
            if any(tenfold > MOST_GROWTH * usual for usual, tenfold in pairs[:2]):
                too_fast.append(name)
    if too_fast:
        sys.exit(f"these grew faster than the job: {', '.join(too_fast)}")


if __name__ == "__main__":
    main()
