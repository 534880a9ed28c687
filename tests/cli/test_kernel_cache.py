"""Compiling kernels at run time."""

import json
import os

import pytest

from faults import confine, fill
from harness import BINARY, TIMEOUT

MODEL = "axis x from 0 to 1 cells 8\nfield u = 3\nnext u = u*u + 1\nmeasure level = mean(u)\n"


@pytest.fixture
def empty_cache(tmp_path):
    return {"XDG_CACHE_HOME": str(tmp_path / "own cache")}


def test_without_a_compiler_the_reference_backend_is_offered_and_works(tilewave, empty_cache):
    env = empty_cache | {"CC": "/nonexistent"}
    assert "--backend reference" in tilewave.run(MODEL, env=env, status=1).stderr
    assert tilewave.run(MODEL, "--backend", "reference", env=env).measures["level"] == 10


def test_second_run_compiles_nothing(tilewave, empty_cache):
    def libraries():
        return {path: path.stat().st_ino for path in (tilewave.folder / "own cache/tilewave").rglob("*.so")}

    tilewave.run(MODEL, env=empty_cache)
    first = libraries()
    assert first
    assert tilewave.run(MODEL, env=empty_cache).measures["level"] == 10
    assert libraries() == first


def test_edited_model_does_not_get_the_old_kernels(tilewave, empty_cache):
    assert tilewave.run(MODEL, env=empty_cache).measures["level"] == 10
    assert tilewave.run(MODEL.replace("+ 1", "- 1"), env=empty_cache).measures["level"] == 8


def test_sixteen_runs_at_once_share_an_empty_cache(tilewave, empty_cache):
    model = tilewave.save(MODEL)
    runs = [tilewave.start("run", model, "--json", "--out", "none", env=empty_cache) for _ in range(16)]
    assert [json.loads(run.communicate(timeout=TIMEOUT)[0])["measures"]["level"] for run in runs] == [10] * 16
    assert [path.suffix for path in (tilewave.folder / "own cache/tilewave").iterdir()] == [".so"]


def test_damaged_entry_is_compiled_again(tilewave, empty_cache):
    tilewave.run(MODEL, env=empty_cache)
    (library,) = (tilewave.folder / "own cache/tilewave").iterdir()
    whole = library.read_bytes()
    library.write_bytes(whole[:1000] + bytes(len(whole) - 1000))
    assert tilewave.run(MODEL, env=empty_cache).measures["level"] == 10
    assert any(library.read_bytes()[1000:])


def test_cache_that_others_can_write_to_is_not_used(tilewave, empty_cache):
    folder = tilewave.folder / "own cache/tilewave"
    folder.mkdir(parents=True)
    folder.chmod(0o777)
    result = tilewave.run(MODEL, env=empty_cache)
    assert result.measures["level"] == 10
    assert "another user can write" in result.stderr
    assert not list(folder.iterdir())


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_oldest_entries_go_when_the_cache_is_full(tilewave, empty_cache, backend):
    folder = tilewave.folder / "own cache/tilewave"
    folder.mkdir(parents=True, mode=0o700)
    for age in range(4):
        with (folder / f"{age}.so").open("wb") as file:
            file.truncate(100 << 20)
        os.utime(file.name, (1000 - age, 1000 - age))
    tilewave.run(MODEL, "--backend", backend, env=empty_cache | {"LD_LIBRARY_PATH": str(BINARY.parent / "fibres")})
    assert sorted(path.name for path in folder.glob("?.so")) == ["0.so", "1.so"]


def test_what_a_killed_compilation_left_goes_after_a_day(tilewave, empty_cache):
    folder = tilewave.folder / "own cache/tilewave"
    folder.mkdir(parents=True, mode=0o700)
    for name in ("tilewave-killed", "tilewave-living"):
        (folder / name).mkdir()
        (folder / name / "kernels.c").touch()
    os.utime(folder / "tilewave-killed", (1000, 1000))
    tilewave.run(MODEL, env=empty_cache)
    assert [path.name for path in folder.glob("tilewave-*")] == ["tilewave-living"]


def test_entry_that_is_not_a_plain_file_is_replaced(tilewave, empty_cache):
    tilewave.run(MODEL, env=empty_cache)
    (library,) = (tilewave.folder / "own cache/tilewave").iterdir()
    library.unlink()
    os.mkfifo(library)
    assert tilewave.run(MODEL, env=empty_cache).measures["level"] == 10
    assert library.is_file()


@pytest.mark.parametrize(
    ("options", "sources", "reason"),
    [
        ("ro", None, "Read-only"),
        ("noexec", None, "programs cannot run from"),
        ("size=1m", 0, "No space left"),
        ("size=1m", 1, "No space left"),
    ],
    ids=["read-only", "noexec", "full", "room for the source alone"],
)
def test_run_goes_on_without_a_usable_home(tilewave, options, sources, reason):
    (tilewave.folder / "scratch").mkdir()
    env = {"XDG_CACHE_HOME": "", "HOME": str(tilewave.folder / "home"), "TMPDIR": str(tilewave.folder / "scratch")}
    with confine(tilewave) as confined:
        home = confined.mount("home", options)
        if sources is not None:
            fill(
                home, leave=sources * (len(tilewave.call("emit", tilewave.save(MODEL), "--target", "c").stdout) + 8192)
            )
        result = confined.run(MODEL, env=env)
        assert not list(home.glob(".cache/tilewave/*"))
    assert result.measures["level"] == 10
    assert "will not be kept" in result.stderr
    assert reason in result.stderr
    assert not list((tilewave.folder / "scratch").iterdir())


def test_with_nowhere_to_run_code_from_the_remedies_are_named(tilewave):
    with confine(tilewave) as confined:
        confined.mount("strict", "noexec")
        env = dict.fromkeys(["XDG_CACHE_HOME", "TMPDIR"], str(tilewave.folder / "strict"))
        assert "Set XDG_CACHE_HOME or TMPDIR" in confined.run(MODEL, env=env, status=1).stderr


def with_compiler(tilewave, script):
    compiler = tilewave.folder / "compiler"
    compiler.write_text(f"#!/bin/sh\n{script}\n")
    compiler.chmod(0o700)
    return {"CC": str(compiler)}


def test_sweep_without_a_cache_compiles_once(tilewave):
    env = with_compiler(tilewave, f'echo >> calls; exec {os.environ.get("CC", "cc")} "$@"')
    model = "param k = 1\n" + MODEL.replace("+ 1", "+ k")
    result = tilewave.run(model, "--sweep", "k=2:5:4", env=env | {"XDG_CACHE_HOME": "/dev/null"})
    assert result.measures["level"] == [11, 12, 13, 14]
    assert (tilewave.folder / "calls").read_text() == "\n"


@pytest.mark.parametrize(
    ("script", "status", "message"),
    [
        ("kill -9 $$", 1, "was killed by signal 9"),
        (
            "echo 'internal error' >&2; exit 4",
            1,
            "failed with status 4. --backend reference needs none\ninternal error",
        ),
        ("true", 1, "made no library"),
        ("kill -INT $PPID $$", 130, "interrupted while compiling"),
    ],
    ids=["killed", "failed", "idle", "Ctrl-C"],
)
def test_compiler_that_dies_is_reported(tilewave, empty_cache, script, status, message):
    assert message in tilewave.run(MODEL, env=empty_cache | with_compiler(tilewave, script), status=status).stderr
    assert not list((tilewave.folder / "own cache/tilewave").iterdir())
