"""A column read as numbers."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables.cells import decimal_mark_of, means_missing, parse_amount
from thalweg.tables.distinct import Distinct, distinct_cells, varied_sample
from thalweg.tables.table import Table

INFINITE = "is infinite; give a finite number or leave the cell empty"


def is_text(series: pl.Series) -> bool:
    """Whether the cells are text, which may yet spell numbers or dates."""
    return isinstance(series.dtype, pl.String | pl.Categorical | pl.Enum | pl.Null)


def is_numeric(series: pl.Series) -> bool:
    """Whether the cells are stored as quantities."""
    dtype = series.dtype
    return dtype.is_numeric() or isinstance(dtype, pl.Boolean | pl.Duration | pl.Time)


def read_numbers(table: Table, name: str, unit: str = "", advice: str = "") -> NDArray[np.float64]:
    """The column as floats, NaN where missing. `unit` may stand beside each; `advice` ends a refusal."""
    series = table.stored(name)
    if is_text(series):
        values = plain_numbers(table, name)
        if values is None:
            values = _written_numbers(table, name, unit, advice)
    elif isinstance(series.dtype, pl.Duration | pl.Time):
        values = series.cast(pl.Duration("us")).cast(pl.Float64).to_numpy() / 1e6
    elif series.dtype.is_integer():
        return _floats(series)
    elif is_numeric(series):
        values = _floats(series)
    else:
        table.refuse(name, series.is_not_null().to_numpy(), "is not a number")
        values = np.full(len(series), np.nan)
    table.refuse(name, np.isinf(values), INFINITE)
    return values


def read_complete(table: Table, name: str, problem: str, unit: str = "") -> NDArray[np.float64]:
    """The column as floats. A missing cell is refused with `problem`."""
    values = read_numbers(table, name, unit)
    table.refuse(name, np.isnan(values), problem)
    return values


def plain_numbers(table: Table, name: str) -> NDArray[np.float64] | None:
    """A text column's numbers if Polars can read them all in bulk, as it usually can; otherwise None."""
    if name not in table.parsed:
        text = table.column(name).cast(pl.String)
        # The first rows turn words away at little cost.
        if len(text) > 1000 and _cast(text.head(100), table.decimal_mark) is None:
            return None
        values = _cast(text, table.decimal_mark)
        if values is None:
            return None
        table.parsed[name] = values
    return table.parsed[name]


def _cast(text: pl.Series, decimal_mark: str | None) -> NDArray[np.float64] | None:
    if decimal_mark == ",":
        if text.str.contains(".", literal=True).any():
            return None
        text = text.str.replace(",", ".", literal=True)
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        values = text.str.strip_chars().cast(pl.Float64, strict=False)
        if not all(map(means_missing, text.filter(values.is_null()).unique())):
            return None
    return _floats(values)


def _floats(series: pl.Series) -> NDArray[np.float64]:
    series = series.cast(pl.Float64)
    # Left to `to_numpy`, the gaps are filled a cell at a time.
    return (series.fill_null(np.nan) if series.has_nulls() else series).to_numpy()


def _written_numbers(table: Table, name: str, unit: str, advice: str) -> NDArray[np.float64]:
    text = table.column(name).cast(pl.String)
    if not any(map(str.isdigit, unit)) and varied_sample(text) is not None:
        # Digits above 1 change nothing in how a cell is read, and without them few spellings are left.
        shapes = distinct_cells(text.str.replace_many(list("23456789"), ["1"] * 8))
        values, mark = _read_spellings(table, name, shapes, unit, advice)
        if np.array_equal(_bare_digits(pl.Series(shapes.cells, dtype=pl.String), mark), abs(values), True):
            return np.asarray(np.copysign(_bare_digits(text, mark), values.take(shapes.positions)))
    distinct = table.distinct(name)
    return _read_spellings(table, name, distinct, unit, advice)[0].take(distinct.positions)


def _bare_digits(text: pl.Series, mark: str) -> NDArray[np.float64]:
    """What each cell's digits and decimal mark spell, with all else left out."""
    digits = text.str.replace_all(f"[^0-9{mark}]+", "").str.replace(mark, ".", literal=True)
    return _floats(digits.cast(pl.Float64, strict=False))


def _read_spellings(
    table: Table, name: str, distinct: Distinct, unit: str, advice: str
) -> tuple[NDArray[np.float64], str]:
    """The value of each spelling, and the column's decimal mark."""
    cells, positions = distinct
    amounts = [None if cell is None else parse_amount(cell) for cell in cells]
    unreadable = [
        amount.unit not in ("", unit) if amount else not means_missing(cell)
        for cell, amount in zip(cells, amounts, strict=True)
    ]
    table.refuse(name, np.array(unreadable)[positions], f"is not a number{advice}")

    mark = decimal_mark_of(amounts) or table.decimal_mark
    values = np.full(len(cells), np.nan)
    ambiguous = np.zeros(len(cells), dtype=bool)
    for position, amount in enumerate(amounts):
        if amount is not None:
            readings = amount.readings
            values[position] = readings.get(mark or ".", next(iter(readings.values())))
            ambiguous[position] = mark is None and "," in cells[position] and len(set(readings.values())) > 1
    problem = "could have a decimal comma or a thousands comma; save the numbers without thousands separators"
    table.refuse(name, ambiguous[positions], problem)
    return values, mark or "."
