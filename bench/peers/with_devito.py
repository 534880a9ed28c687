"""Devito: one OpenMP Operator that holds the time loop, with the fewest time buffers and the best blocks."""

from typing import Any

import devito
import numpy as np
import sympy

from peers.problem import Array, Peer, Problem
from peers.schemes import Kick

devito.configuration["language"] = "openmp"
devito.configuration["log-level"] = "WARNING"
devito.configuration["autopadding"] = True

BLOCKS_3D = [(8, 8), (32, 16), (64, 32)]


class Stepper(Peer):
    def __init__(self, problem: Problem) -> None:
        devito.clear_cache()
        self.problem = problem
        self.grid = devito.Grid(shape=(problem.side,) * problem.dims, dtype=problem.dtype.type)
        self.functions = {name: self.function(name) for name in problem.scheme.arrays if not name.endswith("_")}
        for name, (axis, _) in problem.scheme.profiles.items():
            along = self.grid.dimensions[axis]
            self.functions[name] = devito.Function(name=name, grid=self.grid, dimensions=[along], shape=[problem.side])
            self.functions[name].data[:] = problem.profile(name)
        # By default, 2-D loops deal rows out to the threads one at a time, and so load each row twice.
        options = {"blockinner": True} if problem.dims == 2 else {}
        self.operator = devito.Operator(self.equations(), opt=("advanced", options))
        self.block_sizes = [p.name for p in self.operator.parameters if p.name.endswith("_blk0_size")]
        blocks = [(x, problem.side) for x in (1, 64)] if problem.dims == 2 else BLOCKS_3D
        self.blocks = {
            f"blocks of {x} × {y}": {"x": min(x, problem.side), "y": min(y, problem.side)} for x, y in blocks
        }
        self.variants = list(self.blocks)
        _ = self.operator.cfunction  # compiles

    def function(self, name: str) -> Any:
        scheme = self.problem.scheme
        if name not in scheme.written:
            return devito.Function(name=name, grid=self.grid, space_order=scheme.reach)
        buffers = devito.Buffer(1 + (name in scheme.twinned))
        return devito.TimeFunction(name=name, grid=self.grid, space_order=scheme.reach, save=buffers)

    def at(self, name: str, place: Any) -> Any:
        function = self.functions[name.removesuffix("_")]
        time = [self.grid.stepping_dim + int(name.endswith("_"))] if function.is_TimeFunction else []
        return function[(*time, *place)]

    def read(self, name: str, *offset: int) -> Any:
        if name in self.problem.scheme.profiles:
            return self.functions[name]
        return self.at(name, [x + d for x, d in zip(self.grid.dimensions, self.problem.offsets(*offset), strict=True)])

    def wraps(self, name: str) -> list[Any]:
        def face(axis: Any, index: int) -> Any:
            return self.at(name, [index if x is axis else x for x in self.grid.dimensions])

        n = self.problem.side
        ghosts = [*range(-self.problem.scheme.reach, 0), *range(n, n + self.problem.scheme.reach)]
        return [devito.Eq(face(axis, i), face(axis, i % n)) for axis in self.grid.dimensions for i in ghosts]

    def equations(self) -> list[Any]:
        equations = []
        for sweep in self.problem.scheme.step:
            if isinstance(sweep, Kick):
                value = sweep.wavelet(self.grid.time_dim, sympy.exp)
                for name, weight in sweep.weights.items():
                    point = self.at(name, [self.problem.side // 2] * self.problem.dims)
                    equations.append(devito.Eq(point, point + weight * value))
                continue
            equations += [devito.Eq(self.read(name), formula(self.read)) for name, formula in sweep.items()]
            if self.problem.scheme.is_periodic:
                equations += [wrap for name in sweep for wrap in self.wraps(name)]
        return equations

    def restart(self) -> None:
        self.done = 0
        for name in self.problem.scheme.arrays:
            function = self.functions[name.removesuffix("_")]
            buffer = int(name.endswith("_")) if function.is_TimeFunction else slice(None)
            np.asarray(function.data_with_halo)[buffer] = self.problem.start(name)

    def advance(self, steps: int, variant: str) -> float:
        """By Devito's own timers, which leave out its handling of the arguments."""
        blocks = {name: self.blocks[variant][name[0]] for name in self.block_sizes}
        summary = self.operator.apply(time_m=self.done, time_M=self.done + steps - 1, **blocks)
        self.done += steps
        return float(sum(section.time for section in summary.values()))

    def field(self, name: str) -> Array:
        buffers = np.asarray(self.functions[name].data)
        return np.asarray(buffers[self.done % len(buffers)])
