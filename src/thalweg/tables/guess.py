"""Whether a column holds numbers, dates or words."""

import re
from collections import Counter
from typing import Literal, NamedTuple

import polars as pl

from thalweg.tables.cells import means_missing, parse_amount
from thalweg.tables.dates import is_date, looks_like_date
from thalweg.tables.distinct import distinct_cells, varied_sample
from thalweg.tables.numbers import is_numeric, is_text, plain_numbers
from thalweg.tables.table import Table

_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#{3,}")
_FEW_LEVELS = 10
_DATE_SAMPLE = 200


class Guess(NamedTuple):
    """A kind, and for numbers the unit or currency written beside every one."""

    kind: Literal["number", "category", "date"]
    unit: str = ""


def guess_kind(table: Table, name: str) -> Guess:
    """What the column mostly holds. A stray word among numbers is left for their reader to refuse."""
    series = table.stored(name)
    if is_date(series):
        return Guess("date")
    if is_numeric(series):
        return Guess("number")
    if series.dtype != pl.String:
        return Guess("category")
    if plain_numbers(table, name) is not None:
        return Guess("number")

    counts = _count_present(table, name)
    sample = counts.most_common(_DATE_SAMPLE)
    if 2 * sum(count for cell, count in sample if looks_like_date(cell)) > sum(count for _, count in sample):
        return Guess("date")
    if (unit := _shared_unit(counts)) is not None:
        return Guess("number", unit)
    return Guess("number" if _is_spoiled_numbers(counts) else "category")


def unit_of(table: Table, name: str) -> str:
    """The unit written beside every number of the column, if there is one."""
    series = table.stored(name)
    if not is_text(series) or plain_numbers(table, name) is not None:
        return ""
    return _shared_unit(_count_present(table, name)) or ""


def _count_present(table: Table, name: str) -> Counter[str]:
    sample = varied_sample(table.column(name))
    distinct = table.distinct(name) if sample is None else distinct_cells(sample)
    counts: Counter[str] = Counter()
    for cell, count in distinct.counted():
        if not means_missing(cell):
            counts[cell] += count
    return counts


def _shared_unit(counts: Counter[str]) -> str | None:
    """The unit, possibly empty, that every cell has; None unless all are numbers in one unit."""
    units = set()
    for cell in counts:
        amount = parse_amount(cell)
        if amount is None:
            return None
        units.add(amount.unit)
    return "".join(units) if len(units) <= 1 else None


def _is_spoiled_numbers(counts: Counter[str]) -> bool:
    """Tell measurements with stray words from true categories such as 1, 2, 3+ or ticket codes."""
    amounts = {cell: amount for cell in counts if (amount := parse_amount(cell))}
    bare = {cell for cell, amount in amounts.items() if not amount.unit}
    words = counts.keys() - bare
    rows, word_rows = counts.total(), sum(counts[cell] for cell in words)
    if bare and any(_SPREADSHEET_ERROR.fullmatch(cell.strip()) for cell in words):
        return True
    if rows - word_rows > word_rows and word_rows <= max(1, rows // 50):
        return True
    units = {amount.unit for amount in amounts.values()}
    has_fractions = any(value % 1 for amount in amounts.values() for value in amount.readings.values())
    other_words = counts.keys() - amounts.keys()
    if len(amounts) > _FEW_LEVELS and max(len(other_words), len(units)) <= _FEW_LEVELS:
        return len(amounts) > 2 * len(other_words)
    is_mostly_numbers = 2 * sum(counts[cell] for cell in amounts) > rows
    return is_mostly_numbers and (has_fractions or (len(bare) > _FEW_LEVELS and word_rows < rows / 5))
