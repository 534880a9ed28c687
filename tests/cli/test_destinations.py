"""The rule for the files that Tilewave writes, which docs/outputs.md states."""

import os
import re
import shutil
import signal
import stat
import subprocess
from contextlib import contextmanager
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray as xr
from PIL import Image

from faults import make_killer, preload, variables_of, wait_for
from harness import BINARY, TIMEOUT, assert_same_bits, read_arrays

SAMPLES = Path(__file__).parent / "samples"
ROD = """# It writes 11 frames.
param k = 1
param growth = 0
param limit = 2
axis x from 0 to 1 cells 20
field u = sin(pi*x)
at walls: u = 0
d(u,t) = k*laplace(u) + growth*u^2
measure peak = max(u)
measure line = u(x=linspace(0.25, 0.75, 3)) every 0.005
expect peak < limit
set dt = 0.001
set until = 0.1
set every = 0.01
"""
DIVERGES = ["--set", "growth=1000"]
FOR_EVER = ["--until", 1e9, "--every", 1e8]
ENDLESS = ROD.replace(" every 0.005", "")
ISING = ["ising", "--size", 64, "--temperature", "2:3:2", "--warmup", 2, "--sweeps", 4]
MIMO = ["mimo", "simulate", "--senders", 2, "--qam", 4, "--snr", "0:10:2", "--vectors", 20]
KRIGE = ["gp", "predict", "sites.csv", "--variance", 1, "--range", 1, "--grid", 4]


def run(tilewave, *arguments, model=ROD, **options):
    return tilewave.call("run", tilewave.save(model), "--backend", "reference", "--quiet", *arguments, **options)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def names(folder):
    return sorted(set(contents(folder)) - {"model.pde", "sites.csv"})


def frames(path):
    return xr.load_dataset(path).sizes["time"]


def kept_names(message):
    """The name that each earlier file is kept under."""
    return dict(re.findall(r"the earlier (\S+) is kept as (\S+)", message))


@pytest.fixture
def folder(tilewave):
    (tilewave.folder / "sites.csv").write_text("x,y,v\n0,0,1\n1,0,-1\n0,1,0.5\n1,1,0\n")
    return tilewave.folder


@contextmanager
def running(tilewave, *arguments):
    """A run that goes on until the block ends. Its checkpoint shows that it has begun."""
    options = ["--backend", "reference", "--checkpoint", "live", "--checkpoint-every", 0.001, *FOR_EVER]
    with tilewave.start("run", tilewave.save(ENDLESS), *options, *arguments) as process:
        try:
            wait_for((tilewave.folder / "live").exists, process)
            process.send_signal(signal.SIGSTOP)
            yield process
        finally:
            process.kill()


# ---- Files that Tilewave did not write ----


def save_observations(path):
    xr.Dataset({"sst": ("lat", [1.0, 2.0])}, attrs={"history": "from tilewave_format"}).to_netcdf(path)


def save_derived_result(path):
    result = xr.load_dataset(SAMPLES / "killed_v1.nc")
    result.assign(square=result.u**2).to_netcdf(path)


def save_picture(path):
    Image.new("RGB", (800, 600), "white").save(path)


def save_table(path):
    path.write_text("temperature,energy\n2,-1.7\n")


@pytest.mark.parametrize(
    ("command", "name", "save"),
    [
        (["run", "model.pde"], "model.nc", save_observations),
        (["run", "model.pde"], "model.nc", save_derived_result),
        (["run", "model.pde"], "model.nc", save_table),
        (["run", "model.pde"], "model.png", save_picture),
        (["run", "model.pde", "--sweep", "k=0.5:1:2"], "model.png", save_picture),
        (["run", "model.pde", "--out", "none", "--checkpoint", "notes.txt"], "notes.txt", save_table),
        (["run", "model.pde", "--out", "./"], "u.npy", lambda path: np.save(path, np.ones(20))),
        (["run", "model.pde", "--out", "./"], "time.npy", lambda path: np.save(path, np.ones(11))),
        (ISING, "ising.csv", save_table),
        ([*ISING, "--out", "a.csv"], "ising.png", save_picture),
        (MIMO, "mimo.csv", save_table),
        (MIMO, "mimo.png", save_picture),
        (KRIGE, "map.png", save_picture),
    ],
)
def test_a_name_that_tilewave_chose_spares_a_users_file(tilewave, folder, command, name, save):
    tilewave.save(ROD)
    save(folder / name)
    before = contents(folder)
    message = tilewave.call(*command, *["--backend", "reference"] * (command[0] == "run"), status=2).stderr
    assert f"{name} is in the way" in message
    assert contents(folder) == before


