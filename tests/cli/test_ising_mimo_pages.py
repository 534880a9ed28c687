"""The worked examples of docs/ising.md and docs/mimo.md run as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BINARY, ROOT, TIMEOUT


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "files"),
    [("ising", {"lattice.png", "ising.csv", "ising.png"}), ("mimo", {"s.npy", "mimo.csv", "mimo.png"})],
)
def test_worked_example_writes_its_files_without_a_warning(tilewave, page, files):
    script = "".join(re.findall(r"^```sh\n(.*?)^```", (ROOT / f"docs/{page}.md").read_text("utf-8"), re.M | re.S))
    path = os.pathsep.join([str(BINARY.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    env = tilewave.environment | {"PATH": path}
    done = subprocess.run(
        ["sh", "-ec", script], cwd=tilewave.folder, env=env, capture_output=True, timeout=TIMEOUT, check=False
    )
    assert done.returncode == 0, done.stderr
    assert b"warning" not in done.stderr
    assert files <= set(os.listdir(tilewave.folder))
