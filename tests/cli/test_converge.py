"""`tilewave converge`, against exact solutions."""

import math

import numpy as np
import pytest


def converge(tilewave, model, *arguments, out="none", **options):
    path = tilewave.save(model.replace(";", "\n"))
    flags = ["--json", "--out", out, "--backend", "reference", "--threads", "1"]
    return tilewave.call("converge", path, *flags, *arguments, **options)


def assert_honest(measure, exact, order):
    """The estimate covers the true error, and is less than twice it."""
    wrong = np.max(np.abs(np.subtract(measure["value"], exact)))
    assert measure["asymptotic"]
    assert measure["order"] == pytest.approx(order, abs=0.15)
    assert wrong <= np.max(measure["error"]) < 2 * wrong
    assert np.max(np.abs(np.subtract(measure["extrapolated"], exact))) < wrong / 4


ROD = "field u = sin(pi*x);at walls: u = 0;measure m = u(x=0.5)"
POINTS = f"axis x from 0 to 1 points 11;{ROD}"
HEAT = f"{POINTS};d(u,t) = laplace(u)"
COOLED = math.exp(-(math.pi**2) / 20)
RING = "axis x from 0 to 1 points 16 periodic;field u = sin(2*pi*x);measure m = u(x=0.25)"
STUDIES = {
    "automatic step": (f"{HEAT};set until = 0.05", COOLED, 2),
    "cells": (f"axis x from 0 to 1 cells 10;{ROD};d(u,t) = laplace(u);set until = 0.05", COOLED, 2),
    "spacing given": (f"axis x from 0 by 0.1 points 11;{ROD};d(u,t) = laplace(u);set until = 0.05", COOLED, 2),
    "dt near the bound": (f"{HEAT};set method = euler;set dt = 0.005;set until = 0.05", COOLED, 2),
    "dt of dx": (f"{HEAT};set method = euler;set dt = 0.1*dx^2;set until = 0.05", COOLED, 2),
    "steps": (f"{HEAT};set dt = 0.0025;set steps = 20", COOLED, 2),
    "until of dt": (f"{HEAT};set dt = 0.25*dx^2;set until = 20*dt", COOLED, 2),
    "adaptive": (f"{HEAT};set method = adaptive;set until = 0.05", COOLED, 2),
    "dt of the state": (f"{HEAT};set dt = 0.1*dx^2/max(u);set until = 0.05", COOLED, 2),
    "switch": (
        f"{POINTS};d(u,t) = (t > 0.0123)*laplace(u);set until = 0.0623",
        COOLED,
        2,
    ),
    "wave, automatic step": (f"{POINTS};d(u,t,t) = laplace(u);set until = 0.3", math.cos(0.3 * math.pi), 2),
    "by hand": (f"{POINTS};next u = u + dt*laplace(u);set dt = 0.0025;set steps = 20", COOLED, 2),
    "backward Euler": (
        f"axis x from 0 to 1 points 101;{ROD};d(u,t) = laplace(u);set method = implicit;set dt = 0.005;set steps = 10",
        COOLED,
        1,
    ),
    "upwind": (f"{RING.replace('16', '64')};d(u,t) = advect(1, u, x);set until = 0.1", math.cos(math.pi / 5), 1),
    "order 4": (f"{RING};d(u,t) = -d(u,x);set order = 4;set until = 0.25", 0, 4),
    "wave": (f"{POINTS};d(u,t,t) = laplace(u);set dt = 0.5*dx;set until = 0.3", math.cos(0.3 * math.pi), 2),
    "steady": (f"{POINTS};solve u: laplace(u) = -pi^2*sin(pi*x)", 1, 2),
    "plate": (
        "axis x from 0 to 1 cells 8;axis y from 0 to 2 points 9;field u;at walls: u = 0;measure m = integral(u);"
        "solve u: laplace(u) = -1.25*pi^2*sin(pi*x)*sin(pi*y/2)",
        8 / math.pi**2,
        2,
    ),
    "vanishing diffusivity, Kirchhoff form": (
        "axis x from 0 to 1 cells 8;field u = 1;at x.min: u = 1;at x.max: u = 2;measure m = integral(u^2);"
        "d(u,t) = laplace(u^2) + 2;set until = 1.5",
        2.5 + 1 / 6,
        2,
    ),
}


@pytest.mark.parametrize("name", STUDIES)
def test_error_and_order_match_an_exact_solution(tilewave, name):
    model, exact, order = STUDIES[name]
    result = converge(tilewave, model)
    assert_honest(result.measures["m"], exact, order)
    assert "warning" not in result.stderr
    times = [run["time"] for run in result.json["runs"]]
    assert times == pytest.approx([times[0]] * 4, rel=1e-12)


