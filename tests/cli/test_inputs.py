"""Data files as people save them, broken ones, and oversize models, from tests/cases/make_inputs.py."""

import re
import runpy

import pytest

from harness import ROOT

inputs = runpy.run_path(str(ROOT / "tests/cases/make_inputs.py"))
READABLE = inputs["readable_arrays"]() | inputs["readable_tables"]()
BORDERLINE, BROKEN, OVERSIZE = inputs["borderline"](), inputs["broken"](), inputs["oversize"]()


def load(tilewave, files, name, backend, status):
    inputs["write"](tilewave.folder, {name: files[name]})
    settings = ["--set", f"file={name}", "--set", f"mask={int(name.startswith('mask_'))}"]
    return tilewave.run(inputs["CHECK"], *settings, "--backend", backend, status=status)


@pytest.mark.parametrize("name", READABLE)
def test_readable_file_is_read(tilewave, name, backend):
    load(tilewave, READABLE, name, backend, status=0)


@pytest.mark.parametrize("name", BORDERLINE)
def test_borderline_file_is_never_misread(tilewave, name, backend):
    result = load(tilewave, BORDERLINE, name, backend, status=None)
    assert result.status == 0 or (result.status == 2 and name in result.stderr), result.stderr


@pytest.mark.parametrize("name", BROKEN)
def test_broken_file_is_refused_by_name(tilewave, name, backend):
    assert name in load(tilewave, BROKEN, name, backend, status=2).stderr


@pytest.mark.parametrize("name", OVERSIZE)
def test_oversize_model_ends_with_a_short_message(tilewave, name, backend):
    model = OVERSIZE[name]
    allowed = [int(status) for status in re.findall(r"\d+", model[: model.index("\n")])]
    result = tilewave.run(model, "--backend", backend, status=None)
    (tilewave.folder / "model.pde").unlink()  # pytest keeps its folders, and these models are large
    assert result.status in allowed, result.stderr[:2000]
    assert result.status == 0 or result.stderr.strip()
    assert len(result.stderr) < 4000
