"""The faults that take minutes, or 9 GB of memory and 22 GB of disk. `make test-faults` runs them."""

import numpy as np
import pytest
import xarray as xr

from faults import NOISY, assert_memory_is_as_checked, diffusion, kill_and_resume, kill_at_every_write


def test_a_hundred_kills_change_no_bit(tilewave):
    kill_and_resume(tilewave, 100)


# The root of HDF5's index splits at the 65th chunk, and its last leaf at the 122nd.
def test_kill_at_any_write_of_a_resumed_run_loses_nothing(tilewave):
    assert kill_at_every_write(tilewave, NOISY, 61, 66) > 150


@pytest.mark.parametrize(("first", "last"), [(61, 66), (118, 123)])
def test_kill_at_any_write_among_checkpoints_loses_nothing(tilewave, first, last):
    assert kill_at_every_write(tilewave, NOISY, first, last, "--checkpoint-every", 1e-9, from_start=False) > 30


def test_kill_at_any_write_on_two_ranks_loses_nothing(tilewave):
    assert kill_at_every_write(tilewave, NOISY, 62, 64, from_start=False, ranks=2) > 15


@pytest.mark.parametrize(("rank", "cells"), [(2, 2000), (3, 160)])
@pytest.mark.parametrize(
    ("method", "medium"),
    [
        ("direct", "1"),
        *((m, k) for m in ("auto", "adi", "multigrid", "sor", "jacobi", "async") for k in ("1", "2 + sin(9*x*y)")),
    ],
)
def test_memory_of_every_solver_is_as_checked(tilewave, rank, cells, method, medium):
    assert_memory_is_as_checked(tilewave, diffusion(rank, cells, method, medium))


def test_memory_of_one_long_line_is_as_checked(tilewave):
    assert_memory_is_as_checked(tilewave, diffusion(1, 3000000, "tridiagonal"))


ROWS, COLUMNS = 46500, 46400
# Whole numbers below 2048 are exact in f16. The spike lies beyond index 2^31, and so does the line of receivers.
HUGE = f"""
axis x from 0 by 1 points {ROWS} periodic
axis y from 0 by 1 points {COLUMNS} periodic
field u = mod(x, 251) + mod(y, 241) + 1000*(x == {ROWS - 10})*(y == 7)
next u = u[x-1] + 1
measure top = max(u)
measure total = sum(u)
measure line = u(x={ROWS - 8}, y=linspace(0, 9, 10))
set precision = f16
"""


def rows_after(steps, rows):
    x, y = (np.array(rows)[:, None] - steps) % ROWS, np.arange(COLUMNS)
    return x % 251 + y % 241 + 1000 * (x == ROWS - 10) * (y == 7) + steps


def test_array_of_more_than_2_to_the_31_points(tilewave):
    rows = [0, 1, 2**31 // COLUMNS, 2**31 // COLUMNS + 1, *range(ROWS - 12, ROWS)]
    assert (ROWS - 12) * COLUMNS > 2**31
    try:
        tilewave.run(HUGE, "--steps", 1, "--checkpoint", "state")
        measures = tilewave.run(HUGE, "--steps", 2, "--resume", "state", "--out", "huge/", out="huge.nc").measures
        start = (np.arange(ROWS) % 251).sum() * COLUMNS + (np.arange(COLUMNS) % 241).sum() * ROWS + 1000
        assert measures["total"] == start + 2 * ROWS * COLUMNS
        assert measures["top"] == rows_after(2, rows).max() > 1000
        assert measures["line"] == list(rows_after(2, [ROWS - 8])[0, :10])
        np.testing.assert_array_equal(np.load(tilewave.folder / "huge/u.npy", mmap_mode="r")[rows], rows_after(2, rows))
        with xr.open_dataset(tilewave.folder / "huge.nc") as result:
            np.testing.assert_array_equal(result.u[-1, rows], rows_after(2, rows))
    finally:
        for name in ("state", "huge.nc", "huge/u.npy"):
            (tilewave.folder / name).unlink(missing_ok=True)
