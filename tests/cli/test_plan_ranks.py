"""`tilewave plan` for clusters: the blocks, the cost model worked by hand, and the flags."""

import math
import re
import subprocess
import sys

import numpy as np
import pytest

from harness import BINARY, ROOT

HEAT2D, HEAT3D = ROOT / "bench/heat2d.pde", ROOT / "bench/heat3d.pde"
RING = """axis x from 0 by 1 points 3000 periodic
axis y from 0 to 1 cells 1000
field u = 1
next u = u[x-1] + u[x+1]
set steps = 1
set precision = f32
"""
FIGURES = ["--core-gflops", 30, "--memory-bandwidth", 7, "--network-bandwidth", 0.5, "--latency", 11, "--threads", 2]


def plan(tilewave, model, *arguments):
    return tilewave.call("plan", tilewave.save(model), "--json", *arguments).json


def test_with_no_flag_it_plans_for_one_rank(tilewave):
    found = plan(tilewave, HEAT2D)
    assert (found["ranks"], found["threads"], found["balance"], found["fits"]) == (1, 1, 1, True)
    assert found["smallest_block"] == found["largest_block"] == [8000, 8000]
    assert found["halo_bytes"] == found["messages"] == found["predicted_exchange"] == found["predicted_sync"] == 0
    assert found["predicted_step"] == found["predicted_compute"] > 0
    assert found["bytes"] == pytest.approx(2 * 4 * 8000**2, rel=0.01)


