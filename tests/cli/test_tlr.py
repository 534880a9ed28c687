"""tilewave tlr: compression against NumPy's SVD, products, files, and mistakes."""

import itertools
import os
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from harness import ROOT

SAMPLES = ROOT / "tests/matrix/samples"


@pytest.fixture(autouse=True)
def in_folder(tilewave, monkeypatch):
    monkeypatch.chdir(tilewave.folder)


def waves(rows, columns, dtype):
    apart = np.hypot(np.linspace(0, 1, rows)[:, None] - np.linspace(0, 1, columns), 0.02)
    matrix = np.exp(40j * apart) / apart
    return (matrix if np.issubdtype(dtype, np.complexfloating) else matrix.real).astype(dtype)


def compress(tilewave, matrix, *options, **more):
    np.save("A.npy", matrix)
    return tilewave.call("tlr", "compress", "A.npy", "--out", "A.tlr", "--json", *options, **more)


def apply(tilewave, x, *options, matrix="A.tlr"):
    np.save("x.npy", x)
    tilewave.call("tlr", "apply", matrix, "x.npy", "--out", "y.npy", *options)
    return np.load("y.npy")


def relative_error(actual, expected):
    assert actual.shape == expected.shape
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize(
    ("rule", "tolerance"), [("matrix", 1e-2), ("matrix", 1e-6), ("tile", 1e-4), ("absolute", 0.05)]
)
def test_ranks_are_the_least_that_meet_the_rule(tilewave, dtype, rule, tolerance):
    matrix = waves(150, 200, dtype)
    report = compress(tilewave, matrix, "--rule", rule, "--tolerance", tolerance, "--tile", 64).json
    ranks = np.array(tilewave.call("tlr", "info", "A.tlr", "--json").json["ranks"])
    lost = apply(tilewave, np.eye(200)) - matrix
    norm = np.linalg.norm(matrix)
    allowed = tolerance * {"matrix": norm / np.sqrt(12), "tile": norm, "absolute": 1}[rule]
    stored = 0
    for i, j in itertools.product(range(3), range(4)):
        at = np.s_[64 * i : 64 * i + 64, 64 * j : 64 * j + 64]
        tile = matrix[at].astype(np.complex128)
        least = np.sum(np.cumsum(np.linalg.svd(tile, compute_uv=False)[::-1] ** 2) > allowed**2)
        assert least <= ranks[i, j] <= least + 1 or (ranks[i, j] == -1 and (least + 1) * sum(tile.shape) >= tile.size)
        assert np.linalg.norm(lost[at]) <= allowed + 3e-7 * np.linalg.norm(tile)
        stored += tile.size if ranks[i, j] < 0 else ranks[i, j] * sum(tile.shape)
    assert report["ratio"] == pytest.approx(matrix.size / stored)
    assert report["error"] == pytest.approx(np.linalg.norm(lost) / norm, rel=1e-3, abs=1e-7)
    assert rule != "matrix" or report["error"] <= tolerance


def test_noise_stays_dense_and_zeros_vanish(tilewave):
    noise = np.random.default_rng(0).standard_normal((70, 45)).astype(np.float32)
    report = compress(tilewave, noise, "--tolerance", 1e-3, "--tile", 32).json
    assert (report["ratio"], report["error"], report["dense_tiles"]) == (1, 0, 6)
    np.testing.assert_array_equal(apply(tilewave, np.eye(45)), noise)
    report = compress(tilewave, 0 * noise, "--tolerance", 1e-3).json
    assert (report["ratio"], report["error"], report["bytes"]) == (None, 0, 0)
    np.testing.assert_array_equal(apply(tilewave, np.ones(45)), np.zeros(70))


@pytest.mark.parametrize("scale", [1e-25, 1e30])
def test_sparse_tiles_of_any_scale_get_their_exact_rank(tilewave, scale):
    matrix = np.diag(scale * (np.arange(128) < 21))
    report = compress(tilewave, matrix, "--tolerance", 1e-5).json
    assert report["largest_rank"] == 21
    assert relative_error(apply(tilewave, np.eye(128)) / scale, matrix / scale) < 1e-6


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize(("of_matrix", "of_x"), [(-73, -66), (-700, 600), (900, -40), (100, 100), (0, -125)])
def test_units_change_no_digit(tilewave, dtype, of_matrix, of_x):
    matrix, x = waves(60, 80, dtype), np.random.default_rng(4).standard_normal((80, 2))
    ordinary = compress(tilewave, matrix, "--tolerance", 1e-4, "--tile", 24).json
    expected = apply(tilewave, x)
    result = compress(tilewave, matrix * 2.0**of_matrix, "--tolerance", 1e-4, "--tile", 24)
    assert (result.json["bytes"], result.stderr) == (ordinary["bytes"], "")
    assert result.json["error"] == pytest.approx(ordinary["error"])
    found = apply(tilewave, x * [2.0**of_x, 1]).astype(dtype) / 2.0**of_matrix / [2.0**of_x, 1]
    assert relative_error(found, expected) < 1e-7


