"""`tilewave plan --device ipu-mk2`, against published blocks and a search of every cut."""

import itertools
import math
import re

import numpy as np
import pytest

from harness import ROOT

TILES = 1472


def plan(tilewave, model, *arguments, **options):
    return tilewave.call("plan", tilewave.save(model), "--device", "ipu-mk2", "--json", *arguments, **options)


def plan_bench(tilewave, name, n, chips):
    return plan(tilewave, ROOT / f"bench/{name}.pde", "--set", f"n={n}", "--devices", chips).json


def plate(lines, walls="hold u", points=(462, 322), periodic=""):
    axes = [f"axis {name} from 0 by 1 points {n} {periodic}\n" for name, n in zip("xyz", points, strict=False)]
    held = f"at walls: {walls}\n" if walls else ""
    return "".join(axes) + f"field u = 1\n{held}{lines}\nset steps = 1\nset precision = f32\n"


@pytest.mark.parametrize(
    ("name", "n", "chips", "block"),
    [
        ("heat2d", 8000, 1, [173, 249]),
        ("heat2d", 10000, 2, [156, 217]),
        ("heat2d", 14000, 4, [152, 218]),
        ("heat2d", 19000, 8, [206, 148]),
        ("heat2d", 27000, 16, [146, 210]),
        ("heat3d", 360, 1, [15, 44, 44]),
    ],
)
def test_smallest_blocks_are_those_of_hapnes(tilewave, name, n, chips, block):
    found = plan_bench(tilewave, name, n, chips)
    assert sorted(found["smallest_block"]) == sorted(block)
    assert sorted(found["largest_block"]) == sorted(length + 1 for length in block)
    assert found["fits"] is True


