"""Files as people lay them out give the clean file's table, and say what was passed over."""

import io
import os
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from thalweg.tables import ReadOptions, Schema, read_table

ROWS = [
    [f"{a:.2f}", f"{b:.2f}", "uvw"[int(abs(a) * 10) % 3]]
    for a, b in np.random.default_rng(0).normal(size=(30, 2))
]
SUMS = [f"{sum(float(row[at]) for row in ROWS):.2f}" for at in (0, 1)]
MEANS = [f"{float(total) / len(ROWS):.6f}" for total in SUMS]
NAMES, UNNAMED = ("a", "b", "c"), ("column_1", "column_2", "column_3")


def text(rows=ROWS, separator=",", quote=""):
    return "".join(separator.join(f"{quote}{cell}{quote}" for cell in row) + "\n" for row in rows)


CLEAN = "a,b,c\n" + text()
ARFF = "% Made up\n@RELATION r\n@attribute a real\n@attribute 'b' numeric\n@attribute c {u,v,w}\n\n@data\n%\n"


def cells(table):
    return [[cell.strip() for cell in row] for row in table.to_polars().cast(pl.String).rows()]


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        ("Readings\nExported 3 May, 2024\n\n" + CLEAN, "lines 1 to 2"),
        ("Readings,,\n,,\n" + CLEAN, "line 1 of"),
        ("Author:,Ann,Lee\nRows,30\n" + CLEAN, "lines 1 to 2"),
        ("# made by, a, program, once\n" + CLEAN, "line 1 of"),
        ("Size,,Kind\n" + CLEAN, "line 1 of"),
        ("a,b,c\nkg,m/s,\n" + text(), "line 2 of .* units"),
        (CLEAN + f"Total,{SUMS[1]},\n", "line 32 of .* totals"),
        (CLEAN + f"{SUMS[0]},{SUMS[1]},Grand total\n", "line 32 of"),
        (CLEAN + f"{SUMS[0]},{SUMS[1]},Sum\n{MEANS[0]},{MEANS[1]},Mean\n", "lines 32 to 33"),
        (CLEAN + f"{MEANS[0]},{MEANS[1]},Average\n", "line 32 of"),
        (CLEAN + "\nSource: a survey, 2024\nAll rights reserved\n", "lines 33 to 34"),
        (f"```\n{CLEAN}```\n", "line 33 of"),
        ("a,b,c\n" + text(ROWS[:9]) + "Subtotal,3,\na,b,c\n" + text(ROWS[9:]), "2 lines from line 11"),
        ("a,b,c,\n" + text([[*row, "check" * (row is ROWS[3])] for row in ROWS]), "column 4 of .* line 5"),
    ],
    ids=range(14),
)
def test_what_surrounds_a_table_is_passed_over(read, content, notice):
    table = read(content)
    assert (table.names, cells(table)) == (NAMES, ROWS)
    assert pd.Series(table.notices).str.contains(notice).any(), table.notices


@pytest.mark.parametrize(
    ("name", "content", "names"),
    [
        ("a.data", text(), UNNAMED),
        ("a.data", "A title\n" + text(), UNNAMED),
        ("a.data", text(separator="   "), UNNAMED),
        ("a.txt", "  a  b\tc\n" + text(separator=" \t ").replace(" \t ", "  "), NAMES),
        ("a.data", text(quote="'"), UNNAMED),
        ("a.arff", ARFF + text() + "%\n", NAMES),
        ("a.csv", "x^2,b,c\n" + text(), ("x^2", "b", "c")),
        ("a.csv", "a,a,c\n" + text(), ("a", "a_2", "c")),
        ("a.csv", "2019,2020,country\n" + text(), ("2019", "2020", "country")),
    ],
    ids=range(9),
)
def test_names_and_separators(read, name, content, names):
    table = read(content, name)
    assert (table.names, cells(table)) == (names, ROWS)


@pytest.mark.parametrize("names", [range(200), range(400, 800, 2), [1970, *range(1972, 1980)]])
def test_numbers_that_rise_evenly_are_names(read, names):
    rows = np.random.default_rng(0).integers(3000, size=(20, len(names)))
    assert read(text([names, *rows])).names == tuple(map(str, names))
    assert len(read(text(rows))) == 20


