"""Refusals and warnings that depend on the state reach Python too, and allow for what it writes."""

import numpy as np
import pytest

import tilewave

RING = "axis x from 0 to 1 cells 40 periodic;"
BURGERS = f"{RING}field u = sin(2*pi*x);d(u,t) = -d(u^2/2,x) + 4e-3*laplace(u);set until = 0.3"


def parse(model):
    return tilewave.parse(model.replace(";", "\n"), backend="reference")


@pytest.mark.parametrize("goal", [{}, {"until": 0.3}])
def test_coarse_grid_is_a_warning(goal):
    with pytest.warns(tilewave.TilewaveWarning, match="the grid is too coarse for 'u'"):
        parse(BURGERS).run(**goal)


@pytest.mark.filterwarnings("error")
def test_noise_that_is_written_gets_no_warning():
    sim = parse(f"{RING}field u;d(u,t) = laplace(u);set dt = 1e-5;set steps = 2")
    sim["u"] = np.random.default_rng(1).random(40)
    sim.run()
    assert np.ptp(sim["u"]) > 0.5


def test_mask_may_be_written_before_the_first_step():
    model = f"{RING}field mask;field u;inside mask > 0: u = 1;next u = u"
    sim = parse(model)
    sim["mask"][3] = 1
    sim.run()
    assert sim["u"].sum() == 1
    with pytest.raises(tilewave.InputError, match="holds at no point"):
        parse(model).run()


def test_swallowed_updates_raise_in_a_loop_of_single_steps():
    sim = parse(f"{RING}field T = 300;d(T,t) = 1e-3;set dt = 0.01;set precision = f32")
    with pytest.raises(tilewave.DivergedError, match="rounding to f32"):
        [sim.run(steps=1) for _ in range(100)]
