"""What a user is told about a faulty model or a run that fails."""

import re

import numpy as np
import pytest
import xarray as xr

from harness import models_in

HEADER = re.compile(r"# exit (\d+), line (\w+), mentions (\S+)")


def own_words(stderr, model):
    """Standard error without what it repeats of the model: its path and its lines."""
    source = [line.strip() for line in model.read_text().splitlines() if line.strip()]
    kept = [line for line in stderr.splitlines() if line.strip() not in source]
    return "\n".join(kept).replace(str(model), "").replace(model.name, "")


@pytest.mark.parametrize("model", models_in("tests/cases/mistakes"))
def test_mistake_is_reported(tilewave, model, backend):
    status, line, word = HEADER.match(model.read_text()).groups()
    stderr = tilewave.run(model, "--backend", backend, "--quiet", status=int(status)).stderr
    message = own_words(stderr, model)
    assert message.strip()
    if line != "any":
        assert re.search(rf"{re.escape(model.name)}:{line}:\d+: ", stderr)
    if word != "any":
        assert re.search(rf"(?<!\w){re.escape(word)}(?!\w)", message)


@pytest.mark.parametrize("command", ["run", "check"])
def test_error_shows_place_line_caret_and_suggestion(tilewave, command):
    faulty = "next u = 2*kapa*u"
    model = f"param kappa = 1\naxis x from 0 to 1 cells 4\nfield u = 1\n{faulty}\n"
    result = tilewave.call(command, tilewave.save(model), status=2)
    message, line, caret = result.stderr.splitlines()[:3]
    assert message.startswith("model.pde:4:12: ")
    assert "kappa" in message
    assert line.strip() == faulty
    assert caret.index("^") == line.index("kapa")
    assert result.stdout == ""


# One cell is squared from 2, so it holds 2^(2^n) after n steps and overflows in step 10.
OVERFLOW = """
axis x from 0 by 1 points 50
axis y from 0 by 1 points 50
field calm = 1
field heat = where(x == 37 and y == 23, 2, 1)
next calm = calm/2
next heat = heat^2
set steps = 30
set every = 1
"""


def test_divergence_names_field_step_and_place(tilewave, backend):
    stderr = tilewave.run(OVERFLOW, "--backend", backend, "--quiet", status=3).stderr
    assert re.search(r"\bheat\b", stderr)
    assert re.search(r"\bstep 10\b", stderr)
    assert re.search(r"\b37\b.*\b23\b", stderr)


def test_divergence_keeps_the_frames_so_far(tilewave):
    tilewave.run(OVERFLOW, out="kept.nc", status=3)
    heat = xr.load_dataset(tilewave.folder / "kept.nc").heat
    np.testing.assert_array_equal(heat[:10, 37, 23], [2.0**2**n for n in range(10)])


def test_failed_expectation_prints_its_values_and_keeps_results(tilewave):
    model = "axis x from 0 to 1 cells 4\nfield u = 3\nnext u = 7*u\nexpect sum(u) < 5*11\n"
    stderr = tilewave.run(model, "--quiet", out="kept/", status=4).stderr
    assert re.search(r"\b84\b.*\b55\b", stderr, re.DOTALL)
    assert np.load(tilewave.folder / "kept/u.npy").tolist() == [21] * 4


@pytest.mark.parametrize(
    ("condition", "shown"),
    [("12 < max(u)", "12 < 3 is false"), ("max(u) >= 12", "3 >= 12 is false"), ("sqrt(-max(u)) > 1", ": nan > 1")],
)
def test_failed_expectation_shows_its_sides_as_written(tilewave, condition, shown):
    model = f"axis x from 0 to 1 cells 4\nfield u = 3\nnext u = u\nexpect {condition}\n"
    assert shown in tilewave.run(model, status=4).stderr
