"""Recovers a diffusion coefficient from data, by differentiating through an exported model.

    python examples/jax/recover_diffusion.py [path of tilewave]

The data are a run of diffusion.pde with kappa = 0.0137, plus noise. The search starts from the file's 0.002, and ends
within a percent of 0.0137.
"""

import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

HERE = Path(__file__).resolve().parent
MODEL = HERE / "diffusion.pde"
TRUE_KAPPA, NOISE = 0.0137, 0.005


def measure(tilewave: str, folder: Path) -> Any:
    """Stands in for an experiment."""
    options = ["--set", f"kappa={TRUE_KAPPA}", "--out", f"{folder}/", "--quiet"]
    subprocess.run([tilewave, "run", str(MODEL), *options], check=True)
    exact = np.load(folder / "u.npy")
    return exact + NOISE * np.random.default_rng(0).normal(size=exact.shape)


def export(tilewave: str, folder: Path) -> dict[str, Any]:
    with (folder / "diffusion.py").open("wb") as file:
        subprocess.run([tilewave, "emit", str(MODEL), "--target", "jax"], stdout=file, check=True)
    return runpy.run_path(str(folder / "diffusion.py"))


def recover(model: dict[str, Any], data: Any) -> float:
    start = model["init"]()

    def misfit(log_kappa: jax.Array) -> jax.Array:
        end = model["run"](start, model["STEPS"], {"kappa": jnp.exp(log_kappa)})
        return jnp.sum((end["u"] - data) ** 2)

    slope_of = jax.jit(jax.value_and_grad(misfit))
    guess, stride, last_slope = float(np.log(model["PARAMS"]["kappa"])), 0.5, 0.0
    while stride > 1e-4:  # downhill, halving the stride whenever the slope changes sign
        value, slope = slope_of(guess)
        print(f"kappa = {np.exp(guess):.6f}   misfit = {value:.5f}")
        stride /= 2 if slope * last_slope < 0 else 1
        guess, last_slope = guess - stride * float(np.sign(slope)), slope
    return float(np.exp(guess))


if __name__ == "__main__":
    program = sys.argv[1] if len(sys.argv) > 1 else str(HERE.parents[1] / "build/tilewave")
    with tempfile.TemporaryDirectory() as scratch:
        found = recover(export(program, Path(scratch)), measure(program, Path(scratch)))
    print(f"recovered kappa = {found:.6f}; the data were made with {TRUE_KAPPA}")
