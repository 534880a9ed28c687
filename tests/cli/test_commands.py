"""The subcommands, their options and their summaries."""

import subprocess

import pytest

from harness import ROOT

DECAY = """
param k = 1
param start_value = 8*k
axis x from 0 to 1 cells 5
axis y from 0 to 1 cells 3
field u = start_value
d(u,t) = -u
measure level = mean(u)
set method = euler
set dt = 0.5
set until = 2
"""


def test_json_summarises_the_run(tilewave, backend):
    summary = tilewave.run(DECAY, "--backend", backend).json
    expected = {"steps": 4, "time": 2, "dt": 0.5, "backend": backend, "measures": {"level": 0.5}}
    assert {key: summary[key] for key in expected} == expected
    assert summary["cell_updates_per_second"] * summary["seconds"] == pytest.approx(15 * 4, rel=1e-3)


def test_json_has_null_for_a_measure_that_is_not_finite(tilewave):
    assert tilewave.run(DECAY + "measure endless = exp(1e9*level)\n").measures["endless"] is None


def test_quiet_run_prints_nothing(tilewave):
    result = tilewave.call("run", tilewave.save(DECAY), "--quiet", "--out", "none")
    assert result.stdout + result.stderr == ""


@pytest.mark.parametrize(
    ("arguments", "level"), [(["--set", "k=3"], 1.5), (["--steps", 1], 4), (["--dt", 0.25], 8 * 0.75**8)]
)
def test_flags_override_the_file(tilewave, arguments, level):
    assert tilewave.run(DECAY, *arguments).measures["level"] == pytest.approx(level, rel=1e-14)


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["--set", "missing=1"], "missing"),
        (["--bogus", "1"], "bogus"),
        (["--backend", "abacus"], "abacus"),
        (["--method", "rk9"], "rk9"),
        (["--order", "3"], "order"),
        (["--dt", "-1"], "dt"),
        (["--threads", "many"], "threads"),
        (["--sweep", "k=1:2"], "sweep"),
        (["--steps"], "steps"),
    ],
)
def test_bad_option_is_named(tilewave, arguments, word):
    assert word in tilewave.run(DECAY, *arguments, status=2).stderr


@pytest.mark.parametrize("arguments", [["frobnicate"], ["run", "absent.pde"]])
def test_unknown_command_or_model_is_named(tilewave, arguments):
    assert arguments[-1] in tilewave.call(*arguments, status=2).stderr


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ([], "run check emit bench"),
        (["run"], "--set --out --json --quiet --backend --threads --sweep --checkpoint --resume --until --precision"),
        (["check"], "MODEL"),
        (["emit"], "--target"),
        (["bench"], "--threads"),
    ],
)
def test_help_lists_the_choices(tilewave, command, words):
    text = tilewave.call(*command, "--help").stdout
    assert [word for word in words.split() if word not in text] == []


def test_check_describes_a_model_without_running_it(tilewave):
    report = tilewave.call("check", tilewave.save(DECAY + "expect level < 0\n")).stdout.lower()
    assert [word for word in ("euler", "step", "memory") if word not in report] == []
    assert [path.name for path in tilewave.folder.iterdir()] == ["model.pde"]


@pytest.mark.parametrize("name", ["bench/aliev", "bench/wave3d", "tests/cases/typed/c_keywords"])
def test_emitted_c_compiles_on_its_own(tilewave, name):
    source = tilewave.call("emit", ROOT / f"{name}.pde", "--target", "c").stdout
    (tilewave.folder / "kernels.c").write_text(source)
    subprocess.run(["cc", "-c", "kernels.c"], cwd=tilewave.folder, check=True)
    assert " T " in subprocess.check_output(["nm", "kernels.o"], cwd=tilewave.folder, text=True)