@pytest.mark.parametrize("command", [["run", "model.pde", "--backend", "reference"], ISING, MIMO, KRIGE])
def test_a_command_replaces_its_own_files_and_leaves_nothing_else(tilewave, folder, command):
    tilewave.save(ROD)
    tilewave.call(*command)
    first = names(folder)
    tilewave.call(*command)
    assert names(folder) == first
    for picture in folder.glob("*.png"):
        with Image.open(picture) as image:
            image.load()
            assert image.info["Software"] == "Tilewave"


def test_files_of_version_0_1_count_as_tilewaves_own(tilewave, folder):
    old = SAMPLES / "outputs_v1"
    shutil.copytree(old, folder, dirs_exist_ok=True)
    for command in (ISING, MIMO):
        tilewave.call(*command)
    run(tilewave)
    run(tilewave, "--out", "folder/")
    for name, content in contents(old).items():
        assert (folder / name).read_bytes() != content
    assert not list(folder.rglob("*previous*"))


def test_result_that_a_kill_has_damaged_counts_as_tilewaves_own(tilewave, folder):
    run(tilewave)
    (folder / "model.nc").write_bytes(bytes(64) + (folder / "model.nc").read_bytes()[64:])
    run(tilewave)
    assert frames(folder / "model.nc") == 11


def test_arrays_that_could_be_either_are_kept(tilewave, folder):
    np.save(folder / "u.npy", np.full(4, 7.0))
    model = "axis x from 0 to 1 cells 4\nfield u\nnext u = 1\n"
    kept = kept_names(run(tilewave, "--out", "./", model=model).stderr)["./u.npy"]
    assert not run(tilewave, "--out", "./", model=model).stderr
    np.testing.assert_array_equal(np.load(folder / kept), 7)


# ---- Finished results ----

OUTPUTS = [f"--out=a{ending}" for ending in (".nc", ".csv", ".png", ".pvd", ".sgy", "/")]


@pytest.mark.parametrize(
    ("failure", "status"),
    [(DIVERGES, 3), (["--set", "limit=0", "--set", "k=0.5"], 4), (["--sweep", "growth=0:1000:2"], 3)],
    ids=["diverges", "expect", "one member"],
)
def test_finished_results_outlast_failures_until_a_run_finishes(tilewave, folder, failure, status):
    run(tilewave, *OUTPUTS)
    before = contents(folder)
    counts = set()
    for _ in range(3):
        kept = kept_names(run(tilewave, *OUTPUTS, *failure, status=status).stderr)
        assert {"a.nc", "a.csv", "a.png", "a.pvd", "a.sgy", "a/u.npy"} <= kept.keys()
        for name in before:
            assert (folder / kept.get(name, name)).read_bytes() == before[name], name
        counts.add(len(names(folder)))
    assert len(counts) == 1
    assert not run(tilewave, *OUTPUTS).stderr
    assert [re.sub(r"_frames\d+", "_frames", name) for name in names(folder)] == sorted(
        set(before) - {"model.pde", "sites.csv"}
    )


def test_finished_result_outlasts_a_kill_and_an_interrupt(tilewave, folder):
    run(tilewave, "--out", "a.nc", "--out", "a.csv")
    before = contents(folder)
    with running(tilewave, "--out", "a.nc") as process:
        process.kill()
        assert "a.previous.nc" in process.communicate()[1]
    (folder / "live").unlink()
    with running(tilewave, "--out", "a.nc", "--out", "a.csv") as process:
        process.terminate()
        process.send_signal(signal.SIGCONT)
        kept = kept_names(process.communicate(timeout=TIMEOUT)[1])
    assert {name: (folder / kept[name]).read_bytes() for name in kept} == {n: before[n] for n in ("a.nc", "a.csv")}


