"""Each model's step as sweeps over arrays, written once for Devito, JAX and pystencils.

A formula is given a reader `f`: f("u") is u at the point, and f("u", 1, -2) is u two points back along axis 1. A
staggered array's point i lies at i + 1/2. The sweeps are those that one would write by hand: in place where that is
possible, and with the constants folded.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

Read = Callable[..., Any]
Formula = Callable[[Read], Any]
Sweep = Mapping[str, Formula]  # assigned in order at each point

SECOND_DERIVATIVE = {2: [-2.0, 1.0], 4: [-5 / 2, 4 / 3, -1 / 12], 8: [-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560]}
STAGGERED_DERIVATIVE = {2: [1.0], 8: [1225 / 1024, -245 / 3072, 49 / 5120, -5 / 7168]}
RK4_STAGES = [("", "1", 0, 1 / 2), ("1", "2", 1 / 2, 1 / 2), ("2", "3", 1 / 2, 1), ("3", "", 1, 1 / 6)]


@dataclass(frozen=True)
class Kick:
    """Adds weight × wavelet(step, exp) to each array at the grid's centre."""

    weights: Mapping[str, float]
    wavelet: Callable[[Any, Callable[[Any], Any]], Any]


@dataclass(frozen=True)
class Scheme:
    fields: Sequence[str]  # those that the model updates
    step: Sequence[Sweep | Kick]
    reach: int = 1
    twinned: Sequence[str] = ()  # each u of these trades places with the array u_ after a step
    is_leapfrog: bool = False  # then u_ starts as the field one step before
    is_periodic: bool = False
    stages: Mapping[str, str] = field(default_factory=dict)  # scratch arrays, and what each starts as a copy of
    derived: Mapping[str, Formula] = field(default_factory=dict)  # starting values, from the model's fields
    profiles: Mapping[str, tuple[int, Callable[[int], Any]]] = field(default_factory=dict)  # axis, values for a side

    @property
    def arrays(self) -> list[str]:
        """All but the profiles, in the order that loops.c takes them."""
        pairs = [name + end for name in self.twinned for end in ("", "_")]
        return list(dict.fromkeys([*pairs, *self.fields, *self.derived, *self.stages]))

    @property
    def written(self) -> set[str]:
        return {*self.twinned, *(name for sweep in self.step if not isinstance(sweep, Kick) for name in sweep)}


def laplace(f: Read, name: str, dims: int, scale: float, order: int = 2, plus: float = 0) -> Any:
    """scale × the Laplacian at unit spacing, and `plus` × the centre."""
    centre, *weights = SECOND_DERIVATIVE[order]
    rings = [sum(f(name, a, r) + f(name, a, -r) for a in range(dims)) for r in range(1, len(weights) + 1)]
    return (plus + scale * dims * centre) * f(name) + sum(scale * w * r for w, r in zip(weights, rings, strict=True))


def ahead(f: Read, name: str, axis: int, order: int = 2, shift: int = 0) -> Any:
    """The derivative half a spacing ahead."""
    weights = enumerate(STAGGERED_DERIVATIVE[order])
    return sum(w * (f(name, axis, shift + r + 1) - f(name, axis, shift - r)) for r, w in weights)


def behind(f: Read, name: str, axis: int, order: int = 2) -> Any:
    return ahead(f, name, axis, order, -1)


def rk4_sweeps(rates: Mapping[str, Formula], dt: float, common: Sequence[str] = ()) -> list[Sweep]:
    """Classical Runge-Kutta with the least traffic: the last stage rebuilds the weighted rates from the stages,
    as u + dt (k1 + 2 k2 + 2 k3)/6 = (u1 + 2 u2 + u3 - u)/3. All stages read the same `common` arrays."""

    def advanced(name: str, source: str, length: float, f: Read) -> Any:
        rate = rates[name](lambda other, *offset: f(other if other in common else other + source, *offset))
        start = (f(name + "1") + 2 * f(name + "2") + f(name + "3") - f(name)) * (1 / 3) if source == "3" else f(name)
        return start + length * dt * rate

    return [{u + to: partial(advanced, u, source, length) for u in rates} for source, to, _, length in RK4_STAGES]


