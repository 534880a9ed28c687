"""`mpirun tilewave run` gives the bits of one rank. long_ranks.py has every case at every count."""

import re

import pytest

from harness import ROOT, assert_same_bits
from test_gpu import BLOWS_UP, ENVIRONMENTS, EVERYTHING, FORCED
from test_plans import CHANNEL

SLOW = pytest.mark.slow


def benchmark(name, side):
    return [ROOT / f"bench/{name}.pde", "--set", f"n={side}", "--steps", 23]


def assert_like_one_rank(tilewave, run, counts, *options, env=None):
    expected = tilewave.arrays(*run, "--backend", "reference")
    for ranks in counts:
        assert_same_bits(tilewave.arrays(*run, *options, ranks=ranks, env=env), expected, f"on {ranks} ranks")


@pytest.mark.parametrize(
    ("name", "side", "ranks"),
    [
        ("shot", 59, 4),
        pytest.param("swe", 53, 6, marks=SLOW),
        pytest.param("heat3d_periodic", 19, 2, marks=SLOW),
        pytest.param("wave3d", 41, 3, marks=SLOW),
    ],
)
def test_tiles_and_threads_within_ranks(tilewave, name, side, ranks):
    assert_like_one_rank(tilewave, benchmark(name, side), [ranks], "--threads", 2, env={"TILEWAVE_TILE": "3,5,9"})


def test_slabs_and_contracted_stages_within_ranks(tilewave):
    run = [CHANNEL.format("", "cells 19", "at walls: dn(u) = 0, v = 0").replace("cells 331", "cells 701")]
    assert_like_one_rank(tilewave, run, [2], "--threads", 2, env={"TILEWAVE_TILE": "slabs,1,4,99"})


@SLOW
def test_an_adaptive_step_and_a_stop_are_taken_alike(tilewave):
    model = BLOWS_UP.replace("method = euler", "method = adaptive") + "stop when max(u) + mean(u) > 30\n"
    assert_like_one_rank(tilewave, [re.sub(r"set (dt|steps|until) .*\n", "", model)], [4])


@SLOW
@pytest.mark.parametrize(
    ("model", "ranks", "tile"), [(EVERYTHING, 3, "off"), (FORCED, 4, "1,64,2")], ids=["general", "time-tiled"]
)
def test_a_device_within_each_rank(tilewave, model, ranks, tile):
    env = ENVIRONMENTS["cuda"] | {"TILEWAVE_GPU_TILE": tile}
    assert_like_one_rank(tilewave, [model], [ranks], "--backend", "cuda", env=env)


def test_a_blow_up_has_the_one_message_of_one_rank(tilewave):
    alone = tilewave.run(BLOWS_UP, "--quiet", status=3)
    assert "stopped being finite" in alone.stderr
    assert tilewave.run(BLOWS_UP, "--quiet", status=3, ranks=6).stderr == alone.stderr


@pytest.mark.parametrize("arguments", [["absent.pde"], ["--no-such-flag"]])
def test_bad_usage_is_reported_once(tilewave, arguments):
    assert (
        tilewave.call("run", *arguments, status=2, ranks=2).stderr == tilewave.call("run", *arguments, status=2).stderr
    )


def test_one_rank_a_computer_compiles(tilewave, tmp_path):
    compiler = tmp_path / "counting-cc"
    compiler.write_text(f'#!/bin/sh\ncase "$*" in *-shared*) echo >>{tmp_path}/calls ;; esac\nexec cc "$@"\n')
    compiler.chmod(0o755)
    tilewave.run(
        *benchmark("heat2d", 67), ranks=4, env={"CC": str(compiler), "XDG_CACHE_HOME": str(tmp_path / "empty")}
    )
    assert (tmp_path / "calls").read_text() == "\n"


def test_a_run_alone_does_not_open_mpi(tilewave):
    loaded = tilewave.run(*benchmark("heat2d", 67), "--backend", "reference", env={"LD_DEBUG": "files"}).stderr
    assert "libgomp" in loaded
    assert "libmpi" not in loaded


def test_ranks_can_be_told_to_run_separately(tilewave):
    result = tilewave.run(*benchmark("heat2d", 67), "--backend", "reference", ranks=2, env={"TILEWAVE_MPI": "off"})
    assert result.stdout.count('"steps"') == 2
