"""Prints the tables of docs/precision.md: the error of each precision against f64, on precision.pde. Needs NumPy."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MODEL = Path(__file__).resolve().with_suffix(".pde")
PRECISIONS = ["f32", "f16", "bf16"]
STEPS = [10, 100, 1000, 10000]
VARIANTS = [[], ["--order", "2"], ["--method", "rk4"], ["--set", "width=32", "--set", "courant=0.1"]]


def final_field(binary: Path, options: list[str]) -> NDArray[np.float64]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([binary, "run", MODEL, "--quiet", "--out", f"{folder}/", *options], check=True)
        return np.asarray(np.load(Path(folder, "u.npy")), dtype=np.float64)


def errors(binary: Path, options: list[str]) -> list[float]:
    """Each precision's distance from f64 in the 2-norm, over the 2-norm of the f64 field."""
    exact = final_field(binary, options)
    fields = [final_field(binary, [*options, "--precision", precision]) for precision in PRECISIONS]
    return [float(np.linalg.norm(field - exact) / np.linalg.norm(exact)) for field in fields]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=MODEL.parents[1] / "build/tilewave")
    binary = parser.parse_args().binary
    for variant in VARIANTS:
        print(f"\n{MODEL.name}", *variant, end="\n\n")
        print("| steps |", " | ".join(f"`{precision}`" for precision in PRECISIONS), "|")
        print("|---" * (1 + len(PRECISIONS)) + "|")
        for steps in STEPS:
            row = errors(binary, [*variant, "--steps", str(steps)])
            print(f"| {steps:,} |", " | ".join(f"{error:.1e}" for error in row), "|", flush=True)


if __name__ == "__main__":
    main()