def stages_of(names: Sequence[str]) -> dict[str, str]:
    return {name + stage: name for stage in "123" for name in names}


def rk4(rates: Mapping[str, Formula], dt: float) -> Scheme:
    return Scheme(list(rates), rk4_sweeps(rates, dt), stages=stages_of(list(rates)))


def heat(dims: int, is_periodic: bool = False) -> Scheme:
    sweep: Sweep = {"u_": lambda f: laplace(f, "u", dims, 0.1, plus=1)}
    return Scheme(["u"], [sweep], twinned=["u"], is_periodic=is_periodic)


def heat_rk4(dims: int, alpha: float) -> Scheme:
    return rk4({"u": lambda f: laplace(f, "u", dims, alpha)}, 1)


def variable(dims: int) -> Scheme:
    def new(f: Read) -> Any:
        sides = [(axis, side) for axis in range(dims) for side in (-1, 1)]
        return f("u") + 0.5 * sum((f("k") + f("k", *side)) * (f("u", *side) - f("u")) for side in sides)

    return Scheme(["u"], [{"u_": new}], twinned=["u"], derived={"k": lambda f: f("k")})


def aliev() -> Scheme:
    def potential(f: Read) -> Any:
        e, r = f("e"), f("r")
        return laplace(f, "e", 2, 0.245, plus=1) - 1e-4 * (8 * e * (e - 0.1) * (e - 1) + e * r)

    def recovery(f: Read) -> Any:
        e, r = f("e"), f("r")
        return r - 1e-4 * (0.01 + 0.07 * r / (0.3 + e)) * (r + 8 * e * (e - 1.1))

    return Scheme(["e", "r"], [{"e_": potential, "r": recovery}], twinned=["e"])


def spiral() -> Scheme:
    def potential(f: Read) -> Any:
        u, v = f("u"), f("v")
        return laplace(f, "u", 2, 0.02 * (512 / 200) ** 2, 4, plus=1) + 0.02 * (8 * u * (1 - u) * (u - 0.1) - u * v)

    def recovery(f: Read) -> Any:
        u, v = f("u"), f("v")
        return v - 0.02 * (0.01 + 0.2 * v / (u + 0.3)) * (v + 8 * u * (u - 1.1))

    return Scheme(["u", "v"], [{"u_": potential, "v": recovery}], reach=2, twinned=["u"])


def gray_scott() -> Scheme:
    sweep: Sweep = {
        "u_": lambda f: laplace(f, "u", 2, 0.16, plus=1 - 0.037) - f("u") * f("v") ** 2 + 0.037,
        "v_": lambda f: laplace(f, "v", 2, 0.08, plus=1 - 0.097) + f("u") * f("v") ** 2,
    }
    return Scheme(["u", "v"], [sweep], twinned=["u", "v"], is_periodic=True)


def wave() -> Scheme:
    sweep: Sweep = {"u_": lambda f: laplace(f, "u", 2, 0.25, 8, plus=2) - f("u_")}
    return Scheme(["u"], [sweep], reach=4, twinned=["u"], is_leapfrog=True)


def wave3d() -> Scheme:
    sweep: Sweep = {"p_": lambda f: 2 * f("p") - f("p_") + f("c2") * laplace(f, "p", 3, 1, 8)}
    return Scheme(["p"], [sweep], reach=4, twinned=["p"], is_leapfrog=True, derived={"c2": lambda f: f("c") ** 2})


def swe() -> Scheme:
    flow: Sweep = {"u": lambda f: f("u") - 0.3 * ahead(f, "eta", 0), "v": lambda f: f("v") - 0.3 * ahead(f, "eta", 1)}
    level: Sweep = {"eta": lambda f: f("eta") - 0.4 * (behind(f, "u", 0) + behind(f, "v", 1))}
    return Scheme(["eta", "u", "v"], [flow, level])


