"""Models that check themselves with `expect`."""

import pytest

from harness import ROOT, assert_same_bits, models_in

# These take many steps, of statements that shorter cases have too.
LONG = ["stochastic-heat", "aliev-panfilov-front", "acoustic-point-source"]


@pytest.mark.parametrize("model", models_in("tests/cases/explicit", slow=LONG))
def test_explicit_case_passes_with_the_same_bits_on_both_backends(tilewave, model):
    assert_same_bits(tilewave.arrays(model, "--backend", "cpu"), tilewave.arrays(model, "--backend", "reference"))


@pytest.mark.parametrize("model", models_in("tests/cases/time"))
def test_automatic_step_gives_the_right_answer(tilewave, model):
    assert tilewave.run(model, "--backend", "reference").json["steps"] < 5000


@pytest.mark.parametrize("model", models_in("tests/cases/solve", slow=["lid-driven-cavity"]))
def test_solve_case_passes(tilewave, model, backend):
    assert tilewave.run(model, "--backend", backend).json["backend"] == backend


@pytest.mark.parametrize("model", models_in("tests/cases/typed"))
def test_typed_case_passes(tilewave, model, backend):
    assert tilewave.run(model, "--backend", backend).json["backend"] == backend


@pytest.mark.parametrize("n", [33, 65, 100, 129])
def test_sor_finds_an_omega_whose_sweeps_grow_with_the_side(tilewave, n):
    (solve,) = tilewave.run(ROOT / "examples/plate.pde", "--solver", "sor", "--set", f"n={n}").json["solves"]
    assert solve["iterations"] < 8 * n
