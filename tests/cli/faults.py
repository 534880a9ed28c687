"""Small disks, limits and kills, for test_faults.py and long_faults.py."""

import random
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import xarray as xr

from harness import BINARY, TIMEOUT, Tilewave, assert_same_bits, read_arrays


@dataclass
class Confined(Tilewave):
    """The program in a mount namespace of its own, where a test may mount what it likes without privileges."""

    holder: int

    def inside(self, *command):
        enter = ["nsenter", f"--target={self.holder}", "--user", "--mount", "--preserve-credentials", "--wd"]
        return [*enter, *map(str, command)]

    def start(self, *arguments, env=None, ranks=None):
        assert not ranks
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(self.inside(BINARY, *arguments), env=self.environment | (env or {}), text=True, **pipes)

    def mount(self, name, options):
        """Puts an empty tmpfs at the path, and gives the path by which the test can reach it."""
        path = self.folder / name
        path.mkdir(exist_ok=True)
        subprocess.run(self.inside("mount", "-t", "tmpfs", "-o", options, "none", path), check=True)
        return Path(f"/proc/{self.holder}/root{path}")

    def load(self, path):
        """HDF5 resolves links, which would lead it out of the namespace, so it gets a copy."""
        return xr.load_dataset(shutil.copy(path, self.folder / "copy.nc"))


@contextmanager
def confine(tilewave):
    hold = ["unshare", "--map-root-user", "--mount", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(hold, cwd=tilewave.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system allows no user namespaces: see docs/reliability.md")
        yield Confined(tilewave.folder, tilewave.environment, holder.pid)


def fill(disk, leave=0):
    """Takes all but `leave` bytes of a small disk."""
    (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - leave))


def wait_for(condition, process):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert process.poll() is None, process.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.002)


# Noise, a moving wall, a running total and a measure with its own clock: a step lost or repeated shows in each.
NOISY = """
axis x from 0 by 1 cells 96
axis y from 0 by 1 cells 64 periodic
field u = sin(x)*cos(y)
field total
at x: u = 0.1*sin(t)
d(u,t) = 0.5*laplace(u) + noise()
next total = total + u
measure power = mean(u^2)
measure line = u(x=linspace(1, 90, 5), y=3) every 7
set method = euler
set dt = 0.1
set every = 100
"""
LEG = 2000  # steps


def arguments_of(name):
    return ["run", "model.pde", "--quiet", *(f"--out={name}{ending}" for ending in (".nc", ".csv", "/"))]


def kill_and_resume(tilewave, kills):
    """Kills a run at random moments, and compares its outputs with an unbroken run's.

    A run that reaches its end first is given a later one, so that every kill finds work to do on any computer.
    """
    tilewave.save(NOISY)
    folder, chance, steps = tilewave.folder, random.Random(kills), LEG
    tilewave.call(*arguments_of("whole"), "--steps", 1)
    began = time.monotonic()
    tilewave.call(*arguments_of("whole"), "--steps", LEG)
    lifetime = time.monotonic() - began

    def arguments():
        resume = ["--resume", "state"] * (folder / "state").exists()
        return [*arguments_of("broken"), "--steps", steps, "--checkpoint", "state", "--checkpoint-every", 1e-3, *resume]

    while kills:
        with tilewave.start(*arguments()) as process:
            try:
                process.wait(chance.uniform(0, 1.5 * lifetime))
            except subprocess.TimeoutExpired:
                process.kill()
            assert process.wait() in (0, -signal.SIGKILL), process.stderr.read()
        kills -= process.returncode != 0
        steps += LEG * (process.returncode == 0)
        assert all(path.name.endswith(".tw0.part") for path in folder.rglob("*.part"))
    tilewave.call(*arguments())
    tilewave.call(*arguments_of("whole"), "--steps", steps)

    assert_same_bits(read_arrays(folder / "broken"), read_arrays(folder / "whole"))
    assert (folder / "broken.csv").read_bytes() == (folder / "whole.csv").read_bytes()
    assert_same_bits(variables_of(folder / "broken.nc"), variables_of(folder / "whole.nc"))
    assert not list(folder.rglob("*.part"))


def make_killer(folder):
    return preload(folder, "kill_at_write")


def preload(folder, name):
    """Builds NAME.c, and gives the environment that puts its functions in place of the C library's."""
    source, library = Path(__file__).with_name(f"{name}.c"), folder / f"{name}.so"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True)
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}


def kill_at_every_write(tilewave, model, first, last, *options, from_start=True, ranks=None):
    """Carries a run with a frame a step on from step `first` to `last`, killed at its Nth write, for each N.

    Resuming must then give an unbroken run's file. Gives the number of kills.
    """
    folder, killer = tilewave.folder, make_killer(tilewave.folder)
    killer |= {} if from_start else {"KILL_AFTER_RENAME": "1"}
    tilewave.run(model, "--every", 1e-9, "--steps", last, out="whole.nc")
    whole = variables_of(folder / "whole.nc")
    assert whole["time"].size == last + 1
    common = ["--every", 1e-9, "--checkpoint", "state"]
    tilewave.run(model, *common, "--steps", first, out="a.nc")
    saved = {name: (folder / name).read_bytes() for name in ("a.nc", "state")}
    onwards = [model, *common, "--steps", last, "--resume", "state"]
    for kills in range(1000):
        for name, content in saved.items():
            (folder / name).write_bytes(content)
        env = killer | {"KILL_AT": str(kills + 1)}
        status = tilewave.run(*onwards, *options, out="a.nc", env=env, ranks=ranks, status=None).status
        assert status in (0, 128 + signal.SIGKILL if ranks else -signal.SIGKILL)
        if status:
            tilewave.run(*onwards, out="a.nc")
        assert_same_bits(variables_of(folder / "a.nc"), whole, f"after a kill at write {kills + 1}")
        assert not list(folder.glob("a.nc.*"))
        if not status:
            return kills
    raise AssertionError("the run never reaches its end")


def diffusion(rank, cells, method, medium="1", walls="at walls: u = 0"):
    """`method` is adi, or the solver of an implicit step. The step is so short that every solver is quick."""
    axes = "".join(f"axis {name} from 0 to 1 cells {cells}\n" for name in "xyz"[:rank])
    setting = "adi" if method == "adi" else f"implicit\nset solver = {method}"
    equation = f"field u = sin(6*x)\nfield k = {medium}\n{walls}\nd(u,t) = k*laplace(u)\n"
    return f"{axes}{equation}set dt = 1e-14\nset steps = 2\nset precision = f64\nset method = {setting}\n"


def peak_bytes(tilewave, model):
    """A child's peak starts from its parent's, so a small parent stands between. It also leaves out the compiler."""
    tilewave.run(model)
    script = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    command = [sys.executable, "-ISc", script, BINARY, "run", "model.pde", "--quiet", "--out", "none"]
    output = subprocess.check_output(command, cwd=tilewave.folder, env=tilewave.environment, timeout=TIMEOUT)
    return 1024 * int(output.split()[-1])


def assert_memory_is_as_checked(tilewave, model):
    """The program itself takes up to 16 MB."""
    line = re.search("^memory.*", tilewave.call("check", tilewave.save(model)).stdout, re.M)[0]
    estimate = 1e6 * sum(map(float, re.findall(r"([\d.]+) MB", line)))
    assert 0.75 * estimate < peak_bytes(tilewave, model) < 1.1 * estimate + 16e6, line


def variables_of(path):
    return {name: variable.values for name, variable in xr.load_dataset(path).variables.items()}
