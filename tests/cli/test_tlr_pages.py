"""The worked examples of docs/tlr.md, docs/ao.md and docs/mdc.md run as printed. Each checks its own result."""

import os
import re
import subprocess
import sys

import pytest

from harness import BINARY, ROOT, TIMEOUT


@pytest.mark.slow
@pytest.mark.parametrize("page", ["tlr", "ao", "mdc"])
def test_worked_example(tilewave, page):
    example = re.search(
        r"^## Example\n.*?^```sh\n(.*?)^```", (ROOT / f"docs/{page}.md").read_text("utf-8"), re.M | re.S
    )
    env = tilewave.environment | {"PATH": f"{BINARY.parent}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    printed = subprocess.check_output(
        ["sh", "-ec", example[1]], cwd=tilewave.folder, env=env, stderr=subprocess.STDOUT, timeout=TIMEOUT, text=True
    )
    assert "warning" not in printed
    assert list(tilewave.folder.glob("*.png"))
