"""Runs the command line as a user would, and finds the models that the tests share."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("TILEWAVE", ROOT / "build/tilewave")).resolve()
MPIRUN = ROOT / "tests/mpirun"
BACKENDS = ["cpu", "reference"]
TIMEOUT = 240


def models_in(folder, slow=()):
    """A test parameter for each model in a folder of the repository."""
    paths = sorted((ROOT / folder).glob("*.pde"))
    assert paths, f"no models in {folder}"
    return [pytest.param(path, id=path.stem, marks=[pytest.mark.slow] * (path.stem in slow)) for path in paths]


def read_arrays(folder):
    arrays = {path.stem: np.load(path) for path in folder.glob("*.npy")}
    assert arrays, f"no arrays in {folder}"
    return arrays


def assert_same_bits(actual, expected, label=""):
    assert actual.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(actual[name], array, err_msg=f"{name} {label}", strict=True)
        assert actual[name].tobytes() == array.tobytes(), f"{name} {label} differs in the sign of a zero or in a NaN"


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))

    @property
    def measures(self):
        return self.json["measures"]


@dataclass
class Tilewave:
    """The program, in a working directory of its own. A model is a Path, or text that is saved as model.pde."""

    folder: Path
    environment: dict

    def save(self, model):
        if isinstance(model, Path):
            return model
        (self.folder / "model.pde").write_text(model, encoding="utf-8")
        return "model.pde"

    def start(self, *arguments, env=None, ranks=None):
        return subprocess.Popen(
            [*([MPIRUN, "-n", str(ranks)] if ranks else []), BINARY, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )

    def call(self, *arguments, status=0, env=None, ranks=None):
        """Checks the exit status, unless `status` is None."""
        with self.start(*arguments, env=env, ranks=ranks) as process:
            try:
                stdout, stderr = process.communicate(timeout=TIMEOUT)
            finally:
                process.kill()
        assert status in (None, process.returncode), f"exit {process.returncode}, not {status}:\n{stderr}"
        return Result(process.returncode, stdout, stderr)

    def run(self, model, *arguments, out="none", **options):
        return self.call("run", self.save(model), "--json", "--out", out, *arguments, **options)

    def arrays(self, model, *arguments, **options):
        """The final fields and the records of the measures, by name."""
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            self.run(model, *arguments, out=f"{folder}/", **options)
            return read_arrays(Path(folder))