def test_finished_result_outlasts_a_kill_at_each_change_of_name(tilewave, folder):
    killer = make_killer(folder)
    run(tilewave, "--out", "a.csv")
    finished = (folder / "a.csv").read_bytes()
    for kills in range(1, 3):
        run(tilewave, "--out", "a.csv", *DIVERGES, env=killer | {"KILL_AT": str(kills)}, status=None)
        assert finished in contents(folder).values()
    run(tilewave, "--out", "a.csv")
    assert names(folder) == ["a.csv", "kill_at_write.so"]


def test_users_files_under_the_keeping_name_are_left_alone(tilewave, folder):
    (folder / "a.previous.csv").write_text("mine")
    run(tilewave, "--out", "a.csv")
    kept = kept_names(run(tilewave, "--out", "a.csv", *DIVERGES, status=3).stderr)["a.csv"]
    with (folder / kept).open("a") as file:
        file.write("my remark")
    run(tilewave, "--out", "a.csv")
    assert (folder / "a.previous.csv").read_text() == "mine"
    assert (folder / kept).read_text().endswith("my remark")


def test_interrupted_ising_scan_keeps_the_finished_table(tilewave, folder):
    tilewave.call(*ISING)
    (folder / "ising.csv").chmod(0o600)
    finished = (folder / "ising.csv").read_bytes()
    with tilewave.start("ising", "--size", 64, "--temperature", "2:3:50000", "--sweeps", 2000, "--threads", 1) as scan:
        try:
            wait_for((folder / ".ising.png.tw.lock").exists, scan)
            while "sweeping" not in scan.stderr.readline():
                assert scan.poll() is None
            assert "ising.csv is in use" in tilewave.call(*ISING, status=1).stderr
            scan.terminate()
            kept = kept_names(scan.communicate(timeout=TIMEOUT)[1])
        finally:
            scan.kill()
    assert (folder / kept["ising.csv"]).read_bytes() == finished
    assert stat.S_IMODE((folder / "ising.csv").stat().st_mode) == 0o600
    tilewave.call(*ISING)
    assert names(folder) == ["ising.csv", "ising.png"]


def test_ranks_keep_the_rule(tilewave, folder):
    save_observations(folder / "model.nc")
    assert run(tilewave, ranks=2, status=2).stderr.count("model.nc is in the way") == 1
    run(tilewave, "--out", "a.nc")
    kept = kept_names(run(tilewave, "--out", "a.nc", *DIVERGES, ranks=2, status=3).stderr)
    assert frames(folder / kept["a.nc"]) == 11


# ---- Checkpoints, and resuming ----


def test_forgotten_resume_loses_neither_the_checkpoint_nor_its_frames(tilewave, folder):
    options = ["--out", "a.nc", "--out", "a.pvd", "--checkpoint", "rod.state"]
    run(tilewave, *options)
    later = (folder / "rod.state").read_bytes()
    kept = re.search(r"use --resume (\S+)", run(tilewave, *options, "--until", 0.02).stderr)[1]
    run(tilewave, *options, "--until", 0.01)
    assert (folder / kept).read_bytes() == later
    run(tilewave, *options, "--resume", kept, "--until", 0.12)
    run(tilewave, "--out", "whole.nc", "--until", 0.12)
    assert_same_bits(variables_of(folder / "a.nc"), variables_of(folder / "whole.nc"))
    assert (folder / "a.pvd").read_text().count("<DataSet") == 13


def test_run_that_gets_as_far_replaces_the_checkpoint(tilewave, folder):
    for _ in range(2):
        run(tilewave, "--out", "a.nc", "--checkpoint", "state")
    assert names(folder) == ["a.nc", "state"]


