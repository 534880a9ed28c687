"""`async` beside `jacobi` on two ranks, with and without the second slowed by stopping it for part of the time."""

import argparse
import json
import signal
import subprocess
import sys
import time
from dataclasses import dataclass

from harness import MODELS, Bench, open_bench, parse_options, spread, table_head

MPIRUN = MODELS.parent / "tests/mpirun"
PLATE = MODELS.parent / "examples/plate.pde"
SIDE = 129
SOLVERS = ["jacobi", "async"]
SHARES = {"even": 1.0, "half": 0.5, "quarter": 0.25}  # of the time that the second rank runs
PERIOD = 0.002  # seconds
THROTTLE = "--throttle"


@dataclass(frozen=True)
class Solve:
    seconds: float
    iterations: int
    centre: float


def throttle(share: float, command: list[str]) -> int:
    """Runs a command for a share of each period."""
    with subprocess.Popen(command, close_fds=False) as child:
        try:
            while child.poll() is None:
                time.sleep(share * PERIOD)
                child.send_signal(signal.SIGSTOP)
                time.sleep((1 - share) * PERIOD)
                child.send_signal(signal.SIGCONT)
        finally:
            child.kill()
    return child.returncode


def solve(bench: Bench, solver: str, share: float) -> Solve:
    options = ["--set", f"n={bench.side(SIDE) | 1}", "--solver", solver, "--threads", 1, "--out", "none"]
    command = [bench.binary, "run", PLATE, *options, "--json", "--quiet"]
    wrapper = [sys.executable, MODELS / "ranks_async.py", THROTTLE, share] if share < 1 else []
    summary = json.loads(bench.execute(MPIRUN, "-n", 1, *command, ":", "-n", 1, *wrapper, *command).stdout)
    return Solve(summary["seconds"], summary["solves"][0]["iterations"], summary["measures"]["centre"])


def compare(bench: Bench, share: float, rounds: int) -> list[str]:
    pairs = [[solve(bench, solver, share) for solver in SOLVERS] for _ in range(rounds)]
    if any(abs(first.centre - second.centre) > 1e-5 for first, second in pairs):
        sys.exit(f"the solvers disagree: {pairs}")
    cells = [f"{share:.0%}"]
    for solves in zip(*pairs, strict=True):
        cells += [spread([one.seconds for one in solves]), spread([one.iterations for one in solves])]
    return [*cells, spread([first.seconds / second.seconds for first, second in pairs])]


def main() -> None:
    options = parse_options(argparse.ArgumentParser(description=__doc__), list(SHARES))
    with open_bench(options) as bench:
        print(f"Median (range) of {options.rounds} rounds on a plate of {bench.side(SIDE) | 1} points a side.")
        print("Iterations are the sweeps of the slower rank.\n")
        columns = [f"`{solver}`, {unit}" for solver in SOLVERS for unit in ("s", "iterations")]
        print(table_head(["second rank runs", *columns, "`async` is faster by"]))
        for name in options.rows or SHARES:
            print("| " + " | ".join(compare(bench, SHARES[name], options.rounds)) + " |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == [THROTTLE]:
        sys.exit(throttle(float(sys.argv[2]), sys.argv[3:]))
    main()
