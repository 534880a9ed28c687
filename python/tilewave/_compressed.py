"""What the users of tile low-rank matrices share. It does not need SciPy."""

from typing import Any

from numpy.typing import ArrayLike

from ._c import lib
from ._calls import Handle, Notes, Watcher, call, choice, described, text, whole


def compressed(
    matrix: ArrayLike,
    tolerance: float,
    *,
    rule: str = "matrix",
    tile: int | None = None,
    row_points: ArrayLike | None = None,
    column_points: ArrayLike | None = None,
    threads: int | None = None,
    kernel: Any = None,
) -> Handle:
    """`kernel` is a tw_mdc_kernel_options, if the array is a seismic kernel."""
    made, watcher = Handle(lib.tw_tlr_destroy), Watcher()
    with Notes() as notes:
        options = lib.tw_tlr_options(
            tolerance=tolerance,
            rule=choice("rule", rule, ["matrix", "tile", "absolute"]),
            tile=whole("tile", tile),
            row_points=described("row_points", row_points),
            column_points=described("column_points", column_points),
            threads=whole("threads", threads),
            notes=notes.struct,
            watcher=watcher.struct,
        )
        if kernel is None:
            watcher.run(call, lib.tw_tlr_compress, described("the matrix", matrix), options, made.out)
        else:
            kernel.compression = options
            watcher.run(call, lib.tw_mdc_compress, described("the kernel", matrix), kernel, made.out)
    return made


def product_options(backend: str, device: int, threads: int | None) -> Any:
    return lib.tw_tlr_product_options(text(backend), whole("device", device), whole("threads", threads))
