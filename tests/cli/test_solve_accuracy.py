"""A solve's answer does not depend on units, on a constant background, on its first guess, or on the size of a row."""

import random

import numpy as np
import pytest

ITERATIVE = ["multigrid", "sor", "jacobi", "async"]


def run(tilewave, model, *arguments, **options):
    return tilewave.run(model.replace(";", "\n"), "--backend", "reference", *arguments, **options)


def grid(n, length=1):
    return f"axis x from 0 to {length} cells {n};axis y from 0 to {length} cells {n};"


def random_model(rng, solver, statement):
    """A linear problem whose units of length, time and value are L, T and U, on the background B."""
    names = "x" if solver == "tridiagonal" else rng.choice(["xy", "xy", "xyz"])
    lines = ["param L = 1", "param T = 1", "param U = 1", "param B = 0"]
    for name in names:
        count = rng.randrange(7, 9) if len(names) == 3 else rng.randrange(17, 22)
        lines.append(f"axis {name} from 0 to L {rng.choice(['cells', 'points'])} {count}")

    def wave():
        return f"sin({' + '.join(f'{rng.uniform(1, 6):.3f}*{name}/L' for name in names)} + {rng.random():.3f})"

    lines += [f"field k = L^2/T*{'1' if solver == 'direct' else f'exp({wave()})'}", f"field u = B + U*{wave()}"]
    for name in names:
        for end in ["min", "max"]:
            value, robin = f"u = B + U*{wave()}", f"L*dn(u) = 3*(B - u) + U*{wave()}"
            kinds = [value, robin] if (name, end) == ("x", "min") else [value, robin, f"L*dn(u) = U*{wave()}"]
            lines.append(f"at {name}.{end}: {rng.choice(kinds)}")
    rate = f"div(k*grad(u)) + {rng.choice([0, 2])}*(B - u)/T + advect({rng.choice([0, 2])}*L/T, u, x) + U/T*{wave()}"
    if statement == "solve":
        lines.append(f"solve u: {rate} = 0")
    else:
        lines += [f"d(u,t) = {rate}", f"set method = {statement}", "set dt = T/50", "set steps = 3"]
    return "\n".join([*lines, f"set solver = {solver}"])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("solver", "statement"),
    [("auto", "adi"), *((s, form) for s in ["tridiagonal", "direct", *ITERATIVE] for form in ["solve", "implicit"])],
)
def test_a_random_solve_ignores_units_and_background(tilewave, solver, statement, seed):
    rng = random.Random(f"{solver} {statement} {seed}")
    model = random_model(rng, solver, statement)

    def answer(length, time, value, background, precision="f64"):
        params = {"L": length, "T": time, "U": value, "B": background * value}
        settings = [word for name, number in params.items() for word in ("--set", f"{name}={number!r}")]
        u = tilewave.arrays(model, "--backend", "reference", "--precision", precision, *settings)["u"]
        return u.astype(float) / value - background

    def units(decades):
        return [10 ** rng.uniform(-decades, decades) for _ in range(3)]

    plain = answer(1, 1, 1, 0)
    assert np.ptp(plain) > 0.1
    np.testing.assert_allclose(answer(*units(15), 0), plain, rtol=0, atol=2e-7)
    np.testing.assert_allclose(answer(*units(15), 1e6), plain, rtol=0, atol=2e-7)
    np.testing.assert_allclose(answer(*units(3), 300, "f32"), plain, rtol=0, atol=2e-3)


PLATE = grid(20) + "field u = {start};at walls: u = {wall};solve u: {rows}*(laplace(u) + 1) = 0;measure top = max(u)"


@pytest.mark.parametrize("solver", ITERATIVE)
@pytest.mark.parametrize(("start", "rows"), [("1e9", "1"), ("1e9*uniform()", "1"), ("0", "where(x < 0.5, 1, 1e-8)")])
def test_a_large_first_guess_and_small_rows_do_no_harm(tilewave, solver, start, rows):
    expected = run(tilewave, PLATE.format(start=0, wall=0, rows=1), "--solver", "direct").measures["top"]
    found = run(tilewave, PLATE.format(start=start, wall=0, rows=rows), "--solver", solver).measures["top"]
    assert found == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("precision", ["f64", "f32"])
@pytest.mark.parametrize("wall", [0, 300])
@pytest.mark.parametrize("solver", ITERATIVE)
def test_solving_again_costs_little(tilewave, solver, wall, precision):
    model = PLATE.format(start=0, wall=wall, rows=1)
    once, often = (run(tilewave, model, "--solver", solver, "--precision", precision, "--steps", n) for n in (1, 21))
    assert often.measures["top"] == pytest.approx(once.measures["top"], abs=1e-4)
    assert often.json["solves"][0]["iterations"] < 13 * once.json["solves"][0]["iterations"]


ISLAND = (
    grid(30) + "let r = sqrt((x - 0.5)^2 + (y - 0.5)^2);field k = where(0.2 < r < 0.25, {clay}, 1);field h;"
    "at x.min: h = 101;at x.max: h = 99;at y: dn(h) = 0;solve h: div(harmonic(k)*grad(h)) = 0;"
    "measure centre = h(x=0.5, y=0.5)"
)


@pytest.mark.parametrize(("precision", "ranks"), [("f64", None), ("f32", None), ("f64", 2)])
@pytest.mark.parametrize("clay", [1e-8, 1e-12])
def test_multigrid_finds_the_level_of_an_island(tilewave, clay, precision, ranks):
    centre = run(tilewave, ISLAND.format(clay=clay), "--precision", precision, ranks=ranks).measures["centre"]
    assert centre == pytest.approx(100, abs=1e-7 if precision == "f64" else 1e-4)


@pytest.mark.parametrize("solver", ["sor", "jacobi"])
def test_relaxation_admits_that_it_cannot(tilewave, solver):
    assert "using multigrid" in run(tilewave, ISLAND.format(clay=1e-10), "--solver", solver, status=3).stderr


@pytest.mark.parametrize("solver", ["direct", *ITERATIVE])
@pytest.mark.parametrize(
    "statements",
    [
        "at walls: dn(T) = 0;solve T: 400*laplace(T) - 1e-6*(T - 300) + 1e-4 = 0",
        "at walls: -400*dn(T) = 1e-3*(T - 300);solve T: 400*laplace(T) + 400 = 0",
    ],
    ids=["loss", "wall"],
)
def test_a_weak_loss_sets_the_level(tilewave, solver, statements):
    model = f"{grid(20, 1e-3)}field T;{statements};measure level = mean(T)"
    assert run(tilewave, model, "--solver", solver).measures["level"] == pytest.approx(400, abs=1e-3)


def test_long_steps_in_f32_keep_a_background(tilewave):
    model = (
        "axis x from 0 to 1 cells 500;field u = 350 + cos(pi*x);at x: dn(u) = 0;d(u,t) = laplace(u);"
        "set method = implicit;set dt = 0.01;set steps = 300;set precision = f32;measure level = mean(u)"
    )
    assert run(tilewave, model).measures["level"] == pytest.approx(350, abs=1e-3)
