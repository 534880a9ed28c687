"""Tables, archives, surveys and pictures, as other programs save them."""

import struct

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps

A = np.array([[1.5, -2, 30, 4], [4, 0.25, 6, 1], [7, 8, -9, 2], [3, 1, 2, 5], [9, 0, 1, 8]])
NAMED = pd.DataFrame(A, columns=["a", "speed, m/s", "c", "d"])
DAYS = pd.date_range("2024-01-01", periods=5)


@pytest.fixture(autouse=True)
def in_folder(tilewave, monkeypatch):
    monkeypatch.chdir(tilewave.folder)


def model(shape, call):
    return (
        "".join(f"axis {name} from 0 to 1 cells {n}\n" for name, n in zip("xyz", shape, strict=False))
        + f"field u = {call}"
    )


def load(tilewave, shape, call, **options):
    return tilewave.arrays(model(shape, call), "--backend", "reference", **options)["u"]


def refusal(tilewave, shape, call):
    return tilewave.run(model(shape, call), "--backend", "reference", status=2).stderr


def as_r(separator, corner):
    rows = [separator.join([f'"{i + 1}"', *(f"{value:g}" for value in row)]) for i, row in enumerate(A)]
    text = "\n".join([corner + separator.join(f'"{name}"' for name in NAMED), *rows, ""])
    return text.replace(".", ",") if separator == ";" else text


NAMED_TABLES = {
    "pandas": NAMED.to_csv(),
    "no index": NAMED.to_csv(index=False),
    "saved twice": NAMED.reset_index(names="Unnamed: 0").to_csv(),
    "dates": NAMED.set_index(DAYS).to_csv(),
    "named dates": NAMED.set_index(DAYS.rename("day")).to_csv(),
    "two levels": NAMED.set_index([list("aabbc"), list(range(5))]).to_csv(),
    "labels": NAMED.set_index(pd.Index(["#1", "Well #2", "two\nlines", 'a "b"', "5"], name="well")).to_csv(),
    "german": NAMED.to_csv(sep=";", decimal=","),
    "unicode text": NAMED.to_csv(sep="\t").encode("utf-16"),
    "write.csv": as_r(",", '"",'),
    "write.csv2": as_r(";", '"";'),
    "write.table": as_r(" ", ""),
    "title and margin": ",Survey 3,,,\r\n,,,,\r\n" + NAMED.set_index(pd.Index([""] * 5)).to_csv(),
}
PLAIN_TABLES = {
    "pandas": pd.DataFrame(A).to_csv(),
    "no index": pd.DataFrame(A).to_csv(index=False),
    "write.table": as_r(" ", "").replace('"a" "speed, m/s" "c" "d"', '"10" "20" "30" "40"'),
    "no quotes": as_r(" ", "").replace("speed, m/s", "b").replace('"', ""),
    "no headings": as_r(" ", "").split("\n", 1)[1],
    "named index": pd.DataFrame(A).rename_axis("x").to_csv(),
    "coordinates": pd.DataFrame(A, np.arange(5) / 4, np.arange(4) / 3).to_csv(),
    "named coordinates": pd.DataFrame(A, np.arange(5) / 4, np.arange(4) / 3).rename_axis("x").to_csv(),
    "columns of dates": pd.DataFrame(A, columns=DAYS[:4]).to_csv(),
}