def test_each_matrix_of_a_series_has_its_own_units(tilewave):
    units = np.array([1e-90, 1, 0, 1e90])[:, None]
    compress(tilewave, waves(30, 30, np.float64) * units[..., None], "--tolerance", 1e-6, "--tile", 16)
    np.testing.assert_allclose(apply(tilewave, np.ones((4, 30))), waves(30, 30, np.float64).sum(1) * units, rtol=1e-3)


def test_an_absolute_tolerance_is_in_the_matrix_s_units(tilewave):
    sizes = [
        compress(tilewave, waves(128, 128, np.float64) * unit, "--rule", "absolute", "--tolerance", 90 * unit).json
        for unit in (1, 1e-50)
    ]
    assert sizes[0]["largest_rank"] == sizes[1]["largest_rank"] > 0


@pytest.mark.parametrize(("name", "unit"), [("tiny_v1.tlr", 1e-30), ("tiny_v2.tlr", 1e-60)])
def test_stored_files_in_tiny_units_give_their_product(tilewave, name, unit):
    """Both samples are of waves(21, 30, float64) times the unit, in tiles of 16."""
    found = apply(tilewave, 1e-20 * np.eye(30), matrix=SAMPLES / name)
    assert relative_error(found / (1e-20 * unit), waves(21, 30, np.float64)) < 1e-2


def test_a_tolerance_beyond_single_precision_is_reported(tilewave):
    result = compress(tilewave, waves(20, 20, np.float64), "--tolerance", 1e-12)
    assert "single precision" in result.stderr
    assert 1e-9 < result.json["error"] < 1e-7


def test_coordinates_lower_the_ranks_and_leave_vectors_in_order(tilewave):
    points = np.random.default_rng(1).random((600, 2))
    matrix = 1 / (0.3 + np.linalg.norm(points[:400, None] - points, axis=2) ** 2)
    np.savetxt("rows.csv", points[:400], delimiter=",", header="x,y", comments="")
    np.save("columns.npy", np.stack([points[:, 0], np.full(600, 7), points[:, 1]]))
    options = ["--tolerance", 1e-4, "--tile", 64]
    plain = compress(tilewave, matrix, *options).json
    ordered = compress(tilewave, matrix, *options, "--rows", "rows.csv", "--columns", "columns.npy").json
    assert ordered["ratio"] > 1.8 * plain["ratio"]
    assert relative_error(apply(tilewave, np.eye(400), "--adjoint"), matrix.T) < 1e-4


def test_the_file_is_the_same_for_any_threads_and_layout(tilewave):
    matrix, files = waves(90, 130, np.complex64), set()
    for threads, stored in ((1, matrix), (3, np.asfortranarray(matrix)), (2, matrix.astype(">c16"))):
        compress(tilewave, stored, "--tolerance", 1e-3, "--tile", 32, "--threads", threads)
        files.add(Path("A.tlr").read_bytes())
    assert len(files) == 1


@pytest.mark.parametrize("dtype", [np.float64, np.complex64])
@pytest.mark.parametrize("series", [(), (3,)])
def test_products_match_numpy(tilewave, dtype, series):
    random = np.random.default_rng(2)
    matrix = waves(50, 70, dtype) * random.random((*series, 1, 1))
    compress(tilewave, matrix, "--tolerance", 1e-6, "--tile", 24)
    x = random.standard_normal((*series, 70, 2)) + 1j * random.standard_normal((*series, 70, 2))
    w = random.integers(-9, 9, (*series, 50, 1), dtype=np.int16)
    for file in ("A.tlr", "A.npy"):
        assert relative_error(apply(tilewave, x, matrix=file), matrix @ x) < 5e-6
        expected = (matrix.conj().swapaxes(-1, -2) @ w)[..., 0]
        assert relative_error(apply(tilewave, w[..., 0], "--adjoint", matrix=file), expected) < 5e-6
    assert tilewave.call("tlr", "time", "A.tlr", "--vectors", 2, "--adjoint", "--json").json["seconds"] > 0


def test_info_maps_the_ranks(tilewave):
    matrix = np.zeros((32, 48))
    matrix[:16, :16], matrix[16:, 32:] = np.eye(16), 1
    compress(tilewave, matrix, "--tolerance", 1e-3, "--tile", 16)
    assert tilewave.call("tlr", "info", "A.tlr", "--figure", "ranks.png").stdout.split()[-2:] == ["#..", "..1"]
    assert Image.open("ranks.png").width > 200


