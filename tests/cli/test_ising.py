"""`tilewave ising`, as a user sees it. The physics is checked more closely in tests/apps."""

import signal

import numpy as np
import pytest
from PIL import Image

from harness import ROOT, TIMEOUT

ESTIMATES = ["energy", "magnetisation", "signed_magnetisation", "heat_capacity", "susceptibility", "binder"]


def ising(tilewave, size, temperature, *options, warmup=200, sweeps=2000, **settings):
    run = ["--size", size, "--temperature", temperature, "--warmup", warmup, "--sweeps", sweeps]
    return tilewave.call("ising", *run, "--json", *options, **settings)


def test_reports_onsagers_values_within_its_error_bars(tilewave):
    result = ising(tilewave, 128, 2)
    report = result.json
    assert result.stderr == ""
    assert abs(report["energy"] + 1.74556458) < 4 * report["energy_error"] < 0.003
    assert abs(report["magnetisation"] - 0.91131938) < 4 * report["magnetisation_error"] < 0.003
    assert all(report[f"{name}_error"] > 0 for name in ESTIMATES)
    assert report["flips_per_ns"] == pytest.approx(128**2 * 2200 / report["seconds"] / 1e9)
    assert list(tilewave.folder.iterdir()) == []


def test_saved_lattice_is_the_one_measured(tilewave):
    options = ["--field", -0.25, "--start", "random", "--out", "s.npy", "--out", "s.png"]
    report = ising(tilewave, 64, 3, *options, sweeps=1).json
    spins = np.load(tilewave.folder / "s.npy")
    assert (spins.dtype, spins.shape) == (np.int8, (64, 64))
    assert report["signed_magnetisation"] == spins.mean() < 0
    assert report["energy"] == -(spins * (np.roll(spins, 1, 0) + np.roll(spins, 1, 1) - 0.25)).mean()
    assert report["energy_error"] is None
    picture = np.asarray(Image.open(tilewave.folder / "s.png").convert("L"))
    np.testing.assert_array_equal(picture[76::8, 86::8][:64, :64] > 128, spins > 0)


@pytest.mark.parametrize(("size", "temperature"), [(1090, "2.3"), (20, "2:3:5")])
def test_only_the_seed_changes_the_outcome(tilewave, size, temperature):
    def outcome(*options):
        ising(tilewave, size, temperature, "--out", "s.npy", "--out", "t.csv", "--out", "none", *options, sweeps=20)
        return (tilewave.folder / "s.npy").read_bytes(), (tilewave.folder / "t.csv").read_text()

    assert outcome("--threads", 1) == outcome("--threads", 3) != outcome("--seed", 2**32)


def test_scan_writes_a_table_curves_and_lattices(tilewave):
    report = ising(tilewave, 32, "1.5:3.5:21", "--out", "s.npy", "--method", "heat-bath").json
    table = np.genfromtxt(tilewave.folder / "ising.csv", delimiter=",", names=True)
    assert list(table["temperature"]) == [round(1.5 + 0.1 * i, 1) for i in range(21)]
    for name in table.dtype.names:
        assert list(table[name]) == report[name]
    assert abs(table["energy"][15] + 0.81730959) < 4 * table["energy_error"][15]
    assert 2.15 < table["temperature"][table["heat_capacity"].argmax()] < 2.45
    order = np.abs(np.load(tilewave.folder / "s.npy").mean(axis=(1, 2)))
    assert order[0] > 0.9 > 0.4 > order[20]
    assert Image.open(tilewave.folder / "ising.png").width > 1000


def test_members_of_a_scan_are_independent(tilewave):
    assert len(set(ising(tilewave, 16, "3:3:4", "--out", "none").json["energy"])) == 4


def test_plain_report_shows_values_with_their_errors(tilewave):
    one = tilewave.call("ising", "--size", 16, "--temperature", 2).stdout.splitlines()
    scan = tilewave.call("ising", "--size", 16, "--temperature", "2:3:2", "--out", "none").stdout.splitlines()
    assert one[0].split()[::2] == ["energy", "±"]
    assert scan[1].split()[:4] == ["2", *one[0].split()[1:]]


@pytest.mark.parametrize(
    ("temperature", "warmup", "sweeps", "warning"),
    [(2.269, 5000, 500, "run is too short"), (2.4, 0, 50000, "warm-up is too short"), (0.2, 10, 100, "ever changed")],
)
def test_warns_when_the_error_bars_cannot_be_trusted(tilewave, temperature, warmup, sweeps, warning):
    assert warning in ising(tilewave, 64, temperature, "--quiet", warmup=warmup, sweeps=sweeps).stderr


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--size 7", 2, "even"),
        ("--size 0", 2, "even"),
        ("--size 1e12", 2, "at most"),
        ("--size 16000000", 1, "GB of memory"),
        ("--temperature 0", 2, "positive"),
        ("--temperature 2:-1:4", 2, "positive"),
        ("--temperature nan", 2, "a number"),
        ("--sweeps 0", 2, "at least one sweep"),
        ("--backend tpu", 2, "cpu, cuda or opencl"),
        ("--out spins.txt", 2, ".csv, .png or .npy"),
        ("--out missing/spins.npy", 1, "cannot write missing/spins.npy"),
    ],
)
def test_mistakes_are_refused_before_the_work(tilewave, options, status, message):
    assert message in ising(tilewave, 8, 2, *options.split(), sweeps=10**15, status=status).stderr
    assert list(tilewave.folder.iterdir()) == []


def test_interrupted_scan_keeps_what_it_finished(tilewave):
    scan = ["--size", 64, "--temperature", "2:3:50000", "--sweeps", 20000, "--out", "s.npy"]
    with tilewave.start("ising", *scan) as process:
        try:
            assert "sweeping" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=TIMEOUT)
        finally:
            process.kill()
    assert process.returncode == 130
    assert sorted(path.name for path in tilewave.folder.iterdir()) == ["ising.csv", "ising.png"]
    assert 1 < len((tilewave.folder / "ising.csv").read_text().splitlines()) < 50000


@pytest.mark.slow
def test_agrees_with_the_same_model_in_the_model_language(tilewave):
    plain = tilewave.run(ROOT / "examples/ising.pde", "--set", "T=3", "--set", "n=128").measures
    assert plain["energy"] == pytest.approx(ising(tilewave, 128, 3, sweeps=20000).json["energy"], abs=0.003)
