"""The rule for files that Tilewave writes, for calls that save one."""

import contextlib
import ctypes
from collections.abc import Iterator

from ._c import lib
from ._calls import FilePath, call, text


@contextlib.contextmanager
def reserved(path: FilePath) -> Iterator[bytes]:
    """Holds a path while it is written, and refuses one that other work holds."""
    destinations, has_finished = ctypes.c_void_p(), False
    call(lib.tw_destinations_create, None, ctypes.byref(destinations))
    try:
        call(lib.tw_destinations_add, destinations, text(path), lib.TW_NAMED_BY_USER)
        yield text(path)
        has_finished = True
    finally:
        lib.tw_destinations_close(destinations, has_finished)
