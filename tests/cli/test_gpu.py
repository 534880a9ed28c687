"""The GPU back ends, with no GPU: OpenCL on whatever device there is (PoCL), and CUDA on host fibres."""

import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from harness import BINARY, ROOT, assert_same_bits, models_in

STAND_IN = {"LD_LIBRARY_PATH": str(BINARY.parent / "fibres")}
# PoCL and its LLVM keep memory until the process ends.
ENVIRONMENTS = {"cuda": STAND_IN, "opencl": {"ASAN_OPTIONS": "exitcode=99:detect_leaks=0:use_sigaltstack=0"}}
# As a driver, because the `oclgrind` command cannot step in front of a library that is opened at run time.
OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
SLOW = pytest.mark.slow
BACKENDS = ["cuda", pytest.param("opencl", marks=SLOW)]

# Every kind of wall, a source that changes, receivers, random numbers, the own functions, and each reduction.
EVERYTHING = """
axis x from 0 to 1 points 37
axis y from 0 to 2 points 530 periodic
field u = sin(3*x)*cos(pi*y) + 0.1*uniform()
field v = x*y
at x.min: u = 0.2*t, dn(v) = 0
at x.max: dn(u) + u = 1, v = 0
d(u,t) = 1e-3*laplace(u) + where(u > 0.1 and not v < 0.3, tanh(v), exp(-u^2)/(2 + v)) + 0.1*uniform()
d(v,t) = 1e-3*laplace(v) + log(1 + abs(u)) - sqrt(abs(v)) + floor(4*u) + sin(40*t)*delta(x=0.4, y=1)
measure mass = integral(u)
measure average = mean(u*v)
measure low = min(v)
measure high = max(u)
measure probe = u(x=0.31, y=0.77) every 1e-3
set method = rk4
set dt = 1e-3
set steps = 5
"""

ROD = """
param kappa = 1e-4
axis x from 0 to 1 points 1301
field u = sin(pi*x)
at walls: u = 0
d(u,t) = kappa*laplace(u)
measure heat = integral(u) every 7e-3
set dt = 1e-3
set steps = 500
"""

# Walls that need ghosts, a clock, noise and several stages, with no source inside to stop a pass.
FORCED = """
axis x from 0 by 1 points 61
axis y from 0 by 1 points 150
field k = 1 + 0.5*sin(0.1*x)*cos(0.07*y)
field u = uniform()
at x.min: u = t
at x.max: dn(u) = 0
at y.min: dn(u) + u = 0
at y.max: dn(u) = 0.1
d(u,t) = 0.1*k*laplace(u) + 0.01*d(u,x,y) + cos(t)*uniform()
set method = rk4
set dt = 0.5
set steps = 7
"""

BLOWS_UP = """
axis x from 0 by 1 points 40
axis y from 0 by 1 points 90
field u = 1 + 3*exp(-((x - 17)^2 + (y - 44)^2)/4)
at walls: hold u
d(u,t) = 0.01*laplace(u) + u^2
set method = euler
set dt = 0.1
set steps = 40
"""


def on(tilewave, backend, tile=""):
    return replace(tilewave, environment=tilewave.environment | ENVIRONMENTS[backend] | {"TILEWAVE_GPU_TILE": tile})


def bench(name, n, steps, precision="f32"):
    return [ROOT / f"bench/{name}.pde", "--set", f"n={n}", "--steps", steps, "--precision", precision]


def assert_as_on_cpu(tilewave, backend, run, tile=""):
    actual = on(tilewave, backend, tile).arrays(*run, "--backend", backend)
    assert_same_bits(actual, tilewave.arrays(*run, "--backend", "reference"))


def plan(tilewave, backend, run, tile):
    report = on(tilewave, backend, tile).call("check", tilewave.save(run[0]), *run[1:], "--backend", backend).stdout
    return re.search(r"^plan +(.*)", report, re.MULTILINE)[1]


@pytest.mark.parametrize(("backend", "precision"), [("cuda", "f32"), pytest.param("opencl", "f64", marks=SLOW)])
def test_general_path_has_the_bits_of_the_cpu(tilewave, backend, precision):
    assert_as_on_cpu(tilewave, backend, [EVERYTHING, "--precision", precision])


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_long_run_on_one_axis_is_replayed_with_the_same_bits(tilewave, backend):
    assert_as_on_cpu(tilewave, backend, [ROD, "--steps", 1100])


def test_members_of_a_sweep_share_launches(tilewave, tmp_path):
    """Each member has its own step, so they end at different times."""
    model = (ROOT / "bench/heat2d_periodic.pde").read_text().replace("set dt = 1", "set dt = 0.1/alpha")
    model = re.sub("set steps.*", "set until = 400\nmeasure probe = u(x=3.5, y=4) every 20", model)
    tilewave.environment = tilewave.environment | {"FIBRES_SOURCES": str(tmp_path / "sources")}
    assert_as_on_cpu(tilewave, "cuda", [model, "--set", "n=21", "--sweep", "alpha=0.1:0.3:5"])
    assert any("#define BATCHED" in path.read_text() for path in tmp_path.glob("sources/*"))


