"""--sweep gives what single runs would."""

import numpy as np
import pytest
import xarray as xr

from harness import assert_same_bits

# The param enters an initial value, a wall and the equation.
HEAT = """
param k = 1
axis x from 0 by 1 cells 13
axis y from 0 by 1 cells 9
field u = sin(k*x)*cos(y)
at walls: u = k
d(u,t) = k*laplace(u)
measure power = mean(u^2)
set until = 2
"""

# u = 1/(1 - k t), which blows up within the run if k > 1/2.
BLOW_UP = """
param k = 0
axis x from 0 to 1 cells 4
field u = 1
d(u,t) = k*u^2
expect max(u) > 0.25
set dt = 0.01
set until = 2
"""


def member(arrays, index):
    return {name: array[index] for name, array in arrays.items()}


@pytest.mark.parametrize(("last", "step"), [(1.5, ["--dt", 0.125]), (40.5, [])], ids=["one step", "automatic steps"])
def test_members_equal_single_runs(tilewave, backend, last, step):
    options = [*step, "--backend", backend]
    sweep = tilewave.arrays(HEAT, "--sweep", f"k=0.5:{last}:5", *options)
    for index, k in enumerate(np.linspace(0.5, last, 5)):
        assert_same_bits(member(sweep, index), tilewave.arrays(HEAT, "--set", f"k={k}", *options), f"at k = {k}")


def test_netcdf_gains_a_first_dimension(tilewave):
    tilewave.run(HEAT, "--sweep", "k=1:2:3", "--dt", 0.125, out="sweep.nc")
    u = xr.load_dataset(tilewave.folder / "sweep.nc").u
    assert u.shape == (3, 2, 13, 9)
    np.testing.assert_array_equal(u[u.dims[0]], [1, 1.5, 2])


def test_sweep_goes_on_past_a_failed_member(tilewave):
    u = tilewave.arrays(BLOW_UP, "--sweep", "k=1:-1:3", status=3)["u"]
    np.testing.assert_allclose(u[1:], [[1] * 4, [1 / 3] * 4], rtol=1e-8)


@pytest.mark.parametrize(("members", "status"), [("k=2:-2:3", 3), ("k=-2:2:3", 4)])
def test_status_is_that_of_the_first_failure(tilewave, members, status):
    tilewave.run(BLOW_UP, "--sweep", members, status=status)
