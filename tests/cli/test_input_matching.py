"""NetCDF variables are matched to the axes by their dimensions' names and coordinates."""

import netCDF4
import numpy as np
import pytest
import xarray as xr

from harness import ROOT

PLANE = "axis x from 0 to 3 points 4\naxis y from 10 to 14 points 3\n"
X, Y = np.arange(4.0), np.array([10, 12, 14.0])


def save(tilewave, formula, name="a.nc", attrs=None, **coords):
    """Saves h, a formula of the coordinates, whose order is that of its dimensions."""
    points = [np.asarray(it[1] if isinstance(it, tuple) else it, float) for it in coords.values()]
    values = formula(*np.meshgrid(*points, indexing="ij"))
    xr.Dataset({"h": (list(coords), values, attrs)}, coords).to_netcdf(tilewave.folder / name)


def fields(tilewave, model, **options):
    return tilewave.arrays(model, "--backend", "reference", **options)


def run(tilewave, model, status=0):
    return tilewave.run(model, "--backend", "reference", status=status).stderr


@pytest.mark.parametrize(
    ("first", "second", "attributes"),
    [("y", "x", {}), ("Y", "X", {}), ("lat", "lon", {}), ("j", "i", {"axis": "Y"}), ("p", "q", {})],
)
def test_dimensions_go_to_their_axes_in_any_order_and_direction(tilewave, first, second, attributes):
    save(tilewave, lambda y, x: x + 10 * y, **{first: (first, Y[::-1], attributes), second: X})
    assert not run(tilewave, PLANE + 'field h = load("a.nc")\nexpect max(abs(h - x - 10*y)) == 0').count("a.nc")


def test_a_coordinate_that_is_loaded_turns_with_its_variables(tilewave):
    save(tilewave, lambda y: y, lat=Y[::-1])
    run(tilewave, PLANE + 'field lat over y = load("a.nc", "lat")\nexpect max(abs(lat - y)) == 0')


def test_three_axes_and_a_leading_time_on_any_number_of_ranks(tilewave):
    z = [1000, 200, 50, 5, 0]
    save(tilewave, lambda t, z, y, x: t + x + 10 * y - z / 8, time=[0, 6, 12], depth=z, lat=Y[::-1], lon=X)
    model = """axis x from 0.5 to 2 cells 9
axis y from 10 to 14 points 11
axis z from 0 to 1000 points size("a.nc", "h", "depth") + 4
field last = resample(load("a.nc"))
field early staggered x = resample(load("a.nc", "h", t=1.5))
let exact = x + 10*y - z/8
expect max(abs(last - 12 - exact)) < 1e-12 and max(abs(early - 1.5 - exact)) < 1e-12
"""
    assert "last frame of h, at t = 12" in run(tilewave, model)
    np.testing.assert_equal(fields(tilewave, model, ranks=3), fields(tilewave, model))


def test_coordinates_in_single_precision_or_rounded_still_match(tilewave):
    x = 100 + np.arange(37) / 12
    for name, stored in (("a.nc", x.astype("f4")), ("b.nc", x.round(4))):
        xr.DataArray(x, {"x": stored}, "x", "h").to_netcdf(tilewave.folder / name)
    found = fields(tilewave, 'axis x from 100 to 103 points 37\nfield a = load("a.nc")\nfield b = load("b.nc")')
    np.testing.assert_array_equal([found["a"], found["b"]], [x, x])


@pytest.mark.parametrize(
    ("stored", "axis", "call"),
    [
        (np.arange(0, 360, 2), "from -180 to 180 points 180 periodic", 'load("a.nc")'),
        (np.arange(1, 360, 2), "from -20 to 20 cells 50", 'resample(load("a.nc"))'),
        ((np.arange(160, 200, 2) + 180) % 360 - 180, "from 170 to 190 points 15", 'resample(load("a.nc"))'),
    ],
)
def test_longitudes_wrap(tilewave, stored, axis, call):
    save(tilewave, lambda lon: np.sin(np.radians(lon)), lon=stored)
    run(tilewave, f"axis x {axis}\nfield h = {call}\nexpect max(abs(h - sin(x*pi/180))) < 2e-4")


