"""Runs heat.pde on the tuned path, from an installed package. The model's `expect` checks the answer."""

import sys
from importlib import metadata
from pathlib import Path

import tilewave

package = Path(tilewave.__file__).parent
assert package.is_relative_to(sys.prefix)
assert (package / "py.typed").exists()
assert metadata.version("tilewave") == tilewave.__version__

sim = tilewave.load("heat.pde", backend="cpu")
sim.run()
sim.expect()
assert abs(sim["u"].max() - 1 / 9) < 1e-3
