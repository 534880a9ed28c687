"""py-pde at its fastest: its Laplacian straight on the fields' padded data, and then one fused Numba loop.

Its solvers compute the same, but copy each operand and make a temporary for each term. Its Laplacian has constants in
double precision, so f32 fields are stored as f32 but are partly computed in f64.
"""

import re
import time
from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
import pde

from peers.problem import Array, Peer, Problem
from peers.rows import Equations
from peers.schemes import RK4_STAGES

pde.config["backend.numba.multithreading"] = "always"

# c counts the padded points, and i the inner ones. Unsigned indices spare Numba its test for negative ones.
LOOP = """
def loop({arrays}):
    for row in prange({n} ** ({dims} - 1)):
        first = ((row // {n} + 1) * ({n} + 2) * ({dims} - 2) + row % {n} + 1) * ({n} + 2) + 1
        for j in range({n}):
            c, i = uint64(first + j), uint64(row * {n} + j)
            {targets} = {values}
"""
NAME, NUMBER = re.compile(r"\b[a-z]\w*"), re.compile(r"\d+\.\d+")


def stages(equations: Equations) -> list[dict[str, str]]:
    """Assignments at a point, all made at once. Runge-Kutta is arranged as in schemes.py."""
    if not equations.is_rk4:
        return [{name: f"{name} + {rate}" for name, rate in equations.rates.items()}]
    rate = equations.rates["u"]
    starts = ["u", "u", "u", f"(u1 + 2.0*u2 + u3 - u)*{1 / 3}"]
    return [
        {"u" + to: f"{start} + {float(length)}*({rate.replace('_u', '_u' + source)})"}
        for start, (source, to, _, length) in zip(starts, RK4_STAGES, strict=True)
    ]


class Stepper(Peer):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        assert isinstance(problem.model.equations, Equations)
        self.grid = pde.UnitGrid([problem.side] * problem.dims, periodic=problem.scheme.is_periodic)
        self.laplace = self.grid.make_operator_no_bc("laplace", backend="numba")
        self.walls = self.grid.get_boundary_conditions("auto_periodic_neumann")
        sweeps = stages(problem.model.equations)
        if "k" in problem.scheme.derived:
            sweeps[0]["ku"] = f"k*({sweeps[0]['u']})"
        self.arrays: dict[str, Array] = {}
        self.sweeps = [self.compile(sweep) for sweep in sweeps]
        self.advance(1, "")

    def compile(self, sweep: Mapping[str, str]) -> tuple[Any, list[str]]:
        def indexed(text: str) -> str:
            text = NAME.sub(lambda name: name[0] + ("[i]" if name[0].startswith("laplace_") else "[c]"), text)
            return NUMBER.sub(r"real(\g<0>)", text)

        problem = self.problem
        targets, values = ", ".join(sweep), ", ".join(sweep.values())
        names = sorted({*NAME.findall(f"{targets} {values}")})
        for name in names:
            shape = self.grid.shape if name.startswith("laplace_") else problem.padded_shape
            self.arrays.setdefault(name, np.zeros(shape, problem.dtype))
        scope: dict[str, Any] = {"prange": numba.prange, "uint64": np.uint64, "real": problem.dtype.type}
        sizes = {"n": problem.side, "dims": problem.dims}
        exec(LOOP.format(arrays=", ".join(names), targets=indexed(targets), values=indexed(values), **sizes), scope)
        return numba.njit(scope["loop"], parallel=True, fastmath=True), names

    def restart(self) -> None:
        arrays = self.arrays
        for name in arrays.keys() & set(self.problem.scheme.arrays):
            arrays[name][...] = self.problem.start(name)
        if "k" in arrays:
            np.multiply(arrays["k"], arrays["u"], out=arrays["ku"])
            self.laplace(arrays["k"], arrays["laplace_k"])

    def advance(self, steps: int, variant: str) -> float:
        arrays, calls = self.arrays, []
        for loop, names in self.sweeps:
            for name in names:
                operand = name.removeprefix("laplace_")
                if operand not in (name, "k"):
                    calls += [(self.walls.set_ghost_cells, [arrays[operand]])] * self.problem.scheme.is_periodic
                    calls.append((self.laplace, [arrays[operand], arrays[name]]))
            calls.append((loop, [arrays[name].ravel() for name in names]))
        start = time.perf_counter()
        for _ in range(steps):
            for function, arguments in calls:
                function(*arguments)
        return time.perf_counter() - start

    def field(self, name: str) -> Array:
        return self.arrays[name][self.problem.interior]
