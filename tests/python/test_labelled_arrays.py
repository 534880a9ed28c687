"""xarray's arrays are matched to the axes as NetCDF variables are."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import tilewave

GRID = "axis x from 0 to 3 points 4\naxis y from 0 to 6 points 4\n"
X, Y = np.arange(4.0), 2 * np.arange(4.0)
EXPECTED = X[:, None] + 10 * Y
TURNED = xr.DataArray(EXPECTED, {"x": X, "y": Y}).T.sortby("y", ascending=False)


def parse(line, values):
    return tilewave.parse(f'param file = "a.nc"\n{GRID}field u = {line}', backend="reference", file=values)


@pytest.mark.parametrize(
    "values",
    [
        TURNED,
        TURNED.rename(x="lon", y="lat"),
        TURNED.sortby("y").drop_vars(["x", "y"]),
        TURNED.swap_dims(y="level"),
        TURNED.expand_dims(depth=[5]),
        xr.DataArray(EXPECTED),
    ],
)
def test_inputs_and_assignments_go_by_names_and_coordinates(values):
    assert_array_equal(parse("load(file)", values)["u"], EXPECTED)
    sim = tilewave.parse(GRID + "field u", backend="reference")
    sim["u"] = values
    assert_array_equal(sim["u"], EXPECTED)


def test_resampling_and_frames_are_those_of_a_file():
    days = np.array(["2024-01-01", "2024-01-02"], "M8[ns]")
    wide = xr.DataArray([9.0, 4, -1], {"y": [9, 4, -1]}) * 10 + xr.DataArray([0, 0.1, 7], {"x": [0, 0.1, 7]})
    frames = xr.concat([wide - 1, wide], xr.DataArray(days, dims="time")).expand_dims(depth=[5], axis=1)
    with pytest.warns(tilewave.TilewaveWarning, match="last frame"):
        assert_allclose(parse("resample(load(file))", frames)["u"], EXPECTED, atol=1e-13)
    assert_allclose(parse("resample(load(file, t=43200))", frames)["u"], EXPECTED - 0.5, atol=1e-13)


@pytest.mark.parametrize(
    "values",
    [
        TURNED.where(TURNED < 63),
        TURNED.assign_attrs(valid_max=62.5),
        TURNED.assign_attrs(missing_value=63),
        np.ma.masked_greater(EXPECTED, 62.5),
    ],
)
def test_gaps_need_a_value(values):
    with pytest.raises(tilewave.InputError, match="missing=0"):
        parse("load(file)", values)
    assert_array_equal(parse("load(file, missing=-1)", values)["u"], np.where(EXPECTED < 63, EXPECTED, -1))


def test_an_assignment_repeats_along_axes_that_it_lacks_and_refuses_other_points():
    sim = tilewave.parse(GRID + "field u\nfield v staggered x = x + y\nfield w over y", backend="reference")
    sim["u"] = xr.DataArray(X, {"x": X})
    assert_array_equal(sim["u"], X[:, None] + 0 * Y)
    before = sim.to_xarray()
    sim["v"], sim["w"] = 2 * before.v.T, before.y[::-1]
    assert_array_equal(sim["v"], 2 * before.v)
    assert_array_equal(sim["w"], Y)
    for values, cause in [
        (TURNED.assign_coords(x=X + 1), "coordinates x from 1 to 4"),
        (before.v, "x_staggered"),
        (TURNED.where(TURNED > 0), "finite"),
    ]:
        with pytest.raises(tilewave.InputError, match=cause):
            sim["u"] = values
