"""pystencils: a kernel for each sweep, with OpenMP and vector intrinsics, on aligned arrays of a fixed size."""

import math
import time
from typing import Any

import pystencils as ps
from pystencils.alignedarray import aligned_zeros

from peers.problem import Array, Peer, Problem
from peers.schemes import Kick, Sweep

ALIGNMENT = 64
BLOCKS_3D = (32, 16, None)


class Stepper(Peer):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        scheme, dtype = problem.scheme, problem.dtype
        before_interior = scheme.reach * dtype.itemsize
        self.arrays = {
            name: aligned_zeros(problem.padded_shape, ALIGNMENT, dtype, before_interior) for name in scheme.arrays
        }
        self.fields = {name: ps.Field.create_from_numpy_array(name, array) for name, array in self.arrays.items()}
        for name in scheme.profiles:
            self.arrays[name] = aligned_zeros(problem.side, ALIGNMENT, dtype)
            self.arrays[name][:] = problem.profile(name)
            self.fields[name] = ps.Field.create_from_numpy_array(
                name, self.arrays[name], field_type=ps.FieldType.CUSTOM
            )
        has_pure_outputs = bool(scheme.stages or (scheme.twinned and not scheme.is_leapfrog))
        self.variants = ["plain stores"] + ["streaming stores"] * has_pure_outputs
        self.steps = {
            variant: [s if isinstance(s, Kick) else self.kernel(s, variant == "streaming stores") for s in scheme.step]
            for variant in self.variants
        }

    def kernel(self, sweep: Sweep, is_streaming: bool) -> Any:
        problem, scheme = self.problem, self.problem.scheme
        values: dict[str, Any] = {}
        loaded = set()

        def read(name: str, *offset: int) -> Any:
            if name in scheme.profiles:
                counter = ps.DEFAULTS.spatial_counters[scheme.profiles[name][0]]
                return self.fields[name].absolute_access((counter - scheme.reach,), ())
            if name in values:
                return values[name]
            loaded.add(name)
            return self.fields[name][problem.offsets(*offset)]

        assignments = []
        for name, formula in sweep.items():
            assignments.append(ps.Assignment(ps.TypedSymbol(f"new_{name}", problem.dtype), formula(read)))
            values[name] = assignments[-1].lhs
        assignments += [ps.Assignment(self.fields[name].center, value) for name, value in values.items()]

        config = ps.CreateKernelConfig(target=ps.Target.CurrentCPU, default_dtype=problem.dtype)
        config.ghost_layers = scheme.reach
        config.cpu.openmp.enable = config.cpu.vectorize.enable = True
        config.cpu.vectorize.assume_aligned = True
        config.cpu.vectorize.use_nontemporal_stores = is_streaming and bool(set(sweep) - loaded)
        if problem.dims == 3:
            config.cpu.loop_blocking = BLOCKS_3D
        return ps.create_kernel(assignments, config).compile()

    def restart(self) -> None:
        self.done = 0
        for name in self.problem.scheme.arrays:
            self.arrays[name][...] = self.problem.start(name)

    def wrap(self, array: Array) -> None:
        reach = self.problem.scheme.reach
        for axis in range(array.ndim):
            lines = array.swapaxes(0, axis)
            lines[:reach], lines[-reach:] = lines[-2 * reach : -reach], lines[reach : 2 * reach]

    def advance(self, steps: int, variant: str) -> float:
        scheme, arrays = self.problem.scheme, self.arrays
        start = time.perf_counter()
        for step in range(self.done, self.done + steps):
            for kernel in self.steps[variant]:
                if isinstance(kernel, Kick):
                    for name, weight in kernel.weights.items():
                        arrays[name][self.problem.centre] += weight * kernel.wavelet(step, math.exp)
                else:
                    kernel(**arrays)
            for name in scheme.twinned:
                arrays[name], arrays[name + "_"] = arrays[name + "_"], arrays[name]
                if scheme.is_periodic:
                    self.wrap(arrays[name])
        self.done += steps
        return time.perf_counter() - start

    def field(self, name: str) -> Array:
        return self.arrays[name][self.problem.interior]  # type: ignore[no-any-return]
