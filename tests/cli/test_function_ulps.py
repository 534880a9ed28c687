"""The elementary functions over their whole range, against the C library's long double, and at their special values."""

import ctypes
import ctypes.util
import itertools

import numpy as np
import pytest

from harness import assert_same_bits

TYPES = {"f32": np.float32, "f64": np.float64}
NOT_A_NUMBER, INFINITE = 12345.125, 54321.125
TAN_REACH = {np.float32: 1e6, np.float64: 1e15}


class LongDouble(ctypes.c_longdouble):
    """ctypes does not round a subclass to a float."""


def from_libm(name):
    function = ctypes.CFUNCTYPE(LongDouble, ctypes.c_longdouble)((name, ctypes.CDLL(ctypes.util.find_library("m"))))
    return lambda a, _: np.frombuffer(b"".join(bytes(function(x)) for x in a.astype(float)), np.longdouble)


def any_size(random, kind, count):
    limits = np.finfo(kind)
    return random.choice([-1, 1], count) * 2 ** random.uniform(limits.minexp, limits.maxexp, count)


def around(reach):
    """Small and large arguments, those up to `reach` times the logarithm of the largest number, and those near 1."""

    def draw(random, kind, count):
        far = reach * np.log(float(np.finfo(kind).max))
        near_one = 1 + random.uniform(-1, 1, count) * 2 ** random.uniform(-54, 0, count)
        sizes = [any_size(random, kind, count), random.uniform(0, far, count), random.uniform(0, 2, count), near_one]
        return np.concatenate(sizes) * random.choice([-1, 1], 4 * count), random.normal(size=4 * count)

    return draw


def angles(random, kind, count):
    turns = np.round(TAN_REACH[kind] ** random.uniform(0, 1, count) / 2)
    sizes = [turns * np.arccos(np.longdouble(0)), TAN_REACH[kind] ** random.uniform(-1, 1, count)]
    a = np.concatenate([*sizes, random.uniform(0, 7, 2 * count)]) * random.choice([-1, 1], 4 * count)
    return a, a


def pairs(random, kind, count):
    a = np.concatenate([10 * random.normal(size=3 * count), any_size(random, kind, count)])
    b = np.concatenate([random.normal(size=2 * count), any_size(random, kind, 2 * count)])
    a[:count] = b[:count].astype(kind) * np.round(2 ** random.uniform(0, np.finfo(kind).nmant + 2, count))
    return a, b


def powers(random, kind, count):
    """Results from underflow to overflow. Half of the exponents are whole, so that negative bases have powers."""
    a = around(0.1)(random, kind, count)[0].astype(kind).astype(float)
    b = random.uniform(-1.05, 1.05, a.size) * np.finfo(kind).maxexp / np.log2(np.where(abs(a) == 1, 2, abs(a)))
    b[::2], a[1::2] = np.round(b[::2]), abs(a[1::2])
    return a, b


# The formula, its true value, its arguments, and the ulps that docs/precision.md promises.
FUNCTIONS = {
    "log10(a)": (lambda a, _: np.log10(a), around(1), 2),
    "tan(a)": (lambda a, _: np.tan(a), angles, 4),
    "asin(a)": (lambda a, _: np.arcsin(a), around(0.001), 3),
    "acos(a)": (lambda a, _: np.arccos(a), around(0.001), 2),
    "atan(a)": (lambda a, _: np.arctan(a), around(0.1), 2),
    "atan2(a, b)": (np.arctan2, pairs, 2),
    "sinh(a)": (lambda a, _: np.sinh(a), around(1.02), 2),
    "cosh(a)": (lambda a, _: np.cosh(a), around(1.02), 2),
    "erf(a)": (from_libm("erfl"), around(0.01), 4),
    "erfc(a)": (from_libm("erfcl"), around(0.12), 3),
    "a^b": (np.power, powers, 1),
    "10^a": (lambda a, _: 10**a, around(0.45), 1),
    "(floor(t/1e9) + 3)^a": (lambda a, _: 3**a, around(1), 1),  # a base that the host computes
    "a^41": (lambda a, _: a**41, around(0.1), 1),
}


def evaluate(tilewave, precision, cases, *options):
    """Each formula of `a` and `b`. Fields stay finite, so marks stand for the rest, and change, so none is hoisted."""
    kind, count = TYPES[precision], max(len(a) for a, _ in cases.values())
    lines = [
        f"axis x from 0 to 1 cells {count}",
        f"let mark(f) = where(f != f, {NOT_A_NUMBER}, where(abs(f) == 1/0, {INFINITE}*sign(f), f))",
        f"let meant(f) = where(f == {NOT_A_NUMBER}, 0/0, where(abs(f) == {INFINITE}, sign(f)/0, f))",
    ]
    for i, (text, arguments) in enumerate(cases.items()):
        for name, values in zip("ab", arguments, strict=True):
            marked = np.nan_to_num(values, nan=NOT_A_NUMBER, posinf=INFINITE, neginf=-INFINITE)
            np.save(tilewave.folder / f"{name}{i}.npy", np.resize(marked, count).astype(kind))
            lines.append(f'field {name}{i} = load("{name}{i}.npy")')
        lines += [f"let f{i}(a, b) = {text}", f"next a{i} = mark(f{i}(meant(a{i}), meant(b{i})))", f"next b{i} = b{i}"]
    arrays = tilewave.arrays("\n".join([*lines, "set steps = 1\n"]), "--precision", precision, *options)
    results = {}
    for i, (text, (a, _)) in enumerate(cases.items()):
        f = arrays[f"a{i}"][: len(a)]
        results[text] = np.select([f == NOT_A_NUMBER, abs(f) == INFINITE], [kind(np.nan), np.copysign(np.inf, f)], f)
    return results


