"""The plan that `check` reports, and the tuned path on grids that do not fit in the cache."""

import platform
import re
import shutil

import pytest

from harness import ROOT, assert_same_bits

PLATE = """
axis x from 0 to 1 cells 3000
axis y from 0 to 1 cells 3000
field u = x*y
at walls: u = sin(t)
set steps = 10
"""

MIXTURE = """
axis x from 0 to 1 points 23
axis y from 0 to 1 cells 53 periodic
field u = uniform()
at x: u + dn(u) = sin(t)
next u = u + dx^2/50*laplace(u) + (exp(-u) + tanh(u) + sqrt(abs(u)) + floor(u) + erf(u) + normal())/20
set steps = 7
"""


def plan(tilewave, text, **options):
    lines = tilewave.call("check", tilewave.save(text), **options).stdout.splitlines()
    return next(line for line in lines if line.startswith("plan"))


def test_sources_scalars_and_receivers_leave_a_model_time_tiled(tilewave):
    text = PLATE + "scalar s\nd(s,t) = 1\nd(u,t) = laplace(u) + s*delta(x=0.5, y=0.5)\n"
    line = plan(tilewave, text + "measure line = u(x=linspace(0, 1, 300), y=0.1) every dt\n")
    assert "time-tiled" in line
    assert "not time-tiled" not in line


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("next u = u - mean(u)", "a reduction on line 7"),
        ("d(u,t) = -u^3*mean(u)", "error estimate"),
        ("next u = u/2\nstop when mean(u) < 1e-3", "`stop` on line 8"),
    ],
)
def test_check_says_why_a_model_is_not_time_tiled(tilewave, lines, reason):
    line = plan(tilewave, PLATE + lines)
    assert "not time-tiled" in line
    assert reason in line


@pytest.mark.parametrize("lines", ["d(u,t) = -u^3", "next u = u/2\nstop when max(u) < 1e-3"])
def test_a_step_that_waits_only_for_a_test_is_tiled_in_bands(tilewave, lines):
    assert re.search(r"plan +time-tiled, .* a band of steps", plan(tilewave, PLATE + lines))


