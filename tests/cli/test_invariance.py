"""Properties of seeded random models that give no dt. Their answers do not depend on units or on a background, and
agree with those at a far shorter step."""

import random

import numpy as np
import pytest

SEEDS = range(12)

# In these, s is the time and a and b are the two fields, all without units or background.
LINEAR_TERMS = [
    "{c}*b",
    "-{c}*a",
    "{c}*(b - a)",
    "{c}*sin({w}*s)",
    "{c}*(mod(s, 0.{n}) < 0.03)",
    "{c}*exp(-(40*(s - 0.{n}))^2)",
]
NONLINEAR_TERMS = ["-{c}*a^3", "{c}*a*b/(1 + a^2 + b^2)", "{c}*sin(3*b)", "-{c}*a*abs(b)"]
TRANSPORT = ["0.0{n}*L^2*laplace({f})", "L*advect(0.{n}, {f}, x)", "L^2*d(0.01*(2 + cos(x/L))*d({f},x),x)"]
WALLS = ["dn({f}) = 0", "{f} = {F}0 + {F}*sin({w}*s)", "L*dn({f}) = {F}0 - {f}"]
STARTS = ["0", "cos({n}*x/L)", "(x/L < 0.{n}1)", "exp(-30*(x/L - 0.5)^2)"]


def random_model(seed, is_linear):
    chance = random.Random(seed)

    def pick(forms, **names):
        numbers = {"c": round(chance.uniform(0.5, 6), 2), "w": chance.randint(3, 60), "n": chance.randint(2, 8)}
        return chance.choice(forms).format(**numbers, **names)

    lines = [f"param {name} = 1" for name in "LTUV"] + ["param U0 = 0", "param V0 = 0", "let s = t/T"]
    count = chance.choice(["cells finer*{n}", "points finer*{n} + 1"]).format(n=chance.randint(12, 30))
    lines += ["param finer = 1", f"axis x from 0 to L {count}"]
    for f, F in ("uU", "vV"):
        lines += [f"field {f} = {F}0 + {F}*{pick(STARTS)}", f"at x: {pick(WALLS, f=f, F=F)}"]
    for f, F, own, other in (("u", "U", "(u - U0)/U", "(v - V0)/V"), ("v", "V", "(v - V0)/V", "(U0 - u)/U")):
        reactions = [pick(LINEAR_TERMS) for _ in range(3)] + ([] if is_linear else [pick(NONLINEAR_TERMS)])
        lines.append(f"let {f}_reacts(a, b) = {' + '.join(reactions)}")
        lines.append(f"d({f},t) = ({F}*{f}_reacts({own}, {other}) + {pick(TRANSPORT, f=f)})/T")
    if chance.random() < 0.5:
        lines.append(f"set method = {chance.choice(['rk4', 'rk3', 'adaptive'])}")
    return "\n".join([*lines, "set until = T"])


def solution(tilewave, model, *flags, **params):
    """Without units or background."""
    params = {"U": 1, "V": 1, "U0": 0, "V0": 0} | params
    given = [word for name, value in params.items() for word in ("--set", f"{name}={value!r}")]
    arrays = tilewave.arrays(model, "--backend", "reference", *given, *flags)
    return np.array([(arrays[f] - params[f"{F}0"]) / params[F] for f, F in ("uU", "vV")])


def errors(actual, expected):
    """Of each field, as a fraction of its variation."""
    return np.abs(actual - expected).max(axis=1) / np.maximum(np.ptp(expected, axis=1), np.abs(expected).max(axis=1))


@pytest.mark.parametrize("seed", SEEDS)
def test_answer_does_not_depend_on_units(tilewave, seed):
    model, chance = random_model(seed, is_linear=seed % 2), random.Random(-seed)
    units = {name: 10 ** chance.uniform(-15, 15) for name in "LTUV"}
    assert errors(solution(tilewave, model, **units), solution(tilewave, model)).max() < 1e-5


@pytest.mark.parametrize("seed", SEEDS)
def test_answer_does_not_depend_on_a_background(tilewave, seed):
    model = random_model(100 + seed, is_linear=True)
    assert errors(solution(tilewave, model, U0=101325.0, V0=-273.15), solution(tilewave, model)).max() < 1e-5


@pytest.mark.parametrize("seed", SEEDS)
def test_answer_agrees_with_a_far_shorter_step(tilewave, seed):
    model = random_model(200 + seed, is_linear=seed % 2)
    far_shorter = ["--method", "adaptive", "--dt", 5e-4, "--tolerance", 1e-11]
    converged, finer = (solution(tilewave, model, *far_shorter, finer=factor) for factor in (1, 3))
    of_grid = errors(converged, finer[:, int("cells" in model) :: 3])
    assert (errors(solution(tilewave, model), converged) < np.maximum(1e-3, of_grid)).all()
