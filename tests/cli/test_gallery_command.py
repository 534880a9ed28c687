"""`tilewave examples` gives an installed user the gallery."""

import pytest

from harness import ROOT

MODELS = sorted((ROOT / "examples").rglob("*.pde"))


def test_lists_every_model(tilewave):
    listed = tilewave.call("examples", "--json", status=0).json
    assert sorted(name + ".pde" for name in listed) == sorted(
        str(path.relative_to(ROOT / "examples")) for path in MODELS
    )
    assert listed["heat"] == "A hot spot spreading in a plate with cold edges"


@pytest.mark.parametrize("name", ["heat", "smooth", "shot", "ocean/eos"])
def test_copy_is_exact_and_has_its_data(tilewave, name):
    original = ROOT / f"examples/{name}.pde"
    tilewave.call("examples", name, "new/folder", status=0)
    copy = tilewave.folder / "new/folder" / original.name
    assert copy.read_bytes() == original.read_bytes()
    for data in copy.parent.glob("data/*"):
        assert data.read_bytes() == (ROOT / "examples/data" / data.name).read_bytes()
    tilewave.call("emit", copy, status=0)


def test_never_replaces_a_changed_copy(tilewave):
    tilewave.call("examples", "heat", status=0)
    tilewave.call("examples", "heat.pde", status=0)
    copy = tilewave.folder / "heat.pde"
    changed = copy.read_text().replace("256", "128")
    copy.write_text(changed)
    assert "exists, and differs" in tilewave.call("examples", "heat", status=2).stderr
    assert copy.read_text() == changed


def test_refuses_what_it_cannot_do(tilewave):
    assert "no example 'heta'" in tilewave.call("examples", "heta", status=2).stderr
    (tilewave.folder / "file").touch()
    assert "cannot write file/heat.pde" in tilewave.call("examples", "heat", "file", status=1).stderr
