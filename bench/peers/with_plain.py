"""The hand-written loops of plain.c and loops.c."""

import ctypes
import os
import time

from peers.problem import Array, Peer, Problem


class Stepper(Peer):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.library = ctypes.CDLL(os.environ["LOOPS_LIBRARY"])
        self.library.advance.argtypes = [ctypes.c_char_p, *[ctypes.c_long] * 5, ctypes.c_void_p]

    def restart(self) -> None:
        self.done = 0
        self.arrays = {name: self.problem.start(name) for name in self.problem.scheme.arrays}
        self.arrays |= {name: self.problem.profile(name) for name in self.problem.scheme.profiles}
        self.pointers = (ctypes.c_void_p * len(self.arrays))(*(array.ctypes.data for array in self.arrays.values()))

    def advance(self, steps: int, variant: str) -> float:
        problem, scheme = self.problem, self.problem.scheme
        sizes = problem.side, scheme.reach, len(scheme.twinned), self.done, steps
        start = time.perf_counter()
        if self.library.advance(problem.name.encode(), *sizes, self.pointers):
            raise LookupError(f"loops.c has no model called {problem.name}")
        self.done += steps
        return time.perf_counter() - start

    def field(self, name: str) -> Array:
        is_swapped = name in self.problem.scheme.twinned and self.done % 2
        return self.arrays[name + "_" * is_swapped][self.problem.interior]
