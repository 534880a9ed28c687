"""One peer, in a process of its own. A line in is a method and its arguments, as JSON. A line out is its result."""

import ctypes
import gc
import importlib
import json
import os
import sys

import numpy as np

from peers.problem import CHECKED_STEPS, Peer, Problem


class Worker:
    def __init__(self, peer: str) -> None:
        self.module = importlib.import_module(f"peers.with_{peer}")
        self.peer: Peer

    def build(self, name: str, side: int, folder: str) -> None:
        vars(self).pop("peer", None)
        gc.collect()
        self.problem = Problem(name, side, folder)
        self.peer = self.module.Stepper(self.problem)
        self.peer.restart()

    def steps_in(self, seconds: float, pace: float) -> int:
        return max(round(seconds / pace / self.peer.grain), 1) * self.peer.grain

    def pace(self, variant: str, seconds: float) -> float:
        """Seconds a step, from a run that takes at least half of `seconds`."""
        steps = self.peer.grain
        while (taken := self.peer.advance(steps, variant)) < seconds / 2:
            steps = max(self.steps_in(seconds, taken / steps), 2 * steps)
        return taken / steps

    def choose(self, seconds: float) -> str:
        """Finds the fastest variant, and how many of its steps take `seconds`. The first run only warms up."""
        self.peer.advance(self.peer.grain, self.peer.variants[0])
        pace, self.variant = min((self.pace(variant, seconds / 3), variant) for variant in self.peer.variants)
        self.steps = self.steps_in(seconds, pace)
        return self.variant

    def rate(self) -> float:
        return float(self.problem.side**self.problem.dims * self.steps / self.peer.advance(self.steps, self.variant))

    def check(self) -> float:
        self.peer.restart()
        self.peer.advance(CHECKED_STEPS, self.variant)
        return float(np.max([self.problem.disagreement(u, self.peer.field(u)) for u in self.problem.scheme.fields]))


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints
    ctypes.CDLL(os.environ["LOOPS_LIBRARY"]).flush_denormals()  # threads inherit this, so it precedes the peer's import
    worker = Worker(sys.argv[1])
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), file=replies, flush=True)


if __name__ == "__main__":
    main()
