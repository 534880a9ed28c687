"""Prints src/ir/fits.h, the polynomials for functions whose series converge too slowly.

    python scripts/fit_functions.py | clang-format --assume-filename=src/ir/fits.h > src/ir/fits.h

Each is the interpolant at Chebyshev points of the lowest degree that is accurate enough.
"""

import itertools
import math
from collections.abc import Callable
from decimal import Decimal, getcontext

getcontext().prec = 400  # erfc(28) cancels 340 digits
ONE = Decimal(1)
Function = Callable[[Decimal], Decimal]


def series(ratio: Callable[[int], Decimal]) -> Decimal:
    """The sum of the terms that start from 1, where term k is ratio(k) times the one before."""
    total, term, k = Decimal(0), ONE, 0
    while total + term != total:
        k += 1
        total, term = total + term, term * ratio(k)
    return total


def arctangent(z: Decimal) -> Decimal:
    """P in atan x = x + x z P(z), with z = x^2, by Euler's series."""
    return (series(lambda k: 2 * k * z / ((2 * k + 1) * (1 + z))) / (1 + z) - 1) / z


def arcsine(z: Decimal) -> Decimal:
    """P in asin x = x + x z P(z), with z = x^2."""
    return (series(lambda k: z * (2 * k - 1) ** 2 / (2 * k * (2 * k + 1))) - 1) / z


ROOT_PI = (4 * (1 + arctangent(ONE))).sqrt()


def error_function(t: Decimal) -> Decimal:
    """P in erfc x = exp(-x^2)/(1 + x P(t)), with t = (x - 2)/(x + 2)."""
    x = 2 * (1 + t) / (1 - t)
    scaled = (x * x).exp() - 2 * x / ROOT_PI * series(lambda k: 2 * x * x / (2 * k + 1))
    return (1 / scaled - 1) / x


def chebyshev_points(lo: float, hi: float, count: int) -> list[Decimal]:
    return [Decimal(lo + (hi - lo) * math.sin(math.pi * (2 * k + 1) / (4 * count)) ** 2) for k in range(count)]


def interpolate(function: Function, points: list[Decimal]) -> list[Decimal]:
    """The coefficients, lowest first, by Newton's divided differences."""
    differences = [function(point) for point in points]
    for order in range(1, len(points)):
        for k in reversed(range(order, len(points))):
            differences[k] = (differences[k] - differences[k - 1]) / (points[k] - points[k - order])
    result: list[Decimal] = []
    for point, difference in zip(reversed(points), reversed(differences), strict=True):
        result = [a - point * b for a, b in zip([difference, *result], [*result, Decimal(0)], strict=True)]
    return result


def fit(function: Function, lo: float, hi: float, tolerance: float) -> list[Decimal]:
    samples = {x: function(x) for x in chebyshev_points(lo, hi, 200)}
    candidates = (interpolate(function, chebyshev_points(lo, hi, count)) for count in itertools.count(2))
    return next(
        terms
        for terms in candidates
        if all(abs(sum(c * x**k for k, c in enumerate(terms)) - y) < tolerance for x, y in samples.items())
    )


def print_table(name: str, fits: dict[str, list[Decimal]]) -> None:
    print(f"static const fit {name}[] = {{")
    for kind, terms in fits.items():
        digits = 17 if kind == "TW_F64" else 9
        print(f"[{kind}] = {{{len(terms)}, {{{', '.join(f'{float(c):.{digits}g}' for c in terms)}}}}},")
    print("};\n")


def main() -> None:
    rounding = {"TW_F64": 2.0**-53, "TW_F32": 2.0**-24}
    reach = {"TW_F64": 28.0, "TW_F32": 10.5}  # erfc is 0 from here on, even with denormals
    print("/* Written by scripts/fit_functions.py, which defines each polynomial. */")
    print('#ifndef TW_IR_FITS_H\n#define TW_IR_FITS_H\n\n#include "ir/expander.h"\n')
    print_table("arctangent_fits", {kind: fit(arctangent, 0, 1, error / 2) for kind, error in rounding.items()})
    print_table("arcsine_fits", {kind: fit(arcsine, 0, 0.25, error) for kind, error in rounding.items()})
    print(f"static const double erfc_reach[] = {{{', '.join(f'[{kind}] = {x}' for kind, x in reach.items())}}};")
    print_table("erfc_fits", {k: fit(error_function, -1, (x - 2) / (x + 2), rounding[k] / 2) for k, x in reach.items()})
    print("#endif")


if __name__ == "__main__":
    main()
