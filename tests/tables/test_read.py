import gzip
import io
from datetime import date

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from thalweg.tables.read import read_table
from thalweg.tables.schema import Schema

CLEAN = "city,size,count\nZürich,1.5,3\nKöln,,4\nZürich,1234.25,5\n"
SAVED_AS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "thousands comma": CLEAN.replace("1234.25", '"1,234.25"'),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("3\n", "3\n\n  \n") + ",,\n , ,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "nul": CLEAN.replace("Köln", "Köln\0"),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "gzip": gzip.compress(CLEAN.encode()),
}


def assert_is_clean_table(table):
    assert table.names == ("city", "size", "count")
    schema = Schema.learn(table)
    assert schema.columns[0].levels == ("Zürich", "Köln")
    numbers, codes = schema.encode(table)
    np.testing.assert_array_equal(numbers, [[1.5, 3], [np.nan, 4], [1234.25, 5]])
    assert codes.tolist() == [[1], [2], [1]]


@pytest.mark.parametrize("form", SAVED_AS)
def test_text_as_people_save_it(read, form):
    assert_is_clean_table(read(SAVED_AS[form]))


@pytest.mark.parametrize(
    ("name", "writer"),
    [("a.parquet", "write_parquet"), ("a.jsonl", "write_ndjson"), ("a.XLSX", "write_excel")],
)
def test_other_formats(read, name, writer):
    buffer = io.BytesIO()
    getattr(pl.read_csv(CLEAN.encode()), writer)(buffer)
    assert_is_clean_table(read(buffer.getvalue(), name))
    with pytest.raises(ValueError, match=f"{name} cannot be read"):
        read(buffer.getvalue()[:-20], name)


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    table = read_table("-")
    assert_is_clean_table(table)
    assert table.locate(0) == "standard input, line 2"


def test_workbook_keeps_digits_dates_and_row_numbers(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "dd/mm/yy"}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row("B3", ["tiny", "day"])
        sheet.write_row("B4", [1.25e-12, date(1970, 1, 2)])
        sheet.write_row("B6", [2.5e-12, date(1970, 2, 1)])
    table = read_table(tmp_path / "a.xlsx")
    assert table.lines.tolist() == [4, 5, 6]
    assert Schema.learn(table).encode(table).numbers[::2, :2].tolist() == [[1.25e-12, 1], [2.5e-12, 31]]


def test_an_error_cell_in_a_workbook_is_named(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column("AA2", ["gap", 1.5, 2.5, 3.5])
        sheet.write_column("AB2", ["ratio", 1.5, 2.5, 3.5])
        sheet.write_formula("AA4", "=NA()", None, "#N/A")
        sheet.write_formula("AB4", "=1/0", None, "#DIV/0!")
    table = read_table(tmp_path / "a.xlsx")
    assert Schema.learn(table).notices == ("In column 'ratio', read '#DIV/0!' (line 4) as missing.",)
    assert Schema.learn(table, kinds={"ratio": "ignore"}).columns[0].description == "number, 1 missing"


@pytest.mark.parametrize("line", ['{"a": NaN}', '{"a": 1,}', "// note"])
def test_a_faulty_json_line_is_named(read, line):
    with pytest.raises(ValueError, match="line 3 is not one JSON object"):
        read(f'{{"a": 1}}\n\n{line}\n', "a.jsonl")


def test_npy_is_read_but_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[1, 2], [3, 4]]))
    assert read_table(tmp_path / "a.npy").to_polars().rows() == [(1, 2), (3, 4)]
    np.save(tmp_path / "a.npy", np.array([[1, None]]))
    with pytest.raises(ValueError, match="allow_pickle"):
        read_table(tmp_path / "a.npy")


def test_lines_survive_blank_rows_quoted_breaks_and_take(read):
    table = read('a,b\n\n"two\nlines",007\nx, 1.50\n')
    assert table.take([1, 0]).lines.tolist() == [5, 3]
    assert table.to_polars([" B"]).to_dict(as_series=False) == {"b": ["007", "1.50"]}
    assert read('{"a": 1}\n\n{"a": 2}\n', "a.jsonl").lines.tolist() == [1, 3]


def test_an_accent_far_into_the_file(read):
    table = read(("a,b\n" + "x,1\n" * 5000 + "café,2\n").encode("cp1252"))
    assert table.column("a")[-1] == "café"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "Bern,1,5,6\n", "line 5: 4 cells"),
        (CLEAN + "Bern,1,5\n" * 2000 + "Bern,1,5,6\n", "line 2005: 4 cells"),
        (CLEAN + '"Bern,1,5\nBasel,2,3\n', "line 5: a quote is not closed"),
        (CLEAN + "Bern,1", "line 5: 2 of 3 cells"),
        (CLEAN + 'Bern,1,\n\n"Biel,\nBienne",1\nBasel,2,\n', "line 7: 2 of 3 cells"),
        ("a,b\n", "no rows"),
        (" \n\n", "is empty"),
        (bytes(range(256)), "not text"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_faulty_layout_is_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        Schema.learn(read(text))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("firm,size\nShell,1\nEni,2\nTotal,7\n", ("firm", "size")),
        ("2021,2022\n1,2\n3,4\n5,7\n", ("2021", "2022")),
        (",size\n0,1\n1,2\n2,7\n", ("Unnamed: 0", "size")),
        ('a,b,\n"x,\ny",\n\nz,\nz,1\n', ("a", "b")),
        ("size\n1\n2\n3\n", ("size",)),
    ],
)
def test_an_unusual_but_sound_layout_is_read(read, text, names):
    table = read(text)
    assert (table.names, len(table)) == (names, 3)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("rows_before", [3, 300])
def test_a_carriage_return_is_in_a_cell_or_ends_a_row(read, end, rows_before):
    lines = ["a,note,b", *["1,x,2"] * rows_before, "3,one\rtwo,4", "5,y,6\r7,z,8", "9,x,9", ""]
    table = read(end.join(lines))
    assert table.column("note")[rows_before:].to_list() == ["one two", "y", "z", "x"]
    assert (table.lines[rows_before:] - rows_before).tolist() == [2, 3, 4, 5]
