"""The gallery, at full size."""

import pytest

from harness import models_in


@pytest.mark.slow
@pytest.mark.parametrize("model", models_in("examples"))
def test_example_meets_its_own_expectations(tilewave, model):
    assert any(line.startswith("expect ") for line in model.read_text(encoding="utf-8").splitlines())
    tilewave.run(model, status=0)