@SLOW
def test_members_of_a_sweep_run_side_by_side_under_opencl(tilewave):
    assert_as_on_cpu(tilewave, "opencl", [ROD, "--steps", 20, "--sweep", "kappa=1e-5:1e-4:3"])


PASSES = {
    "heat2d": ("cuda", bench("heat2d", 131, 27, "f64"), "12,32,4"),
    "periodic3d": ("cuda", bench("heat3d_periodic", 37, 7), "3,96,4"),
    "forced": ("cuda", [FORCED], "2,32,2"),
    "bf16": ("cuda", bench("aliev", 75, 9, "bf16"), "4,32,2"),
    "f16": ("opencl", bench("heat2d_periodic", 77, 9, "f16"), "4,32,2"),
    "wave2d": ("cuda", [*bench("wave2d", 90, 8), "--set", "scatter=1"], "3,32,2"),
    "swe": ("cuda", bench("swe", 71, 5), "2,32,1"),
    "heat3d": ("opencl", bench("heat3d", 35, 5, "f64"), "2,64,4"),
}


@pytest.mark.parametrize("name", [pytest.param(name, marks=[SLOW] * (i > 1)) for i, name in enumerate(PASSES)])
def test_fast_path_has_the_bits_of_the_cpu(tilewave, name):
    backend, run, tile = PASSES[name]
    assert plan(tilewave, backend, run, tile).startswith("time-tiled")
    assert_as_on_cpu(tilewave, backend, run, tile)


@SLOW
@pytest.mark.parametrize("backend", ["cuda", "opencl"])
@pytest.mark.parametrize("tile", ["off", "4,64,2"])
def test_sides_that_no_tile_divides(tilewave, backend, tile):
    model = (ROOT / "bench/heat2d.pde").read_text().replace("points n", "points 513", 1)
    assert_as_on_cpu(tilewave, backend, [model, "--set", "n=509", "--steps", 6], tile)


@SLOW
def test_tuning_changes_no_bit_and_is_remembered(tilewave, tmp_path):
    tilewave = replace(tilewave, environment=tilewave.environment | {"XDG_CACHE_HOME": str(tmp_path / "cache")})
    assert_as_on_cpu(tilewave, "cuda", bench("heat2d", 48, 1200), "tune")
    assert len(list(tmp_path.glob("cache/tilewave/*.tile"))) == 1


@pytest.mark.parametrize("backend", BACKENDS)
def test_divergence_is_reported_as_on_the_cpu(tilewave, backend):
    expected = tilewave.run(BLOWS_UP, "--backend", "reference", status=3).stderr.splitlines()[-1]
    assert "(index 17, 44)" in expected
    assert expected in on(tilewave, backend).run(BLOWS_UP, "--backend", backend, status=3).stderr


@SLOW
def test_divergence_inside_a_pass_is_reported_at_its_end(tilewave):
    def step(result):
        return int(re.search(r"'u' stopped being finite in step (\d+)", result.stderr)[1])

    first = step(tilewave.run(BLOWS_UP, "--backend", "reference", status=3))
    assert first <= step(on(tilewave, "cuda", "4,32,2").run(BLOWS_UP, "--backend", "cuda", status=3)) < first + 4


def test_a_checkpoint_moves_between_device_and_cpu(tilewave):
    device = on(tilewave, "cuda")
    device.run(ROD, "--backend", "cuda", "--steps", 14, "--checkpoint", "first")
    tilewave.run(ROD, "--backend", "reference", "--steps", 28, "--resume", "first", "--checkpoint", "second")
    resumed = device.arrays(ROD, "--backend", "cuda", "--steps", 42, "--resume", "second")
    assert_same_bits(resumed, tilewave.arrays(ROD, "--backend", "reference", "--steps", 42))


@pytest.mark.parametrize(
    "run", [bench("heat2d", 83, 10), pytest.param([*bench("heat3d_periodic", 19, 10), "--order", 8], marks=SLOW)]
)
def test_matrix_form_is_as_accurate_as_bf16_inputs_allow(tilewave, run):
    rough = run[0].read_text().replace("field u = ", "field u = 0.2*uniform() + ")
    run = [rough, *run[1:], "--set", "alpha=0.05"]
    exact = tilewave.arrays(*run, "--backend", "reference")["u"]
    change = np.abs(exact - tilewave.arrays(*run, "--backend", "reference", "--steps", 0)["u"]).max()
    error = np.abs(on(tilewave, "cuda").arrays(*run, "--backend", "cuda", "--matrix-form")["u"] - exact).max()
    assert 0 < error < 2**-7 < change / 10


