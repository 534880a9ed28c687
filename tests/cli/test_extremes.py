"""Minima and maxima, which the cpu back end finds inside its tiles."""

import numpy as np
import pytest

from harness import assert_same_bits

TILINGS = ["off", "1,2,5,7", "2,3,19"]
STEERED = """
axis x from 0 by 1 cells 11 periodic
axis y from 0 by 1 points 13
axis z from 0 by 1 cells 37
field u = uniform()
at y, z: dn(u) = 0
scalar top
scalar bottom
scalar spread
next u = u + laplace(u)/8 - top/9
next top, bottom, spread = max(u), min(u - u[x+1, z-1]), max(abs(u - min(u)))
measure all = top + 2*bottom + 4*spread
set steps = 5
"""


@pytest.mark.parametrize("precision", ["f64", "f32"])
@pytest.mark.parametrize("tiling", TILINGS)
def test_extremes_have_the_bits_of_the_reference(tilewave, tiling, precision):
    expected = tilewave.arrays(STEERED, "--precision", precision, "--backend", "reference")
    actual = tilewave.arrays(STEERED, "--precision", precision, "--threads", 3, env={"TILEWAVE_TILE": tiling})
    assert_same_bits(actual, expected)
    u = actual["u"].astype(float)
    slope = u - np.roll(np.pad(u, [(0, 0), (0, 0), (1, 0)], "edge")[..., :-1], -1, 0)
    assert actual["all"][-1] == pytest.approx(u.max() + 2 * slope.min() + 4 * np.ptp(u), abs=1e-5)


ONE_LOW_POINT = """
param low = 0
param place = 0
axis x from 0 by 1 points 37
field u = where(x == place, low, 9)
next u = u
scalar s
next s = min(-sqrt(u - 1)) + max(1/u)
measure found = s
"""


@pytest.mark.parametrize("place", [0, 17, 36])
def test_one_nan_spoils_an_extreme_and_lanes_beyond_the_grid_do_not(tilewave, place):
    arguments = ["--set", f"place={place}", "--set"]
    assert tilewave.run(ONE_LOW_POINT, *arguments, "low=2").measures["found"] == pytest.approx(0.5 - 8**0.5)
    assert "'s' stopped being finite" in tilewave.run(ONE_LOW_POINT, *arguments, "low=0.5", status=3).stderr
