"""The statistics of uniform() and normal(). Bounds are about five standard errors, and the seeds are fixed."""

import math

import numpy as np
import pytest

from harness import assert_same_bits

MODEL = """
axis x from 0 to 1 cells 301
axis y from 0 to 1 cells 299
let draw = normal()
field initial_draw = uniform()
field flat
field bell
field other_bell
field earlier_bell
field difference = 1
next earlier_bell = bell
next flat, bell, other_bell = uniform(), normal(), normal()
next difference = draw - draw
set steps = 2
"""
COUNT = 301 * 299


def kolmogorov_distance(probabilities):
    """How far values that should be uniform on (0, 1) are from it, in units of 1/sqrt(count)."""
    return np.abs(np.sort(probabilities.ravel()) - (np.arange(COUNT) + 0.5) / COUNT).max() * math.sqrt(COUNT)


def correlation(a, b):
    """In standard errors."""
    return abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) * math.sqrt(a.size)


@pytest.mark.parametrize("precision", ["f64", "f32"])
def test_distributions(tilewave, precision):
    fields = tilewave.arrays(MODEL, "--precision", precision)
    for flat in (fields["initial_draw"], fields["flat"]):
        assert 0 <= flat.min() < flat.max() < 1
        assert kolmogorov_distance(flat) < 2.5
    bell = fields["bell"].astype(float)
    assert kolmogorov_distance((1 + np.vectorize(math.erf)(bell / math.sqrt(2))) / 2) < 2.5
    assert np.mean(bell**2) == pytest.approx(1, abs=5 * math.sqrt(2 / COUNT))
    assert np.mean(bell**4) == pytest.approx(3, abs=5 * math.sqrt(96 / COUNT))


def test_draws_are_independent_across_places_steps_and_calls(tilewave):
    fields = tilewave.arrays(MODEL)
    bell = fields["bell"]
    assert correlation(bell[1:], bell[:-1]) < 5
    assert correlation(bell[:, 1:], bell[:, :-1]) < 5
    for name in ("other_bell", "earlier_bell", "flat", "initial_draw"):
        assert correlation(bell, fields[name]) < 5, name


def test_a_let_is_one_draw(tilewave):
    assert not tilewave.arrays(MODEL)["difference"].any()


def test_the_seed_alone_decides_the_draws(tilewave):
    fields = tilewave.arrays(MODEL, "--seed", 7, "--threads", 1)
    assert_same_bits(tilewave.arrays(MODEL, "--seed", 7, "--threads", 3), fields)
    assert_same_bits(tilewave.arrays(MODEL, "--seed", 7, "--backend", "reference"), fields)
    assert correlation(tilewave.arrays(MODEL, "--seed", 8)["bell"], fields["bell"]) < 5
