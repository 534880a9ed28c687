"""Batches of small matrix products, and of tridiagonal systems."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._c import lib
from ._calls import DTYPES, Array, Handle, address, call, numbers, packed, whole
from ._errors import InputError


def _floating(*arrays: Array) -> np.dtype[Any]:
    return np.result_type(*(array.dtype for array in arrays), np.float32)


def _broadcast(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise InputError(f"the shapes {', '.join(map(str, shapes))} do not fit together") from None


def _operand(array: Array, batch: tuple[int, ...], out: Array) -> tuple[Array, int, int]:
    """Its matrices in C order, whether they are stored transposed, and the stride from one to the next."""
    is_shared = math.prod(array.shape[:-2]) == 1
    array = array if is_shared else np.broadcast_to(array, batch + array.shape[-2:])
    is_transposed = not array.flags.c_contiguous and array.swapaxes(-1, -2).flags.c_contiguous
    stored = np.asarray(array.swapaxes(-1, -2) if is_transposed else array, out.dtype, order="C")
    stride = 0 if is_shared else math.prod(stored.shape[-2:])
    return stored.copy() if np.may_share_memory(stored, out) else stored, int(is_transposed), stride


def gemm(
    a: ArrayLike,
    b: ArrayLike,
    out: Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    threads: int | None = None,
    device: int | None = None,
) -> Array:
    """out = alpha a @ b + beta out, for stacks of matrices that broadcast as in NumPy. `device` counts CUDA devices."""
    a, b = numbers("a", a), numbers("b", b)
    if a.ndim < 2 or b.ndim < 2 or a.shape[-1] != b.shape[-2]:
        raise InputError(f"cannot multiply matrices of shapes {a.shape} and {b.shape}")
    batch, (m, k), n, dtype = _broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2:], b.shape[-1], _floating(a, b)
    if alpha.imag or beta.imag:
        dtype = np.result_type(dtype, np.complex64)
    if out is None and beta:
        raise InputError("beta needs out")
    out = np.empty((*batch, m, n), dtype) if out is None else out
    if out.shape != (*batch, m, n) or out.dtype != dtype or not out.flags.carray:
        raise InputError(f"out must be a writable {dtype} array of shape {(*batch, m, n)}, in C order")
    if not out.size:
        return out

    # The library's matrices are column-major, so it is asked for the transpose: b^T a^T.
    (left, op_left, left_stride), (right, op_right, right_stride) = _operand(b, batch, out), _operand(a, batch, out)
    shape = lib.tw_gemm_shape(n, m, k, max(left.shape[-1], 1), max(right.shape[-1], 1), n)
    shared = lib.tw_gemm_batch(DTYPES.index(dtype), op_left, op_right, (alpha.real, alpha.imag), (beta.real, beta.imag))
    shared.count, shared.threads = math.prod(batch), whole("threads", threads)
    if device is not None:
        gpu = Handle(lib.tw_gemm_gpu_close)
        call(lib.tw_gemm_gpu_open, whole("device", device), gpu.out)
        shared.gpu = gpu._as_parameter_
    operands = (address(left), left_stride, address(right), right_stride, address(out), m * n)
    call(lib.tw_gemm_strided, shared, shape, *operands)
    return out


def solve_tridiagonal(
    lower: ArrayLike,
    diagonal: ArrayLike,
    upper: ArrayLike,
    b: ArrayLike,
    *,
    cyclic: bool = False,
    threads: int | None = None,
) -> Array:
    """Solves lower[i] x[i-1] + diagonal[i] x[i] + upper[i] x[i+1] = b[i] along the last axis. The arrays broadcast.

    The first `lower` and the last `upper` count only if it is cyclic. Rows are not exchanged, so each matrix should be
    diagonally dominant or definite.
    """
    given = {"lower": lower, "diagonal": diagonal, "upper": upper, "b": b}
    *bands, b = arrays = [numbers(name, values) for name, values in given.items()]
    shape = _broadcast(*(array.shape for array in arrays))
    if not shape:
        raise InputError("b must have an axis to solve along")
    dtype = _floating(*(array for array in arrays if array.ndim)).type(0).real.dtype
    x = np.array(np.broadcast_to(packed("b", b, dtype), shape), order="C")
    if not x.size:
        return x
    rows, is_shared = shape[-1], all(math.prod(band.shape[:-1]) == 1 for band in bands)
    each = (*[1] * (len(shape) - 1), rows) if is_shared else shape
    bands = [packed("the matrix", np.broadcast_to(band, each), dtype) for band in bands]
    batch = lib.tw_tridiagonal_batch(x.size // rows, rows, (0 if is_shared else rows, 1), (rows, 1), cyclic)
    batch.threads = whole("threads", threads)
    solve = lib.tw_tridiagonal_solve_f32 if dtype == np.float32 else lib.tw_tridiagonal_solve_f64
    call(solve, batch, *map(address, bands), address(x))
    return x
