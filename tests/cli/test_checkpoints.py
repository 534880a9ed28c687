"""Stopping, by choice or by signal, and carrying on."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from harness import TIMEOUT, assert_same_bits

GRID = """
param k = 0.5
axis x from 0 by 1 cells 19
axis y from 0 by 1 cells 14 periodic
field u = sin(x)*cos(y)
scalar highest = 0
at x: u = 0.1*sin(t)
measure power = mean(u^2)
set every = 1
"""
EQUATIONS = {
    "rk4": "d(u,t) = k*laplace(u) - u^3\nset dt = 0.1",
    # Stiff enough that stability sets the first step, and not the length of the run.
    "adaptive": "d(u,t) = 100*k*laplace(u) - u^3\nset method = adaptive",
    "leapfrog": "d(u,t,t) = k*laplace(u) - 0.1*d(u,t)\nset dt = 0.1",
    "noise": "d(u,t) = k*laplace(u) + noise()\nset dt = 0.1\nset method = euler",
}
MODELS = {name: f"{GRID}{text}\nnext highest = max(highest, mean(u))\n" for name, text in EQUATIONS.items()}


@pytest.mark.parametrize("name", MODELS)
def test_resumed_run_has_the_bits_of_an_unbroken_one(tilewave, name):
    tilewave.run(MODELS[name], "--until", 2, "--checkpoint", "state")
    resumed = tilewave.arrays(MODELS[name], "--until", 5, "--resume", "state")
    assert_same_bits(resumed, tilewave.arrays(MODELS[name], "--until", 5))


@pytest.mark.parametrize("version", [1, 2])
def test_stored_checkpoint_resumes(tilewave, version):
    sample = Path(__file__).parent / f"samples/checkpoint_v{version}"
    assert sample.read_bytes()[8] == version
    model = sample.with_name("checkpoint_v1.pde")
    resumed = tilewave.arrays(model, "--until", 2, "--resume", sample)
    for name, expected in tilewave.arrays(model, "--until", 2).items():
        np.testing.assert_allclose(resumed[name], expected, atol=1e-13, err_msg=name)


@pytest.fixture
def checkpoint(tilewave):
    tilewave.run(MODELS["rk4"], "--until", 2, "--checkpoint", "state")
    return tilewave.folder / "state"


@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        (MODELS["rk4"].replace("u^3", "u^5"), []),
        (MODELS["rk4"], ["--set", "k=0.25"]),
        (MODELS["rk4"], ["--order", 4]),
        (MODELS["rk4"], ["--precision", "f32"]),
        (MODELS["rk4"], ["--seed", 7]),
        (MODELS["rk4"] + "\nset start = -1", []),
    ],
    ids=["equation", "param", "order", "precision", "seed", "start"],
)
def test_changed_model_is_refused(tilewave, checkpoint, model, arguments):
    assert str(checkpoint) in tilewave.run(model, *arguments, "--until", 5, "--resume", checkpoint, status=2).stderr


def flip_a_bit(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize(
    "damage", [flip_a_bit, lambda data: data[:-9], lambda _: b""], ids=["one bit", "cut short", "empty"]
)
def test_corrupt_checkpoint_is_refused(tilewave, checkpoint, damage):
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    assert str(checkpoint) in tilewave.run(MODELS["rk4"], "--until", 5, "--resume", checkpoint, status=2).stderr


# The state says how many steps were taken: it has turned that many cells round the ring.
RING = "axis x from 0 by 1 points 1009 periodic\nfield u = x\nnext u = u[x-1]\n"


def wait_until_stepping(process):
    """Starting up takes far less than a second of the process's own processor time."""
    deadline = time.monotonic() + TIMEOUT
    while process.poll() is None and time.monotonic() < deadline:
        user_ticks = int(Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split()[11])
        if user_ticks >= os.sysconf("SC_CLK_TCK"):
            return
        time.sleep(0.05)
    pytest.fail("the run ended early or never began")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_signal_leaves_readable_outputs_and_a_checkpoint(tilewave, number, status):
    arguments = ["--steps", 10**12, "--out", "ring.nc", "--checkpoint", "state", "--quiet"]
    with tilewave.start("run", tilewave.save(RING), *arguments) as process:
        try:
            wait_until_stepping(process)
            process.send_signal(number)
            assert process.wait(TIMEOUT) == status
        finally:
            process.kill()
    last = xr.load_dataset(tilewave.folder / "ring.nc").u[-1]
    steps = int(last.time)
    assert steps > 0
    np.testing.assert_array_equal(last, np.roll(np.arange(1009), steps))
    resumed = tilewave.arrays(RING, "--steps", steps + 7, "--resume", "state")
    np.testing.assert_array_equal(resumed["u"], np.roll(np.arange(1009), steps + 7))


@pytest.mark.parametrize("method", ["leapfrog", "rk3", "adaptive"])
def test_automatic_step_resumes_with_the_same_bits_wherever_it_was_interrupted(tilewave, method):
    model = """
    axis x from 0 to 1 cells 200
    field u = sin(pi*x)
    at walls: u = 0
    d(u,t,t) = (1 + 0.5*sin(t))*laplace(u) - 30*u^3 + 50*(mod(t, 0.7) < 0.05) + exp(-(20*(mod(t, 3) - 1))^2)*x - d(u,t)
    set until = 60
    """
    options = ["--method", method, "--backend", "reference"]
    first_leg = ["--out", "none", "--checkpoint", "state", "--checkpoint-every", 0.001]
    with tilewave.start("run", tilewave.save(model), *options, *first_leg) as process:
        while process.poll() is None and not (tilewave.folder / "state").exists():
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
        process.wait(TIMEOUT)
    assert_same_bits(tilewave.arrays(model, *options, "--resume", "state"), tilewave.arrays(model, *options))