def test_first_run_is_the_model_with_its_overrides_and_expect_is_not_tested(tilewave):
    model = f"param k = 1;{POINTS};d(u,t) = k*laplace(u);set until = 1;expect 0"
    flags = ["--set", "k=0.5", "--steps", "20", "--dt", "0.005"]
    study = converge(tilewave, model, *flags, "--runs", "3").json
    alone = tilewave.run(model.replace(";", "\n"), *flags, "--backend", "reference", status=4)
    assert [run["grid"] for run in study["runs"]] == [[11], [21], [41]]
    assert study["measures"]["m"]["values"][0] == alone.measures["m"]
    assert study["measures"]["m"]["values"][-1] == study["measures"]["m"]["value"]
    assert_honest(study["measures"]["m"], COOLED, 2)


def test_time_of_a_stop(tilewave):
    measure = converge(tilewave, f"{HEAT};stop when m < 0.5;measure when = t").measures["when"]
    assert_honest(measure, math.log(2) / math.pi**2, 2)


def test_default_figure_spares_a_file_of_the_users(tilewave):
    (tilewave.folder / "model-converge.png").write_text("mine")
    tilewave.call("converge", tilewave.save(POINTS.replace(";", "\n")), "--backend", "reference", status=2)
    assert (tilewave.folder / "model-converge.png").read_text() == "mine"


def test_vector_measure(tilewave):
    model = f"{HEAT};set until = 0.05;measure line = u(x=linspace(0, 1, 6))"
    line = converge(tilewave, model).measures["line"]
    assert len(line["error"]) == 6
    assert_honest(line, COOLED * np.sin(np.linspace(0, np.pi, 6)), 2)


@pytest.mark.parametrize("axis", ["points 9", "cells 8", "cells 8 periodic"])
def test_loaded_file_keeps_its_coordinates(tilewave, axis):
    x = np.linspace(0, 1, 9) if axis == "points 9" else (np.arange(8) + 0.5) / 8
    np.save(tilewave.folder / "a.npy", x**2)
    model = f'axis x from 0 to 1 {axis};field u = load("a.npy");measure m = u(x=0.25);measure total = integral(u)'
    measures = converge(tilewave, model).measures
    assert measures["m"]["values"] == pytest.approx([np.interp(0.25, x, x**2)] * 4, abs=1e-15)
    assert measures["total"]["verdict"] == "exact"


def test_measures_that_are_exact_to_rounding(tilewave):
    model = (
        "axis x from 0 to 1 cells 10;field u = 1 + cos(pi*x);scalar first = integral(u);at walls: dn(u) = 0;"
        "d(u,t) = laplace(u);set until = 0.05;measure heat = integral(u);measure lost = heat - first"
    )
    result = converge(tilewave, model)
    assert "warning" not in result.stderr
    for name, exact in [("heat", 1), ("lost", 0)]:
        measure = result.measures[name]
        assert (measure["verdict"], measure["order"]) == ("exact", None)
        assert abs(measure["value"] - exact) <= measure["error"] < 1e-12


@pytest.mark.parametrize("runs", [3, 4])
def test_thin_layer_is_not_yet_in_the_asymptotic_range(tilewave, runs):
    model = "axis x from 0 to 1 points 11;field u;at x.min: u = 1;at x.max: u = 0;solve u: laplace(u) = 1e4*u"
    result = converge(tilewave, f"{model};measure m = integral(u)", "--runs", runs, "--quiet")
    measure = result.measures["m"]
    assert not measure["asymptotic"]
    assert "not yet in the asymptotic range for 'm'" in result.stderr
    assert abs(measure["value"] - 0.01) < measure["error"]


def test_measure_with_no_limit_is_not_converging(tilewave):
    model = "axis x from -1 to 1 points 9;axis y from -1 to 1 points 9;field u;at walls: u = 0"
    result = converge(tilewave, f"{model};solve u: laplace(u) = -delta(x=0, y=0);measure m = max(u)")
    assert result.measures["m"]["verdict"] == "not converging"


def test_small_units_do_not_pass_for_rounding(tilewave):
    model = "axis x from 0 to 1e-9 points 11;field u;at x.min: u = 1;at x.max: u = 0;solve u: laplace(u) = 1e22*u"
    assert converge(tilewave, f"{model};measure m = 1e-19*integral(u)").measures["m"]["verdict"] == "not asymptotic"


def test_table_and_figure(tilewave):
    path = tilewave.save(f"{HEAT};set until = 0.05".replace(";", "\n"))
    table = tilewave.call("converge", path, "--backend", "reference", "--threads", "1").stdout
    (row,) = [line.split() for line in table.splitlines() if line.startswith("m ")]
    assert abs(float(row[1]) - COOLED) < float(row[2])
    assert row[3] == "2.00"
    assert (tilewave.folder / "model-converge.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("model", "flags", "words"),
    [
        ("axis x from 0 to 1 cells 4;field u", [], "add a measure"),
        (f"{POINTS};measure line = u(x=linspace(0, 1, count(x)))", [], "length of 'line' changes"),
        (POINTS, ["--runs", "2"], "from 3 to 8"),
    ],
)
def test_refusals(tilewave, model, flags, words):
    assert words in converge(tilewave, model, *flags, status=2).stderr


def test_figure_must_be_a_png(tilewave):
    assert ".png" in converge(tilewave, POINTS, out="a.nc", status=2).stderr
