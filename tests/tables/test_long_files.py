"""Long files and columns take quicker routes, which must change no result."""

import threading
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from thalweg.tables import csv_table, files
from thalweg.tables.dates import read_dates
from thalweg.tables.distinct import distinct_cells
from thalweg.tables.numbers import read_numbers
from thalweg.tables.read import parse_rows, read_table
from thalweg.tables.schema import Schema
from thalweg.tables.table import as_table
from thalweg.tables.target import guess_task, missing_targets, read_labels

HEADER = "whole,real,code,word"
ROWS = [f"{row % 7},{row / 8},{row % 3:03},{'ab'[row % 2]}" for row in range(700)]
LATE_CELLS = [
    *("", " ", '""', "NA", "nan", "-", "inf", "1e999", "#DIV/0!", "true", "12abc", "0x1F", "1_000", "1 2"),
    *(" 5", "5 ", "\t5", '"5"', '" 5"', '"5\n"', '"\n5"', '"1,5"', '"1,234"', "+5", "-0", ".5", "5.", "1e3"),
    *("1e", "+", "5%", "$5", "٣", "0.1", "9007199254740993", "123456789012345678901234567890", "5\0"),
]
LATE_ROWS = [
    *("", ",,,", " , , , ", "nan,nan,nan,", "1,2", "1,2,3", "1,2,3,", "1,2,3,a,b", '1,2,3,"a'),
    *('1,2,3,"a\nb"', '1,2,3,"a,b"', "2100,30581.25,,Total", ",30581.25,699,", HEADER),
]
FILES = {
    **{f"whole {cell!r}": [HEADER, *ROWS, f"{cell},1,1,a", *ROWS] for cell in LATE_CELLS},
    **{f"real {cell!r}": [HEADER, *ROWS, f"1,{cell},1,a", *ROWS] for cell in LATE_CELLS},
    **{f"row {row!r}": [HEADER, *ROWS, row, *ROWS, "1,inf,1,a"] for row in LATE_ROWS},
    **{f"last row {row!r}": [HEADER, *ROWS, row] for row in LATE_ROWS},
    "blank first": ["", HEADER, *ROWS],
    "separator hint": ["sep=,", HEADER, *ROWS, "", ""],
    "title": ["Sales", HEADER, *ROWS],
    "no header": ROWS,
    "years as names": ["2020,2021,2022,2023", *(row.replace("a", "1").replace("b", "2") for row in ROWS)],
    "two-line name": ['"a\nb",real,code,word', *ROWS, "1,inf,1,a"],
    "row numbers": [f",{HEADER}", *(f"{at},{row}" for at, row in enumerate(ROWS))],
    "unnamed column": [HEADER, *(f"{row},1" for row in ROWS)],
    "trailing separator": [f"{row}," for row in (HEADER, *ROWS)],
    "decimal comma": ["a;b", *["1,5;1.234"] * 1100, "2,5;2.345"],
    "decimal point": ["a;b", *["1.5;1,234"] * 1100, "2.5;2,345"],
    "decimal comma after blank rows": ["a;b", *["w;1.234", "", "v;2.345", ""] * 300, *["1,5;1.234"] * 99],
    "one column": ["a", *map(str, range(2100)), "", "7"],
}


def outcome(content, as_text):
    try:
        table = parse_rows(content, "data.csv", as_text=as_text)
        schema = Schema.learn(table)
        encoded = [np.nan_to_num(array, nan=-99).tolist() for array in schema.encode(table)]
        first = table.names[0]
        target = guess_task(table, first), missing_targets(table, first).tolist()
        return schema, encoded, target, table.lines.tolist(), table.to_polars().rows()
    except ValueError as error:
        return str(error)


@pytest.fixture
def all_files_are_long(monkeypatch):
    monkeypatch.setattr(csv_table, "_LONG_BYTES_A_COLUMN", 0)


@pytest.mark.parametrize("form", FILES)
def test_parsing_numbers_at_once_gives_what_the_text_does(all_files_are_long, form):
    content = "\n".join(FILES[form]).encode()
    wanted = outcome(content, as_text=True)
    assert outcome(content, as_text=False) == wanted
    for as_text in (False, True):
        assert outcome(content.replace(b"\n", b"\r\n"), as_text) == wanted


