"""Each operator's error falls with the spacing at the rate that `order` states."""

import numpy as np
import pytest

# Three waves. The grids are coarse so that the error at order 16 stays above rounding.
COARSE, FINE = 27, 39
MODEL = """
param n = 27
axis x from 0 to 6*pi cells n periodic
field u = sin(x)
field first
field second
field slope staggered x
field between staggered x
field rightward
field leftward
next first, second, slope, between = d(u,x), d(u,x,x), d(u,x), u
next rightward, leftward = advect(2, u, x), advect(-3, u, x)
next u = 2*u  # only an updated field is interpolated at full order
"""


def errors(tilewave, order, n):
    fields = tilewave.arrays(MODEL, "--order", order, "--set", f"n={n}")
    faces = 6 * np.pi / n * np.arange(n)
    centres = faces + 3 * np.pi / n
    exact = {
        "first": np.cos(centres),
        "second": -np.sin(centres),
        "slope": np.cos(faces),
        "between": np.sin(faces),
        "rightward": -2 * np.cos(centres),
        "leftward": 3 * np.cos(centres),
    }
    return {name: np.sqrt(np.mean((fields[name] - values) ** 2)) for name, values in exact.items()}


@pytest.mark.parametrize("order", range(2, 17, 2))
def test_rate_of_convergence(tilewave, order):
    coarse, fine = errors(tilewave, order, COARSE), errors(tilewave, order, FINE)
    rates = {name: np.log(coarse[name] / fine[name]) / np.log(FINE / COARSE) for name in coarse}
    expected = dict.fromkeys(rates, order) | {"rightward": order - 1, "leftward": order - 1}
    # On such coarse grids the rates are still about 3% short of their limits.
    assert rates == pytest.approx(expected, rel=0.045)


@pytest.mark.parametrize("order", [4, 8, 12, 16])
@pytest.mark.parametrize("rate", ["laplace(u)", "d(u,x,x) - d(u,y,y,y,y)/50"])
def test_rounded_weights_leave_a_constant_at_rest(tilewave, order, rate):
    axes = "".join(f"axis {name} from 0 by 1 cells 12 periodic\n" for name in "xyz")
    model = f"{axes}field u = 1.1\nd(u,t,t) = {rate}\nset dt = 0.25\nset steps = 1000\nset precision = f32\n"
    np.testing.assert_array_equal(tilewave.arrays(model, "--order", order)["u"], np.float32(1.1))
