"""The fused GPU kernels, on the mock of CUDA: their bits, their launches, their plans and their compiled code."""

import json
import shutil
import subprocess
import sys

import pytest

from harness import BINARY, ROOT, assert_same_bits
from test_gpu import bench, on, plan

pytestmark = pytest.mark.long

# A source, a damping layer, a free surface, and receivers along a slanting line and at its end.
SURVEY = """
axis x from 0 by 5 points 70
axis y from 0 by 5 points 150
field c = 1500 + 2*x + 100*sin(0.02*y)
field sponge = 50*max(0, abs(y - 372)/300 - 1)
field p = 1e-3*uniform()
at x.min: p = 0
at x.max: dn(p) = 0
at y: p = 0
d(p,t,t) = c^2*laplace(p) - sponge*p + 1e4*sin(90*t)*delta(x=102, y=333)
measure line = p(x=linspace(0, 345, 40), y=linspace(10, 700, 40)) every 1e-3
measure slope = d(p,y)(x=345, y=700) every 3e-3
set order = 4
set dt = 1e-3
set steps = 24
"""

# Velocity and pressure on a staggered grid, with a convolutional absorbing layer along z, a source and receivers.
ABSORBING = """
axis x from 0 by 1 cells 9
axis y from 0 by 1 cells 13 periodic
axis z from 0 by 1 cells 21
let decay = exp(-0.1*max(0, abs(z - 10) - 6))
field stiffness = 0.2 + 0.1*uniform()
field p = uniform()
field u staggered x
field v staggered y
field w staggered z
field memory staggered z
at x: u = 0, dn(p) = 0
at z: w = 0, dn(p) = 0
next memory = decay*memory + (decay - 1)*d(p,z)
next u = u - dt*d(p,x)
next v = v - dt*d(p,y)
next w = w - dt*(d(p,z) + memory)
next p = p - dt*stiffness*(d(u,x) + d(v,y) + d(w,z)) + sin(t)*delta(x=7, y=0.2, z=10)
measure record = p(x=0.1, y=linspace(0, 12.9, 7), z=15) every 0.5
set order = 4
set dt = 0.5
set steps = 24
"""

# Three stages, an obstacle, an inflow that changes, an open outflow, and a probe on the wall.
CHANNEL = """
axis x from 0 to 1 points 45
axis y from 0 to 3 cells 101
field u = uniform()
at x.min: u = sin(40*t + y)
at x.max: free u
at y.min: dn(u) + 2*u = 1
at y.max: u = 0
inside (x - 0.5)^2 + (y - 1)^2 < 0.04: u = 1
d(u,t) = 0.01*laplace(u) - 0.3*d(u,x)
measure probe = u(x=0.3, y=0) every 2e-3
set method = rk3
set dt = 1e-3
set steps = 24
"""

ROD = """
axis x from 0 to 1 cells 700
field u = sin(3*x)
field v = uniform()
at x.min: u = t, dn(v) = 0
at x.max: dn(u) = 1, v = 0
d(u,t) = 1e-4*laplace(u) - u*v + delta(x=0.37)
d(v,t) = 2e-4*laplace(v) + u*v
measure probe = v(x=0.9) every 1e-3
set method = rk2
set dt = 1e-3
set steps = 24
"""

# The model, the tile, how its plan begins, and the most launches for 24 more steps. That is one a pass, and those of
# the steps that a review of the time step repeats or cuts off.
PASSES = {
    "pipeline": (SURVEY, "4,64,2", "time-tiled", 6),
    "streamed": (ABSORBING, "1,128,2,8", "streamed", 48),
    "resident": (CHANNEL, "resident,2,256,2,3", "resident", 12),
    "rod": (ROD, "resident,8,32,4", "resident", 4),
}


def counted(tilewave, tile, *run):
    path = tilewave.folder / "counts"
    path.unlink(missing_ok=True)
    arrays = on(tilewave, "cuda", tile).arrays(*run, "--backend", "cuda", env={"FIBRES_COUNTS": str(path)})
    return arrays, json.loads(path.read_text())["launches"]


@pytest.mark.parametrize("name", PASSES)
def test_a_pass_is_one_launch_with_the_bits_of_the_cpu(tilewave, name):
    model, tile, kind, launches = PASSES[name]
    assert plan(tilewave, "cuda", [model], tile).startswith(kind)
    arrays, for_one_run = counted(tilewave, tile, model)
    assert_same_bits(arrays, tilewave.arrays(model, "--backend", "reference"))
    assert counted(tilewave, tile, model, "--steps", 48)[1] - for_one_run <= launches


# Blocks that are large enough for most of their tiles to need no halo. The survey is cut along both axes.
WIDE_SURVEY = (
    SURVEY.replace("points 70", "points 400")
    .replace("points 150", "points 390")
    .replace("345", "1995")
    .replace("2*x", "x/4")
)

