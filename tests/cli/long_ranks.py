"""Every case and benchmark model on 2, 3, 4 and 6 ranks: `make test-ranks`."""

import numpy as np
import pytest

from harness import models_in
from test_gpu import ENVIRONMENTS, EVERYTHING, FORCED
from test_ranks import assert_like_one_rank, benchmark
from test_same_bits import SIDES

COUNTS = [2, 3, 4, 6]


@pytest.mark.parametrize("model", models_in("tests/cases/explicit"))
def test_explicit_case(tilewave, model):
    assert_like_one_rank(tilewave, [model], COUNTS)


@pytest.mark.parametrize("name", SIDES)
def test_benchmark_model(tilewave, name):
    assert_like_one_rank(tilewave, benchmark(name, 2 * SIDES[name]), COUNTS, env={"TILEWAVE_TILE": "3,5,9"})


@pytest.mark.parametrize("model", [EVERYTHING, FORCED], ids=["everything", "forced"])
def test_opencl_within_each_rank(tilewave, model):
    env = ENVIRONMENTS["opencl"] | {"TILEWAVE_GPU_TILE": "1,64,2"}
    assert_like_one_rank(tilewave, [model], [4], "--backend", "opencl", env=env)


@pytest.mark.parametrize("model", models_in("tests/cases/solve"))
def test_solve_case_meets_its_expectations_and_agrees(tilewave, model):
    expected = tilewave.arrays(model)
    for ranks in COUNTS:
        for name, array in tilewave.arrays(model, ranks=ranks).items():
            scale = max(np.abs(expected[name]).max(), 1)
            tolerance = 1e-6 if array.dtype == np.float64 else 1e-3
            np.testing.assert_allclose(
                array, expected[name], rtol=0, atol=tolerance * scale, err_msg=f"{name}, {ranks}"
            )
