"""What a peer is given, what it must provide, and the check of its answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peers.rows import MODELS

Array = NDArray[Any]

CHECKED_STEPS = 2
# Peers leave their halos fixed, as plain.c does, which only saves them work. Points this near a wall are not compared.
WALL_MARGIN = 8
TOLERANCE = 1e-4  # of the largest change in the field
ROUNDINGS = 8


class Problem:
    """A model at one size. `folder`/N holds Tilewave's fields after N steps."""

    def __init__(self, name: str, side: int, folder: str) -> None:
        self.name, self.side, self.folder = name, side, Path(folder)
        self.model = MODELS[name]
        self.scheme, self.dims = self.model.scheme, self.model.dims
        self.dtype = np.dtype({"f32": "float32", "f64": "float64"}[self.model.precision])
        self.interior = (slice(self.scheme.reach, self.scheme.reach + side),) * self.dims
        self.padded_shape = (side + 2 * self.scheme.reach,) * self.dims
        self.centre = (self.scheme.reach + side // 2,) * self.dims

    def saved(self, name: str, steps: int = 0) -> Array:
        """A staggered field loses its first point, or repeats its last, so that point i lies at i + 1/2."""
        values: Array = np.load(self.folder / str(steps) / f"{name}.npy", mmap_mode="r")
        values = values[tuple(slice(-self.side, None) for _ in values.shape)]
        missing = [(0, self.side - length) for length in values.shape]
        return np.pad(values, missing, "edge") if np.any(missing) else values

    def start(self, name: str) -> Array:
        """One of the scheme's arrays, with its halo."""
        scheme = self.scheme
        # A wave that starts at rest is the same one step before as one step after.
        steps = int(scheme.is_leapfrog and name.endswith("_"))
        name = scheme.stages.get(name, name.removesuffix("_"))
        values = scheme.derived[name](self.saved) if name in scheme.derived else self.saved(name, steps)
        return np.pad(values, scheme.reach, "wrap" if scheme.is_periodic else "edge")

    def profile(self, name: str) -> Array:
        return np.asarray(self.scheme.profiles[name][1](self.side), self.dtype)

    def offsets(self, axis: int = 0, distance: int = 0) -> tuple[int, ...]:
        return tuple(distance * (other == axis) for other in range(self.dims))

    def disagreement(self, name: str, values: Array) -> float:
        """The largest difference from Tilewave's field, as a multiple of what is allowed."""
        margin = 0 if self.scheme.is_periodic else WALL_MARGIN
        inside = (slice(margin, self.side - margin),) * self.dims
        before, after = self.saved(name)[inside], self.saved(name, CHECKED_STEPS)[inside]
        sample = slice(None, None, 1 + self.side // 32)
        change, size = abs(after[sample] - before[sample]).max(), abs(after[sample]).max()
        allowed = TOLERANCE * change + ROUNDINGS * np.finfo(self.dtype).eps * size
        return float(np.max([abs(a - b).max() for a, b in zip(values[inside], after, strict=True)]) / allowed)


class Peer(ABC):
    """Its constructor compiles every variant. The fastest of them is the one that is timed and checked."""

    variants: Sequence[str] = ("default",)
    grain = 1  # steps are taken in multiples of this

    @abstractmethod
    def __init__(self, problem: Problem) -> None: ...

    @abstractmethod
    def restart(self) -> None:
        """Loads the starting values."""

    @abstractmethod
    def advance(self, steps: int, variant: str) -> float:
        """Gives the seconds that the steps took."""

    @abstractmethod
    def field(self, name: str) -> Array:
        """Without its halo."""
