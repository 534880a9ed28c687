"""Each pointwise function in a kernel: against NumPy, and with the same bits as the interpreter."""

import numpy as np
import pytest

from harness import assert_same_bits

EDGES = [0.0, 1e-30, 1e-5, 0.49999997, 0.5, 1, 1.5, 2.5, 19, 21, 87, 88.5, 90, 700, 709.5, 711, 1e4, 1e30]
TYPES = {"f32": np.float32, "f64": np.float64}
FUNCTIONS = {
    "exp(a)": np.exp,
    "log(a)": np.log,
    "tanh(a)": np.tanh,
    "sin(b)": np.sin,
    "cos(b)": np.cos,
    "sqrt(a)": np.sqrt,
    "floor(a)": np.floor,
    "ceil(a)": np.ceil,
    "round(a)": lambda a: np.sign(a) * (np.floor(abs(a)) + (abs(a) % 1 >= 0.5)),
    "sign(a)": np.sign,
    "mod(a, -3)": lambda a: np.mod(a, -3),
    "a^-2": lambda a: a**-2,
    "a^1.5": lambda a: a**1.5,
    "abs(a)^0.375": lambda a: abs(a) ** 0.375,
    "a^1.3125": lambda a: a**1.3125,
    "a^-2.8125": lambda a: a**-2.8125,
    "a^7.875": lambda a: a**7.875,
    "(1/abs(a))^0.125": lambda a: (1 / abs(a)) ** 0.125,
    "(1/abs(a))^-0.125": lambda a: (1 / abs(a)) ** -0.125,
    "abs(a)^8.125": lambda a: abs(a) ** 8.125,
    "atan2(a, 2)": lambda a: np.arctan2(a, 2),
    "max(log(a), 1)": lambda a: np.maximum(np.log(a), 1),
    "min(1, log(a))": lambda a: np.minimum(np.log(a), 1),
    "where(a > 0, log(a), 7)": lambda a: np.where(a > 0, np.log(a), 7),
}
NOT_A_NUMBER, INFINITE = 12345, 54321


def model(count):
    """Fields must stay finite, so NaN and infinities are stored as marks. `a` is updated, so nothing is hoisted."""
    lines = [
        f"axis x from 0 to 1 cells {count}",
        'field a = load("a.npy")',
        "let b = clamp(a, -10000, 10000)",
        f"let mark(f) = where(f != f, {NOT_A_NUMBER}, where(abs(f) == 1/0, {INFINITE}*sign(f), f))",
        "next a = a",
    ]
    return "\n".join(lines + [f"field f{i}\nnext f{i} = mark({text})" for i, text in enumerate(FUNCTIONS)]) + "\n"


@pytest.mark.parametrize("precision", TYPES)
def test_functions_are_right_to_a_few_ulps(tilewave, precision):
    kind = TYPES[precision]
    random = np.random.default_rng(1)
    sizes = np.concatenate([EDGES, random.uniform(0, 8, 3000), np.exp(random.uniform(-20, 9, 3001))])
    a = np.concatenate([sizes, -sizes]).astype(kind)
    np.save(tilewave.folder / "a.npy", a)
    arrays = tilewave.arrays(model(a.size), "--precision", precision)
    assert_same_bits(arrays, tilewave.arrays(model(a.size), "--precision", precision, "--backend", "reference"))

    limits = np.finfo(kind)
    for i, (text, function) in enumerate(FUNCTIONS.items()):
        with np.errstate(all="ignore"):
            exact = function(np.clip(a, -1e4, 1e4).astype(float) if "(b)" in text else a.astype(float)).astype(kind)
        marked = np.nan_to_num(exact, nan=NOT_A_NUMBER, posinf=INFINITE, neginf=-INFINITE)
        np.testing.assert_allclose(arrays[f"f{i}"], marked, rtol=4 * limits.eps, atol=limits.tiny, err_msg=text)


def test_sums_do_not_lose_what_cancels_between_rows(tilewave, backend):
    values = np.zeros((4, 3))
    values[:, 0] = [1e300, 1.25, -1e300, 2**-40]
    np.save(tilewave.folder / "a.npy", values)
    text = 'axis x from 0 to 1 cells 4\naxis y from 0 to 1 cells 3\nfield a = load("a.npy")\nmeasure s = sum(-a)\n'
    assert tilewave.run(text, "--backend", backend).measures["s"] == -(1.25 + 2**-40)
