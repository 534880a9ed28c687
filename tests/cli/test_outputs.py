"""Each output format, read back by other software."""

import csv
import subprocess

import numpy as np
import pytest
import xarray as xr
from PIL import Image

MODEL = """# Décroissance: u halves at every step.
axis x from 0 to 3 cells 6
axis y from -1 to 1 points 5
field u = x + 10*y + 20
field flux staggered x = x
next u = u/2
next flux = flux + 1
measure peak = max(u)
measure line = u(x=linspace(0.75, 1.75, 3), y=0)
set dt = 0.5
set steps = 4
set every = 1
"""
X, FACES, Y = np.linspace(0.25, 2.75, 6), np.linspace(0, 3, 7), np.linspace(-1, 1, 5)
TIMES = np.array([0, 1, 2])
FRAMES = (X[:, None] + 10 * Y + 20) / 4.0 ** TIMES[:, None, None]
PEAKS, LINES = FRAMES.max(axis=(1, 2)), FRAMES[:, 1:4, 2]


def test_netcdf_has_frames_coordinates_measures_and_the_model(tilewave):
    tilewave.run(MODEL, out="result.nc")
    data = xr.load_dataset(tilewave.folder / "result.nc")
    assert data.u.dims == ("time", "x", "y")
    for actual, expected in [(data.time, TIMES), (data.x, X), (data.y, Y), (data[data.flux.dims[1]], FACES)]:
        np.testing.assert_array_equal(actual, expected)
    for actual, expected in [(data.u, FRAMES), (data.peak, PEAKS), (data.line, LINES)]:
        np.testing.assert_array_equal(actual, expected)
    assert data.attrs["model"] == MODEL
    assert data.attrs["Conventions"].startswith("CF-")


def test_frames_that_are_written_behind_the_steps_hold_their_own_time(tilewave):
    """Compressing for ParaView takes far longer than a step, so the fields have moved on while a frame is written."""
    model = """axis x from 0 by 1 points 300
    axis y from 0 by 1 points 201
    field u = x + 1000*y
    next u = u + 1
    measure corner = u(x=0, y=0) every 1
    show u, ramp = x + t, level = y + t, now = t + 0*x
    set dt = 1
    set steps = 40
    set every = 4"""
    tilewave.run(model, "--out", "result.pvd", "--checkpoint", "run.state", out="result.nc")
    data = xr.load_dataset(tilewave.folder / "result.nc")
    np.testing.assert_array_equal(data.time, np.arange(0, 41, 4))
    expected = {"u": data.time + data.x + 1000 * data.y, "ramp": data.time + data.x, "level": data.time + data.y}
    for name, values in (expected | {"now": data.time}).items():
        assert (data[name] == values).all(), name
    np.testing.assert_array_equal(data.corner, np.arange(41))


def test_csv_has_a_row_for_each_record(tilewave):
    tilewave.run(MODEL, out="result.csv")
    with open(tilewave.folder / "result.csv", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[:2] == ["time", "peak"]
    np.testing.assert_array_equal(np.array(rows, dtype=float), np.column_stack([TIMES, PEAKS, LINES]))


@pytest.mark.parametrize(("precision", "dtype"), [("f64", np.float64), ("f32", np.float32)])
def test_folder_has_final_fields_and_whole_measures(tilewave, precision, dtype):
    arrays = tilewave.arrays(MODEL, "--precision", precision)
    np.testing.assert_array_equal(arrays["u"], FRAMES[-1].astype(dtype), strict=True)
    np.testing.assert_array_equal(arrays["flux"], np.tile(FACES[:, None] + 4, 5))
    np.testing.assert_array_equal(arrays["peak"], PEAKS)
    np.testing.assert_array_equal(arrays["line"], LINES)


@pytest.mark.parametrize("axes", ["x", "xy", "xyz"])
def test_picture_shows_the_final_state(tilewave, axes):
    grid = "".join(f"axis {axis} from 0 to 1 cells 16\n" for axis in axes)
    pictures = []
    for final in ("x", "abs(2*x - 1)"):
        tilewave.run(f"{grid}field u\nnext u = {final}\n", out="figure.png")
        with Image.open(tilewave.folder / "figure.png") as image:
            assert image.format == "PNG"
            assert min(image.size) >= 200
            pictures.append(np.asarray(image.convert("RGB")))
    assert not np.array_equal(*pictures)


@pytest.mark.parametrize("name", ["movie.mp4", "movie.gif", "-a b;c: 100%d.mp4"])
def test_movie_has_every_frame(tilewave, name):
    tilewave.run(MODEL, out=f"./{name}")
    count = ["ffprobe", "-v", "error", "-count_frames", "-show_entries", "stream=nb_read_frames", "-of", "csv=p=0"]
    assert int(subprocess.check_output([*count, tilewave.folder / name])) == len(TIMES)


def files_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_default_outputs_take_the_name_of_the_model(tilewave):
    tilewave.call("run", tilewave.save(MODEL))
    assert files_in(tilewave.folder) == ["model.nc", "model.pde", "model.png"]


def test_none_writes_nothing(tilewave):
    tilewave.run(MODEL, out="none")
    assert files_in(tilewave.folder) == ["model.pde"]


def test_outputs_combine_and_replace_earlier_ones(tilewave):
    for name in ("a.nc", "a.csv"):
        (tilewave.folder / name).write_text("old")
    tilewave.run(MODEL, "--out", "a.csv", out="a.nc")
    np.testing.assert_array_equal(xr.load_dataset(tilewave.folder / "a.nc").peak, PEAKS)
    np.testing.assert_array_equal(np.loadtxt(tilewave.folder / "a.csv", delimiter=",", skiprows=1)[:, 1], PEAKS)


@pytest.mark.parametrize(("source", "out"), [("u.csv", "u.csv"), ("u.csv", "link/u.csv"), ("u.npy", "./")])
def test_an_input_is_never_replaced(tilewave, source, out):
    np.savetxt(tilewave.folder / "u.csv", np.ones((2, 3)), delimiter=",")
    np.save(tilewave.folder / "u.npy", np.ones((2, 3)))
    (tilewave.folder / "link").symlink_to(".")
    before = (tilewave.folder / source).read_bytes()
    grid = "axis x from 0 to 1 cells 2\naxis y from 0 to 1 cells 3\n"
    model = f'{grid}field u = load("{source}")\nnext u = 2*u\nmeasure total = sum(u)\n'
    assert source in tilewave.run(model, out=out, status=2).stderr
    assert (tilewave.folder / source).read_bytes() == before


def test_unknown_ending_is_refused(tilewave):
    assert "result.xyz" in tilewave.run(MODEL, out="result.xyz", status=2).stderr