# A split pressure. The sum of its parts is a shared term, which extends over the ghosts.
SPLIT = """
axis x from 0 by 1 points 11
axis y from 0 by 1 points 10
axis z from 0 by 1 points 13
field px = uniform()
field py = uniform()
field pz = uniform()
field vx staggered x
field vy staggered y
field vz staggered z
at walls: px = 0, py = 0, pz = 0, dn(vx) = 0, dn(vy) = 0, dn(vz) = 0
let P = px + py + pz
next vx, vy, vz = vx - dt*d(P,x), vy - dt*d(P,y), (1 - 0.01*z)*vz - dt*d(P,z)
next px, py, pz = px - dt*d(vx,x) + sin(t)*delta(x=5, y=6, z=7), py - dt*d(vy,y), pz - dt*d(vz,z)
measure record = P(x=3, y=4, z=linspace(0, 12, 5)) every 0.25
set order = 4
set dt = 0.25
set steps = 3
"""

BAR = """
axis x from 0 by 1 points 120
axis y from 0 by 1 points 9
axis z from 0 by 1 points 20
field u = uniform()
at walls: dn(u) = 0
d(u,t) = 0.1*laplace(u) + delta(x=59.5, y=4, z=3)
set method = euler
set dt = 1
"""


def test_shared_terms_at_walls(tilewave):
    assert plan(tilewave, "cuda", [SPLIT, "--order", 8, "--precision", "f32"], "1,128,1,8").startswith("streamed")
    assert plan(tilewave, "cuda", [SPLIT], "1,64,1,8").startswith("streamed")
    assert_same_bits(counted(tilewave, "1,64,1,8", SPLIT)[0], tilewave.arrays(SPLIT, "--backend", "reference"))


@pytest.mark.parametrize(
    ("model", "ranks", "tile"), [(WIDE_SURVEY, 4, "2,64,2"), (BAR, 2, "2,64,2,8")], ids=["2d", "3d"]
)
def test_a_pass_overlaps_the_exchange(tilewave, model, ranks, tile):
    run = [model, "--steps", 12]
    path = tilewave.folder / "counts"
    arrays = on(tilewave, "cuda", tile).arrays(*run, "--backend", "cuda", ranks=ranks, env={"FIBRES_COUNTS": str(path)})
    assert_same_bits(arrays, tilewave.arrays(*run, "--backend", "reference"))
    assert [json.loads(line)["side_launches"] > 0 for line in path.read_text().splitlines()] == [True] * ranks


def test_frames_that_cut_passes_and_shorten_steps_change_no_bit(tilewave):
    run = [SURVEY.replace("set steps = 24", "set until = 0.0235"), "--every", 0.0071]
    assert_same_bits(counted(tilewave, "4,64,2", *run)[0], tilewave.arrays(*run, "--backend", "reference"))


def test_a_small_grid_is_resident_in_a_long_run(tilewave):
    arrays, launches = counted(tilewave, "", *bench("heat2d", 20, 960, "f64"))
    assert_same_bits(arrays, tilewave.arrays(*bench("heat2d", 20, 960, "f64"), "--backend", "reference"))
    assert launches < 960 / 16


@pytest.mark.parametrize(
    ("name", "side", "kind"),
    [
        ("heat2d", 3000, "time-tiled"),
        ("heat2d", 512, "resident"),
        ("shot", 3000, "time-tiled"),
        ("heat3d", 200, "time-tiled"),
        ("wave3d", 160, "streamed"),
    ],
)
def test_the_plan_suits_the_model(tilewave, name, side, kind):
    assert plan(tilewave, "cuda", bench(name, side, 10), "").startswith(kind)


def test_a_slab_with_more_columns_of_tiles_than_the_device_has_room_for(tilewave):
    slab = BAR.replace("points 120", "points 4").replace("points 9", "points 130").replace("points 20", "points 800")
    run = [slab.replace("x=59.5", "x=1.5"), "--steps", 2]
    assert plan(tilewave, "cuda", run, "1,64,1,8").startswith("streamed")
    assert_same_bits(counted(tilewave, "1,64,1,8", *run)[0], tilewave.arrays(*run))


def test_a_wall_that_takes_many_newton_steps_is_not_spelt_out_at_every_ghost(tilewave):
    radiating = (ROOT / "bench/radiating.pde").read_text()
    assert plan(tilewave, "cuda", [radiating], "").startswith("time-tiled")
    assert "boundary conditions are too long" in plan(tilewave, "cuda", [radiating.replace("T^4", "sinh(T)")], "")


def test_a_step_that_waits_says_so(tilewave):
    model = ROD.replace("- u*v", "- mean(u)*v")
    assert "every step waits for" in plan(tilewave, "cuda", [model], "")


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no CUDA toolkit")
def test_compiled_kernels_match_the_hand_written_ones():
    """The variable conductivity has no hand-written kernel, and must only not spill."""
    names = ["heat2d-f64", "heat2d-small", "conduction-f32"]
    command = [sys.executable, ROOT / "bench/gpu_counts.py", "--program", BINARY, *names]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if "there is no nvdisasm" in result.stderr:
        pytest.skip("there is no nvdisasm")
    assert result.returncode == 0, result.stdout + result.stderr
