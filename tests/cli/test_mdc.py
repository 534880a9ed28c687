"""tilewave mdc: against sums in the time domain, dense least squares, and mistakes."""

import numpy as np
import pytest
from PIL import Image

DT, DR = 0.004, 25


@pytest.fixture(autouse=True)
def in_folder(tilewave, monkeypatch):
    monkeypatch.chdir(tilewave.folder)


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def mdc(tilewave, tool, kernel, traces, *options):
    """The result and the report. The kernel is an array, or the name of a file."""
    if not isinstance(kernel, str):
        np.save("g.npy", kernel)
    np.save("in.npy", traces)
    files = [kernel if isinstance(kernel, str) else "g.npy", "in.npy"]
    report = tilewave.call("mdc", tool, *files, "--dt", DT, "--dr", DR, "--out", "out.npy", "--json", *options).json
    return np.load("out.npy"), report


def dense_operator(g, two_sided):
    """[t, s, t', r] of the circular convolution, with PyLops' factor."""
    zero = g.shape[2] - 1 if two_sided else 0
    g = np.pad(g, [(0, 0), (0, 0), (zero, 0)])
    t = np.arange(g.shape[2])
    return np.sqrt(len(t)) * DT * DR * g[:, :, (t[:, None] - (t - zero)) % len(t)].transpose(2, 0, 3, 1)


def assert_close(actual, expected, tolerance=2e-6):
    assert actual.shape == expected.shape
    assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize(("samples", "two_sided"), [(1, False), (16, False), (17, False), (12, True), (19, True)])
def test_forward_and_adjoint_are_sums_in_time(tilewave, samples, two_sided):
    g, options = noise(19, 5, samples), ["--two-sided"] * two_sided
    a = dense_operator(g, two_sided)
    x, y = noise(len(a), 5, 3), noise(len(a), 19)
    assert_close(mdc(tilewave, "forward", g, x, *options)[0], np.einsum("tsur,urv->tsv", a, x))
    assert_close(mdc(tilewave, "adjoint", g, y, *options)[0], np.einsum("tsur,ts->ur", a, y))


