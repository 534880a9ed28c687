"""Time ordinary models that the main benchmark lacks, against an earlier release.

TILEWAVE_BASELINE names that release's program; without it, this one stands in.
"""

import json
import math
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness import RATE, Bench, Finished, Row, main

PLATE = "axis x from 0 to 1 cells {n}\naxis y from 0 to 1 cells {n}\n"
DIFFUSION = "at walls: u = 0\nd(u,t) = 0.1*laplace(u)\nset method = euler\nset dt = 1\nmeasure result = max(u)\n"

MODELS = {
    "adaptive": PLATE
    + """field u = 0.5*sin(9*x)*cos(7*y) + 0.3*sin(40*x*y)
at walls: dn(u) = 0
d(u,t) = laplace(u) + 100*(u - u^3)
set until = 150/{n}^2
measure result = mean(u*u)
""",
    "stop": PLATE
    + """field u = sin(pi*x)*sin(pi*y)
at walls: u = 0
d(u,t) = laplace(u)
stop when max(u) < exp(-2*pi^2*200/{n}^2)
set method = euler
set dt = 0.2/{n}^2
measure result = mean(u*u)
""",
    "reduction": PLATE
    + """field u = 1 + 0.5*sin(2*pi*x)*sin(2*pi*y)
at walls: dn(u) = 0
d(u,t) = -u*d(u,x) + dx*laplace(u)
set method = rk4
set dt = 0.15*dx/max(abs(u))
set steps = 200
measure result = mean(u*u)
""",
    "narrow": "axis x from 0 by 1 points 250*{n}\naxis y from 0 by 1 points 8\nfield u = sin(pi*y/7)\nset steps = 512\n"
    + DIFFUSION,
    "line": "axis x from 0 by 1 points 15000*{n}\nfield u = 1\nset steps = 256\n" + DIFFUSION,
}

PULSE = """axis x from 0 by 1 points {n}
axis y from 0 by 1 points {n}
axis z from 0 by 1 points {n}
field c = 0.3 + 0.1*z/{n}
field p = exp(-((x - {n}/2)^2 + (y - {n}/2)^2 + (z - {n}/2)^2)/9)
at walls: p = 0
d(p,t,t) = c^2*laplace(p)
set order = 8
set dt = 1
set steps = 48
"""

CACHED = "axis x from 0 by 1 points 256\naxis y from 0 by 1 points 256\nfield u = 1\nset steps = 100000\n" + DIFFUSION


def run(bench: Bench, text: str, cache: Path | None = None) -> Finished:
    with tempfile.NamedTemporaryFile("w", suffix=".pde", dir=bench.folder) as model:
        model.write(text)
        model.flush()
        options = ["--threads", bench.threads, "--out", "none", "--json", "--quiet"]
        return bench.execute(bench.binary, "run", model.name, *options, cache=cache)


def stepping_rates(name: str, bench: Bench) -> list[float]:
    runs = [run(side, MODELS[name].format(n=bench.side(2000))) for side in (bench, bench.earlier())]
    ours, theirs = (json.loads(finished.stdout)["measures"]["result"] for finished in runs)
    if not math.isclose(ours, theirs, rel_tol=1e-5):
        sys.exit(f"the results of {name} are {ours} and {theirs}")
    return [1 / finished.summary("seconds") for finished in runs]


def two_at_once(bench: Bench) -> list[float]:
    run(bench, CACHED)
    alone = run(bench, CACHED).seconds
    start = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(partial(run, bench), [CACHED, CACHED]))
    return [(time.perf_counter() - start) / alone]


def first_run_seconds(bench: Bench, text: str) -> float:
    with tempfile.TemporaryDirectory(dir=bench.folder) as cache:
        return run(bench, text, Path(cache)).seconds


def fields_seconds(bench: Bench, fields: int) -> float:
    text = PLATE.format(n=100) + "set dt = 1e-6\nset steps = 1\n"
    text += "".join(f"field u{i} = sin({i} + x)*y\nat walls: dn(u{i}) = 0\n" for i in range(fields))
    text += "".join(f"d(u{i},t) = laplace(u{i}) + u{(i + 1) % fields}*u{(i + 2) % fields}\n" for i in range(fields))
    return first_run_seconds(bench, text)


def many_fields(bench: Bench) -> list[float]:
    return [fields_seconds(bench, 200), fields_seconds(bench, 50)]


def sources_seconds(bench: Bench, count: int) -> float:
    """Each source is written out, with a place and a signal of its own."""
    terms = (f"sin({50 + i}*t)*delta(x={0.1 + 0.8 * i / count}, y={0.5 + 0.3 * math.sin(i)})" for i in range(count))
    text = PLATE.format(n=200) + "field p\nat walls: p = 0\nset dt = 1e-3\nset steps = 1\n"
    return first_run_seconds(bench, text + "d(p,t,t) = laplace(p) + " + " + ".join(terms) + "\n")


def many_sources(bench: Bench) -> list[float]:
    return [sources_seconds(bench, 500), sources_seconds(bench, 125)]


def narrow_storage(precision: str, bench: Bench) -> list[float]:
    text = PULSE.format(n=bench.side(384))
    runs = [run(bench, text + f"set precision = {each}\n") for each in (precision, "f32")]
    return [finished.summary("cell_updates_per_second") / 1e6 for finished in runs]


def with_frames(bench: Bench) -> list[float]:
    def seconds(out: str) -> float:
        options = ["--steps", 4000, "--every", 100, "--out", out]
        return bench.run("wave2d", bench.side(2000), *options).seconds

    return [seconds("frames.nc"), seconds("none")]


BASELINE = "the earlier release"
ROWS = {
    "adaptive": Row(partial(stepping_rates, "adaptive"), "runs/s", BASELINE, "ratio ≥ 2"),
    "stop": Row(partial(stepping_rates, "stop"), "runs/s", BASELINE, ""),
    "reduction": Row(partial(stepping_rates, "reduction"), "runs/s", BASELINE, "ratio ≥ 1.5"),
    "narrow": Row(partial(stepping_rates, "narrow"), "runs/s", BASELINE, "ratio ≥ 3"),
    "line": Row(partial(stepping_rates, "line"), "runs/s", BASELINE, "ratio ≥ 1.5"),
    "two-at-once": Row(two_at_once, "times as long as one run", "", "at most 2.6"),
    "many-fields": Row(many_fields, "s for 200 fields, with an empty cache", "50 fields", "ratio ≤ 4"),
    "many-sources": Row(many_sources, "s for 500 sources, with an empty cache", "125 sources", "ratio ≤ 4"),
    "bf16": Row(partial(narrow_storage, "bf16"), RATE, "f32", "ratio ≥ 1.2"),
    "f16": Row(partial(narrow_storage, "f16"), RATE, "f32", "ratio ≥ 1.2"),
    "frames": Row(with_frames, "s for a whole process with 41 frames", "no output", ""),
}

if __name__ == "__main__":
    main(__doc__, ROWS)
