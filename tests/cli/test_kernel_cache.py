"""Compiling kernels at run time."""

import json
import os

import pytest

from harness import TIMEOUT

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


def test_oldest_entries_go_when_the_cache_is_full(tilewave, empty_cache):
    folder = tilewave.folder / "own cache/tilewave"
    folder.mkdir(parents=True, mode=0o700)
    for age in range(4):
        with (folder / f"{age}.so").open("wb") as file:
            file.truncate(100 << 20)
        os.utime(file.name, (1000 - age, 1000 - age))
    tilewave.run(MODEL, env=empty_cache)
    assert sorted(path.name for path in folder.glob("?.so")) == ["0.so", "1.so"]


def test_compiler_that_dies_is_reported(tilewave, empty_cache):
    compiler = tilewave.folder / "dying"
    compiler.write_text("#!/bin/sh\nkill -9 $$\n")
    compiler.chmod(0o700)
    assert "was killed" in tilewave.run(MODEL, env=empty_cache | {"CC": str(compiler)}, status=1).stderr