@pytest.mark.parametrize(
    ("model", "n", "ranks", "blocks"),
    [
        (HEAT2D, 1001, 2, [2, 1]),
        (HEAT2D, 1001, 6, [3, 2]),
        (HEAT2D, 1001, 7, [7, 1]),
        (HEAT3D, 101, 12, [3, 2, 2]),
        (HEAT3D, 200_001, 100_000, [50, 50, 40]),  # 64 petabytes
    ],
)
def test_blocks_have_the_least_surface_and_differ_by_a_point(tilewave, model, n, ranks, blocks):
    found = plan(tilewave, model, "--set", f"n={n}", "--ranks", ranks)
    assert found["blocks"] == blocks
    assert found["smallest_block"] == [n // parts for parts in blocks]
    assert found["largest_block"] == [-(-n // parts) for parts in blocks]
    assert found["balance"] == pytest.approx(n ** len(blocks) / ranks / math.prod(found["largest_block"]))
    with_halo = [length + 2 * depth for length, depth in zip(found["largest_block"], found["halo"], strict=True)]
    assert 1 < found["bytes"] / (2 * 4 * math.prod(with_halo)) < 1.6


def test_fits_compares_the_arrays_with_the_memory(tilewave):
    gigabytes = plan(tilewave, HEAT3D, "--ranks", 4)["bytes"] / 1e9
    assert plan(tilewave, HEAT3D, "--ranks", 4, "--memory", gigabytes * 1.001)["fits"] is True
    assert plan(tilewave, HEAT3D, "--ranks", 4, "--memory", gigabytes * 0.999)["fits"] is False
    assert plan(tilewave, HEAT3D, "--threads", 3)["available_bytes"] == 12e9


def test_times_follow_the_documented_model(tilewave):
    found = plan(tilewave, RING, "--ranks", 3, *FIGURES)
    steps = found["steps_a_pass"]
    assert found["largest_block"] == [1000, 1000]
    assert found["halo"][0] >= steps > 1
    assert found["halo_bytes"] == 2 * 1000 * 4
    assert found["repeated_work"] == pytest.approx((steps - 1) / 1000)
    # A point takes two loads, a sum and a store, and moves 4 bytes each way.
    compute = 1e6 * (1 + found["repeated_work"]) * (3 * 4 / (2 * 30e9) + 8 / (steps * 7e9))
    exchange = found["messages"] * 11e-6 / steps + 8000 * (1 / 0.5e9 + 2 / 7e9)
    assert found["predicted_compute"] == pytest.approx(compute)
    assert found["predicted_exchange"] == pytest.approx(exchange)
    assert 0 < found["predicted_sync"] <= 2 * 2 * 11e-6 / steps
    assert found["predicted_step"] == pytest.approx(compute + exchange + found["predicted_sync"])
    double = plan(tilewave, RING, "--ranks", 3, *FIGURES, "--precision", "f64")
    assert double["predicted_compute"] == pytest.approx(2 * compute)


@pytest.mark.parametrize(
    ("lines", "reductions"),
    [("scalar s\nnext s = sum(u) + max(u)\n", 2), ("stop when max(u) > 9\n", 1), ("set dt = 1/max(u)\n", 1)],
)
def test_reductions_make_every_step_wait(tilewave, lines, reductions):
    found = plan(tilewave, RING + lines, "--ranks", 5, *FIGURES)
    assert (found["reductions"], found["steps_a_pass"], found["repeated_work"]) == (reductions, 1, 0)
    assert found["predicted_sync"] == pytest.approx((reductions + 1) * 2 * 3 * 11e-6)


def test_loaded_file_takes_a_block_of_memory(tilewave):
    np.save(tilewave.folder / "start.npy", np.ones((3000, 1000), np.float32))
    plain = plan(tilewave, RING, "--ranks", 3)
    loaded = plan(tilewave, RING.replace("u = 1", 'u = load("start.npy")'), "--ranks", 3)
    assert loaded["bytes"] - plain["bytes"] == 4 * 1000 * 1000
    np.save(tilewave.folder / "coarse.npy", np.ones((3, 3), np.float32))
    resampled = plan(tilewave, RING.replace("u = 1", 'u = resample(load("coarse.npy"))'), "--ranks", 3)
    assert resampled["bytes"] - plain["bytes"] == 8 * 1000 * 1000
    missing = tilewave.save(RING.replace("u = 1", 'u = load("absent.npy")'))
    assert "absent.npy" in tilewave.call("plan", missing, "--ranks", 3, status=2).stderr


@pytest.mark.parametrize("target", [["--ranks", 1], ["--ranks", 100], ["--device", "ipu-mk2"]])
def test_only_the_shape_of_a_file_is_read(tilewave, target):
    """A run refuses these values."""
    np.save(tilewave.folder / "start.npy", np.full((300, 100), np.nan))
    axes = "".join(f"axis {name} from 0 by 1 points size(start, {i})\n" for i, name in enumerate("xy"))
    model = f'param start = "start.npy"\n{axes}field u = load(start)\nnext u = u/2\nset steps = 1\n'
    assert plan(tilewave, model, *target)["points"] == [300, 100]
    assert "start.npy" in tilewave.run(model, status=2).stderr


@pytest.mark.parametrize("model", ["adi", "aliev", "heat3d_periodic", "shot", "swe", "wave3d"])
def test_benchmark_has_a_plan(tilewave, model):
    found = plan(tilewave, ROOT / f"bench/{model}.pde", "--ranks", 6)
    assert math.prod(found["blocks"]) == 6
    assert found["predicted_step"] > found["predicted_compute"] > 0


def test_report_marks_predictions_and_what_is_left_out(tilewave):
    text = tilewave.call("plan", ROOT / "bench/adi.pde", "--ranks", 8).stdout
    assert re.search(r"^latency +2 us, assumed", text, re.M)
    assert re.search(r"^solves +3 .*LEFT OUT", text, re.M)
    assert re.search(r"^predicted_step +[\d.]+ ms, not measured", text, re.M)


def test_too_many_ranks_are_refused_with_a_number_that_works(tilewave):
    model = [HEAT2D, "--set", "n=10"]
    message = tilewave.call("plan", *model, "--ranks", 101, status=2).stderr
    most = re.search(r"cannot be cut for 101 ranks.*use (\d+)", message)[1]
    assert math.prod(plan(tilewave, *model, "--ranks", most)["blocks"]) == int(most) > 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--ranks 0", "--ranks needs a positive"),
        ("--ranks 2.5", "--ranks needs a positive"),
        ("--ranks 2e9", "ranks must be from 1 to"),
        ("--threads 1e6", "threads must be from 1 to"),
        ("--memory 4GB", "--memory needs a positive GB"),
        ("--latency -1", "--latency needs a positive"),
        ("--core-gflops nan", "--core-gflops needs a positive"),
        ("--network-bandwidth 1e305", "--network-bandwidth needs a positive"),
        ("--set m=3", "'m'"),
        ("--devices 2", "--devices is for --device ipu-mk2"),
        ("--vector 4", "--vector is for --device d5005"),
        ("--device ipu-mk2 --devices 0", "--devices needs a positive"),
        ("--device ipu-mk2 --ranks 2", "--ranks is for a cluster"),
        ("--device ipu-mk2 --unroll 2", "--unroll is for --device d5005"),
        ("--device d5005 --latency 2", "--latency is for a cluster"),
        ("--device ipu", "choose d5005 or ipu-mk2"),
    ],
)
def test_bad_flag_is_named(tilewave, arguments, words):
    result = tilewave.call("plan", HEAT2D, "--json", *arguments.split(), status=2)
    assert words in result.stderr
    assert not result.stdout


def test_documented_predictions_are_current(environment):
    """If this fails, the cut or the cost model has changed: copy the output of the command into docs/plan.md."""
    command = [sys.executable, ROOT / "bench/ranks.py", "predictions", "--binary", BINARY]
    table = subprocess.run(command, env=environment, check=True, capture_output=True, encoding="utf-8").stdout
    assert "100,000" in table
    assert table in (ROOT / "docs/plan.md").read_text("utf-8")