@pytest.mark.parametrize(
    ("samples", "options"), [(16, []), (15, ["--conjugate"]), (15, ["--two-sided", "--frequencies", 4])]
)
def test_a_frequency_kernel_passes_the_dot_test(tilewave, samples, options):
    g = noise(samples // 2 + 1, 6, 4, 2) @ [1, 1j]
    x, w = noise(samples, 4), noise(samples, 6)
    y, back = (mdc(tilewave, tool, g, given, *options)[0] for tool, given in (("forward", x), ("adjoint", w)))
    assert np.vdot(w, y) == pytest.approx(np.vdot(back, x), rel=1e-5)
    used = (g.conj() if "--conjugate" in options else g)[: 4 if "--frequencies" in options else None]
    spectrum = np.fft.rfft(np.fft.ifftshift(x, 0) if "--two-sided" in options else x, axis=0)[: len(used)]
    assert_close(y, np.sqrt(samples) * DT * DR * np.fft.irfft(np.einsum("fsr,fr->fs", used, spectrum), samples, axis=0))


def test_every_form_of_kernel_and_data_agrees(tilewave):
    g, y, options = noise(6, 4, 11), noise(11, 6), ["--two-sided", "--frequencies", 5]
    padded = np.pad(y, [(10, 0), (0, 0)])
    expected = mdc(tilewave, "adjoint", g, padded, *options)[0]
    tilewave.call("mdc", "compress", "g.npy", "--two-sided", "--tolerance", 1e-6, "--out", "g.tlr")
    spectra = np.fft.rfft(np.pad(g, [(0, 0), (0, 0), (10, 0)])).transpose(2, 0, 1)
    for kernel, data, more in (
        (g, y, []),
        ("g.tlr", y, []),
        (spectra, padded, []),
        (spectra, y, []),
        (spectra[:5], y, ["--samples", 21]),
    ):
        assert_close(mdc(tilewave, "adjoint", kernel, data, *options, *more)[0], expected)
    assert_close(mdc(tilewave, "adjoint", g, y, *options, "--scale", "physical")[0], expected / np.sqrt(21))
    assert_close(mdc(tilewave, "adjoint", g, 1e-60 * y, *options, "--scale", "none")[0], 1e-59 * expected / np.sqrt(21))
    assert mdc(tilewave, "adjoint", g, y.astype(np.float32), *options)[0].dtype == np.float32


@pytest.mark.parametrize("iterations", [3, 60])
@pytest.mark.parametrize("causal", [False, True])
def test_inversion_minimises_over_the_krylov_space(tilewave, iterations, causal):
    g, b, damp = noise(7, 2, 5), noise(9, 7), 0.7
    a = dense_operator(g, True).reshape(63, 18) * (np.arange(18) >= 8 * causal)
    normal, right = a.T @ a + damp**2 * np.eye(18), a.T @ b.ravel()
    krylov = np.eye(18) if iterations > 18 else np.stack([right, normal @ right, normal @ normal @ right], axis=1)
    expected = krylov @ np.linalg.solve(krylov.T @ normal @ krylov, krylov.T @ right)
    options = ["--two-sided", "--iterations", iterations, "--damp", damp, *["--causal"] * causal]
    x, report = mdc(tilewave, "invert", g, b, *options)
    assert_close(x.ravel(), expected, 1e-5)
    assert report["residual"] == pytest.approx(np.linalg.norm(a @ expected - b.ravel()) / np.linalg.norm(b), rel=1e-5)


def test_inversion_stops_cleanly_when_there_is_nothing_left(tilewave):
    x, report = mdc(tilewave, "invert", noise(3, 2, 8), np.zeros((8, 3)), "--figure", "f.png")
    assert (np.abs(x).max(), report["residual"]) == (0, 0)
    assert Image.open("f.png").width > 600
    x, report = mdc(tilewave, "invert", np.zeros((3, 2, 8)), noise(8, 3))
    assert (np.abs(x).max(), report["residual"]) == (0, 1)
    assert_close(
        mdc(tilewave, "invert", np.ones((1, 1, 1)), np.ones((1, 1)), "--iterations", 500)[0], np.array([[10.0]])
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("forward g.npy y.npy", "must be [time, 2 receivers]"),
        ("adjoint g.npy long.npy", "is it two-sided?"),
        ("adjoint y.npy y.npy", "a kernel is real [sources, receivers, time]"),
        ("adjoint nan.npy y.npy", "nan.npy: the value at [1, 1, 6] is NaN"),
        ("adjoint g.npy infinite.npy", "infinite.npy: the value at [0, 0] is infinite"),
        ("adjoint g.npy y.npy --frequencies 6", "8 samples have only 5"),
        ("adjoint g.tlr y.npy --frequencies 6", "only 5 frequencies"),
        ("adjoint g.tlr y.npy --two-sided", "compressed for one-sided use"),
        ("invert g.npy y.npy --causal", "two-sided"),
        ("invert g.npy y.npy --damp -1", "damping"),
    ],
)
def test_a_mistake_is_named(tilewave, words, cause):
    g, y = noise(3, 2, 8), noise(8, 3)
    nan = np.where(np.arange(48).reshape(g.shape) == 30, np.nan, g)
    for name, array in {"g": g, "y": y, "long": noise(15, 3), "nan": nan, "infinite": np.inf * y}.items():
        np.save(name, array)
    if "g.tlr" in words:
        tilewave.call("mdc", "compress", "g.npy", "--tolerance", 0, "--out", "g.tlr")
    assert cause in tilewave.call("mdc", *words.split(), "--dt", 1, "--dr", 1, "--out", "o.npy", status=2).stderr
    assert not (tilewave.folder / "o.npy").exists()
