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


def final_field(binary: Path, options: list[str]) -> tuple[NDArray[np.float64], bool]:
    """The field, and whether the run was refused for its rounding. Its results are written all the same."""
    with tempfile.TemporaryDirectory() as folder:
        command: list[str | Path] = [binary, "run", MODEL, "--quiet", "--out", f"{folder}/", *options]
        ran = subprocess.run(command, check=False, capture_output=True, text=True)
        is_refused = "rounding to" in ran.stderr
        if not is_refused:
            ran.check_returncode()
        return np.asarray(np.load(Path(folder, "u.npy")), dtype=np.float64), is_refused


def errors(binary: Path, options: list[str]) -> list[str]:
    """Each precision's distance from f64 in the 2-norm, over the 2-norm of the f64 field."""
    exact, _ = final_field(binary, options)
    fields = [final_field(binary, [*options, "--precision", precision]) for precision in PRECISIONS]
    size = np.linalg.norm(exact)
    return [f"{np.linalg.norm(field - exact) / size:.1e}{', refused' * is_refused}" for field, is_refused in fields]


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
            print(f"| {steps:,} |", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
