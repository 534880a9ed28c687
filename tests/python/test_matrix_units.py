"""What is built on tile low-rank matrices gives the same answers in any units, and kriging needs no mean."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tilewave
from tilewave import ao, gp, mdc, tlr

RANDOM = np.random.default_rng(5)
LINE = np.linspace(0, 1, 40)
SMOOTH = 1 / np.hypot(LINE[:, None] - LINE, 0.1)


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_products_take_the_range_that_they_need(backend):
    matrix = tlr.compress(1e-22 * SMOOTH, 1e-5, tile=16).on(backend)
    for x, dtype in [(np.float32(1e30), np.float32), (np.float32(1e-30), np.float64), (1e-200j, np.complex128)]:
        y = matrix @ np.full(40, x)
        assert y.dtype == dtype
        assert_allclose(y, 1e-22 * complex(x) * SMOOTH.sum(axis=1), rtol=1e-4)


@pytest.mark.parametrize(("of_kernel", "of_data", "dt"), [(1e-60, 1e-30, 1), (1e170, 1e30, 1), (1e-30, 1, 1e-150)])
def test_convolution_and_its_inverse(of_kernel, of_data, dt):
    kernel, model = RANDOM.standard_normal((6, 4, 9)), RANDOM.standard_normal((9, 4)).astype(np.float32)
    plain = mdc.Operator(mdc.compress(kernel, 0), dt=1, dr=1)
    scaled = mdc.Operator(mdc.compress(kernel * of_kernel, 0), dt=dt, dr=1)
    data, gain = plain.convolve(model), of_kernel * dt
    assert_allclose(scaled.convolve(model * np.float32(of_data)) / (gain * of_data), data, atol=1e-4)
    found, _ = scaled.invert(data.astype(float) * of_data, 5, damp=gain)
    assert_allclose(found * (gain / of_data), plain.invert(data, 5, damp=1)[0], atol=1e-4)


def test_a_control_loop_is_right_or_refused():
    slopes = RANDOM.standard_normal(40)
    expected = ao.Loop(SMOOTH).step(slopes)
    assert_allclose(ao.Loop(1e-45 * SMOOTH).step(1e30 * slopes) * 1e15, expected, atol=1e-4)
    with pytest.raises(tilewave.DivergedError, match="single precision"):
        ao.Loop(1e-22 * SMOOTH).step(1e-20 * slopes)
    with pytest.raises(tilewave.InputError, match="single precision"):
        ao.Loop(1e50 * SMOOTH).step(1e-50 * slopes)


def test_a_fitted_mean_is_still_an_estimate():
    sites = RANDOM.random((40, 2))
    values = 288 + np.sin(6 * sites[:, 0]) + 0.1 * RANDOM.standard_normal(40)
    fitted = gp.fit(sites, values, gp.Model(variance=1, range=0.3), fixed=["smoothness"])
    process = gp.Process(sites, values, fitted)
    assert process.model.mean == pytest.approx(fitted.mean) == pytest.approx(288, abs=1)
    assert process.mean_variance > 0
    far = [[1e6, 0]]
    assert_allclose(process.predict(far), [[fitted.mean], [fitted.variance + process.mean_variance]])
    assert_allclose(
        gp.Process(sites, values, dataclasses.replace(fitted, mean=None)).predict(far), process.predict(far)
    )
    assert_allclose(
        gp.Process(sites, values, dataclasses.replace(fitted, mean=0)).predict(far), [[0], [fitted.variance]]
    )
