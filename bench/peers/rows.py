"""The models that Tilewave and its peers are timed on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from peers import schemes

ROOT = Path(__file__).resolve().parents[2]
PEERS = {"plain": "hand-written OpenMP", "devito": "Devito", "jax": "JAX", "pystencils": "pystencils", "pde": "py-pde"}

STAGGERED = "it has no staggered grids"
HIGH_ORDER = "its differences are of second order only"


@dataclass(frozen=True)
class Equations:
    """For py-pde: the rates at unit spacing and step, with a decimal point in every number."""

    rates: Mapping[str, str]
    is_rk4: bool = False


@dataclass(frozen=True)
class Model:
    title: str
    path: str
    side: int
    dims: int
    precision: str
    scheme: schemes.Scheme
    equations: Equations | str  # or why py-pde cannot express it
    goal: float | None = None  # against the hand-written loops
    options: Sequence[str] = ()
    size_option: Callable[[int], str] = "n={}".format
    noise: Mapping[str, float] = field(default_factory=dict)  # added to each field for the check, if not 0.05

    def shrunk_side(self, shrink: int) -> int:
        """Keeps the parity, as a source in the centre needs an odd side."""
        return max(self.side // shrink, 32) // 2 * 2 + self.side % 2

    def absence(self, peer: str) -> str | None:
        return self.equations if peer == "pde" and isinstance(self.equations, str) else None


HEAT = Equations({"u": "0.1*laplace_u"})
ALIEV = Equations(
    {
        "e": "0.245*laplace_e - 0.0001*(8.0*e*(e - 0.1)*(e - 1.0) + e*r)",
        "r": "-0.0001*(0.01 + 0.07*r/(0.3 + e))*(r + 8.0*e*(e - 1.1))",
    }
)
GRAY_SCOTT = Equations({"u": "0.16*laplace_u - u*v*v + 0.037*(1.0 - u)", "v": "0.08*laplace_v + u*v*v - 0.097*v"})
VARIABLE = Equations({"u": "0.5*(laplace_ku + k*laplace_u - u*laplace_k)"})  # div(k grad u), with k's mean on a face
CUBE_ALPHA = 1e-3 * 0.08 * 48**2
RTM_START = 0.09  # when the source is strong, so that the check sees it

# fmt: off
MODELS = {
    "heat2d": Model("heat", "bench/heat2d.pde", 8000, 2, "f32", schemes.heat(2), HEAT, 4),
    "heat3d": Model("heat", "bench/heat3d.pde", 360, 3, "f32", schemes.heat(3), HEAT, 2.2),
    "aliev": Model("cardiac tissue", "bench/aliev.pde", 7000, 2, "f32", schemes.aliev(), ALIEV, 3),
    "swe": Model("shallow water", "bench/swe.pde", 4096, 2, "f32", schemes.swe(), STAGGERED, 3.5),
    "wave3d": Model("sound, order 8", "bench/wave3d.pde", 384, 3, "f32", schemes.wave3d(), HIGH_ORDER, 1.4),
    "small": Model("heat, in cache", "bench/heat2d.pde", 256, 2, "f32", schemes.heat(2), HEAT),
    "f64": Model("heat", "bench/heat2d.pde", 5000, 2, "f64", schemes.heat(2), HEAT, 2),
    "rk4": Model("heat, RK4", "bench/heat2d.pde", 5000, 2, "f32", schemes.heat_rk4(2, 0.1),
                 Equations(HEAT.rates, is_rk4=True), 2, ["--method", "rk4"]),
    "rtm": Model("migration, order 8, RK4", "examples/rtm_forward.pde", 201, 3, "f32", schemes.rtm(RTM_START),
                 STAGGERED, None, ["--set", "check=0", "--start", str(RTM_START)], lambda side: f"half={side // 2}*h",
                 {kind + axis: size for kind, size in [("p", 1e-6), ("v", 5e-13)] for axis in "xyz"}),
    "gray_scott": Model("Gray-Scott, periodic", "bench/peers/gray_scott.pde", 3600, 2, "f64", schemes.gray_scott(),
                        GRAY_SCOTT, 2),
    "spiral": Model("spiral, order 4", "bench/peers/spiral.pde", 5000, 2, "f32", schemes.spiral(), HIGH_ORDER),
    "wave": Model("wave, order 8", "bench/peers/wave.pde", 4500, 2, "f64", schemes.wave(), HIGH_ORDER),
    "basin": Model("shallow water, RK4", "bench/peers/basin.pde", 2400, 2, "f64", schemes.basin(), STAGGERED, 2),
    "cube": Model("heat, RK4", "bench/peers/cube.pde", 250, 3, "f64", schemes.heat_rk4(3, CUBE_ALPHA),
                  Equations({"u": f"{CUBE_ALPHA}*laplace_u"}, is_rk4=True), 1.8),
    "torus3d": Model("heat, periodic", "bench/heat3d_periodic.pde", 360, 3, "f32", schemes.heat(3, True), HEAT, 1.8),
    "variable2d": Model("heat, varying k", "bench/peers/variable2d.pde", 6000, 2, "f32", schemes.variable(2),
                        VARIABLE, 2),
    "variable3d": Model("heat, varying k", "bench/peers/variable3d.pde", 320, 3, "f32", schemes.variable(3),
                        VARIABLE, 1.8),
    "elastic2d": Model("elastic, 5 fields", "bench/peers/elastic2d.pde", 4000, 2, "f32", schemes.elastic2d(),
                       STAGGERED, 2),
    "maxwell3d": Model("Maxwell, 6 fields", "bench/peers/maxwell3d.pde", 240, 3, "f32", schemes.maxwell3d(),
                       STAGGERED, 1.8),
}
# fmt: on