@pytest.mark.parametrize("kind", ["cells N", "points N + 1", "cells N periodic", "points N periodic"])
def test_a_result_loads_back_exactly_and_refines_in_place(tilewave, kind):
    """A file with no coordinates refines just as the result does, since it is placed as the field's points are."""
    grid = "axis y from 1 to 2 {0}\naxis x from 0 to 0.7 {0}\n".format
    exact = "cos(2*pi*y)*cos(2*pi*x/0.7)"
    coarse = grid(kind.replace("N", "24"))
    model = f"{coarse}field u\nfield v staggered x = {exact}\nnext u = {exact}"
    tilewave.run(model, "--backend", "reference", "--out", "a/", out="a.nc")
    back = fields(tilewave, coarse + 'field u = load("a.nc", "u")\nfield v staggered x = resample(load("a.nc", "v"))')
    np.testing.assert_equal(back, {name: np.load(tilewave.folder / f"a/{name}.npy") for name in "uv"})
    run(
        tilewave,
        grid(kind.replace("N", "60"))
        + f"""field u = resample(load("a.nc", "u"))
field v staggered x = resample(load("a.nc", "v"))
field bare_u = resample(load("a/u.npy"))
field bare_v staggered x = resample(load("a/v.npy"))
expect max(abs(u - {exact})) < 0.018 and max(abs(v - {exact})) < 0.018
expect max(abs(u - bare_u)) < 1e-12 and max(abs(v - bare_v)) < 1e-12""",
    )


def test_a_checkpoint_of_version_1_with_loaded_files_resumes(tilewave):
    """The sample was written after 2 steps."""
    samples = ROOT / "tests/cli/samples"
    options = ["--backend", "reference", "--steps", 4]
    resumed = tilewave.run(samples / "loads_v1.pde", *options, "--resume", samples / "loads_v1.state")
    assert resumed.measures == tilewave.run(samples / "loads_v1.pde", *options).measures


def test_gaps_are_refused_unless_filled_or_outside_the_region(tilewave):
    save(tilewave, lambda y, x: np.where(x == 3, -999, x), attrs={"valid_range": [-5.0, 40.0]}, y=Y, x=X)
    grid = 'axis x from 0 to {} points size("a.nc", 1)\naxis y from 10 to 14 points 3\n'.format
    assert "h[0, 3] is missing, since -999 is outside its valid" in run(tilewave, grid(3) + 'field h = load("a.nc")', 2)
    assert "missing=0" in run(tilewave, grid(2.5) + 'field h = resample(load("a.nc"))', 2)
    run(tilewave, grid(2) + 'field h = resample(load("a.nc"))\nexpect max(abs(h - x)) < 1e-15')
    run(tilewave, grid(3) + 'let h(v) = load("a.nc", missing=v)\nfield u = h(7) - h(0)\nexpect sum(u) == 21')


def test_match_sets_aside_coordinates_or_names(tilewave):
    save(tilewave, lambda y, x: x + 10 * y, y=Y[::-1], x=[0, 0.5, 2, 3])
    run(
        tilewave,
        """axis x from 0 to 3000 points 4
axis y from 0 to 4000 points 3
field h = resample(load("a.nc", match="names"))
field same = load("a.nc", match="names")
field turned = resample(load("a.nc", match="order"))
expect max(abs(h - x/1000 - 100 - y/100)) < 1e-12 and same(x=1000, y=0) == 100.5 and turned(x=0, y=4000) == 143""",
    )


