"""Results do not depend on the threads or the tiles."""

import pytest

from harness import ROOT, assert_same_bits

SIDES = {"heat2d": 67, "aliev": 61, "swe": 53, "heat3d": 23, "wave3d": 21}
SIDES |= {"heat2d_periodic": 45, "heat3d_periodic": 19, "shot": 59}

# TILEWAVE_TILE is [slabs,]STEPS,ROWS,WIDTH. Some of these outgrow the grid, and hardly any divide it or the 23 steps.
PLANS = [(1, "off"), (3, "off"), (1, "4,8,16"), (2, "4,8,16"), (3, "7,5,33"), (7, "3,2,8"), (2, "32,100,100")]
PLANS += [(2, "slabs,4,8,16"), (7, "slabs,3,2,8"), (2, "slabs,1,2,1000")]


@pytest.mark.parametrize("precision", ["f32", "f64", "bf16", pytest.param("f16", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", SIDES)
def test_every_plan_gives_the_bits_of_the_reference(tilewave, name, precision):
    run = [ROOT / f"bench/{name}.pde", "--set", f"n={SIDES[name]}", "--steps", 23, "--precision", precision]
    status = 3 if (name, precision) == ("heat3d", "f16") else 0  # rounding swallows its updates, and the run says so
    expected = tilewave.arrays(*run, "--backend", "reference", status=status)
    for threads in (1, 2, 3, 7):
        assert_same_bits(tilewave.arrays(*run, "--threads", threads, status=status), expected, f"on {threads} threads")
    for threads, tile in PLANS:
        actual = tilewave.arrays(*run, "--threads", threads, env={"TILEWAVE_TILE": tile}, status=status)
        assert_same_bits(actual, expected, f"on {threads} threads with tile {tile}")
