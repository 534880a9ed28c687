"""JAX: slices under one jitted loop, whose arrays are donated.

A sweep either sets the interior of an array or pads its result. Both are faster than rolling or padding the operands.
"""

import time
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from peers.problem import Array, Peer, Problem
from peers.schemes import Formula, Kick

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)

# mypy: disable-error-code="no-untyped-call"

State = dict[str, Any]
Region = tuple[slice, ...]


class Stepper(Peer):
    variants = ("set", "pad")

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        # Two steps bring twins back to their places, so that the loop need not copy them.
        self.grain = 2 if problem.scheme.twinned else 1
        shapes = dict.fromkeys(problem.scheme.arrays, jax.ShapeDtypeStruct(problem.padded_shape, problem.dtype))
        self.loops = {
            variant: jax.jit(partial(self.loop, variant), donate_argnums=0).lower(shapes, 0, 0).compile()
            for variant in self.variants
        }

    def read(self, state: State, region: Region, name: str, *offset: int) -> Any:
        problem = self.problem
        if name in problem.scheme.profiles:
            along = problem.offsets(problem.scheme.profiles[name][0], 1)
            return problem.profile(name).reshape([-1 if is_along else 1 for is_along in along])
        shifts = zip(region, problem.offsets(*offset), strict=True)
        return state[name][tuple(slice(inner.start + d, inner.stop + d) for inner, d in shifts)]

    def swept(self, variant: str, state: State, name: str, formula: Formula) -> Any:
        scheme, interior = self.problem.scheme, self.problem.interior
        values = formula(partial(self.read, state, interior))
        if variant == "pad":
            return jnp.pad(values, scheme.reach, "wrap" if scheme.is_periodic else "constant")
        array = state[name].at[interior].set(values)
        # Periodic ghosts are computed afresh: to move them within the array, XLA would copy all of it.
        for axis in range(self.problem.dims * scheme.is_periodic):
            for ghost, source in [(0, self.problem.side), (self.problem.side + scheme.reach, scheme.reach)]:
                face = formula(partial(self.read, state, self.face(axis, source)))
                array = array.at[self.face(axis, ghost)].set(face)
        return array

    def face(self, axis: int, first: int) -> Region:
        interior = self.problem.interior
        return (*interior[:axis], slice(first, first + self.problem.scheme.reach), *interior[axis + 1 :])

    def step(self, variant: str, state: State, number: Any) -> State:
        state = dict(state)
        for sweep in self.problem.scheme.step:
            if isinstance(sweep, Kick):
                value = sweep.wavelet(number, jnp.exp).astype(self.problem.dtype)
                for name, weight in sweep.weights.items():
                    state[name] = state[name].at[self.problem.centre].add(weight * value)
                continue
            for name, formula in sweep.items():
                state[name] = self.swept(variant, state, name, formula)
        for name in self.problem.scheme.twinned:
            state[name], state[name + "_"] = state[name + "_"], state[name]
        return state

    def loop(self, variant: str, state: State, first: Any, turns: Any) -> Any:
        def turn(index: Any, state: State) -> State:
            for step in range(self.grain):
                state = jax.lax.optimization_barrier(self.step(variant, state, first + index * self.grain + step))
            return state

        return jax.lax.fori_loop(0, turns, turn, state)

    def restart(self) -> None:
        self.done = 0
        self.state = {name: jnp.array(self.problem.start(name)) for name in self.problem.scheme.arrays}
        jax.block_until_ready(self.state)

    def advance(self, steps: int, variant: str) -> float:
        start = time.perf_counter()
        self.state = jax.block_until_ready(self.loops[variant](self.state, self.done, steps // self.grain))
        self.done += steps
        return time.perf_counter() - start

    def field(self, name: str) -> Array:
        return np.asarray(self.state[name])[self.problem.interior]
