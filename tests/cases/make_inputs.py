#!/usr/bin/env python3
"""Write data files as users save them, broken ones, and oversize models.

Usage: make_inputs.py FOLDER

The array has 6 rows and 8 columns: A[i, j] = 40*i + j + 1, with i and j from 0.
Its values (1 to 208) are distinct and exact in every type used, and some pass
127, so a wrong order, byte order or signedness shows. Files named mask_* cannot
hold that, so they hold 1 where A is a multiple of 3 and 0 elsewhere.

    check.pde   loads one file and compares every value. Run it as
                    tilewave run FOLDER/check.pde --out none --set file=PATH
                and add --set mask=1 for mask_*.
    ok/         must be read as A: exit 0.
    either/     may be read as A (exit 0) or refused (exit 2), but never misread.
    bad/        must be refused: exit 2, with a message that names the file.
    big/        oversize models. The first line lists the exit statuses allowed.
                Each must end within seconds, not by a signal, with a short
                message. Those that may run carry an `expect`.

FOLDER takes about 55 MB, so write it at test time and do not commit it.
"""

import io
import sys
from pathlib import Path

import numpy as np

A = 40 * np.arange(6)[:, None] + np.arange(8) + 1
NAMES = [f"y{j}" for j in range(8)]

CHECK = """\
# Passes only if the file holds A[i, j] = 40*i + j + 1, or with mask = 1 its multiples of 3.
param file = "ok/f8.npy"
param mask = 0
axis x from 0 to 6 cells 6
axis y from 0 to 8 cells 8
field a = load(file)
let A = 40*index(x) + index(y) + 1
expect sum(a == where(mask, mod(A, 3) == 0, A)) == 48
"""


def npy(array, version=None):
    out = io.BytesIO()
    np.lib.format.write_array(out, array, version=version, allow_pickle=True)
    return out.getvalue()


def npy_with_header(header):
    """A as doubles under a hand-made header, padded to 16 bytes as older writers do."""
    header += " " * (-(len(header) + 11) % 16) + "\n"
    size = len(header).to_bytes(2, "little")
    return b"\x93NUMPY\x01\x00" + size + header.encode() + A.astype("<f8").tobytes()


def cells(form=str, array=A):
    return [[form(int(value)) for value in row] for row in array]


