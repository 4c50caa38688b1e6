"""Long columns, of which only a part is judged."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from thalweg.tables import Schema, as_table
from thalweg.tables._columns.date import Date
from thalweg.tables._columns.number import read_numbers
from thalweg.tables._frames import distinct_cells


@pytest.mark.parametrize("levels", [1, 300])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_long_column_has_each_spelling_once(levels, is_sorted):
    spellings = np.array(
        [None, *(f"a rather long level {at}"[-at % 21 :] * bool(at) for at in range(levels))]
    )
    picks = np.random.default_rng(0).integers(len(spellings), size=60_000)
    cells = [*spellings[np.sort(picks) if is_sorted else picks], "last"]
    distinct = distinct_cells(pl.Series(cells, dtype=pl.String))
    assert [distinct.cells[at] for at in distinct.positions] == cells
    assert sorted(distinct.counts().values()) == sorted(map(cells.count, set(cells)))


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
    schema = Schema.learn(as_table(pl.DataFrame({"a": cells})))
    assert schema.notices == ("In column 'a', read 'ask' (row 31415) as missing.",)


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
    numbers = np.random.default_rng(0).integers(-(10**8), 10**8, size=5000) / 100
    cells = [*map(spell, numbers), None, "n/a", "-"]
    values = read_numbers(as_table(pl.DataFrame({"a": cells})), "a")
    assert Schema.learn(as_table(pl.DataFrame({"a": cells}))).columns[0].unit == unit
    np.testing.assert_array_equal(values, [*numbers, np.nan, np.nan, np.nan])


def test_a_comma_in_a_long_column_groups_thousands_unless_it_stands_alone():
    table = as_table(pl.DataFrame({"a": [f"{row:,}" for row in range(60_000)]}))
    assert Schema.learn(table).encode(table).numbers[:, 0].tolist() == list(range(60_000))
    with pytest.raises(ValueError, match="row 60000, column 'a': '1,000' could have a decimal comma"):
        Schema.learn(as_table(pl.DataFrame({"a": [*map(str, range(60_000)), "1,000"]})))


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
    seconds_read = Date("a").seconds(as_table(pl.DataFrame({"a": [None, *cells]})), "a")
    np.testing.assert_array_equal(seconds_read, [np.nan, *(seconds - 3600 * hours_ahead)])


@pytest.mark.parametrize(
    "cell", ["13/01/2024 24:30", "13/01/2024 10:60", "13/01/2024 1:2", " 10:30", "NA 10:30"]
)
def test_a_wrong_time_or_one_without_a_day_is_named(cell):
    cells = ["13/01/2024 10:30", "NA", "14/01/2024"] * 400
    with pytest.raises(ValueError, match=r"row 1200, column 'a': .* is not a date"):
        Date("a").seconds(as_table(pl.DataFrame({"a": [*cells, cell]})), "a")


def test_a_long_column_of_dates_may_be_empty():
    table = as_table(pl.DataFrame({"a": pl.Series([None] * 2000, dtype=pl.String)}))
    assert np.isnan(Date("a").seconds(table, "a")).sum() == 2000