def test_many_fields_are_divided_among_short_kernels(tilewave):
    model = "axis x from 0 to 1 cells 21\nset dt = 1e-4\nset steps = 5\n"
    model += "".join(f"field u{i} = sin({i}*x)\nat walls: dn(u{i}) = 0\n" for i in range(30))
    model += "".join(f"d(u{i},t) = laplace(u{i}) + u{(i + 1) % 30}*u{(i + 2) % 30}\n" for i in range(30))
    kernels = tilewave.call("emit", tilewave.save(model), "--target", "c").stdout.split("int kernel_")[1:]
    assert max(len(re.findall(r"char \*const base", kernel)) for kernel in kernels) < 30
    assert_same_bits(tilewave.arrays(model), tilewave.arrays(model, "--backend", "reference"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "axes", ["x from 0 by 1 cells 1900001", "x from 0 by 1 cells 70001\naxis y from 0 by 1 points 7"]
)
def test_long_and_narrow_grids_give_the_bits_of_the_reference(tilewave, axes):
    model = f"axis {axes}\nfield u = uniform()\nat walls: dn(u) = u/9\nnext u = u + laplace(u)/5\nset steps = 23\n"
    assert plan(tilewave, model).split()[1] == "time-tiled,"
    assert_same_bits(tilewave.arrays(model, "--threads", 2), tilewave.arrays(model, "--backend", "reference"))


def test_a_forced_tiling_is_obeyed_and_a_malformed_one_refused(tilewave):
    assert "3 steps a pass, in tiles of 2 x 5" in plan(tilewave, MIXTURE, env={"TILEWAVE_TILE": "3,2,5"})
    assert "TILEWAVE_TILE" in tilewave.run(MIXTURE, env={"TILEWAVE_TILE": "3,2"}, status=2).stderr


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "n"),
    [("heat2d", 1531), ("heat2d_periodic", 1531), ("aliev", 1201), ("swe", 1201), ("heat3d", 131), ("wave3d", 101)],
)
def test_the_chosen_tiles_give_the_bits_of_the_reference(tilewave, name, n):
    arguments = [ROOT / f"bench/{name}.pde", "--set", f"n={n}", "--steps", 137]
    assert_same_bits(tilewave.arrays(*arguments), tilewave.arrays(*arguments, "--backend", "reference"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 targets")
@pytest.mark.parametrize("precision", ["f64", "f32", "bf16", "f16"])
@pytest.mark.parametrize("compiler", ["cc -mno-avx512f", "cc -march=x86-64", "clang", "clang -mno-avx512f"])
def test_every_vector_width_and_compiler_gives_the_same_bits(tilewave, compiler, precision):
    if not shutil.which(compiler.split()[0]):
        pytest.skip(f"{compiler} is not installed")
    expected = tilewave.arrays(MIXTURE, "--precision", precision, "--backend", "reference")
    assert_same_bits(tilewave.arrays(MIXTURE, "--precision", precision, env={"CC": compiler}), expected)


ACOUSTICS = """
axis x from 0 by 1 points 21
axis y from 0 by 1 points 37
field a = uniform()
field b = uniform()
field vx staggered x
field vy staggered y
at walls: a = 0, dn(b) = 0
let P = a*b + exp(a)
next vx, vy = vx - d(P,x), vy - d(P,y)
next a, b = a/2, b/2
set order = 8
set steps = 3
"""


def test_fields_on_different_points_share_a_temporary(tilewave):
    report = tilewave.call("check", tilewave.save(ACOUSTICS), env={"TILEWAVE_DUMP_IR": "redundancy"}).stderr
    assert len(re.findall(r"^ +shared\.\d+ = ", report, re.M)) == 1
    expected = tilewave.arrays(ACOUSTICS, "--backend", "reference")
    assert_same_bits(tilewave.arrays(ACOUSTICS, env={"TILEWAVE_TILE": "3,2,5"}), expected)


PIPE = """
axis x from 0 by 1 points 15
axis y from 0 by 1 cells 13
axis z from 0 by 1 points 1501
field c = 0.3 + 0.1*uniform()
field p = uniform()
at x: p = 0
at y: dn(p) = 0
at z: p = sin(t)
d(p,t,t) = c^2*laplace(p) + sin(t)*delta(x=6.5, y=4, z=700)
set dt = 0.5
set steps = 5
"""


@pytest.mark.parametrize(("order", "precision"), [(6, "f64"), (8, "f32"), (8, "bf16"), (8, "f16")])
def test_long_rows_under_a_wide_stencil_are_taken_in_segments(tilewave, order, precision):
    run = [PIPE, "--order", order, "--precision", precision]
    assert "segment" in tilewave.call("emit", tilewave.save(PIPE), *run[1:], "--target", "c").stdout
    expected = tilewave.arrays(*run, "--backend", "reference")
    for tile in "", "off", "3,5,7,333":
        assert_same_bits(tilewave.arrays(*run, env={"TILEWAVE_TILE": tile}), expected, f"with the tile {tile}")


CHANNEL = """
axis x from 0 by 1 cells 331{}
axis y from 0 by 1 {}
field u = 1 + uniform()
field v staggered x = uniform()
{}
d(u,t) = transport(u, u^2/2, u, x) + d(v,x)/9 + laplace(u)/9 + sin(t)*delta(x=100.2, y=7)
d(v,t) = d(u,x)/9 + laplace(v)/9
measure probe = u(x=250, y=3) every 0.2
set dt = 0.2/max(abs(u))
set steps = 7
"""


@pytest.mark.parametrize(
    "ends",
    [
        ("", "cells 19", "at walls: dn(u) = 0, v = 0"),
        (" periodic", "cells 19 periodic", ""),
        ("", "points 19", "at walls: u = 1 + sin(x)/2, dn(v) = 0"),
    ],
    ids=["closed", "periodic", "values that vary along a side"],
)
def test_stages_that_take_turns_in_a_ring_of_rows_give_the_bits_of_the_reference(tilewave, ends):
    model = CHANNEL.format(*ends)
    expected = tilewave.arrays(model, "--backend", "reference")
    for threads in 1, 2:
        actual = tilewave.arrays(model, "--threads", threads, env={"TILEWAVE_TILE": "slabs,1,4,1073741824"})
        assert_same_bits(actual, expected, f"on {threads} threads")