@pytest.mark.parametrize(
    ("arguments", "variables", "status", "words"),
    [
        ("--backend cuda", {"CUDA_VISIBLE_DEVICES": ""}, 1, "no CUDA device"),
        ("--backend cuda --device 3", {}, 1, "no cuda device 3"),
        ("--backend cuda", {"FIBRES_MEMORY": "20000"}, 1, "too little device memory"),
        ("--backend opencl", {"OCL_ICD_VENDORS": "/nonexistent"}, 1, "no OpenCL device"),
        ("--backend cuda", {"TILEWAVE_GPU_TILE": "4,33,2"}, 2, "TILEWAVE_GPU_TILE"),
        ("--backend cuda --matrix-form --precision f32", {}, 2, "linear stencil"),
        ("--backend cuda --device first", {}, 2, "--device needs"),
        ("--matrix-form", {}, 2, "back end cuda"),
        ("--device 1", {}, 2, "cuda or opencl"),
    ],
)
def test_what_is_missing_is_named(tilewave, arguments, variables, status, words):
    result = on(tilewave, "cuda").call("run", tilewave.save(BLOWS_UP), *arguments.split(), status=status, env=variables)
    assert words in result.stderr


def test_a_missing_library_is_named(tilewave, tmp_path):
    (tmp_path / "libcuda.so.1").write_text("not a library")
    result = tilewave.call("run", tilewave.save(ROD), "--backend", "cuda", status=1, env={"LD_LIBRARY_PATH": tmp_path})
    assert "nvidia-driver" in result.stderr


def test_an_older_driver_is_not_given_a_newer_toolkit(tilewave, tmp_path):
    (tmp_path / "libnvrtc.so.12").write_text("not a library")
    env = {"LD_LIBRARY_PATH": f"{tmp_path}:{STAND_IN['LD_LIBRARY_PATH']}", "FIBRES_VERSION": "12040"}
    assert "libnvrtc.so.12" in tilewave.run(ROD, "--backend", "cuda", status=1, env=env).stderr


def test_devices_are_listed(tilewave):
    both = on(on(tilewave, "opencl"), "cuda")
    devices = both.call("devices", "--json").json
    assert [device["name"] for device in devices["cuda"]] == ["Host fibres"]
    assert devices["opencl"][0]["name"] in both.call("devices").stdout
    assert "no cuda device" in both.call("devices", env={"CUDA_VISIBLE_DEVICES": ""}).stdout


def check_spills(path):
    result = subprocess.run([BINARY.parent / "check_spills", path], capture_output=True, text=True, check=False)
    if result.returncode == 77:
        pytest.skip("there is no CUDA toolkit")
    assert result.returncode == 0, result.stdout
    return result.stdout


@SLOW
@pytest.mark.parametrize(
    ("name", "precision"),
    [("heat2d", "f32"), ("heat3d", "f64"), ("aliev", "f32"), ("swe", "f32"), ("shot3d", "f32"), ("radiating", "f64")],
)
def test_benchmark_models_compile_for_an_h100_without_spills(tilewave, tmp_path, name, precision):
    source = tilewave.call("emit", ROOT / f"bench/{name}.pde", "--target", "cuda", "--precision", precision).stdout
    (tmp_path / "kernels.flushing.cu").write_text(source)
    assert "function 'fused_steps'" in check_spills(tmp_path / "kernels.flushing.cu")


@SLOW
def test_matrix_form_and_sweeps_compile_for_an_h100_without_spills(tilewave, tmp_path):
    keep = {"FIBRES_SOURCES": str(tmp_path / "sources")}
    on(tilewave, "cuda").run(*bench("heat2d", 83, 1), "--backend", "cuda", "--matrix-form", env=keep)
    on(tilewave, "cuda").run(*bench("heat2d", 83, 1), "--backend", "cuda", "--sweep", "alpha=0.1:0.2:2", env=keep)
    assert "by_matrices" in check_spills(tmp_path / "sources")


@SLOW
@pytest.mark.skipif(not OCLGRIND.exists(), reason="there is no Oclgrind")
@pytest.mark.parametrize(
    ("run", "tile"), [(bench("heat2d_periodic", 40, 3), "2,32,1"), (bench("heat3d", 9, 2), "2,64,4")]
)
def test_oclgrind_finds_no_race_or_stray_access(tilewave, run, tile):
    checked = on(tilewave, "opencl", tile)
    checked.environment |= {
        "OCL_ICD_VENDORS": str(OCLGRIND),
        "OCLGRIND_DATA_RACES": "1",
        "OCLGRIND_UNIFORM_WRITES": "1",
    }
    assert checked.call("devices", "--json").json["opencl"][0]["name"].startswith("Oclgrind")
    assert plan(checked, "opencl", run, tile).startswith("time-tiled")
    result = checked.run(*run, "--backend", "opencl", "--quiet")
    assert result.stderr[:2000] == ""  # the exit status is 0 whatever it finds
    assert result.measures == pytest.approx(tilewave.run(*run, "--backend", "reference").measures, rel=1e-6)


@pytest.mark.skipif("GPU_CASES" not in os.environ, reason="takes long: set GPU_CASES=1")
@pytest.mark.parametrize("backend", ["cuda", "opencl"])
@pytest.mark.parametrize(
    "model", [m for part in ("explicit", "solve", "typed") for m in models_in(f"tests/cases/{part}")]
)
def test_every_case(tilewave, backend, model):
    if model.parent.name == "explicit":
        assert_as_on_cpu(tilewave, backend, [model])
    else:
        assert on(tilewave, backend).run(model, "--backend", backend).json["backend"] == backend