def test_version_1_files_still_open(tilewave):
    """The sample is of waves(21, 30, complex64), in tiles of 16, with both orders reversed."""
    sample = SAMPLES / "waves_v1.tlr"
    assert relative_error(apply(tilewave, np.eye(30), matrix=sample), waves(21, 30, np.complex64)) < 1e-2
    assert 0 < tilewave.call("tlr", "info", sample, "--json").json["dense_tiles"] < 4


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda b: b"", "empty"),
        (lambda b: b[:5], "truncated"),
        (lambda b: b[:100], "truncated"),
        (lambda b: b[:-1], "truncated"),
        (lambda b: b + b"\0", "damaged"),
        (lambda b: b"x,y\n" + b, "not a .tlr file"),
        (lambda b: b[:8] + b"\3" + b[9:], "version 3"),
        (lambda b: b[:16] + struct.pack("<i", 0) + b[20:], "header is damaged"),
        (lambda b: b[:32] + struct.pack("<q", 2**31 - 1) + b[40:], "truncated"),
        (lambda b: b[:72] + b[76:80] + b[76:], "ordering is damaged"),
        (lambda b: b[:276] + struct.pack("<i", -2) + b[280:], "ranks are damaged"),
        (lambda b: b[:400] + bytes([b[400] ^ 1]) + b[401:], "checksum"),
    ],
)
def test_a_damaged_file_is_refused(tilewave, damage, cause):
    Path("bad.tlr").write_bytes(damage((SAMPLES / "waves_v1.tlr").read_bytes()))
    assert cause in tilewave.call("tlr", "info", "bad.tlr", status=2).stderr


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_kaust_files_import(tilewave, dtype):
    random, ranks = np.random.default_rng(3), np.array([[2, 0, 10], [1, 3, 4]], np.int32)
    u, v = {}, {}
    for at in np.ndindex(ranks.shape):
        both = random.standard_normal((20, ranks[at], 2)) @ [1, 1j if dtype == np.complex64 else 0]
        u[at], v[at] = (
            both[:10] * (10 * at[0] + np.arange(10) < 17)[:, None],
            both[10:].T * (10 * at[1] + np.arange(10) < 24),
        )
    stacks = {
        "Rmat": [ranks],
        "Ubases": [np.hstack([u[i, j] for j in range(3)]).astype(dtype) for i in range(2)],
        "Vbases": [np.vstack([v[i, j] for i in range(2)]).astype(dtype) for j in range(3)],
    }
    for role, arrays in stacks.items():
        Path(f"m_{role}_nb10_acc0.001.bin").write_bytes(b"".join(a.tobytes("F") for a in arrays))
    words = ["tlr", "import", "m_Rmat_nb10_acc0.001.bin", "--out", "A.tlr", "--shape"]
    assert "warning" not in tilewave.call(*words, "17x24").stderr
    expected = np.block([[u[i, j] @ v[i, j] for j in range(3)] for i in range(2)])[:17, :24]
    assert relative_error(apply(tilewave, np.eye(24)), expected) < 1e-6
    assert "check the shape" in tilewave.call(*words, "24x17").stderr
    assert "3 x 3 ranks" in tilewave.call(*words, "24x24", status=2).stderr
    assert "ROWSxCOLUMNS" in tilewave.call(*words, "17", status=2).stderr
    os.truncate("m_Vbases_nb10_acc0.001.bin", 100)
    assert "m_Vbases_nb10_acc0.001.bin: it has 100 bytes" in tilewave.call(*words, "17x24", status=2).stderr


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("compress nan.npy --tolerance 0.1 --out B.tlr", 2, "nan.npy: the value at [3, 5] is NaN"),
        ("compress x.npy --tolerance 0.1 --out B.tlr", 2, "its shape is [6]"),
        ("compress A.npy --tolerance -1 --out B.tlr", 2, "tolerance is -1"),
        ("compress A.npy --tolerance 0.1 --tile 5000 --out B.tlr", 2, "tile size is 5000"),
        ("compress A.npy --tolerance 0.1 --rows x.npy --out B.tlr", 2, "4 rows need a point each"),
        ("compress A.npy --tolerance 0.1 --out A.npy", 2, "must end in .tlr"),
        ("compress A.npy --tolerance 0.1 --out nowhere/B.tlr", 1, "cannot write"),
        ("apply A.npy x.npy --adjoint --out y.npy", 2, "needs [4]"),
        ("apply A.npy infinite.npy --out y.npy", 2, "[0] is infinite"),
        ("apply A.npy large.npy --out y.npy", 3, "beyond the range of double"),
        ("apply A.npy x.npy --out ./x.npy", 2, "would overwrite an input"),
        ("apply A.npy x.npy --backend tpu --out y.npy", 2, "unknown back end 'tpu'"),
        ("info missing.tlr", 2, "cannot read missing.tlr"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(tilewave, words, status, cause):
    a, x = np.ones((4, 6)), np.ones(6)
    nan = np.where(np.arange(24).reshape(4, 6) == 23, np.nan, a)
    for name, array in {
        "A": a,
        "x": x,
        "nan": nan,
        "infinite": np.inf * x,
        "large": 1e308 * x,
    }.items():
        np.save(name, array)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in tilewave.call("tlr", *words.split(), status=status).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