LOADING = 'param file = "first.npy"\n' + ROD.replace("sin(pi*x)", "load(file)")
EDITS = {
    "until": lambda text: text.replace("until = 0.1", "until = 0.12"),
    "steps": lambda text: text.replace("until = 0.1", "steps = 120"),
    "comments and blanks": lambda text: (
        "# Mine.\r\n\r\n" + text.replace(" = ", "  =\t").replace("0.1\n", "0.12 # on\n")
    ),
    "expect": lambda text: text.replace("peak < limit", "peak > 0").replace("until = 0.1", "until = 0.12"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_resuming_after_an_edit_keeps_the_frames(tilewave, folder, edit):
    np.save(folder / "first.npy", np.linspace(0, 1, 20))
    run(tilewave, "--out", "whole.nc", "--until", 0.12, model=LOADING)
    run(tilewave, "--out", "a.nc", "--checkpoint", "state", model=LOADING)
    (folder / "first.npy").rename(folder / "moved.npy")
    result = run(tilewave, "--out", "a.nc", "--resume", "state", "--set", "file=moved.npy", model=EDITS[edit](LOADING))
    assert not result.stderr
    assert_same_bits(variables_of(folder / "a.nc"), variables_of(folder / "whole.nc"))
    assert names(folder) == ["a.nc", "moved.npy", "state", "whole.nc"]


@pytest.mark.parametrize("sample", ["killed_v1.nc", "killed_v2.nc"])
@pytest.mark.parametrize("has_journal", [False, True])
def test_stored_result_resumes_after_an_edit(tilewave, folder, sample, has_journal):
    shutil.copy(SAMPLES / sample, folder / "a.nc")
    if has_journal:
        shutil.copy(SAMPLES / f"{sample}.tw.journal", folder / "a.nc.tw.journal")
        damaged = re.sub(b"TREE\x01\x00", bytes(6), (folder / "a.nc").read_bytes())  # every index of chunks
        (folder / "a.nc").write_bytes(damaged)
    model = (SAMPLES / "checkpoint_v1.pde").read_text() + "set until = 2  # further\n"
    assert not run(tilewave, "--out", "a.nc", "--resume", SAMPLES / "checkpoint_v1", model=model).stderr
    run(tilewave, "--out", "whole.nc", model=model)
    for name, values in variables_of(folder / "whole.nc").items():
        np.testing.assert_allclose(variables_of(folder / "a.nc")[name], values, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("other", ["k=0.5", "file=second.npy"])
def test_frames_of_another_run_are_neither_carried_on_nor_lost(tilewave, folder, other):
    np.save(folder / "first.npy", np.ones(20))
    np.save(folder / "second.npy", np.zeros(20))
    run(tilewave, "--out", "none", "--checkpoint", "state", model=LOADING)
    run(tilewave, "--out", "a.nc", "--set", other, model=LOADING)
    before = (folder / "a.nc").read_bytes()
    message = run(tilewave, "--out", "a.nc", "--resume", "state", "--until", 0.12, model=LOADING).stderr
    assert frames(folder / "a.nc") == 2
    assert (folder / kept_names(message)["a.nc"]).read_bytes() == before


@pytest.mark.parametrize(
    ("attribute", "old", "new"),
    [("params", "0.5", "0.55"), ("settings", "order = 2", "order = 4"), ("model", "/2", "/3")],
)
def test_result_of_format_1_from_another_run_is_not_carried_on(tilewave, folder, attribute, old, new):
    with netCDF4.Dataset(shutil.copy(SAMPLES / "killed_v1.nc", folder / "a.nc"), "a") as result:
        result.setncattr(attribute, result.getncattr(attribute).replace(old, new))
    options = ["--out", "a.nc", "--resume", SAMPLES / "checkpoint_v1", "--until", 2]
    assert "starts afresh" in run(tilewave, *options, model=SAMPLES / "checkpoint_v1.pde").stderr


def test_final_state_of_a_finished_leg_is_not_lost_between_frames(tilewave, folder):
    options = ["--out", "a.nc", "--out", "a.pvd", "--checkpoint", "state", "--every", 1]
    run(tilewave, *options)
    assert not run(tilewave, *options, "--resume", "state").stderr
    kept = kept_names(run(tilewave, *options, "--resume", "state", "--until", 0.2).stderr)
    np.testing.assert_allclose(xr.load_dataset(folder / "a.nc").time, [0, 0.2])
    np.testing.assert_allclose(xr.load_dataset(folder / kept["a.nc"]).time, [0, 0.1])
    assert (folder / "a.pvd").read_text().count("<DataSet") == 3


def test_interrupted_leg_leaves_no_copy(tilewave, folder):
    with running(tilewave, "--out", "a.nc") as process:
        process.terminate()
        process.send_signal(signal.SIGCONT)
        process.communicate(timeout=TIMEOUT)
    until = float(xr.load_dataset(folder / "a.nc").time[-1]) + 0.01
    run(tilewave, "--out", "a.nc", "--resume", "live", "--until", until, "--every", 1e8, model=ENDLESS)
    assert names(folder) == ["a.nc", "live"]


def test_each_part_of_a_resumed_movie_is_kept(tilewave, folder):
    parts = []
    for until in (0.01, 0.02, 0.03):
        resume = ["--resume", "state"] * bool(parts)
        run(tilewave, "--out", "a.gif", "--checkpoint", "state", "--until", until, *resume)
        parts.append((folder / "a.gif").read_bytes())
    assert [(folder / name).read_bytes() for name in ("a.previous.gif", "a.previous2.gif", "a.gif")] == parts


# ---- One writer for each file ----


@pytest.fixture
def aliases(folder):
    (folder / "store").mkdir()
    (folder / "store/a.csv").write_text("1\n")
    (folder / "linked").symlink_to("store")
    (folder / "soft.csv").symlink_to("store/a.csv")
    (folder / "hard.csv").hardlink_to(folder / "store/a.csv")
    (folder / "dangling.nc").symlink_to("linked/new.nc")
    return ["./store/../store/a.csv", "linked/a.csv", "soft.csv", "hard.csv", folder / "store/a.csv"]


def test_second_run_on_an_output_is_refused_under_any_name(tilewave, folder, aliases):
    with running(tilewave, "--out", "store/a.csv", "--out", "store/new.nc", "--out", "arrays/", "--out", "a.png"):
        before = contents(folder)
        for path in [*aliases, "dangling.nc", "store/../arrays/"]:
            assert f"{path} is in use" in run(tilewave, "--out", path, model=ENDLESS, status=1).stderr
        assert "in use" in run(tilewave, "--out", "none", "--checkpoint", "./live", model=ENDLESS, status=1).stderr
        for command in (ISING, MIMO, KRIGE):
            assert "a.png is in use" in tilewave.call(*command, "--out", "a.png", status=1).stderr
        assert contents(folder) == before
    run(tilewave, "--out", "soft.csv", "--out", "arrays/")


def test_one_run_cannot_write_a_file_twice_or_over_an_input(tilewave, folder, aliases):
    reads = 'axis x from 0 to 1 cells 1\nfield u = load("store/a.csv")\nnext u = u\nmeasure m = max(u)\n'
    for path in aliases:
        assert "the same file" in run(tilewave, "--out", "store/a.csv", "--out", path, status=2).stderr
        assert "an input" in run(tilewave, "--out", path, model=reads, status=2).stderr
    for first, second in [("a.nc", "./a.nc"), ("dangling.nc", "store/new.nc"), ("store/", "linked/u.npy")]:
        assert "the same file" in run(tilewave, "--out", first, "--checkpoint", second, status=2).stderr
    assert "an input" in run(tilewave, "--out", "none", "--checkpoint", "./model.pde", status=2).stderr
    assert "the same file" in tilewave.call(*KRIGE, "--out", "b.csv", "--out", "./b.csv", status=2).stderr
    assert "the same file" in tilewave.call(*ISING, "--out", "b.csv", "--out", "./b.csv", status=2).stderr
    assert "an input" in tilewave.call(*MIMO, "--constellation", "soft.csv", "--out", "hard.csv", status=2).stderr
    assert (folder / "store/a.csv").read_text() == "1\n"


# ---- Modes and links ----

RUN = ["run", "model.pde", "--backend", "reference"]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(([*RUN, "--out"], f"a.{ending}") for ending in ("nc", "csv", "png", "gif", "sgy")),
        ([*RUN, "--out", "none", "--checkpoint"], "state"),
        ([*ISING, "--out"], "a.npy"),
        ([*KRIGE, "--out"], "a.csv"),
    ],
)
def test_replaced_file_keeps_its_mode_and_its_links(tilewave, folder, command, name):
    tilewave.save(ROD.replace("until = 0.1", "until = 0.01"))
    (folder / "store").mkdir()
    target, other = folder / "store" / name, folder / "other"
    (folder / name).symlink_to(f"store/{name}")
    tilewave.call(*command, name)
    whole = target.read_bytes()
    target.chmod(0o640)
    for has_hard_link in (False, True):
        target.write_bytes(whole + b"stale")
        if has_hard_link:
            other.hardlink_to(target)
        tilewave.call(*command, name)
        assert (folder / name).is_symlink()
        assert target.read_bytes() == whole
        assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert other.samefile(target)
    assert os.listdir(folder / "store") == [name]


def test_nothing_beside_a_private_result_is_readable_by_others(tilewave, folder):
    for name in ("a.nc", "a.pvd"):
        (folder / name).touch(0o600)
    with running(tilewave, "--out", "a.nc", "--out", "a.pvd"):
        paths = [*folder.glob("a.*"), *folder.glob("a_frames/*")]
        assert len(paths) == 4
        assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600}


