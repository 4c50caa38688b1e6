"""Input past the limits, and random damage: a ValueError or a table, and nothing else."""

import gzip
import struct
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest
import xlsxwriter

from thalweg.tables.idx import parse_idx
from thalweg.tables.read import read_table
from thalweg.tables.schema import Schema
from thalweg.tables.table import as_table

CELLS = [
    *(
        "",
        " ",
        "NA",
        "-",
        ".",
        "0",
        "-0",
        "007",
        "1e400",
        "1e-400",
        "9" * 30,
        "1,5",
        "1,234",
        "1.234,5",
        "(5)",
        "5-",
    ),
    *(
        "$5",
        "5 kg",
        "5%",
        "−5",
        "٣",
        "²",
        "inf",
        "nan",
        "TRUE",
        "word",
        "=A1",
        "#DIV/0!",
        "\0",
        "1_0",
        "0x10",
    ),
    *(
        "2024-01-31",
        "2024-02-30",
        "01/02/2024",
        "31.01.24",
        "0000-00-00",
        "9999-12-31 23:59:60",
        "31 Jan 2024",
    ),
    *("2024-01-31T25:00", "2024-01-31 1:00 PM", "2024-01-31T10:00+99:00", "0001-01-01T00:00+01:00", "12:30"),
]


def test_too_many_columns(tmp_path):
    path = tmp_path / "wide.csv"
    path.write_text("a," * 2_000_000 + "a\n1\n")
    with pytest.raises(ValueError, match="2,000,001 columns, and the limit is 50,000"):
        read_table(path)
    with pytest.raises(ValueError, match="50,001 columns"):
        Schema.learn(as_table(np.zeros((2, 50_001))))


def test_a_cell_of_a_million_digits(read):
    table = read(b"bits;size\n" + b"01" * 500_000 + b",5;1,5\n10;2\n", "long.csv")
    assert table.to_polars().rows() == [("01" * 500_000 + ",5", "1,5"), ("10", "2")]


def test_a_cell_of_a_million_spaces(read):
    table = read(b"note,size\na" + b" " * 1_000_000 + b"b,1\nc,2\n", "long.csv")
    assert Schema.learn(table).columns[0].description == "category, 2 levels"


def test_a_gzip_file_that_unpacks_without_end_is_refused_in_bounded_memory(tmp_path):
    path = tmp_path / "endless.csv.gz"
    path.write_bytes(gzip.compress(b"1" * 2**24) * 200)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="over 200 times its size"):
            read_table(path)
        assert tracemalloc.get_traced_memory()[1] < 400e6
    finally:
        tracemalloc.stop()


def test_so_is_one_from_a_pipe():
    program = "from thalweg.tables.read import read_table; read_table('-')"
    packed = gzip.compress(b"1" * 2**24) * 20
    ended = subprocess.run([sys.executable, "-c", program], input=packed, capture_output=True, check=False)
    assert b"standard input unpacks to over 256 MB" in ended.stderr


def test_a_workbook_that_unpacks_too_far(tmp_path):
    with zipfile.ZipFile(tmp_path / "large.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(2**28 + 1))
    with pytest.raises(ValueError, match="over 200 times its size"):
        read_table(tmp_path / "large.xlsx")


def test_a_stray_cell_far_out_in_a_workbook_is_named_but_formatting_there_is_not(tmp_path):
    def read(stray):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column("A1", ["size", 1, 2])
            sheet.write("AB700000", stray, book.add_format({"bold": True}))
        return read_table(tmp_path / "book.xlsx")

    assert len(read(None)) == 2
    with pytest.raises(ValueError, match="reach column AB and row 700000"):
        read("note")


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(len(content))
        content[at : at + rng.integers(2)] = bytes(
            [rng.choice([0, 1, 10, 13, 34, 44, 255, rng.integers(256)])]
        )
    return bytes(content[: rng.integers(len(content))] if rng.random() < 0.2 else content)


def test_damaged_idx_files():
    rng, read = np.random.default_rng(0), 0
    for _ in range(3000):
        content = damaged(b"\0\0\x0b\x03" + struct.pack(">3I", 2, 2, 2) + bytes(16), rng)
        try:
            array = parse_idx(content, "file")
        except ValueError as error:
            assert "file" in str(error)  # noqa: PT017
            continue
        assert array.nbytes == len(content) - 4 - 4 * array.ndim
        read += 1
    assert read > 100


def survives(read):
    """Whether the table was accepted. If so, its schema must encode it, also after a trip through JSON."""
    try:
        table = read()
        schema = Schema.learn(table)
    except ValueError:
        return False
    numbers, codes = Schema.from_json(schema.to_json()).encode(table)
    assert len(numbers) == len(table)
    assert not np.isinf(numbers).any()
    assert ((codes >= 0) & (codes < schema.level_counts)).all()
    return True


def test_columns_of_awkward_cells():
    rng, accepted, cases = np.random.default_rng(0), 0, 1500
    for _ in range(cases):
        cells = rng.choice(rng.choice(np.array(CELLS, object), rng.integers(1, 4)), (rng.choice([3, 70]), 1))
        accepted += survives(lambda cells=cells: as_table(cells))
    assert accepted > cases / 2


def test_damaged_csv_files(read):
    rng, accepted, cases = np.random.default_rng(0), 0, 300
    content = b'size,name,day\n1.5,"a, b",2024-01-31\n2,c,2024-02-01\n-3,d,2024-02-02\n'
    for _ in range(cases):
        accepted += survives(lambda: read(damaged(content, rng), "file.csv"))
    assert accepted > cases / 20