def flushed(values):
    return np.where(abs(values) < np.finfo(values.dtype).tiny, np.copysign(0, values), values).astype(values.dtype)


def ulps(actual, exact):
    """Where the true value rounds to 0, infinity or NaN, nothing else will do. Denormals count as 0."""
    limits, rounded = np.finfo(actual.dtype), flushed(exact.astype(actual.dtype))
    error = abs(actual - exact) / np.ldexp(np.longdouble(1), np.frexp(exact)[1] - 1 - limits.nmant)
    same = np.where(np.isnan(exact), np.isnan(actual), (actual == rounded) & (np.signbit(actual) == np.signbit(exact)))
    return np.where(np.isfinite(rounded) & (rounded != 0), np.nan_to_num(error, nan=np.inf), np.where(same, 0, np.inf))


def arguments(draw, kind, count):
    sizes = [0, 0.5, 1, 2, 3, 2.5, 2**23 + 1, 2**52 + 1, 4 * np.finfo(kind).tiny, np.finfo(kind).max, np.inf]
    special = [np.nan, *(sign * float(x) for x in sizes for sign in (1, -1))]
    edges = np.array([*itertools.product(special, special)])
    if draw is angles:
        edges = edges[~np.isfinite(edges[:, 0]) | (abs(edges[:, 0]) < TAN_REACH[kind])]
    drawn = draw(np.random.default_rng(1), kind, count)
    return [np.concatenate(parts).astype(kind) for parts in zip(edges.T, drawn, strict=True)]


def errors(cases, results):
    with np.errstate(all="ignore"):
        return {f: ulps(results[f], FUNCTIONS[f][0](*np.array(ab, np.longdouble))) for f, ab in cases.items()}


@pytest.mark.parametrize("precision", TYPES)
def test_functions_keep_their_error_bounds_and_special_values(tilewave, precision):
    cases = {text: arguments(draw, TYPES[precision], 2000) for text, (_, draw, _) in FUNCTIONS.items()}
    results = evaluate(tilewave, precision, cases)
    for text, error in errors(cases, results).items():
        worst = error.argmax()
        assert error[worst] <= FUNCTIONS[text][2], (text, [x[worst] for x in cases[text]], results[text][worst])
    assert_same_bits(results, evaluate(tilewave, precision, cases, "--backend", "reference"))


@pytest.mark.slow
def test_opencl_has_the_same_bits_but_for_denormals(tilewave):
    cases = {text: arguments(draw, np.float64, 2000) for text, (_, draw, _) in FUNCTIONS.items()}
    cases = {text: case for text, case in cases.items() if "^" not in text or text == "a^b"}
    results = {text: flushed(f) for text, f in evaluate(tilewave, "f64", cases, "--backend", "opencl").items()}
    assert_same_bits(results, evaluate(tilewave, "f64", cases, "--backend", "reference"))


@pytest.mark.parametrize("precision", TYPES)
def test_results_that_can_be_exact_are(tilewave, precision):
    kind, limits = TYPES[precision], np.finfo(TYPES[precision])
    decades = np.arange(np.ceil(np.log10(limits.tiny)), np.log10(limits.max))
    octaves = np.arange(limits.minexp, limits.maxexp)
    whole = [(x, n, x**n) for x in range(-300, 301) for n in range(54) if abs(x**n) <= 2 ** (limits.nmant + 1)]
    roots = [(x**4, n / 4, x**n) for x in range(1, 64) for n in (1, 2, 3)]
    bases, exponents, values = np.array(whole + roots, float).T
    a, b = arguments(pairs, kind, 2000)
    with np.errstate(all="ignore"):
        rest = np.fmod(a, b)
        normal = (rest == 0) | ~(abs(rest) < limits.tiny)
        remainders = flushed(np.mod(a, b)[normal])
    cases = {
        "log10(a)": ([float(f"1e{k:.0f}") for k in decades], decades, decades),
        "2^a": (octaves, octaves, 2.0**octaves),
        "10^a": (np.arange(11), np.arange(11), 10 ** np.arange(11)),
        "a^b": (bases, exponents, values),
        "mod(a, b)": (a[normal], b[normal], remainders),
    }
    results = evaluate(tilewave, precision, {text: case[:2] for text, case in cases.items()})
    for text, (_, _, expected) in cases.items():
        np.testing.assert_array_equal(results[text], expected, err_msg=text)