def test_a_long_file_keeps_its_spellings_when_it_is_gone(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("\n".join([HEADER, *ROWS * 60, "", *ROWS * 60]))
    table = read_table(path)
    path.write_text("")
    assert [table.stored(name).dtype for name in table.names] == [pl.Int64, pl.Float64, pl.Int64, pl.String]
    part = table.between(41_990, 42_100).take([12, 0, 11]).only(["code", "real"])
    assert part.to_polars().rows() == [("002", "0.25"), ("000", "86.25"), ("001", "0.125")]
    assert guess_task(table, "code") == "classes"
    assert read_labels(table, "code")[:3].tolist() == ["000", "001", "002"]
    assert set(Schema.learn(table, kinds={"code": "category"}).columns[2].levels) == {"000", "001", "002"}


def test_a_large_file_is_read_whole(tmp_path):
    content = np.random.default_rng(0).bytes(2**24 + 4099)
    (path := tmp_path / "large").write_bytes(content)
    assert files.read_bytes(path) == content
    assert [*files.read_blocks(path, 2**24 + 1)] == [content[: 2**24 + 1], content[2**24 + 1 :]]


@pytest.mark.parametrize("levels", [1, 5, 22, 23, 300])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_long_column_has_each_spelling_once(levels, is_sorted):
    spellings = np.array(
        [None, *(f"a rather long level {at}"[-at % 21 :] * bool(at) for at in range(levels))]
    )
    picks = np.random.default_rng(0).integers(len(spellings), size=60_000)
    cells = [*spellings[np.sort(picks) if is_sorted else picks], "last"]
    distinct = distinct_cells(pl.Series(cells, dtype=pl.String))
    assert [distinct.cells[at] for at in distinct.positions] == cells
    assert sorted(count for _, count in distinct.counted()) == sorted(map(cells.count, set(cells)))


def test_columns_on_threads_give_the_same_encoding_and_the_first_error():
    rng, threads = np.random.default_rng(0), threading.active_count()
    columns = {
        "word": rng.choice(["a", "b", "c"], 500),
        "day": np.datetime64("2024-01-01") + rng.integers(900, size=500),
        "real": rng.normal(size=500),
        "other": rng.choice(["x", "y"], 500),
        "whole": rng.integers(9, size=500),
    }
    short = pl.DataFrame(columns)
    long = pl.concat([short] * 120)
    schema = Schema.learn(as_table(long))
    assert schema == Schema.learn(as_table(short))
    for ours, wanted in zip(schema.encode(as_table(long)), schema.encode(as_table(short)), strict=True):
        np.testing.assert_array_equal(ours, np.tile(wanted, (120, 1)))
    with pytest.raises(ValueError, match="column 'real'"):
        schema.encode(as_table(long.with_columns(real=pl.lit("oops"), whole=np.inf)))
    assert threading.active_count() == threads


@pytest.mark.parametrize(
    ("spell", "description"),
    [
        (lambda row: f"user-{row}", "ignored: identifier"),
        (lambda row: f"user-{row // 2}", "category, 25,000 levels"),
        (lambda row: f"${row:,}.50", "number in $"),
        (lambda row: str(np.datetime64("2024-01-01T00:00:00") + 61 * row), "date"),
    ],
)
def test_a_long_column_of_many_spellings_is_understood(spell, description):
    table = as_table(pl.DataFrame({"a": [*map(spell, range(50_000))]}))
    assert Schema.learn(table).columns[0].description == description


def test_one_word_among_many_spellings_of_numbers_is_named():
    cells = [f"${row:,}.50" for row in range(50_000)]
    cells[31_415] = "ask"
    with pytest.raises(ValueError, match="row 31415, column 'a': 'ask' is not a number"):
        Schema.learn(as_table(pl.DataFrame({"a": cells})))


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    ("spell", "unit"),
    [
        (lambda number: f"${number:,.2f}", "$"),
        (lambda number: f"(${-number:,.2f})" if number < 0 else f"${number:,.2f}", "$"),
        (lambda number: f"{european(number)} €", "€"),
        (lambda number: f"{number:,.2f}".replace(",", " ").replace("-", "−"), ""),
        (lambda number: f"{100 * number:.0f}e-2 kg", "kg"),
        (lambda number: f"{number:.2f} m2", "m2"),
    ],
)
def test_a_long_column_of_amounts_keeps_every_digit_and_sign(spell, unit):
    numbers = np.random.default_rng(0).integers(-(10**8), 10**8, size=50_000) / 100
    cells = [*map(spell, numbers), None, "n/a", "-"]
    values = read_numbers(as_table(pl.DataFrame({"a": cells})), "a", unit)
    np.testing.assert_array_equal(values, [*numbers, np.nan, np.nan, np.nan])


def test_a_comma_that_stays_in_doubt_is_refused_in_a_long_column():
    cells = [f"{row:,}" for row in range(60_000)]
    with pytest.raises(ValueError, match="row 1000, column 'a': '1,000' could have a decimal comma"):
        read_numbers(as_table(pl.DataFrame({"a": cells})), "a")


@pytest.mark.parametrize(
    ("spelling", "hours_ahead"),
    [
        ("%d/%m/%Y %H:%M:%S", 0),
        ("%m/%d/%y, %I:%M:%S %p", 0),
        ("%d %b %Y %H:%M:%S -0330", -3.5),
        (' "%B %d, %Y %H:%M:%S"', 0),
        ("%Y-%m-%dT%H:%M:%S+02:00", 2),
    ],
)
def test_days_and_times_are_joined_row_by_row(spelling, hours_ahead):
    seconds = np.random.default_rng(0).integers(2 * 10**9, size=2000)
    cells = [datetime.fromtimestamp(moment, UTC).strftime(spelling) for moment in seconds]
    moments = read_dates(as_table(pl.DataFrame({"a": [None, *cells]})), "a")
    np.testing.assert_array_equal(moments.seconds, [np.nan, *(seconds - 3600 * hours_ahead)])


@pytest.mark.parametrize(
    "cell", ["13/01/2024 24:30", "13/01/2024 10:60", "13/01/2024 1:2", " 10:30", "NA 10:30"]
)
def test_a_wrong_time_or_one_without_a_day_is_named(cell):
    cells = ["13/01/2024 10:30", "NA", "14/01/2024"] * 400
    with pytest.raises(ValueError, match=r"row 1200, column 'a': .* is not a date"):
        read_dates(as_table(pl.DataFrame({"a": [*cells, cell]})), "a")


def test_a_long_column_of_dates_may_be_empty():
    table = as_table(pl.DataFrame({"a": pl.Series([None] * 2000, dtype=pl.String)}))
    assert np.isnan(read_dates(table, "a").seconds).sum() == 2000