def basin() -> Scheme:
    rates: Sweep = {
        "h": lambda f: -10 * 0.256 * (behind(f, "u", 0) + behind(f, "v", 1)),
        "u": lambda f: -9.81 * 0.256 * ahead(f, "h", 0),
        "v": lambda f: -9.81 * 0.256 * ahead(f, "h", 1),
    }
    return rk4(rates, 0.1)


def elastic2d() -> Scheme:
    velocity: Sweep = {
        "vx": lambda f: f("vx") + ahead(f, "sxx", 0) + behind(f, "sxy", 1),
        "vy": lambda f: f("vy") + behind(f, "sxy", 0) + ahead(f, "syy", 1),
    }
    stress: Sweep = {
        "sxx": lambda f: f("sxx") + 0.4 * behind(f, "vx", 0) + 0.2 * behind(f, "vy", 1),
        "syy": lambda f: f("syy") + 0.2 * behind(f, "vx", 0) + 0.4 * behind(f, "vy", 1),
        "sxy": lambda f: f("sxy") + 0.1 * (ahead(f, "vx", 1) + ahead(f, "vy", 0)),
    }
    return Scheme([*velocity, *stress], [velocity, stress])


def maxwell3d() -> Scheme:
    def curled(own: str, other: str, dt: float, d: Callable[[Read, str, int], Any], axis: int, f: Read) -> Any:
        b, c = (axis + 1) % 3, (axis + 2) % 3
        return f(own + "xyz"[axis]) + dt * (d(f, other + "xyz"[c], b) - d(f, other + "xyz"[b], c))

    magnetic = {"h" + "xyz"[axis]: partial(curled, "h", "e", -0.5, ahead, axis) for axis in range(3)}
    electric = {"e" + "xyz"[axis]: partial(curled, "e", "h", 0.5, behind, axis) for axis in range(3)}
    return Scheme([*electric, *magnetic], [magnetic, electric])


def rtm(start: float) -> Scheme:
    """Each stage also stores its total pressure P, which saves two thirds of the next one's loads for its gradient."""
    c, rho, h, dt, frequency, layer = 2000, 1000, 10, 0.002, 12, 10
    pressures = ["px", "py", "pz"]

    def damping(shift: float, side: int) -> Any:
        depth = abs(np.arange(side) + shift - side // 2) - side // 2 + layer
        return 1.5 * c * math.log(1e4) / (layer * h) * (np.maximum(depth, 0) / layer) ** 2

    def pressure(axis: int, f: Read) -> Any:
        a = "xyz"[axis]
        return -rho * c**2 / h * behind(f, f"v{a}", axis, 8) - f(f"sigma_p{a}") * f(f"p{a}")

    def velocity(axis: int, f: Read) -> Any:
        a = "xyz"[axis]
        return -1 / (rho * h) * ahead(f, "P", axis, 8) - f(f"sigma_v{a}") * f(f"v{a}")

    def total(stage: str, f: Read) -> Any:
        return sum(f(p + stage) for p in pressures)

    def ricker(delay: float, step: Any, exp: Callable[[Any], Any]) -> Any:
        square = (math.pi * frequency * (start + (step + delay) * dt - 1.2 / frequency)) ** 2
        return (1 - 2 * square) * exp(-square)

    rates, profiles = {}, {}
    for kind, rate, shift in [("p", pressure, 0), ("v", velocity, 0.5)]:
        for axis, a in enumerate("xyz"):
            rates[kind + a], profiles[f"sigma_{kind}{a}"] = partial(rate, axis), (axis, partial(damping, shift))
    step: list[Sweep | Kick] = []
    for sweep, (_, to, delay, length) in zip(rk4_sweeps(rates, dt, list(profiles)), RK4_STAGES, strict=True):
        weight = length * dt / h**3
        step.append({**sweep, "P" + to: partial(total, to)})
        step.append(Kick({p + to: weight / 3 for p in pressures} | {"P" + to: weight}, partial(ricker, delay)))
    derived = {"P": partial(total, "")}
    return Scheme(list(rates), step, reach=4, stages=stages_of([*rates, "P"]), derived=derived, profiles=profiles)
