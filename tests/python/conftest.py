"""The package is imported from the build tree that holds the command, so nothing has to be installed."""

import os
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("TILEWAVE", HERE.parents[1] / "build/tilewave")).resolve().parent

sys.path.insert(0, str(BUILD / "python"))
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ["MPLBACKEND"] = "agg"

# Python cannot load a library that was built with the sanitizers. test_session.c covers the C side there.
if "TILEWAVE_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text():
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(BUILD / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))


@pytest.fixture
def root():
    return HERE.parents[1]


@pytest.fixture
def build():
    return BUILD