def table(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def with_cell(text, i=2, j=3):
    rows = cells()
    rows[i][j] = text
    return table(rows)


def readable_arrays():
    files = {
        f"{name}.npy": npy(A.astype(dtype))
        for name, dtype in {
            "f2": "<f2",
            "f4": "<f4",
            "f8": "<f8",
            "int16": "<i2",
            "int32": "<i4",
            "int64": "<i8",
            "uint8": "u1",
            "uint16": "<u2",
            "big_endian_f4": ">f4",
            "big_endian_f8": ">f8",
            "big_endian_int16": ">i2",
        }.items()
    }
    doubles = A.astype("<f8")
    for major in (1, 2, 3):
        files[f"version_{major}.npy"] = npy(doubles, (major, 0))
    return files | {
        "fortran_order.npy": npy(np.asfortranarray(doubles)),
        "fortran_order_big_endian_f4.npy": npy(np.asfortranarray(A.astype(">f4"))),
        "mask_bool.npy": npy(A % 3 == 0),
        "other_writer.npy": npy_with_header("{'shape':(6,8),'fortran_order':False,'descr':'<f8'}"),
        "données (copy 2).npy": npy(doubles),
    }


def readable_tables():
    plain = table(cells())
    decimal_comma = cells(lambda v: f"{v:.2f}".replace(".", ","))
    # 4,10E+01 comes out wrong if the digits after the comma are dropped; 41,00 does not.
    scientific_comma = cells(lambda v: f"{v:.2E}".replace(".", ","))
    return {
        "commas.csv": plain,
        "commas_and_spaces.csv": table(cells(), ", "),
        "semicolons.csv": table(cells(), ";"),
        "semicolons_decimal_commas.csv": table(decimal_comma, ";"),
        "semicolons_decimal_commas_scientific.csv": table(scientific_comma, ";"),
        "tabs.txt": table(cells(), "\t"),
        "tabs_decimal_commas.txt": table(scientific_comma, "\t"),
        "spaces_savetxt.txt": table(cells("{:.18e}".format), " "),
        "spaces_aligned.txt": table(cells("{:8.1f}".format), ""),
        "header_row.csv": table([NAMES]) + plain,
        "header_with_units.csv": table([[f'"T{j}, °C"' for j in range(8)]]) + plain,
        "title_line.csv": "Plate temperature, run 3, 2024-05-17\n" + plain,
        "title_padded_and_header.csv": "Plate temperature,,,,,,,\n,,,,,,,\n" + table([NAMES]) + plain,
        "blank_lines.csv": "\n" + table(cells(), end="\n\n") + "  \n",
        "empty_rows_at_end.csv": plain + ",,,,,,,\n" * 2,
        "crlf.csv": table(cells(), end="\r\n"),
        "crlf_doubled.csv": table(cells(), end="\r\r\n"),
        "bom.csv": "\ufeff" + plain,
        "no_final_newline.csv": plain.rstrip("\n"),
        "trailing_separators.csv": table(cells(), end=",\n"),
        "quoted.csv": table(cells('"{}"'.format)),
        "quoted_decimal_commas.csv": table([[f'"{c}"' for c in row] for row in scientific_comma]),
        "comments.txt": "# 6 8\n# x; y, T\n"
        + table(cells()[:3], " ")
        + "# lower half\n"
        + table(cells()[3:], " ", "  # checked\n"),
        "signs_and_exponents.csv": table(cells("+{}0.e-1".format)),
        "excel_german.csv": "\ufeffMessung;;;;;;;\r\n" + table([NAMES] + scientific_comma, ";", "\r\n"),
        "header_windows_1252.csv": (table([[f"T{j} °C" for j in range(8)]]) + plain).encode("cp1252"),
        "UPPER_CASE.CSV": plain,
    }


def borderline():
    numbered = [[str(i)] + row for i, row in enumerate(cells())]
    counting = [str(j) for j in range(8)]
    return {
        "pandas_default.csv": table([[""] + counting] + numbered),
        "pandas_no_index.csv": table([counting] + cells()),
        "row_labels.csv": table([[f"row {i}"] + row for i, row in enumerate(cells())]),
        "excel_sep_line.csv": "sep=;\r\n" + table(cells(), ";", "\r\n"),
        "excel_utf16.txt": ("\ufeff" + table(cells(), "\t", "\r\n")).encode("utf-16-le"),
        "cr_line_ends.csv": table(cells(), end="\r"),
        "fortran_d_exponent.txt": table(cells(lambda v: f"{v:12.4E}".replace("E", "D")), ""),
        "extra_dimension.npy": npy(A.astype("<f8")[None]),
        "python2_shape.npy": npy_with_header("{'descr': '<f8', 'fortran_order': False, 'shape': (6L, 8L), }"),
        "text_named_npy.npy": table(cells()),
    }


def broken():
    doubles = A.astype("<f8")
    whole = npy(doubles)
    short_row, long_row, moved_cell = cells(), cells(), cells()
    short_row[3].pop()
    long_row[3].append("9")
    moved_cell[3].insert(0, moved_cell[2].pop())  # still 48 values in all
    return {
        "truncated_data.npy": whole[:-12],
        "truncated_header.npy": whole[:40],
        "wrong_shape.npy": npy(doubles[:5]),
        "transposed.npy": npy(np.ascontiguousarray(doubles.T)),
        "flattened.npy": npy(doubles.ravel()),
        "object_dtype.npy": npy(A.astype(object)),
        "string_dtype.npy": npy(A.astype("U3")),
        "complex_dtype.npy": npy(A * (1 + 1j)),
        "empty.npy": b"",
        "git_lfs_pointer.npy": f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 512\n",
        "truncated.csv": table(cells())[:-14],
        "wrong_shape.csv": table(cells(array=A[:, :7])),
        "transposed.csv": table(cells(array=A.T)),
        "ragged_short_row.csv": table(short_row),
        "ragged_long_row.csv": table(long_row),
        "ragged_same_total.csv": table(moved_cell),
        "empty_cell.csv": with_cell(""),
        "empty_cell_tabs.txt": with_cell("").replace(",", "\t"),
        "text_cell.csv": with_cell("n/a"),
        "spreadsheet_error_cell.csv": with_cell("#DIV/0!"),
        "letter_in_number.csv": with_cell("2O8", 5, 7),
        "header_only.csv": table([NAMES]),
        "empty.csv": b"",
    }


def model(statuses, *lines):
    return "\n".join([f"# exit {statuses}", "axis x from 0 to 7 cells 7 periodic", *lines, ""])


def update(statuses, formula, result, definitions=()):
    """A model that applies `formula` once to a field of ones."""
    return model(statuses, "field u = 1", *definitions, f"next u = {formula}", f"expect min(u) == {result}")


def chain(first, link, length=60):
    return [first] + [link.format(new=k, old=k - 1) for k in range(1, length + 1)]


def shifted(offset):
    return model(
        "0 or 2",
        "field u = index(x)",
        f"next u = u[x+{offset}]",
        f"expect sum(u == mod(index(x) + {offset % 7}, 7)) == 7",
    )


def oversize():
    n = 100_000
    comment = "# " + "notes " * 16 + ".\n"
    return {
        "nested_brackets.pde": update("0 or 2", "(" * n + "u + 1" + ")" * n, 2),
        "nested_calls.pde": update("0 or 2", "abs(" * n + "u - 3" + ")" * n, 2),
        "nested_signs.pde": update("0 or 2", "- " * (n + 1) + "u", -1),
        # No brackets, but as deep a tree; computer algebra systems export such sums.
        "long_sum.pde": update("0 or 2", " + ".join(["u"] * n), n),
        "long_let_chain.pde": update("0 or 2", f"a{n}", n + 1, chain("let a0 = u", "let a{new} = a{old} + u", n)),
        # 2^60 terms as a tree. Shared, the first has 60 and the second a few thousand.
        "doubling_lets.pde": update("0 or 2", "a60/2^59", 2, chain("let a0 = u", "let a{new} = a{old} + a{old}")),
        "doubling_shifts.pde": update(
            "0 or 2", "a60/2^59", 2, chain("let a0 = u", "let a{new} = a{old}[x-1] + a{old}[x+1]")
        ),
        # 2^60 terms that no sharing removes.
        "doubling_functions.pde": model(
            "2", "field u = 1", *chain("let f0(a) = sin(a) + u", "let f{new}(a) = f{old}(f{old}(a))"), "next u = f60(u)"
        ),
        "fifty_megabytes.pde": update("0 or 2", "u + 1", 2, [comment * (50_000_000 // len(comment) + 1)]),
        "many_fields.pde": model(
            "0 or 2", *(f"field u{k} = {k}" for k in range(n)), f"next u0 = u1 + u{n - 1}", f"expect min(u0) == {n}"
        ),
        "long_name.pde": update("0 or 2", "u + " + "k" * n, 3, [f"param {'k' * n} = 2"]),
        "shift_of_a_billion.pde": shifted(10**9),
        "shift_past_32_bits.pde": shifted(2**32 + 1),
        "shift_past_the_wall.pde": "# exit 2\naxis x from 0 to 7 cells 7\nfield u = 1\n"
        "at walls: u = 0\nnext u = u[x+1000000000]\n",
        "cell_count_past_64_bits.pde": "# exit 1 or 2\n"
        + "".join(f"axis {name} from 0 to 1 cells 2^22\n" for name in "xyz")
        + "field u = 1\nnext u = 2*u\n",
        "step_count_past_64_bits.pde": model("2", "field u = 1", "d(u,t) = -u", "set dt = 1e-30", "set until = 1"),
        "huge_linspace.pde": model("1 or 2", "field u = 1", "measure line = u(x=linspace(1, 6, 1e15))"),
    }


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def main():
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    root = Path(sys.argv[1])
    write(root, {"check.pde": CHECK})
    write(root / "ok", readable_arrays() | readable_tables())
    write(root / "either", borderline())
    write(root / "bad", broken())
    write(root / "big", oversize())


if __name__ == "__main__":
    main()