def test_link_that_leads_nowhere_useful_is_refused(tilewave, folder):
    (folder / "loop.csv").symlink_to("loop.csv")
    (folder / "pipe.csv").symlink_to("fifo")
    os.mkfifo(folder / "fifo")
    assert "symbolic links" in run(tilewave, "--out", "loop.csv", status=1).stderr
    assert "not a plain file" in run(tilewave, "--out", "pipe.csv", status=2).stderr


# ---- Surroundings that are harmless, and signals ----


def put_on_path(folder, name, script):
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / "bin" / name).chmod(0o700)
    return {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}


def test_only_a_line_from_ffmpeg_that_tells_of_loss_costs_the_movie(tilewave, folder):
    ffmpeg = f'echo "ffmpeg: libtinfo.so.6: no version information available" >&2\n{shutil.which("ffmpeg")} "$@"'
    run(tilewave, "--out", "a.gif", "--until", 0.01, env=put_on_path(folder, "ffmpeg", ffmpeg))
    with Image.open(folder / "a.gif") as movie:
        assert movie.n_frames == 2
    env = put_on_path(folder, "ffmpeg", f'{ffmpeg}\necho "Error writing trailer: Disk quota exceeded" >&2')
    assert "quota" in run(tilewave, "--out", "b.gif", "--until", 0.01, env=env, status=1).stderr
    assert not (folder / "b.gif").exists()


