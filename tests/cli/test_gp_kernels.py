"""`tilewave gemm` and `tilewave cholesky` against NumPy."""

import numpy as np
import pytest

from harness import BINARY

OPS = {"plain": lambda x: x, "transpose": lambda x: x.swapaxes(-1, -2), "adjoint": lambda x: x.swapaxes(-1, -2).conj()}


def save(tilewave, **arrays):
    for name, array in arrays.items():
        np.save(tilewave.folder / name, array)


def whole_numbers(shape, dtype):
    """They multiply exactly."""
    re, im = np.random.default_rng(sum(shape)).integers(-9, 9, (2, *shape))
    return (re + 1j * im if np.dtype(dtype).kind == "c" else re).astype(dtype)


@pytest.mark.parametrize("where", ["cpu", "cuda"])
@pytest.mark.parametrize(
    ("a", "op_a", "b", "op_b"),
    [
        (((7, 3, 5), "f4"), "plain", ((7, 5, 2), "f4"), "plain"),
        (((5, 3), "c8"), "adjoint", ((7, 5, 2), "f4"), "plain"),
        (((7, 5, 3), "f8"), "transpose", ((1, 2, 5), "c8"), "adjoint"),
        (((3, 5), "i4"), "plain", ((2, 5), "f4"), "transpose"),
    ],
)
def test_products(tilewave, where, a, op_a, b, op_b):
    a, b = whole_numbers(*a), whole_numbers(*b)
    product = OPS[op_a](a) @ OPS[op_b](b)
    save(tilewave, a=np.asfortranarray(a), b=b, old=whole_numbers(product.shape, "f4"))
    command = ["gemm", "a.npy", "b.npy", "--op-a", op_a, "--op-b", op_b, "--backend", where, "--out", "c.npy"]
    stand_in = {"LD_LIBRARY_PATH": str(BINARY.parent / "fibres")}
    tilewave.call(*command, "--alpha", 2, "--add", "old.npy", "--beta", -3, env=stand_in)
    expected = 2 * product - 3 * whole_numbers(product.shape, "f4")
    np.testing.assert_array_equal(np.load(tilewave.folder / "c.npy"), expected, strict=True)
    tilewave.call(*command, env=stand_in)
    np.testing.assert_array_equal(np.load(tilewave.folder / "c.npy"), product, strict=True)


@pytest.mark.parametrize(("system", "shape"), [("whole", (90,)), ("lower", (90, 3)), ("upper", (90, 1))])
def test_solves(tilewave, system, shape):
    a, b = 1 / (1 + np.abs(np.arange(90)[:, None] - np.arange(90))), whole_numbers(shape, "f4")
    save(tilewave, a=a, b=b)
    options = ["--tolerance", 1e-10, "--tile", 32, "--system", system, "--out", "x.npy", "--json"]
    found = tilewave.call("cholesky", "a.npy", "b.npy", *options).json
    assert found["log_determinant"] == pytest.approx(np.linalg.slogdet(a)[1], abs=1e-8)
    assert 0 < found["largest_rank"] < 16
    matrix = {"whole": a, "lower": np.linalg.cholesky(a), "upper": np.linalg.cholesky(a).T}[system]
    np.testing.assert_allclose(matrix @ np.load(tilewave.folder / "x.npy"), b, atol=1e-7)


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("gemm wide.npy wide.npy --out c.npy", 2, "as many columns"),
        ("gemm three.npy four.npy --out c.npy", 2, "counts differ"),
        ("gemm three.npy wide.npy --add four.npy --out c.npy", 2, "and the products [3, 2, 3]"),
        ("gemm gap.npy wide.npy --out c.npy", 2, "gap.npy"),
        ("gemm huge.npy huge.npy --out c.npy", 3, "overflows float32"),
        ("gemm saddle.npy wide.npy --out wide.npy", 2, "wide.npy"),
        ("cholesky saddle.npy", 3, "not positive definite: row 1"),
        ("cholesky wide.npy", 2, "square"),
        ("cholesky gap.npy", 2, "[1, 1]"),
        ("cholesky saddle.npy three.npy --out c.npy", 2, "should be [2] or [2, columns]"),
        ("cholesky saddle.npy wide.npy", 2, "--out"),
    ],
)
def test_mistakes_are_named(tilewave, words, status, cause):
    save(tilewave, wide=np.ones((2, 3)), three=np.ones((3, 2, 2)), four=np.ones((4, 2, 2)))
    save(tilewave, gap=np.diag([1, np.nan]), huge=np.full((2, 2), 1e30, "f4"), saddle=np.diag([1.0, -1]))
    assert cause in tilewave.call(*words.split(), status=status).stderr
    assert not (tilewave.folder / "c.npy").exists()