def test_words_in_every_column_need_no_header(read):
    rows = np.random.default_rng(0).choice(["low", "mid", "high"], (40, 4)).tolist()
    assert cells(read(text(rows))) == rows
    assert cells(read("a,b,c,d\n" + text(rows))) == rows


def test_the_header_can_be_overruled(tmp_path):
    (path := tmp_path / "a.csv").write_text("7,3\n1,2\n5,4\n")
    assert len(read_table(path)) == 3
    assert read_table(path, ReadOptions(header=True)).names == ("7", "3")
    path.write_text("red,big\nblue,small\n")
    assert len(read_table(path, ReadOptions(header=False))) == 2


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("a.csv", [['32" monitor', "1"], ['24" monitor', "2"], ['a 5" by 7" print', "3"]]),
        ("a.tsv", [['"Well', "1"], ["then", "2"], ['so he said"', "3"], ['"Open', "4"]]),
        ("a.tsv", [["a,b", "1,5"], ["c,d", "2,5"], ["e,f", "3,5"]]),
    ],
)
def test_quotes_and_commas_that_are_only_text(read, name, rows):
    assert cells(read(text([["item", "y"], *rows], {"a.csv": ",", "a.tsv": "\t"}[name]), name)) == rows


def test_one_column_keeps_its_spaces_commas_and_gaps(read):
    assert read("full name\nAnn Lee\n\nBo Ek\n\n").column("full name").to_list() == ["Ann Lee", None, "Bo Ek"]
    assert read("size\n1,5\n2,5\n").column("size").to_list() == ["1,5", "2,5"]


def test_a_row_of_empty_cells_keeps_its_place_but_a_blank_line_does_not(read):
    assert read("a,b\n,\n1,1\n,\n\n2,2\n,\n").lines.tolist() == [2, 3, 4, 6]


def test_a_level_is_not_taken_for_totals(read, tmp_path):
    assert len(read("grade,x\nGood,1\nPoor,2\nGood,6\nPoor,4\nAverage,5\n")) == 5
    (path := tmp_path / "later.csv").write_text("grade,x\nGood,1\nPoor,2\nGood,6\nPoor,3\nAverage,3\n")
    assert len(read_table(path)) == 4
    assert len(read_table(path, Schema.learn(read("grade,x\nAverage,1\nGood,2\n")).read_options())) == 5


def test_one_bad_byte_spoils_no_other_cell(read):
    assert cells(read("a,b\nKöln,1\n".encode() + b"caf\xe9,2\n")) == [["Köln", "1"], ["café", "2"]]


def test_arff_declares_categories_and_gaps(read):
    table = read(
        "@relation r\n@attribute k {1,2}\n@attribute s string\n@data\n1,'it\\'s, so'\n2,?\n", "a.arff"
    )
    assert table.to_polars().rows() == [("1", "it's, so"), ("2", None)]
    assert Schema.learn(table).category_names == ["k", "s"]


def test_a_folder_loses_no_file_and_no_partition_column(tmp_path):
    folder = tmp_path / "data"
    for part in ("region=E%20U/year=1", "region=__HIVE_DEFAULT_PARTITION__/year=2"):
        (folder / part).mkdir(parents=True)
        pl.DataFrame({"x": [1.25, 2]}).write_parquet(folder / part / "part.parquet")
    can_link = os.name != "nt"  # There, making a link needs a privilege.
    (linked := (tmp_path / "elsewhere" if can_link else folder / "region=US") / "year=3").mkdir(parents=True)
    with zipfile.ZipFile(linked / "b.csv.zip", "w") as archive:
        archive.writestr("b.csv", "x\n3\nNA\n")
    if can_link:
        os.symlink(linked.parent, folder / "region=US")
        os.symlink(folder, linked / "loop")
    for name in ("key.xlsx", "notes.txt", "_SUCCESS"):
        (folder / name).write_text("")
    table = read_table(folder)
    assert table.to_polars(["region", "year"]).rows()[::2] == [("E U", "1"), ("US", "3"), (None, "2")]
    np.testing.assert_array_equal(Schema.learn(table).encode(table).numbers[:4, 0], [1.25, 2, 3, np.nan])
    assert table.locate(3).endswith("b.csv.zip, line 3")
    [notice] = table.notices
    assert notice.startswith("Skipped 'key.xlsx', 'notes.txt' in")