def least_surface_cuts(slab):
    divisors = [d for d in range(1, TILES + 1) if TILES % d == 0]
    surfaces = {
        cut: sum((parts - 1) * math.prod(slab) // n for parts, n in zip(cut, slab, strict=True))
        for cut in itertools.product(divisors, repeat=len(slab))
        if math.prod(cut) == TILES and all(parts <= n for parts, n in zip(cut, slab, strict=True))
    }
    return [list(cut) for cut, surface in surfaces.items() if surface == min(surfaces.values())]


@pytest.mark.parametrize(
    ("slab", "chips"),
    [((9001,), 3), ((3, 5000), 1), ((977, 131), 7), ((23, 64), 2), ((7, 301, 55), 5), ((90, 2, 811), 1)],
)
def test_cut_has_the_least_surface(tilewave, slab, chips):
    points = [*slab[:-1], slab[-1] * chips]
    found = plan(tilewave, plate("next u = u/2", points=[n + 2 for n in points]), "--devices", chips).json
    assert found["points"] == points
    assert found["blocks"] in least_surface_cuts(slab)
    assert found["smallest_block"] == [n // parts for n, parts in zip(slab, found["blocks"], strict=True)]
    assert found["largest_block"] == [-(-n // parts) for n, parts in zip(slab, found["blocks"], strict=True)]
    assert found["balance"] == pytest.approx(math.prod(slab) / TILES / math.prod(found["largest_block"]))


@pytest.mark.parametrize(
    ("walls", "periodic", "points"),
    [
        ("hold u", "", [460, 320]),
        ("u = t", "", [460, 320]),
        ("dn(u) = 0", "", [462, 322]),
        ("", "periodic", [462, 322]),
    ],
)
def test_only_updated_points_are_shared_out(tilewave, walls, periodic, points):
    assert plan(tilewave, plate("d(u,t) = laplace(u)", walls, periodic=periodic)).json["points"] == points


@pytest.mark.parametrize(
    ("lines", "depth", "halo_points", "arrays"),
    [
        ("next u = u/2", 0, 0, 1),
        ("next u = u[x-1] + u[x+1] + u[y-1] + u[y+1]", 1, 40, 2),
        ("next u = u[x-1, y-1] + u[x+1, y+1]", 1, 44, 2),
        ("next u = u[x-1] + u[y-1]", 1, 20, 2),
        ("d(u,t) = laplace(u)\nset method = rk2", 1, 80, 2),
        ("field k = sin(x*y)\nnext u = u*(k[x-1] + k[y+1])", 1, 0, 2),
    ],
)
def test_halo_and_memory_of_a_block_of_ten_by_ten(tilewave, lines, depth, halo_points, arrays):
    found = plan(tilewave, plate(lines)).json
    assert found["largest_block"] == [10, 10]
    assert found["halo"] == [depth, depth]
    assert found["halo_bytes"] == 4 * halo_points
    assert found["bytes"] == 4 * arrays * (10 + 2 * depth) ** 2
    assert found["predicted_exchange"] == pytest.approx(4 * halo_points * TILES / 8e12)


@pytest.mark.parametrize(("chips", "faces"), [(1, 0), (2, 1), (5, 2)])
def test_chips_exchange_the_faces_of_their_slabs(tilewave, chips, faces):
    found = plan(tilewave, plate("next u = u[y-1] + u[y+1]", points=(462, 320 * chips + 2)), "--devices", chips).json
    assert found["chip_halo_bytes"] == 4 * 460 * faces
    assert found["predicted_exchange"] == pytest.approx(4 * 20 * TILES / 8e12 + 4 * 460 * faces / 320e9)
    # Two loads, a sum and a store, on two of the ten rows for each of the six workers.
    assert found["predicted_compute"] == pytest.approx(4 * 2 * 6 * 10 / 1.33e9)
    assert found["predicted_step"] == pytest.approx(found["predicted_compute"] + found["predicted_exchange"])


def test_grid_that_does_not_fit_is_planned_without_being_allocated(tilewave):
    found = plan_bench(tilewave, "heat3d", 50000, 64)
    assert found["fits"] is False
    assert found["bytes"] == 2 * 4 * math.prod(length + 2 for length in found["largest_block"])


def test_loaded_coefficient_takes_a_block_of_memory(tilewave):
    np.save(tilewave.folder / "gain.npy", np.ones((462, 322)))
    found = plan(tilewave, plate('field gain = load("gain.npy")\nnext u = gain*u')).json
    assert found["bytes"] == 2 * 4 * 10 * 10


def test_report_says_what_it_is(tilewave):
    result = tilewave.call("plan", ROOT / "bench/adi.pde", "--device", "ipu-mk2", "--precision", "f64")
    assert "does not run on it" in result.stdout
    assert re.search(r"^solves +3 .*LEFT OUT", result.stdout, re.M)
    assert re.search(r"^predicted_step +\d+ us, not measured", result.stdout, re.M)
    assert "no f64" in result.stderr


@pytest.mark.parametrize(
    ("model", "chips", "words"),
    [
        (plate("next u = u/2", points=(22, 22)), 1, "exactly 1472 blocks"),
        (plate("next u = u/2"), 321, "fewer devices"),
    ],
)
def test_grid_that_cannot_be_cut_is_refused(tilewave, model, chips, words):
    result = plan(tilewave, model, "--devices", chips, status=2)
    assert words in result.stderr
    assert not result.stdout


def test_documented_predictions_are_current(tilewave):
    page = (ROOT / "docs/plan.md").read_text("utf-8")
    rows = re.findall(r"^\| (\w+) \| (\d+) \| (\d+) \| ([\d ×]+) \| ([\d.]+) \| [\d.]+ \|$", page, re.M)  # noqa: RUF001
    assert len(rows) == 8
    for name, n, chips, block, milliseconds in rows:
        found = plan_bench(tilewave, name, n, chips)
        assert found["smallest_block"] == [int(length) for length in re.findall(r"\d+", block)]
        assert f"{found['predicted_step'] * 1e3:.2f}" == milliseconds