def test_file_system_without_locks_costs_no_output(tilewave, folder):
    env = preload(folder, "no_locks")
    run(tilewave, "--checkpoint", "state", env=env)
    run(tilewave, "--resume", "state", "--until", 0.12, env=env)
    assert frames(folder / "model.nc") == 13
    run(tilewave, "--out", "again/", model=ROD.replace("sin(pi*x)", 'load("model.nc", "u")'), env=env)
    assert read_arrays(folder / "again")["peak"][0] == xr.load_dataset(folder / "model.nc").peak[-1]
    assert not list(folder.rglob("*.lock"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGXCPU])
@pytest.mark.parametrize("options", [[], ["--sweep", "k=0.5:1:3"]], ids=["run", "sweep"])
def test_signal_during_a_compile_ends_the_run_and_the_compiler(tilewave, folder, number, options):
    env = put_on_path(folder, "slowcc", "echo $$ >> starts\nexec sleep 200")
    env |= {"CC": "slowcc", "XDG_CACHE_HOME": str(folder / "cache")}
    with tilewave.start("run", tilewave.save(ROD), *options, env=env) as process:
        try:
            wait_for(lambda: (folder / "starts").exists() and (folder / "starts").read_text(), process)
            process.send_signal(number)
            assert process.wait(100) == 128 + number
        finally:
            process.kill()
    (compiler,) = (folder / "starts").read_text().split()
    assert not Path(f"/proc/{compiler}").exists()
    assert names(folder) == ["bin/slowcc", "starts"]


def test_compiler_that_is_told_to_stop_is_not_started_again(tilewave, folder):
    env = put_on_path(folder, "cc", "echo >> starts\nkill -HUP $$") | {"CC": "cc"}
    command = ["env", "--default-signal=HUP", *map(str, [BINARY, "run", tilewave.save(ROD)])]
    result = subprocess.run(command, cwd=folder, env=tilewave.environment | env, capture_output=True, check=False)
    assert result.returncode == 143
    assert (folder / "starts").read_text() == "\n"
