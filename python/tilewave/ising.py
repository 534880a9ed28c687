"""The two-dimensional Ising model on a periodic square, one spin to a bit."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._c import lib
from ._calls import Array, Handle, Notes, Watcher, address, call, choice, members, text, whole
from ._errors import InputError
from ._sealed import Sealed


class Estimate(NamedTuple):
    value: float
    error: float


@dataclass(frozen=True)
class Result:
    """Means over sweeps, per spin, each with one standard error."""

    temperature: float
    sweeps: int
    energy: Estimate
    magnetisation: Estimate
    signed_magnetisation: Estimate
    heat_capacity: Estimate
    susceptibility: Estimate
    binder: Estimate
    correlation_time: float
    seconds: float


class Exact(NamedTuple):
    energy: float
    magnetisation: float
    heat_capacity: float


def onsager(temperature: float) -> Exact:
    """The infinite lattice with no field, per spin."""
    return Exact(**members(lib.tw_ising_onsager(temperature)))


class Lattice(Sealed):
    """Its spins depend only on the physics and the seed: not on threads or back end."""

    def __init__(
        self,
        size: int,
        temperature: float,
        *,
        field: float = 0,
        method: Literal["metropolis", "heat-bath"] = "metropolis",
        start: Literal["aligned", "random"] = "aligned",
        seed: int = 0,
        replica: int = 0,
        backend: str = "cpu",
        threads: int | None = None,
    ) -> None:
        self._size, self._notes, self._watcher = whole("size", size), Notes(), Watcher()
        options = lib.tw_ising_options(
            size=size,
            temperature=temperature,
            field=field,
            method=choice("method", method, ["metropolis", "heat-bath"]),
            start=choice("start", start, ["aligned", "random"]),
            seed=whole("seed", seed, 64),
            replica=whole("replica", replica, 32),
            backend=text(backend),
            threads=whole("threads", threads),
            notes=self._notes.struct,
            watcher=self._watcher.struct,
        )
        self._handle = Handle(lib.tw_ising_destroy, options, self._notes, self._watcher)
        with self._notes:
            self._watcher.run(call, lib.tw_ising_create, options, self._handle.out)

    def set_conditions(self, temperature: float, field: float = 0) -> None:
        """For later sweeps: to anneal, or to trace a hysteresis loop."""
        self._handle.call(lib.tw_ising_set_conditions, temperature, field)

    def sweep(self, sweeps: int) -> tuple[Array, Array]:
        """Gives the energy and the mean spin after each."""
        energies, means = np.empty((2, whole("sweeps", sweeps, 53)))
        with self._handle.lock, self._notes:
            self._watcher.run(call, lib.tw_ising_sweep, self._handle, sweeps, address(energies), address(means))
        return energies, means

    def measure(self, sweeps: int = 10000, *, warmup: int = 1000) -> Result:
        result, counts = lib.tw_ising_result(), (whole("warmup", warmup, 53), whole("sweeps", sweeps, 53))
        with self._handle.lock, self._notes:
            self._watcher.run(call, lib.tw_ising_measure, self._handle, *counts, result)
        found = members(result)
        for name, value in found.items():
            found[name] = Estimate(value.value, value.error) if isinstance(value, lib.tw_ising_estimate) else value
        return Result(**found)

    @property
    def spins(self) -> Array:
        """A read-only copy, as int8. Assign a whole array to change them."""
        spins = np.empty((self._size, self._size), np.int8)
        self._handle.call(lib.tw_ising_get_spins, 0, self._size, address(spins))
        spins.flags.writeable = False
        return spins

    @spins.setter
    def spins(self, spins: ArrayLike) -> None:
        given = np.asarray(spins)
        if given.shape != (self._size, self._size) or not ((given == 1) | (given == -1)).all():
            raise InputError(f"spins must be {self._size} x {self._size}, and each +1 or -1")
        self._handle.call(lib.tw_ising_set_spins, 0, self._size, address(np.ascontiguousarray(given, np.int8)))
