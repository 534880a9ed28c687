"""The ocean kernels of examples/ocean/, against array formulas and, given OCEAN_DATA, against the original's output."""

import os
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import ROOT, models_in, read_arrays

ocean = SimpleNamespace(
    **runpy.run_path(str(ROOT / "bench/ocean_formulas.py")) | runpy.run_path(str(ROOT / "bench/ocean_inputs.py"))
)
KERNELS = {"eos": ocean.eos_closed_form, "isoneutral": ocean.isoneutral, "tke": ocean.tke}
DATA = os.environ.get("OCEAN_DATA")


def assert_matches(tilewave, backend, kernel, inputs, expected):
    actual = tilewave.arrays(ocean.model_reading(kernel, inputs, tilewave.folder), "--backend", backend)
    errors = {name: ocean.relative_error(actual[name], array) for name, array in expected.items()}
    assert all(error <= 1e-10 for error in errors.values()), errors
    print(f"\n{kernel} on {backend}: {max(errors.values()):.2g} at worst, in {len(errors)} arrays")


@pytest.mark.parametrize("model", models_in("examples/ocean"))
def test_model_meets_its_own_expectations(tilewave, model):
    assert re.search(r"^expect ", model.read_text(encoding="utf-8"), re.M)
    tilewave.run(model, "--backend", "reference", status=0)


@pytest.mark.parametrize(("backend", "shape"), [("reference", (7, 8, 2)), ("cpu", (37, 35, 41))], ids=str)
@pytest.mark.parametrize("kernel", KERNELS)
def test_model_matches_the_formulas(tilewave, backend, kernel, shape):
    inputs = ocean.random_inputs(kernel, shape)
    assert_matches(tilewave, backend, kernel, inputs, KERNELS[kernel](ocean.NUMPY, inputs))


@pytest.mark.skipif(not DATA, reason="OCEAN_DATA names no folder of reference arrays")
@pytest.mark.parametrize("kernel", KERNELS)
def test_model_matches_the_original(tilewave, backend, kernel):
    inputs, expected = (read_arrays(Path(DATA) / kernel / part) for part in ("in", "out"))
    assert_matches(tilewave, backend, kernel, inputs, expected)
