"""Compiling kernels at run time."""

import pytest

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