def test_parquet_in_a_half_hour_zone(read):
    moments = pd.to_datetime(["1970-01-02 05:30+05:30", "1970-01-03 17:30+05:30"])
    table = read(pd.DataFrame({"t": moments}).to_parquet(), "a.parquet")
    assert Schema.learn(table).encode(table).numbers[:, 0].tolist() == [1, 2.5]
    assert "POLARS_IGNORE_TIMEZONE_PARSE_ERROR" not in os.environ


@pytest.fixture
def book(tmp_path):
    """Yields a workbook, whose `read` closes and reads it."""
    workbook = xlsxwriter.Workbook(path := Path(tmp_path, "a.xlsx"), {"default_date_format": "dd/mm/yy"})

    def read(**options):
        if not workbook.fileclosed:
            workbook.close()
        return read_table(path, ReadOptions(**options))

    workbook.read = read
    return workbook


def fill(sheet, rows, first=0):
    for number, row in enumerate(rows, first):
        sheet.write_row(number, 1, row)
    return sheet


def test_hidden_sheets_and_covers_are_passed_over_unless_asked_for(book):
    numbers = [[float(a), float(b), c] for a, b, c in ROWS]
    hidden = fill(book.add_worksheet("Lists"), [NAMES, *numbers[::-1] * 2])
    fill(book.add_worksheet("Cover"), [["Readings"], ["By", "Ann"]]).activate()
    hidden.hide()
    data = fill(book.add_worksheet("Data"), [NAMES, *numbers, ["Total", float(SUMS[1])]], first=2)
    data.merge_range("B1:D1", "Readings")
    table = book.read()
    assert Schema.learn(table).encode(table).numbers.tolist() == [row[:2] for row in numbers]
    assert "sheet 'Data'" in table.notices[0]
    assert "not 'Lists', 'Cover'" in table.notices[0]
    assert len(book.read(sheet="lists")) == len(book.read(sheet=1)) == 60
    with pytest.raises(ValueError, match="no sheet 'Sales'; its sheets are 'Lists', 'Cover', 'Data'"):
        book.read(sheet="Sales")


def test_stored_numbers_beside_text_keep_their_digits_and_merged_cells_their_value(book):
    rows = [["tiny", "price", "shop", "day"], [1.25e-11, 1.234, None, date(1970, 1, 2)]]
    rows += [["-", "2,5", None, "n/a"], [3e-11, "1.000", "B", date(1970, 2, 1)]]
    fill(book.add_worksheet(), rows).merge_range("D2:D3", "A")
    table = book.read()
    numbers, codes = Schema.learn(table).encode(table)
    np.testing.assert_array_equal(
        numbers[:, :3], [[1.25e-11, 1.234, 1], [np.nan, 2.5, np.nan], [3e-11, 1000, 31]]
    )
    assert codes[:, 0].tolist() == [1, 1, 2]


def test_percent_is_read_on_the_scale_of_training(book, read):
    sheet = fill(book.add_worksheet(), [["share"]])
    sheet.write_column("B2", [0.5, 0.07], book.add_format({"num_format": "0.0 %"}))
    cells, written, fractions = book.read(), read("share\n50%\n7%\n"), read("share\n0.5\n0.07\n")
    for training, later, expected in [
        (written, cells, [50, 7]),
        (fractions, cells, [0.5, 0.07]),
        (cells, written, [0.5, 0.07]),
        (cells, fractions, [0.5, 0.07]),
    ]:
        assert Schema.learn(training).encode(later).numbers[:, 0].tolist() == expected


def test_standard_input_that_is_a_text_stream(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text().encode())))
    assert cells(read_table("-")) == ROWS
