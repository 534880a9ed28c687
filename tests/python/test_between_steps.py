"""What a host may do between steps: write fields, ask for frames, and fork."""

import multiprocessing

import numpy as np
import pytest

import tilewave

RING = "axis x from 0 to 1 cells 64 periodic\n"
WAVE = RING + "field c = 1\nfield u = sin(2*pi*x)\nd(u,t,t) = c^2*laplace(u)\n"
HEAT = RING + "field k = 1\nfield u = (x < 0.5)\nd(u,t) = div(k*grad(u))\n"
LARGE = (
    "axis x from 0 to 1 cells 600 periodic\naxis y from 0 to 1 cells 600 periodic\nfield u = x\nnext u = u[y+1] + 1\n"
)


@pytest.mark.parametrize("settings", [{}, {"dt": 0.005}], ids=["automatic", "given"])
def test_write_to_a_wave_gives_it_no_kick(settings):
    plain, raised = (tilewave.parse(WAVE, backend="reference", **settings) for _ in range(2))
    for sim in (plain, raised):
        sim.run(until=0.1)
    raised["u"] += 3
    for sim in (plain, raised):
        sim.run(until=1)
    np.testing.assert_allclose(raised["u"], plain["u"] + 3, atol=1e-9)


@pytest.mark.parametrize(("model", "field", "ratio"), [(HEAT, "k", 10), (WAVE, "c", 10)], ids=["heat", "wave"])
def test_step_follows_a_write_that_changes_the_bound(model, field, ratio):
    sim = tilewave.parse(model, backend="reference")
    sim.run(steps=20)
    before = sim.dt
    sim[field] = ratio
    sim.run(steps=300)
    assert sim.dt == pytest.approx(before / ratio, rel=0.05)
    assert np.abs(sim["u"]).max() < 1.01
    sim[field] = 1
    sim.run(steps=20)
    assert sim.dt == pytest.approx(before, rel=0.05)


def test_given_step_is_refused_once_a_write_makes_it_unstable():
    sim = tilewave.parse(HEAT, backend="reference", dt=1e-4)
    sim.run(steps=5)
    sim["k"] = 10
    with pytest.raises(tilewave.Error, match="stability bound"):
        sim.run(steps=5)


def test_diagnostic_field_follows_a_write():
    model = RING + "field w = sin(2*pi*x)\nfield psi\nsolve psi: laplace(psi) = w\nd(w,t) = d(psi,x)\n"
    sim = tilewave.parse(model + "measure size = max(psi)", backend="reference")
    before = sim.measures["size"]
    sim["w"] *= 2
    assert sim["psi"].max() == sim.measures["size"] == pytest.approx(2 * before)
    assert before == pytest.approx(1 / (2 * np.pi) ** 2, rel=0.01)


@pytest.mark.parametrize("settings", [{}, {"dt": 0.003}, {"method": "adaptive"}, {"steps": 5}], ids=str)
def test_frames_fall_on_the_times_asked_for(settings):
    sim = tilewave.parse(WAVE, backend="reference", **settings)
    frames = list(sim.frames(every=0.04, until=0.5))
    times = [*np.arange(13) * 0.04, 0.5]
    np.testing.assert_allclose([frame.time for frame in frames], times, rtol=0, atol=1e-12)
    shape = np.sin(2 * np.pi * sim.coords("u")["x"])
    np.testing.assert_allclose(
        [frame["u"] for frame in frames], np.outer(np.cos(2 * np.pi * np.array(times)), shape), atol=2e-3
    )


@pytest.mark.parametrize("name", ["u", "dt", "kappa"])
def test_attribute_that_means_nothing_cannot_be_set(name):
    sim = tilewave.parse(HEAT, backend="reference")
    with pytest.raises(AttributeError, match=name):
        setattr(sim, name, 1)


def test_nor_on_the_objects_of_the_matrix_tools():
    from tilewave import ao, ising, tlr

    loop, lattice, matrix = ao.Loop(np.eye(2)), ising.Lattice(16, 2.0), tlr.compress(np.eye(2), tolerance=0)
    for made, name in [(loop, "gain"), (lattice, "temperature"), (matrix, "shape")]:
        with pytest.raises(AttributeError, match=name):
            setattr(made, name, 1)


def in_child(work):
    """What `work` returns, or the text of its error, in a forked process."""

    def report(pipe):
        try:
            pipe.send(work())
        except tilewave.Error as error:
            pipe.send(str(error))

    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=report, args=(theirs,), daemon=True)
    child.start()
    try:
        assert ours.poll(120), "the child hangs"
        return ours.recv()
    finally:
        child.kill()


def mean_after_steps(sim):
    sim.run(steps=3)
    return float(sim["u"].mean())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_worker_runs_on_threads():
    sim = tilewave.parse(LARGE, threads=2)
    assert mean_after_steps(sim) == pytest.approx(3.5)
    assert in_child(lambda: mean_after_steps(tilewave.parse(LARGE, threads=2))) == pytest.approx(3.5)
    assert in_child(lambda: mean_after_steps(sim)) == pytest.approx(6.5)
    assert mean_after_steps(sim) == pytest.approx(6.5)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_worker_is_told_that_a_device_did_not_come_with_it():
    sim = tilewave.parse(LARGE, backend="opencl")
    assert mean_after_steps(sim) == pytest.approx(3.5)
    assert "spawn" in in_child(lambda: mean_after_steps(sim))
    assert "spawn" in in_child(lambda: mean_after_steps(tilewave.parse(LARGE, backend="opencl")))
