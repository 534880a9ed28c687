"""Inputs of any size for the ocean kernels, and the models of examples/ocean/ made to read them from files."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
MODELS = Path(__file__).resolve().parents[1] / "examples/ocean"


def random_inputs(kernel: str, shape: tuple[int, int, int]) -> dict[str, Array]:
    """Plausible sizes, but masks that are independent coin flips, and water in the halo."""
    random = np.random.default_rng(1)
    nx, ny, nz = shape

    def between(low: float, high: float, *size: int) -> Array:
        return random.uniform(low, high, size or shape)

    def mask() -> Array:
        return (between(0, 1) < 0.85).astype(np.float64)

    if kernel == "eos":
        return {"sa": between(5, 40), "ct": between(-2, 32), "p": np.linspace(6000, 10, nz)}

    across, deep = (3e4, 100) if kernel == "isoneutral" else (250, 5)
    spacings = {"dxt": nx, "dxu": nx, "dyt": ny, "dyu": ny, "dzt": nz, "dzw": nz}
    grid = {name: between(0.7, 1.3, n) * (deep if "z" in name else across) for name, n in spacings.items()}
    grid |= {name: between(0.6, 1, ny) for name in ("cost", "cosu")}
    grid |= {f"mask{place}": mask() for place in "UVW"}
    if kernel == "isoneutral":
        return grid | {
            "maskT": mask(),
            "zt": np.linspace(-deep * nz, -deep / 2, nz),
            "temp": np.linspace(4, 15, nz) + between(-8, 8) / nz,
            "salt": 35 + between(-1, 1) / nz,
            "K_iso": between(500, 1500),
        }
    return grid | {
        **{name: between(-3, 3) for name in ("u", "v", "w")},
        **{name: between(-2e-4, 2e-4) for name in ("forc", "dtke_tau", "dtke_taum1", "tke_taup1")},
        "kappaM": between(0.01, 5),
        "mxl": between(0.5, 10),
        "tke_tau": between(-2e-4, 2e-3).clip(max=1.5e-3),  # negative here, and constant there
        "forc_tke_surface": between(-2e-2, 5e-3, nx, ny),
        "kbot": random.permutation(np.arange(nx * ny) % (nz + 1)).reshape(nx, ny).astype(np.float64),
    }


def model_reading(kernel: str, inputs: Mapping[str, Array], folder: Path) -> str:
    """Saves the inputs, and gives a model for that folder. It drops the expectations, which are of its own inputs."""
    model = re.sub(r"^expect .*", "", (MODELS / f"{kernel}.pde").read_text(encoding="utf-8"), flags=re.M)
    for name, array in inputs.items():
        np.save(folder / f"{name}.npy", array)
        model, count = re.subn(rf"^(field {name}\b[^=\n]*)=.*", rf'\1= load("{name}.npy")', model, flags=re.M)
        if count != 1:
            raise ValueError(f"{kernel}.pde has no input called {name}")
    shape = next(array.shape for array in inputs.values() if array.ndim == 3)
    for axis, n in zip("xyz", shape, strict=True):
        model = re.sub(rf"^param n{axis} = .*", f"param n{axis} = {n}", model, flags=re.M)
    return model


def relative_error(field: Array, expected: Array) -> float:
    """The greatest difference over the greatest value. A plane is a field's top level, with zeros below it."""
    if expected.ndim == 2:
        expected = np.pad(expected[..., None], ((0, 0), (0, 0), (field.shape[2] - 1, 0)))
    return float(np.abs(field - expected).max() / np.abs(expected).max())
