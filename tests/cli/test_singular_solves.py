"""Equations that have no solution are refused, and those that miss one by discretisation or rounding are not."""

import re

import pytest

PLATE = "axis x from 0 to 1 cells 24;axis y from 0 to 1 cells 24;field u;"
CLOSED = PLATE + "at walls: dn(u) = 0;"
RING = "axis x from 0 to 2*pi cells 24 periodic;axis y from 0 to 2*pi cells 24 periodic;field u;"
STRING = "axis x from 0 to 1 points 38;field u;at x: u = 0;"
DRUM = "axis x from 0 to 1 points 21;axis y from 0 to 1 points 21;field u;at walls: u = 0;"
LOWEST = "(2 - 2*cos(pi*dx))/dx^2"


def run(tilewave, model, *arguments, backend="reference", **options):
    return tilewave.run(model.replace(";", "\n"), "--backend", backend, *arguments, **options)


def cases(table):
    return pytest.mark.parametrize("case", table.values(), ids=table.keys())


# Each has its imbalance, and the step in which it arises.
UNBALANCED = {
    "wells": (CLOSED + "solve u: laplace(u) = delta(x=0.2, y=0.2) - 0.7*delta(x=0.7, y=0.7)", 0.3, 1),
    "wall fluxes": (CLOSED + "at x.min: dn(u) = 1;at x.max: dn(u) = -0.5;solve u: laplace(u) = 0", 0.5, 1),
    "background": (CLOSED + "field T = 301;solve u: laplace(u) = T - 300", 1, 1),
    "tiny units": (RING + "solve u: 1e-9*laplace(u) = 1e-20*(1 + sin(x))", 1e-20, 1),
    "param of 0": ("param h = 0;" + PLATE + "at walls: dn(u) = -h*u;solve u: laplace(u) - h*u = 2", 2, 1),
    "field of 0": (CLOSED + "field k;solve u: div((1 + x*y)*grad(u)) - k*u = 2", 2, 1),
    "wall that closes": (PLATE + "at walls: dn(u) = -(step != 7)*u;solve u: laplace(u) = 2;set steps = 20", 2, 8),
    "pulse": (CLOSED + "solve u: laplace(u) = cos(pi*x) + (step == 10);set steps = 20", 1, 11),
}


@cases(UNBALANCED)
@pytest.mark.parametrize(("solver", "precision"), [("auto", "f64"), ("auto", "f32"), ("multigrid", "f64")])
def test_an_imbalance_is_refused(tilewave, case, solver, precision):
    model, imbalance, step = case
    message = run(tilewave, model, "--solver", solver, "--precision", precision, status=3).stderr
    assert f"solving for 'u' in step {step}:" in message
    assert float(re.search(r"imbalance is (\S+),", message)[1]) == pytest.approx(imbalance, rel=1e-3, abs=0)


@pytest.mark.parametrize(("name", "ranks"), [("pulse", None), ("pulse", 3), ("wall fluxes", 2)])
def test_kernels_and_ranks_see_an_imbalance(tilewave, name, ranks):
    model, _, step = UNBALANCED[name]
    assert f"in step {step}: there is no solution" in run(tilewave, model, backend="cpu", ranks=ranks, status=3).stderr


def test_each_line_must_balance(tilewave):
    assert "each line" in run(tilewave, CLOSED + "solve u: d(u,x,x) = y - 0.5", status=3).stderr


@pytest.mark.parametrize(
    ("left", "right"), [("laplace(u)", "1/3"), ("1000 + laplace(u)", "x"), ("laplace(u) + 3*y*d(u,x)", "x*y")]
)
def test_the_constant_in_the_advice_works(tilewave, left, right):
    message = run(tilewave, f"{CLOSED}solve u: {left} = {right}", status=3).stderr
    mended = left + re.search(r"left side with (.*)", message)[1]
    run(tilewave, f"{CLOSED}solve u: {mended} = {right};expect max(abs({mended} - {right})) < 1e-6")


