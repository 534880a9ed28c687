"""Results as VTK, segyio and a CF checker read them, and the times and positions that they hold."""

import xml.etree.ElementTree as ET

import numpy as np
import pytest
import segyio
import xarray as xr
from compliance_checker.runner import CheckSuite, ComplianceChecker
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline
from vtkmodules.vtkIONetCDF import vtkNetCDFCFReader
from vtkmodules.vtkIOXML import vtkXMLImageDataReader

from harness import read_arrays

WEIGHTS = {"x": 1, "y": 10, "z": 100}
AXES = {
    "x": "axis x from 0 to 1 cells 4",
    "y": "axis y from -1 to 1 points 5",
    "z": "axis z from 2 to 5 cells 6 periodic",
}
TIMES = [0, 0.5, 1]


def ramp(axes):
    """Every field is the same linear function of place, so a value says where it belongs."""
    formula = " + ".join(f"{WEIGHTS[axis]}*{axis}" for axis in axes)
    point = ", ".join(f"{axis}={3 if axis == 'z' else 0.5}" for axis in axes[1:])
    return "\n".join(
        [
            "param rate = 1000",
            *(AXES[axis] for axis in axes),
            f"field fixed = {formula}\nfield u = {formula}\nfield flux staggered {axes[0]} = {formula}",
            "next u = u + rate*dt\nnext flux = flux + rate*dt\nmeasure peak = max(u)",
            f"measure line = u({axes[0]}=linspace(0.25, 0.75, 3){', ' * bool(point)}{point}) every 0.25",
            "set dt = 0.25\nset until = 1\nset every = 0.5\n",
        ]
    )


def run(tilewave, model, out, *arguments, **options):
    result = tilewave.run(model, "--backend", "reference", "--quiet", *arguments, out=out, **options)
    return tilewave.folder / out if result.status == 0 else result.stderr


def points_of(image):
    return np.array([image.GetPoint(i) for i in range(image.GetNumberOfPoints())])


@pytest.mark.parametrize("axes", ["x", "xy", "xyz"])
def test_vtk_reads_a_result_with_its_time_axis(tilewave, axes):
    reader = vtkNetCDFCFReader()
    reader.SetFileName(str(run(tilewave, ramp(axes), "a.nc")))
    reader.UpdateMetaData()
    reader.SetDimensions(f"({', '.join(axes)})")
    reader.UpdateInformation()
    assert list(reader.GetOutputInformation(0).Get(vtkStreamingDemandDrivenPipeline.TIME_STEPS())) == TIMES
    reader.UpdateTimeStep(0.5)
    image = reader.GetOutput()
    expected = points_of(image)[:, : len(axes)] @ [WEIGHTS[axis] for axis in reversed(axes)] + 500
    np.testing.assert_allclose(vtk_to_numpy(image.GetPointData().GetArray("u")), expected)
    np.testing.assert_array_equal(xr.load_dataset(tilewave.folder / "a.nc").time, np.array(TIMES), strict=True)


SHOT = """
param xs = 300
axis x from 0 to 1000 cells 20
axis depth from 0 to 500 cells 10
field p
at walls: p = 0
d(p,t,t) = 1500^2*(laplace(p) + sin(60*t)*delta(x=xs, depth=75))
measure energy = mean(p^2)
measure record = p(x=linspace(100, 850, 5), depth=62.25) every 0.004
set dt = 0.002
set until = 0.1
"""
RECEIVERS = np.linspace(100, 850, 5)
SWEEP = ["--sweep", "xs=300:500:3"]
GLOBE = "axis lat from -10 to 10 cells 4\naxis lon from 0 to 20 cells 5\nfield h = lat\nnext h = h + lon\n"


@pytest.mark.parametrize(
    ("model", "arguments"),
    [(ramp("xyz"), []), (ramp("x"), ["--precision", "f32"]), (SHOT, []), (SHOT, SWEEP), (GLOBE, [])],
    ids=["3-D", "1-D", "depth", "sweep", "latitude"],
)
@pytest.mark.filterwarnings("ignore:The ioos_sos checker is deprecated")
def test_result_passes_the_cf_checker(tilewave, model, arguments):
    path, report = run(tilewave, model, "a.nc", *arguments), tilewave.folder / "report"
    CheckSuite.load_all_available_checkers()
    passes, crashed = ComplianceChecker.run_checker(str(path), ["cf:1.8"], 0, "normal", output_filename=str(report))
    assert passes, report.read_text()
    assert not crashed


