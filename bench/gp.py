"""Time the likelihood of 32,436 sites against OpenBLAS's dense Cholesky, and check that they agree to within 0.1.

Set ARGO to the path of argo2016_temp100.csv (latitude, longitude, temperature); without it, the sites are synthetic.
The dense side takes minutes and 8.4 GB of address space, so it runs once, for all the rounds. Only its factorisation
is timed, against the whole of Tilewave's process.
"""

import json
import os
import shlex
import sys
from functools import cache

import numpy as np

from harness import MODELS, Bench, Finished, Row, main

MODEL = {"variance": 50, "range": 10000, "nugget": 1}
MEAN = 16


@cache
def write_sites(bench: Bench) -> int:
    if "ARGO" in os.environ:
        sites = np.loadtxt(os.environ["ARGO"], delimiter=",")
    else:
        north, east, noise = np.random.default_rng(0).uniform(-1, 1, (3, 32436))
        sites = np.c_[60 * north, 180 * east, 26 - 25 * north**2 + 2 * np.sin(9 * east) + 2 * noise]
    sites = sites[:: bench.shrink]
    np.savetxt(bench.folder / "sites.csv", sites, delimiter=",")
    (sites - [0, 0, MEAN]).tofile(bench.folder / "sites.f64")
    return len(sites)


@cache
def dense(bench: Bench) -> Finished:
    options = ["-O2", "-fopenmp", MODELS / "gp_dense.c", "-o", "gp_dense", "-llapacke", "-lopenblas", "-lm"]
    bench.execute(*shlex.split(os.environ.get("CC", "cc")), *options)
    finished = bench.execute("./gp_dense", "sites.f64", write_sites(bench), *MODEL.values())
    print(f"dense: {json.loads(finished.stdout)}; OPENBLAS_CORETYPE overrides the core", file=sys.stderr)
    return finished


def compressed(bench: Bench) -> Finished:
    write_sites(bench)
    model = [f"--{name}={value}" for name, value in MODEL.items()]
    options = ["--mean", MEAN, "--distance", "great-circle", "--threads", bench.threads, "--json", "--quiet"]
    return bench.execute(bench.binary, "gp", "loglik", "sites.csv", *model, *options)


def speed(bench: Bench) -> tuple[float, float]:
    ours, theirs = compressed(bench), dense(bench)
    difference = abs(ours.summary("loglik") - theirs.summary("loglik"))
    print(f"the likelihoods differ by {difference:.2g}", file=sys.stderr)
    if not difference <= 0.1:
        sys.exit("only 0.1 is allowed")
    return 60 / ours.seconds, 60 / theirs.summary("seconds")


ROWS = {
    "likelihood": Row(speed, "likelihoods/min", "dpotrf alone", "ratio ≥ 4"),
    "memory": Row(lambda bench: [compressed(bench).peak_bytes / 1e9], "GB", "", "under 2"),
}

if __name__ == "__main__":
    main(__doc__, ROWS)