BALANCED = {
    "mean subtracted": CLOSED + "field f = 301 + x;solve u: laplace(u) = f - mean(f)",
    "nothing but the mean": CLOSED + "field f = 1/3;solve u: laplace(u) = f - mean(f)",
    "coarse grid": "axis x from 0 to 1 points 5;field u;at x: dn(u) = 0;solve u: laplace(u) = x^2 - 1/3",
    "staircase": CLOSED + "solve u: laplace(u) = ((x - 0.4)^2 + (y - 0.5)^2 < 0.01) - pi/100",
    "flux against source": PLATE + "at walls: dn(u) = 1;solve u: laplace(u) = 4",
    "truncation error in a divergence": CLOSED + "field a staggered x = exp(x)*exp(3*y);"
    "field b staggered y = -exp(x)*exp(3*y)/3;solve u: laplace(u) = d(a,x) + d(b,y)",
    "noise in a divergence": CLOSED + "field a staggered x = (1 + x)*0.7/(1 + x);solve u: laplace(u) = d(a,x)",
    "charge that evens out": CLOSED + "field n = 1 + x^2 - 1/3;at walls: dn(n) = 0;d(n,t) = laplace(n);"
    "solve u: laplace(u) = 1 - n;set method = implicit;set dt = 1;set steps = 10",
    "differences written out": CLOSED + "field k = 1 + x*y/3;let e = k[x+1/2];let w = k[x-1/2];"
    "solve u: e*u[x+1] + w*u[x-1] + u[y+1] + u[y-1] - (e + w + 2)*u = cos(pi*x)",
    "flow with no divergence": RING + "field a staggered x = sin(x)*cos(y);field b staggered y = -cos(x)*sin(y);"
    "solve u: laplace(u) - d(a*u,x) - d(b*u,y) = sin(x)",
}


@cases(BALANCED)
@pytest.mark.parametrize(("solver", "precision"), [("auto", "f64"), ("auto", "f32"), ("multigrid", "f64")])
def test_an_error_of_discretisation_or_rounding_is_shifted_away(tilewave, case, solver, precision):
    model = case + ";measure level = mean(u);measure size = max(abs(u))"
    found = run(tilewave, model, "--solver", solver, "--precision", precision).measures
    assert abs(found["level"]) <= 0.1 * found["size"] + 1e-15


RESONANT = {
    "direct": DRUM + f"solve u: laplace(u) + 2*{LOWEST}*u = 1",
    "multigrid": DRUM + f"solve u using multigrid: laplace(u) + 2*{LOWEST}*u = 1",
    "driven by a wall": STRING + f"at x.min: u = 1;solve u: laplace(u) + {LOWEST}*u = 0",
    "on the way": STRING + f"solve u: laplace(u) + step/10*{LOWEST}*u = 1;set steps = 20",
    "conserved": "axis x from 0 to 1 cells 50 periodic;field u;solve u: laplace(u) - d(sin(2*pi*x)*u,x) = 1",
}


@cases(RESONANT)
@pytest.mark.parametrize("precision", ["f64", "f32"])
def test_a_resonance_is_refused(tilewave, case, precision):
    assert re.search("'u'.*(resonance|zero pivot)", run(tilewave, case, "--precision", precision, status=3).stderr)


def test_a_sharp_peak_beside_a_resonance_is_kept(tilewave):
    model = STRING + f"solve u: laplace(u) + (1 - 1e-6)*{LOWEST}*u = -{LOWEST}*sin(pi*x);measure m = mean(u^2)"
    assert run(tilewave, model).measures["m"] == pytest.approx(1e12 * 37 / 76, rel=1e-5)


def test_a_small_pivot_shows_in_the_backward_error(tilewave):
    """The first nine rows alone are at a resonance, though the whole string is not."""
    model = STRING + "solve u: laplace(u) + (2 - 2*cos(pi/10*(1 + 1e-12)))/dx^2*u = x"
    assert "backward error" in run(tilewave, model, status=3).stderr