def read_collection(path):
    for entry in ET.parse(path).getroot().iter("DataSet"):
        reader = vtkXMLImageDataReader()
        reader.SetFileName(str(path.parent / entry.get("file")))
        reader.Update()
        yield float(entry.get("timestep")), int(entry.get("part")), reader.GetOutput()


def assert_holds_ramp(path, times, rates=(1000,)):
    found = {}
    for time, part, image in read_collection(path):
        data = image.GetPointData()
        for name in map(data.GetArrayName, range(data.GetNumberOfArrays())):
            expected = points_of(image) @ [1, 10, 100] + rates[part // 2] * time * (name != "fixed")
            np.testing.assert_allclose(vtk_to_numpy(data.GetArray(name)), expected, rtol=1e-6, atol=1e-5)
            found.setdefault((name, part // 2), []).append(time)
    assert found == {(name, member): times for name in ("fixed", "u", "flux") for member in range(len(rates))}


@pytest.mark.parametrize("axes", ["x", "xy", "yx", "xz", "xyz", "yzx"])
def test_collection_has_every_value_in_its_place(tilewave, axes):
    precision = "f32" if len(axes) == 2 else "f64"
    assert_holds_ramp(run(tilewave, ramp(axes), "a & b.pvd", "--precision", precision), TIMES)


def test_collection_of_a_sweep_has_parts_for_each_member(tilewave):
    assert_holds_ramp(run(tilewave, ramp("xy"), "a.pvd", "--sweep", "rate=1000:3000:3"), TIMES, (1000, 2000, 3000))


def test_collection_of_a_large_grid_on_ranks(tilewave):
    model = "axis x from 0 by 1 points 500\naxis depth from 0 by 1 points 301\nfield u = x + 1000*depth\nnext u = u\n"
    *_, (_, _, image) = read_collection(run(tilewave, model, "a.pvd", ranks=2))
    values = vtk_to_numpy(image.GetPointData().GetArray("u")).reshape(301, 500)
    np.testing.assert_array_equal(values, np.add.outer(1000 * np.arange(301), np.arange(500)))


def test_collection_is_carried_on_through_a_link(tilewave):
    (tilewave.folder / "store").mkdir()
    (tilewave.folder / "a.pvd").symlink_to("store/b.pvd")
    run(tilewave, ramp("xy"), "a.pvd", "--checkpoint", "state")
    for _ in range(2):
        path = run(
            tilewave, ramp("xy") + "# On.\n", "a.pvd", "--resume", "state", "--checkpoint", "state", "--until", 2
        )
        assert_holds_ramp(path, [0, 0.5, 1, 1.5, 2])
        assert len(list((tilewave.folder / "store").iterdir())) == 2


def test_copy_of_an_index_does_not_take_the_frames_of_the_original(tilewave):
    original = run(tilewave, ramp("x"), "a.pvd")
    (tilewave.folder / "b.pvd").write_bytes(original.read_bytes())
    assert_holds_ramp(run(tilewave, ramp("x"), "b.pvd"), TIMES)
    assert_holds_ramp(original, TIMES)


def lengths(file, field, scalar=segyio.su.scalco):
    scalars = file.attributes(scalar)[:]
    return file.attributes(field)[:] * np.where(scalars < 0, -1 / scalars, scalars)


@pytest.mark.parametrize(
    ("arguments", "ranks", "sources"), [([], None, [300]), (SWEEP, 2, [300, 400, 500])], ids=["shot", "sweep on ranks"]
)
def test_segyio_reads_a_shot_record_with_its_geometry(tilewave, arguments, ranks, sources):
    path = run(tilewave, SHOT, "a.sgy", "--out", "a.nc", *arguments, ranks=ranks)
    record = xr.load_dataset(tilewave.folder / "a.nc").record.values.reshape(len(sources), 26, 5)
    assert np.abs(record).max() > 0
    with segyio.open(path, ignore_geometry=True) as file:
        np.testing.assert_array_equal(file.samples, 4 * np.arange(26))
        np.testing.assert_array_equal(file.trace.raw[:], record.swapaxes(1, 2).reshape(-1, 26).astype(np.float32))
        np.testing.assert_allclose(lengths(file, segyio.su.gx), np.tile(RECEIVERS, len(sources)))
        np.testing.assert_allclose(lengths(file, segyio.su.sx), np.repeat(sources, 5))
        np.testing.assert_allclose(lengths(file, segyio.su.gelev, segyio.su.scalel), -62.25)
        np.testing.assert_allclose(lengths(file, segyio.su.sdepth, segyio.su.scalel), 75)
        offsets = np.subtract.outer(RECEIVERS, sources).T.ravel()
        np.testing.assert_allclose(file.attributes(segyio.su.offset)[:], offsets, atol=0.5)
        np.testing.assert_array_equal(file.attributes(segyio.su.fldr)[:], np.repeat(1 + np.arange(len(sources)), 5))
        assert b"Tilewave" in file.text[0]


GEOPHONES = """
axis z from 0 to 100 cells 4
axis y from 7000000 to 7000400 cells 4
axis x from 500000 to 500400 cells 4
field p
d(p,t) = 1 + 0*delta(x=500100, y=7000100, z=50)
measure near = p(x=500130, y=7000140, z=25)
measure far = 2*p(x=500060, y=7000180.5, z=50)
set start = 0.5
set until = 0.511
set dt = 0.001
set every = 0.002
"""


def test_single_receivers_in_three_dimensions_make_a_record(tilewave):
    with segyio.open(run(tilewave, GEOPHONES, "a.segy"), ignore_geometry=True) as file:
        np.testing.assert_array_equal(file.samples, 500 + 2 * np.arange(6))
        np.testing.assert_allclose(file.trace.raw[:], np.outer([1, 2], 0.002 * np.arange(6)), rtol=1e-6)
        np.testing.assert_allclose(lengths(file, segyio.su.gx), [500130, 500060], rtol=1e-12)
        np.testing.assert_allclose(lengths(file, segyio.su.gy), [7000140, 7000180.5], rtol=1e-12)
        np.testing.assert_allclose(lengths(file, segyio.su.gelev, segyio.su.scalel), [-25, -50])


def test_record_whose_clock_changed_on_resuming_is_evenly_sampled(tilewave):
    run(tilewave, GEOPHONES, "none", "--until", 0.508, "--every", 0.004, "--checkpoint", "state")
    result = tilewave.run(GEOPHONES, "--backend", "reference", "--resume", "state", out="a.sgy")
    assert "interpolated" in result.stderr
    with segyio.open(tilewave.folder / "a.sgy", ignore_geometry=True) as file:
        np.testing.assert_allclose(file.trace[0], 0.002 * np.arange(6), rtol=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("every 0.004", "every 0.05", "microseconds"),
        ("until = 0.1", "until = 400", "65535 samples"),
        ("depth=62.25", "depth=62.25 + t", "receivers that stay in place"),
    ],
)
def test_record_that_segy_cannot_hold_is_refused_before_the_run(tilewave, old, new, cause):
    assert cause in run(tilewave, SHOT.replace(old, new), "a.sgy", status=2)


@pytest.mark.parametrize("is_sweep", [False, True])
def test_results_and_folders_hold_times_and_positions(tilewave, is_sweep):
    np.savetxt(tilewave.folder / "wells.txt", [110, 220, 630])
    model = SHOT + (
        'measure wells = p(x=load("wells.txt"), depth=xs/2) - p(x=500, depth=100)\n'
        "measure probe = p(x=xs, depth=40)^2\n"
        "measure slope = p(x=200, depth=40) - p(x=300, depth=40)\n"
        "measure record_time = max(p)\nset every = 0.05\n"
    )
    result = xr.load_dataset(run(tilewave, model, "a.nc", "--out", "a/", *SWEEP * is_sweep))
    arrays = read_arrays(tilewave.folder / "a")
    xs = np.array([[300], [400], [500]]) if is_sweep else 300
    expected = {"record_x": RECEIVERS, "record_depth": 62.25, "wells_x": [110, 220, 630], "wells_depth": xs / 2}
    expected |= {"probe_x": xs, "probe_depth": 40, "time": [0, 0.05, 0.1], "record_time_1": 0.004 * np.arange(26)}
    for name, values in expected.items():
        assert name in result.coords
        np.testing.assert_allclose(arrays[name], np.broadcast_to(values, arrays[name].shape), err_msg=name)
        np.testing.assert_array_equal(result[name].values.ravel(), arrays[name].ravel())
    assert result.record_x.dims == ("xs",) * is_sweep + ("record_point",)
    assert not [name for name in [*result.variables, *arrays] if name.startswith("slope_")]


def test_folder_without_measures_holds_the_time_of_its_fields(tilewave):
    assert np.loadtxt(run(tilewave, GLOBE, "a/", "--steps", 3) / "time.txt") == 3
