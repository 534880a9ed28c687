"""Solves on each kind of device, against the CPU, and what the summary says of any solve."""

import numpy as np
import pytest

from harness import BINARY, assert_same_bits, models_in

PLATE = """
axis x from 0 to 1 points 23
axis y from 0 to 1 cells 37
field u
at x: u = y
at y: dn(u) = 0
solve u using {solver}: (u - previous(u))/dt = {operator} + sin(5*x)*(1 + t)
set dt = 0.001
set steps = 3
"""

ADI = """
axis x from 0 to 1 cells 13
axis y from 0 to 1 cells 9 periodic
axis z from 0 to 1 points 35
field u = sin(3*x)*z + y*(1 - y)
at x: dn(u) = 0
at z: u = 1
d(u,t) = {rate}
set method = {method}
set dt = 0.01
set steps = 3
set precision = {precision}
"""

SAME_BITS = {
    "adi-f32": ADI.format(rate="laplace(u)", method="adi", precision="f32"),
    "adi-nonlinear": ADI.format(rate="div((1 + u^2)*grad(u))", method="adi", precision="f64"),
    "implicit-nonlinear": ADI.format(rate="div((1 + u^2)*grad(u))", method="implicit", precision="f64"),
    "multigrid": PLATE.format(solver="multigrid", operator="div((1 + x*y)*grad(u))"),
    "sor": PLATE.format(solver="sor", operator="laplace(u)"),
}


@pytest.fixture(params=["opencl", "cuda"])
def device(request):
    """The options and environment that run a model there. CUDA is the stand-in that the tests build."""
    env = {"LD_LIBRARY_PATH": str(BINARY.parent / "fibres")} if request.param == "cuda" else {}
    return ["--backend", request.param], env


@pytest.mark.slow
@pytest.mark.parametrize("model", models_in("tests/cases/solve"))
def test_solve_case_passes_on_a_device(tilewave, model, device):
    options, env = device
    assert tilewave.run(model, *options, env=env).json["backend"] == options[1]


@pytest.mark.slow
@pytest.mark.parametrize("name", SAME_BITS)
def test_a_device_gives_the_bits_of_the_cpu(tilewave, name, device):
    options, env = device
    assert_same_bits(tilewave.arrays(SAME_BITS[name], *options, env=env), tilewave.arrays(SAME_BITS[name]))


@pytest.mark.slow
def test_async_says_that_it_runs_as_jacobi(tilewave, device):
    options, env = device
    model = PLATE.format(solver="async", operator="laplace(u)")
    result = tilewave.run(model, *options, out="out/", env=env)
    assert result.stderr.count("runs there as `jacobi`") == 1
    assert result.json["solves"][0]["solver"] == "jacobi"
    np.testing.assert_allclose(np.load(tilewave.folder / "out/u.npy"), tilewave.arrays(model)["u"], atol=1e-6)


@pytest.mark.parametrize(
    ("model", "iterations", "least", "most"),
    [
        pytest.param(PLATE.format(solver="tridiagonal", operator="d(u,x,x)"), 3, 1e-18, 1e-13, id="tridiagonal"),
        pytest.param(PLATE.format(solver="direct", operator="laplace(u)"), 3, 1e-18, 1e-13, id="direct"),
        pytest.param(SAME_BITS["adi-f32"], 3, 1e-9, 1e-5, id="adi"),
        pytest.param(SAME_BITS["adi-f32"] + "stop when step > 1", 2, 1e-9, 1e-5, id="stopped"),
        pytest.param(
            SAME_BITS["adi-nonlinear"].replace("steps = 3", "until = 0.025").replace("0.01", "0.01*(1 + t)"),
            3,
            1e-18,
            1e-13,
            id="varying-step",
        ),
    ],
)
def test_a_solver_that_does_not_iterate_reports_its_residual(tilewave, model, iterations, least, most):
    solves = tilewave.run(model, "--backend", "reference").json["solves"]
    assert solves
    for solve in solves:
        assert solve["iterations"] == solve["solves"] == iterations
        assert least < solve["residual"] < most
