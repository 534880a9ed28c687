"""Seismic multi-dimensional convolution and deconvolution, with the conventions of PyLops."""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._c import lib
from ._calls import Array, Handle, Notes, Watcher, address, adopted, call, choice, described, numbers, text, whole
from ._compressed import compressed
from ._errors import InputError
from ._sealed import Sealed
from .tlr import LinearOperator, Matrix, Rule

__all__ = ["Operator", "compress"]


def compress(
    kernel: ArrayLike,
    tolerance: float,
    *,
    frequencies: int | None = None,
    two_sided: bool = False,
    rule: Rule = "matrix",
    tile: int | None = None,
    sources: ArrayLike | None = None,
    receivers: ArrayLike | None = None,
    threads: int | None = None,
) -> Matrix:
    """A real kernel is [sources, receivers, times], and a complex one [frequencies, sources, receivers].

    `sources` and `receivers` are their positions, which lower the ranks.
    """
    options = lib.tw_mdc_kernel_options(whole("frequencies", frequencies), two_sided)
    points: dict[str, Any] = {"row_points": sources, "column_points": receivers}
    return Matrix(compressed(kernel, tolerance, rule=rule, tile=tile, threads=threads, kernel=options, **points))


class Operator(Sealed, LinearOperator):  # type: ignore[misc]
    """Takes a model [nt, receivers] to data [nt, sources]. With `nv`, both have a last axis of that length.

    As a linear operator it works on those arrays flattened. `nt` and `two_sided` default to those of a time kernel.
    """

    _set_once = ("dims", "dimsd", "dtype", "shape")

    def __init__(
        self,
        kernel: Matrix,
        *,
        dt: float,
        dr: float,
        nt: int | None = None,
        nv: int | None = None,
        two_sided: bool | None = None,
        scale: Literal["pylops", "physical", "prescaled"] = "pylops",
        conjugate: bool = False,
        frequencies: int | None = None,
        backend: str = "cpu",
        device: int = 0,
        threads: int | None = None,
    ) -> None:
        facts, self._notes = kernel.facts, Notes()
        nt, sides = whole("nt", nt) or facts["samples"], () if nv is None else (whole("nv", nv),)
        if not nt:
            raise InputError("a frequency kernel needs nt")
        self.dims: tuple[int, ...] = (nt, facts["columns"], *sides)
        self.dimsd: tuple[int, ...] = (nt, facts["rows"], *sides)
        options = lib.tw_mdc_options(
            dt=dt,
            dr=dr,
            scale=choice("scale", scale, ["pylops", "physical", "prescaled"]),
            two_sided=facts["two_sided"] if two_sided is None else two_sided,
            conjugate=conjugate,
            frequencies=whole("frequencies", frequencies),
            samples=nt,
            backend=text(backend),
            device=whole("device", device),
            threads=whole("threads", threads),
            notes=self._notes.struct,
        )
        example = described("the model", np.broadcast_to(np.float32(0), self.dims))
        self._handle = Handle(lib.tw_mdc_destroy, kernel._handle, self._notes)
        with self._notes:
            call(lib.tw_mdc_create, kernel._handle, options, example, self._handle.out)
        super().__init__(np.dtype(np.float32), (math.prod(self.dimsd), math.prod(self.dims)))

    def _apply(self, function: Any, name: str, values: ArrayLike) -> Array:
        array, result = numbers(name, values), lib.tw_ndarray()
        if array.dtype.kind == "c":
            return self._apply(function, name, array.real) + 1j * self._apply(function, name, array.imag)
        with self._notes:
            self._handle.call(function, described(name, array), result)
            return adopted(result)

    def convolve(self, model: ArrayLike) -> Array:
        """The operator, on an array that is not flattened."""
        return self._apply(lib.tw_mdc_forward, "the model", model)

    def correlate(self, data: ArrayLike) -> Array:
        """Its adjoint, likewise."""
        return self._apply(lib.tw_mdc_adjoint, "the data", data)

    def _matvec(self, x: Array) -> Array:
        return self.convolve(np.asarray(x).reshape(self.dims)).ravel()

    def _rmatvec(self, x: Array) -> Array:
        return self.correlate(np.asarray(x).reshape(self.dimsd)).ravel()

    def invert(self, data: ArrayLike, iterations: int, *, damp: float = 0, causal: bool = False) -> tuple[Array, Array]:
        """Deconvolves by LSQR. Gives the model, and the relative residual at the start and after each iteration."""
        model, residuals, watcher = lib.tw_ndarray(), np.empty(whole("iterations", iterations) + 1), Watcher()
        inversion = lib.tw_mdc_inversion(iterations, damp, causal, address(residuals), watcher.struct)
        with self._notes:
            watcher.run(self._handle.call, lib.tw_mdc_invert, described("the data", data), inversion, model)
            return adopted(model), residuals
