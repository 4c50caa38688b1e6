"""From a column's training rows to the record of how it is understood."""

import re
from collections import Counter

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables.cells import BOOLEANS, level_key
from thalweg.tables.column import Column
from thalweg.tables.dates import DATE_PARTS, read_dates
from thalweg.tables.distinct import varied_sample
from thalweg.tables.guess import guess_kind, unit_of
from thalweg.tables.numbers import read_numbers
from thalweg.tables.table import Table

_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|index|idx|row[\W_]?(names?|number|num|id)?|unnamed: 0|)|.*[a-z](Id|ID)"
)
# With fewer rows, an ordinary column is often all distinct by chance.
_IDENTIFIER_ROWS = 20
_DISTINCT_SHARE = 0.98
_MIXED_ADVICE = (
    ", but the column looks numeric. Correct or empty the cell, delete the row if it holds units or a note, "
    "or set the column's kind to category"
)


def learn_column(table: Table, name: str, kind: str | None) -> Column:
    """Understand one column. Given a `kind`, it is neither guessed nor dropped as useless."""
    if kind == "ignore":
        return _ignored(name, "as asked")
    dtype = table.stored(name).dtype
    if dtype.is_nested() or isinstance(dtype, pl.Object | pl.Binary):
        if kind is not None:
            raise ValueError(f"column {name!r} holds {dtype} cells, which cannot be read as a {kind}")
        return _ignored(name, "cells are not single values")
    may_ignore = kind is None
    if kind is None:
        kind, unit = guess_kind(table, name)
    else:
        unit = unit_of(table, name) if kind == "number" else ""
    if kind == "number":
        return _learn_number(table, name, unit, may_ignore)
    if kind == "date":
        return _learn_date(table, name, may_ignore)
    return _learn_category(table, name, may_ignore)


def _learn_number(table: Table, name: str, unit: str, may_ignore: bool) -> Column:
    values = read_numbers(table, name, unit, _MIXED_ADVICE if may_ignore else "")
    if may_ignore and (reason := _why_useless(values)):
        return _ignored(name, reason)
    if may_ignore and _is_numeric_identifier(name, values):
        return _ignored(name, "identifier")
    missing = np.isnan(values)
    first_present = table.stored(name)[int(missing.argmin())]
    notes = ["true or false"] if level_key(first_present) in BOOLEANS else []
    description = _describe([f"number in {unit}" if unit else "number", *notes], np.count_nonzero(missing))
    return Column(name, "number", description, unit=unit)


def _learn_date(table: Table, name: str, may_ignore: bool) -> Column:
    seconds, day_first = read_dates(table, name)
    if may_ignore and (reason := _why_useless(seconds)):
        return _ignored(name, reason)
    present = seconds[~np.isnan(seconds)]
    varying = tuple(part for part, compute in DATE_PARTS.items() if not _why_useless(compute(present)))
    notes = [] if day_first is None else ["day first" if day_first else "month first"]
    description = _describe(["date", *notes], len(seconds) - len(present))
    return Column(name, "date", description, parts=varying or ("days since 1970",), day_first=day_first)


def _learn_category(table: Table, name: str, may_ignore: bool) -> Column:
    series = table.column(name)
    if may_ignore and varied_sample(series) is not None and series.n_unique() > _DISTINCT_SHARE * len(series):
        return _ignored(name, "identifier")
    counts: Counter[str] = Counter()
    for cell, count in table.distinct(name).counted():
        counts[level_key(cell)] += count
    missing = counts[""]
    level_count, present = len(counts) - bool(missing), len(table) - missing
    if may_ignore and len(counts) == 1:
        return _ignored(name, "empty" if missing else "constant")
    if may_ignore and present >= _IDENTIFIER_ROWS and level_count > _DISTINCT_SHARE * present:
        return _ignored(name, "identifier")
    levels = tuple(sorted(counts, key=lambda level: (-counts[level], level)))
    notes = ["category", f"{level_count:,} level{'' if level_count == 1 else 's'}"]
    return Column(name, "category", _describe(notes, missing), levels=levels)


def _why_useless(values: NDArray[np.float64]) -> str:
    """One value with gaps is not constant: being missing may itself tell something."""
    if np.isnan(values[0]):
        return "empty" if np.isnan(values).all() else ""
    return "constant" if values[0] == values[-1] and (values == values[0]).all() else ""


def _is_numeric_identifier(name: str, values: NDArray[np.float64]) -> bool:
    # Distinct whole numbers may be years or prices, so the name has to say so too.
    return (
        len(values) >= _IDENTIFIER_ROWS
        and _IDENTIFIER_NAME.fullmatch(name.strip()) is not None
        and bool((values == np.round(values)).all())
        and pl.Series(values).n_unique() == len(values)
    )


def _ignored(name: str, reason: str) -> Column:
    return Column(name, "ignore", f"ignored: {reason}")


def _describe(notes: list[str], missing: int | np.integer) -> str:
    return ", ".join([*notes, f"{missing:,} missing"] if missing else notes)