@pytest.mark.parametrize(
    ("coords", "line", "cause"),
    [
        ({"x": X + 0.5, "y": Y}, 'h = load("a.nc")', "4 coordinates x from 0.5 to 3.5, which are not the 4 points"),
        ({"x": [0, 0.5, 2, 3], "y": Y}, 'h = load("a.nc")', "resample(load(...)) interpolates"),
        ({"x": X / 2, "y": Y}, 'h = resample(load("a.nc"))', "do not cover"),
        ({"x": [0, 0.1, 2.5], "y": Y}, 'h = resample(load("a.nc"))', "do not cover"),
        ({"x": [0, 2, 1, 3], "y": Y}, 'h = resample(load("a.nc"))', "neither rise nor fall"),
        ({"x": X}, 'h over y = resample(load("a.nc"))', "it runs along x"),
        ({"member": X, "x": X, "y": Y}, 'h = load("a.nc")', "no axis goes with member"),
        ({"time": Y, "x": X}, 'h = load("a.nc")', "time is time: pick a frame"),
        ({"y": Y, "depth": X}, 'h = load("a.nc")', "depth does not run along x"),
        ({"p": 5 * X, "q": 5 * X}, 'h = resample(load("a.nc"))', "nothing says which goes with which"),
        ({"x": X, "y": Y}, 'h = load("a.nc", t=1)', "x, which is not time"),
        ({"x": X, "y": Y}, 'h = load("a.nc", fill=1)', "not fill="),
    ],
)
def test_what_cannot_be_matched_is_refused_with_the_cause(tilewave, coords, line, cause):
    save(tilewave, lambda first, *_: first, **coords)
    assert cause in run(tilewave, f"{PLANE}field {line}", 2)


def test_coordinates_in_other_units_get_a_warning(tilewave):
    save(tilewave, lambda x: x, x=1000 * X)
    assert "units the same" in run(tilewave, 'axis x from 0 to 3 cells 9\nfield h = resample(load("a.nc"))')


def test_groups_bounds_and_odd_attributes(tilewave):
    with netCDF4.Dataset(tilewave.folder / "a.nc4", "w") as file:
        file.createDimension("z", 3)
        file.createDimension("ends", 2)
        file.createVariable("z", "f8", "z")[:] = [1, 4, 13]
        file["z"].bounds = "edges"
        file.createVariable("edges", "f8", ["z", "ends"])[:] = [[0, 2], [2, 6], [6, 20]]
        packed = file.createGroup("ocean/top").createVariable("h", "i1", "z")
        packed[:] = np.array([1, 200, 255], "u1").view("i1")
        packed.setncatts({"_Unsigned": "True", "missing_value": np.int16(255)})
        file.createVariable("unwritten", "i2", "z", fill_value=False)
        file.createVariable("minus_one", "i2", "z", fill_value=False)[:] = -1
        file.createVariable("text_mark", "f4", "z")[:] = [1, -9999, 3]
        file["text_mark"].setncattr("missing_value", "-9999")
        file.createVariable("text_scale", "i2", "z").setncattr("scale_factor", "0.01")
    grid = "axis z from 0 to 20 points 21\n"
    loads = {"a": "/ocean/top/h", "b": "h", "c": "unwritten", "e": "minus_one", "f": "text_mark"}
    lines = [f'field {field} = resample(load("a.nc4", "{name}", missing=7))' for field, name in loads.items()]
    found = fields(tilewave, grid + "\n".join(lines))
    expected = [[1, 200, 7], [1, 200, 7], [7, 7, 7], [-1, -1, -1], [1, 7, 3]]
    np.testing.assert_array_equal([found[field][[0, 4, 20]] for field in loads], expected)
    assert "scale_factor" in run(tilewave, grid + 'field h = load("a.nc4", "text_scale")', 2)
    assert '"ocean/top/h"' in run(tilewave, grid + 'field h = load("a.nc4")', 2)


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4"])
@pytest.mark.parametrize("records", [0, 1, 2])
def test_a_file_that_lacks_even_its_last_value_is_refused(tilewave, form, records):
    path = tilewave.folder / "a.grd"
    with netCDF4.Dataset(path, "w", format=form) as file:
        file.history = "A note that is deleted, and leaves its room in the header. " * 9
        file.createDimension("time", None)
        file.createDimension("x", 3)
        file.createVariable("h", "f8", "x")[:] = 1
        for name in ["a", "b"][:records]:
            file.createVariable(name, "i2", ["time", "x"])[:] = np.ones((5, 3))
    with netCDF4.Dataset(path, "a") as file:
        file.delncattr("history")
    model = 'axis x from 0 to 1 cells 3\nfield h = load("a.grd", "h")\nexpect sum(h) == 3'
    run(tilewave, model)
    path.write_bytes(path.read_bytes()[:-3])
    assert "cut short" in run(tilewave, model, 2)
