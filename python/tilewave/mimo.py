"""Massive-MIMO detection: finds the symbols s that were sent, from y = H s + noise and the channel H."""

import ctypes
import numbers
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._c import lib
from ._calls import Array, Watcher, address, call, choice, described, packed, whole
from ._errors import InputError

Method = Literal["sorted", "plain", "mmse"]


def qam(count: int) -> Array:
    """The points of QAM, of unit mean energy. A symbol is an index into them."""
    points = np.empty(lib.TW_MIMO_MOST_POINTS, np.complex128)
    call(lib.tw_mimo_qam, whole("count", count), address(points))
    return points[:count].copy()


def _constellation(given: int | ArrayLike) -> tuple[Any, Array | None]:
    """With the points that it borrows."""
    if isinstance(given, numbers.Integral):
        return lib.tw_mimo_constellation(whole("constellation", int(given))), None
    points = packed("constellation", given, np.complex128)
    if points.ndim != 1:
        raise InputError("a constellation is a whole number, for QAM, or a row of points")
    return lib.tw_mimo_constellation(whole("constellation", points.size), address(points)), points


def _detector(method: Method, levels: int) -> Any:
    return lib.tw_mimo_detector(choice("method", method, ["sorted", "plain", "mmse"]), whole("levels", levels))


def detect(
    channel: ArrayLike,
    received: ArrayLike,
    constellation: int | ArrayLike,
    *,
    noise: float,
    levels: int = 4,
    method: Method = "sorted",
    threads: int | None = None,
) -> Array:
    """The channel is [vectors, receivers, senders], or one that all share. Gives symbols [vectors, senders].

    `noise` is the variance at each receiver. One received vector, with no axis of vectors, gives one row.
    """
    arrays, shape = (described("the channel", channel), described("what was received", received)), lib.tw_mimo_shape()
    call(lib.tw_mimo_shape_of, *arrays, shape)
    symbols, watcher = np.empty((shape.vectors, shape.senders), np.int32), Watcher()
    points, _kept = _constellation(constellation)
    options = lib.tw_mimo_options(points, _detector(method, levels), noise, whole("threads", threads), watcher.struct)
    watcher.run(call, lib.tw_mimo_detect, options, *arrays, address(symbols))
    return symbols.ravel() if np.ndim(received) == 1 and len(symbols) == 1 else symbols


def simulate(
    snr_db: ArrayLike,
    constellation: int | ArrayLike,
    *,
    senders: int,
    receivers: int | None = None,
    vectors: int = 10000,
    levels: int = 4,
    method: Method = "sorted",
    seed: int = 0,
    threads: int | None = None,
) -> Array:
    """Counts errors on random channels. Gives a record for each ratio, with fields such as "bit_error_rate"."""
    ratios, watcher = packed("snr_db", snr_db, np.float64), Watcher()
    errors, detector = np.zeros(ratios.shape, np.dtype(lib.tw_mimo_errors)), _detector(method, levels)
    points, _kept = _constellation(constellation)
    antennas = whole("receivers", senders if receivers is None else receivers), whole("senders", senders)
    experiment = lib.tw_mimo_experiment(
        shape=(whole("vectors", vectors, 53), *antennas),
        constellation=points,
        snr_db=address(ratios),
        snr_count=whole("the number of ratios", ratios.size),
        detectors=ctypes.pointer(detector),
        detector_count=1,
        seed=whole("seed", seed, 64),
        threads=whole("threads", threads),
        watcher=watcher.struct,
    )
    watcher.run(
        call, lib.tw_mimo_simulate, experiment, ctypes.cast(address(errors), ctypes.POINTER(lib.tw_mimo_errors))
    )
    return errors
