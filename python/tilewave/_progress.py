"""The progress bar of a notebook."""

import html
import sys
import time
from typing import Any

PATIENCE = 0.5


class Bar:
    """Appears once work has lasted a while, and only in a notebook."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._display: Any = None

    def show(self, label: str, fraction: float) -> None:
        """A fraction outside [0, 1] is not known."""
        ipython: Any = sys.modules.get("IPython")
        if time.monotonic() - self._began < PATIENCE or not hasattr(ipython and ipython.get_ipython(), "kernel"):
            return
        value = f' value="{fraction:.3f}"' if 0 <= fraction <= 1 else ""
        bundle = {"text/html": f"<progress{value}></progress> {html.escape(label)}", "text/plain": label}
        if self._display:
            self._display.update(bundle, raw=True)
        else:
            self._display = ipython.display.display(bundle, raw=True, display_id=True)

    def close(self) -> None:
        if self._display:
            self._display.update({"text/html": "", "text/plain": ""}, raw=True)