def write(tilewave, content, name="a.csv"):
    (tilewave.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.mark.parametrize("name", NAMED_TABLES)
def test_a_table_loads_whole_or_by_heading(tilewave, name):
    write(tilewave, NAMED_TABLES[name])
    np.testing.assert_array_equal(load(tilewave, A.shape, 'load("a.csv")'), A)
    np.testing.assert_array_equal(load(tilewave, [5], 'load("a.csv", "speed, m/s")'), A[:, 1])


@pytest.mark.parametrize("name", PLAIN_TABLES)
def test_headings_that_are_numbers_are_not_values(tilewave, name):
    write(tilewave, PLAIN_TABLES[name])
    np.testing.assert_array_equal(load(tilewave, A.shape, 'resample(load("a.csv"))'), A)


def test_the_field_settles_whether_a_counting_row_is_headings(tilewave):
    write(tilewave, "0,1,2\n7,8,9\n4,5,6\n")
    assert load(tilewave, (2, 3), 'load("a.csv")')[0, 0] == 7
    assert load(tilewave, (3, 3), 'load("a.csv")')[0, 0] == 0
    write(tilewave, pd.Series(A[:, 0]).to_csv())
    np.testing.assert_array_equal(load(tilewave, [5], 'load("a.csv")'), A[:, 0])


def test_columns_by_heading(tilewave):
    write(tilewave, "town,2015,2016\nAyr,1,2\nBath,3,n.d.\n")
    np.testing.assert_array_equal(load(tilewave, [2], 'load("a.csv", "2015")'), [1, 3])
    assert 'a.csv:3: cell 3, "n.d.", under "2016"' in refusal(tilewave, [2], 'load("a.csv", "2016")')
    np.savetxt("a.txt", A[:, :2], header="depth speed")
    np.testing.assert_array_equal(load(tilewave, [5], 'load("a.txt", "Speed")'), A[:, 1])
    NAMED.to_csv("a.csv")
    assert "takes one column" in refusal(tilewave, [5], 'load("a.csv")')
    assert 'no column "b"; it has "a", "speed, m/s"' in refusal(tilewave, [5], 'load("a.csv", "b")')
    np.save("A.npy", np.eye(5))
    tilewave.call("tlr", "apply", "A.npy", "a.csv:c", "--out", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy").ravel(), A[:, 2])


def test_every_format_treats_gaps_alike(tilewave):
    gappy = A.copy()
    gappy[0], gappy[2], gappy[:, 3] = np.nan, np.nan, np.nan
    pd.DataFrame(gappy).to_csv("a.csv")
    pd.DataFrame(gappy).to_csv("b.csv", index=False, header=False)
    pd.DataFrame(gappy).to_csv("c.csv", na_rep="NA")
    np.savetxt("a.txt", gappy)
    header = "ncols 4\nnrows 5\nxllcorner 0\nyllcorner 0\ncellsize 1\nNODATA_value -9999"
    np.savetxt("a.asc", np.nan_to_num(gappy, nan=-9999), header=header, comments="")
    np.save("a.npy", gappy)
    np.savez("a.npz", gappy)
    for name in ["a.csv", "b.csv", "c.csv", "a.txt", "a.asc", "a.npy", "a.npz"]:
        np.testing.assert_array_equal(
            load(tilewave, A.shape, f'load("{name}", missing=-1)'), np.nan_to_num(gappy, nan=-1)
        )
        assert name == "b.csv" or "missing=0" in refusal(tilewave, A.shape, f'load("{name}")')


def test_a_gap_that_one_rank_alone_sees_gives_the_message_of_one_rank(tilewave):
    np.save("a.npy", np.where(np.arange(40) == 37, np.nan, 1))
    shared = tilewave.run(model([40], 'load("a.npy")'), "--backend", "reference", status=2, ranks=2).stderr
    assert shared == refusal(tilewave, [40], 'load("a.npy")')
    assert "[37] is missing" in shared


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_the_array_that_is_named(tilewave, save):
    big = np.random.default_rng(0).random((130, 120))
    save("a.npz", small=A.astype(">i2"), big=np.asfortranarray(big))
    np.testing.assert_array_equal(load(tilewave, A.shape, 'load("a.npz", "small")'), A.astype(int))
    ranks = 2 if save is np.savez_compressed else None
    np.testing.assert_array_equal(load(tilewave, big.shape, 'load("a.npz", "big")', ranks=ranks), big)
    assert 'it has "small", "big"' in refusal(tilewave, A.shape, 'load("a.npz")')
    whole = (tilewave.folder / "a.npz").read_bytes()
    write(tilewave, whole[:-9000] + b"?" + whole[-8999:], "a.npz")
    assert "damaged" in refusal(tilewave, big.shape, 'load("a.npz", "big")')
    write(tilewave, whole[:-30], "a.npz")
    assert "cut short" in refusal(tilewave, A.shape, 'load("a.npz", "small")')


def write_segy(tilewave, code, traces, fields=()):
    """`fields` are the first byte and the value of 16-bit numbers in the binary header."""
    data = bytearray(b"\x40" * 3200 + bytes(400))
    for byte, value in [(3221, len(traces[0])), (3225, code), *fields]:
        struct.pack_into(">H", data, byte - 1, value)
    for trace in traces:
        data += bytes(114) + struct.pack(">H", len(trace)) + bytes(124) + trace.tobytes()
    write(tilewave, bytes(data), "a.sgy")


def test_segy_of_other_writers(tilewave):
    write_segy(tilewave, 1, [np.array([0x41100000, 0xC2010000, 0x40000000, 0x40010000], ">u4")])
    np.testing.assert_array_equal(load(tilewave, [4], 'load("a.sgy")'), [1, -1, 0, 1 / 256])
    write_segy(tilewave, 6, list((A / 3).astype(">f8")), [(3501, 0x200), (3503, 1)])
    np.testing.assert_array_equal(load(tilewave, A.shape, 'load("a.sgy")'), A / 3)
    # In revision 0, a stray count of text headers whose 3200 bytes are also five whole traces.
    write_segy(tilewave, 5, [np.full(100, k, ">f4") for k in range(8)], [(3505, 1)])
    np.testing.assert_array_equal(load(tilewave, (8, 100), 'load("a.sgy")')[:, 0], range(8))
    write_segy(tilewave, 5, [np.ones(n, ">f4") for n in (8, 4, 12, 8)], [(3501, 0x100)])
    assert "trace 1 has 8 samples and trace 2 has 4" in refusal(tilewave, (4, 8), 'load("a.sgy")')
    np.testing.assert_array_equal(load(tilewave, (4, 12), 'load("a.sgy", missing=0)').sum(axis=1), [8, 4, 12, 8])


GREY = Image.fromarray(np.random.default_rng(0).integers(0, 256, (13, 22), np.uint8))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_is_turned_as_a_viewer_turns_it(tilewave, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    GREY.save("a.jpg", exif=exif, progressive=orientation % 2)
    shown = np.asarray(ImageOps.exif_transpose(Image.open("a.jpg"))) / 255
    found = load(tilewave, shown.shape, 'load("a.jpg")', ranks=2 if orientation == 6 else None)
    np.testing.assert_allclose(found, shown, atol=1.01 / 255)


def test_harmless_faults_of_a_jpeg_pass(tilewave):
    GREY.save("a.jpg")
    plain, expected = (tilewave.folder / "a.jpg").read_bytes(), load(tilewave, (13, 22), 'load("a.jpg")')
    scan = plain.index(b"\xff\xda")
    end = scan + 2 + int.from_bytes(plain[scan + 2 : scan + 4], "big")
    for odd in (plain[: end - 3] + bytes(3) + plain[end:], plain[:scan] + bytes(2) + plain[scan:]):
        write(tilewave, odd, "a.jpg")
        np.testing.assert_array_equal(load(tilewave, (13, 22), 'load("a.jpg")'), expected)
