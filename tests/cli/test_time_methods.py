"""Each method's error falls with the step at its stated rate."""

import numpy as np
import pytest

START = np.array([0.25, 0.5, 0.75])

# Nonlinear and time-dependent, so that wrong stage weights and wrong stage times both show.
RICCATI = """
axis x from 0.25 to 0.75 points 3
field u = x
d(u,t) = -u^2*cos(t)
"""

OSCILLATOR = """
axis x from 0.25 to 0.75 points 3
field u = x
initial d(u,t) = 1
d(u,t,t) = -4*u{damping}
set until = 2
"""

HEAT = """
axis x from 0 to 2*pi points 12 periodic
axis y from 0 to 2*pi points 10 periodic
field u = sin(x)*cos(y)
d(u,t) = laplace(u)
set until = 1
set tolerance = 1e-12
"""


def riccati(time):
    return 1 / (1 / START + np.sin(time))


def oscillator(gamma, time):
    """Solves u'' = -4u - 2 gamma u'."""
    omega = np.sqrt(4 - gamma**2)
    return np.exp(-gamma * time) * (START * np.cos(omega * time) + (1 + gamma * START) / omega * np.sin(omega * time))


def error(tilewave, model, exact, *arguments):
    return np.abs(tilewave.arrays(model, *arguments)["u"] - exact).max()


def observed_rate(tilewave, model, exact, method, *arguments):
    coarse, fine = (error(tilewave, model, exact, "--method", method, "--dt", dt, *arguments) for dt in (0.02, 0.01))
    return np.log2(coarse / fine)


@pytest.mark.parametrize(("method", "rate"), [("euler", 1), ("rk2", 2), ("rk3", 3), ("rk4", 4)])
def test_first_order_equation(tilewave, method, rate):
    assert observed_rate(tilewave, RICCATI, riccati(2), method, "--until", 2) == pytest.approx(rate, abs=0.2)


@pytest.mark.parametrize(("gamma", "damping"), [(0, ""), (0.3, " - 0.6*d(u,t)")], ids=["undamped", "damped"])
@pytest.mark.parametrize(("method", "rate"), [("leapfrog", 2), ("rk4", 4)])
def test_second_order_equation(tilewave, method, rate, gamma, damping):
    model = OSCILLATOR.format(damping=damping)
    assert observed_rate(tilewave, model, oscillator(gamma, 2), method) == pytest.approx(rate, abs=0.2)


@pytest.mark.parametrize(("method", "rate"), [("adi", 2), ("implicit", 1)])
def test_implicit_diffusion(tilewave, method, rate):
    # The mode decays at the eigenvalue of the three-point differences, which leaves only the error in time.
    spacings = 2 * np.pi / np.array([12, 10])
    decay = np.sum((2 * np.sin(spacings / 2) / spacings) ** 2)
    exact = np.exp(-decay) * np.outer(np.sin(spacings[0] * np.arange(12)), np.cos(spacings[1] * np.arange(10)))
    assert observed_rate(tilewave, HEAT, exact, method) == pytest.approx(rate, abs=0.2)


def test_adaptive_follows_its_tolerance(tilewave):
    steps = []
    for tolerance in (1e-4, 1e-7, 1e-10):
        summary = tilewave.run(RICCATI, "--method", "adaptive", "--until", 8, "--tolerance", tolerance, out="out/").json
        steps.append(summary["steps"])
        assert summary["time"] == 8
        # Each step may add the tolerance, scaled by the variation of u, which is under 4.
        assert np.abs(np.load(tilewave.folder / "out/u.npy") - riccati(8)).max() < 4 * tolerance * steps[-1]
    assert steps[0] <= steps[1] < steps[2]
    assert steps[0] < 110


def test_source_may_follow_a_scalar_that_has_a_rate(tilewave):
    model = """
    axis x from 0 to 1 cells 10
    field u
    scalar s = 0.2
    d(s,t) = 0.5
    d(u,t) = delta(x=s)
    measure total = integral(u)
    measure centre = integral(x*u)
    set until = 1
    """
    assert tilewave.run(model).measures == pytest.approx({"total": 1, "centre": 0.45})
