"""Columns of numbers."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables._cells import BOOLEANS, Amount, is_error, level_key, parse_amount, proven_marks
from thalweg.tables._columns.base import (
    Column,
    Floats,
    Ignored,
    Learning,
    cells_notice,
    common_spellings,
    extreme_rows,
    is_blank,
    why_useless,
)
from thalweg.tables._columns.identifiers import are_postcodes
from thalweg.tables._distinct import distinct_cells
from thalweg.tables._frames import as_floats, gather, is_numeric, is_text
from thalweg.tables.table import Table

_FEW_LEVELS = 10
_CODE = re.compile(r"[A-Za-z]+[-. ]?\d[\w.-]*|\d[\d.]*[A-Za-z][\w.-]*|\d+(-\d+)+")
_MEASURE = re.compile(r"[kmcµ]?[gml]|lbs?|oz|ft|in|mi|m?s|min|h|[kKMG]i?B|.*[$€£¥].*")
_MARK_NAMES = {".": "point", ",": "comma"}


class _Written(NamedTuple):
    """A text column: the numbers that need no judgement, and the spellings of its other rows."""

    values: Floats
    rows: NDArray[np.intp]
    cells: list[str]
    amounts: list[Amount | None]
    positions: NDArray[np.integer[Any]]

    def where(self, flags: list[bool]) -> NDArray[np.bool_]:
        """From a flag for each spelling to one for each row of the table."""
        mask = np.zeros(len(self.values), dtype=bool)
        mask[self.rows] = np.array(flags, dtype=bool)[self.positions]
        return mask


@dataclass(frozen=True)
class Number(Column):
    """Numbers, booleans, durations and times of day."""

    unit: str = ""
    """What may be written beside each number."""
    decimal_marks: Literal[".", ",", ".,", ""] = "."
    """Empty in the first format of model files, where each later table decides for itself."""
    has_strays: bool = False
    """Training had words among the numbers, so words count as missing and are not refused."""
    is_fraction: bool = False
    """50% is 0.5, as a workbook stores it."""
    is_boolean: bool = False

    kind = "number"

    @property
    def _summary(self) -> str:
        summary = f"number in {self.unit}" if self.unit else "number"
        return f"{summary}, true or false" if self.is_boolean else summary

    @classmethod
    def claims(cls, table: Table, name: str) -> bool:
        series = table.column(name)
        if are_postcodes(table, name):
            return False
        if series.dtype != pl.String:
            return is_numeric(series)
        return is_plain(table, name) or _are_numbers(common_spellings(table, name))

    @classmethod
    def learn(cls, table: Table, name: str, learning: Learning) -> Column:
        column = cls.of(table, name)
        values = column._values(table, name, lenient=True)
        phrases, unread = [], np.isinf(values)
        if is_text(table.column(name)):
            written = _written(table, name, column.decimal_marks)
            strays = column._strays(written)
            column = replace(column, has_strays=any(strays))
            if not learning.is_asked:
                column._refuse_mixed_units(table, name, written)
            bounds = written.where([bool(amount and amount.is_bound) for amount in written.amounts])
            if bounds.any():
                phrases.append(cells_notice(table, name, bounds, "as the bound"))
            unread |= written.where(strays) | written.where(list(map(is_error, written.cells)))
        missing = ~np.isfinite(values)
        if not learning.is_asked and (reason := why_useless(np.where(missing, np.nan, values))):
            return Ignored(name, reason=reason)
        if unread.any():
            phrases.append(cells_notice(table, name, unread, "as missing"))
        if phrases:
            learning.notices.append(f"In column {name!r}, read {' and '.join(phrases)}.")
        is_boolean = level_key(table.column(name)[int(missing.argmin())]) in BOOLEANS
        return replace(column, missing=int(missing.sum()), is_boolean=is_boolean)

    @classmethod
    def of(cls, table: Table, name: str) -> "Number":
        """The unit and decimal mark of this column, by its own cells."""
        if not is_text(table.column(name)):
            return cls(name, decimal_marks="," if table.decimal_mark == "," else ".")
        unit = "" if is_plain(table, name) else _main_unit(common_spellings(table, name))
        is_fraction = unit == "%" and table.stored_numbers(name) is not None
        if is_fraction:
            unit = ""
        return cls(name, unit=unit, decimal_marks=_decimal_marks(table, name), is_fraction=is_fraction)

    @classmethod
    def telling_rows(cls, table: Table, name: str) -> list[int]:
        if not is_text(series := table.column(name)):
            return extreme_rows(as_floats(series)) if is_numeric(series) else []
        mark = "," if table.decimal_mark == "," else "."
        column = cls(name, unit="" if is_plain(table, name) else _main_unit(common_spellings(table, name)))
        written = _written(table, name, mark)
        values = written.values.copy()
        values[written.rows] = np.take(
            [column._value(each, mark) for each in written.amounts], written.positions
        )
        proofs = [[proven_marks([each]) == proven for each in written.amounts] for proven in _MARK_NAMES]
        return extreme_rows(values, *map(written.where, [column._strays(written), *proofs]))

    def encode(self, table: Table, name: str) -> list[NDArray[Any]]:
        values = self._values(table, name, lenient=self.has_strays)
        infinite = np.isinf(values)
        return [np.where(infinite, np.nan, values) if infinite.any() else values]

    def export(self, cells: Any) -> list[Any]:
        return [cells.replace(cells.apply("Abs") >= np.inf, np.nan)]

    def _values(self, table: Table, name: str, *, lenient: bool) -> Floats:
        series = table.column(name)
        if is_numeric(series):
            return as_floats(series)
        if not is_text(series):
            table.refuse(name, series.is_not_null().to_numpy(), "is not a number")
            return np.full(len(series), np.nan)
        marks = table.options.decimal or self.decimal_marks or _decimal_marks(table, name)
        written = _written(table, name, marks)
        values = written.values
        if written.cells or table.decimal_mark not in (None, marks):
            strays = self._strays(written)
            if not lenient:
                table.refuse(name, written.where(strays), "is not a number")
            amounts = [None if stray else each for each, stray in zip(written.amounts, strays, strict=True)]
            if marks in _MARK_NAMES and self.decimal_marks and not table.options.decimal:
                _refuse_other_mark(table, name, marks, written)
            values = values.copy()
            values[written.rows] = np.take([self._value(each, marks) for each in amounts], written.positions)
        if self.unit == "%" and (stored := table.stored_numbers(name)) is not None:
            shows_percent = np.array([(cell or "").endswith("%") for cell in series.to_list()])
            values = np.where(shows_percent & ~np.isnan(stored), np.round(100 * stored, 12), values)
        return values

    def _value(self, amount: Amount | None, marks: str) -> float:
        if amount is None:
            return np.nan
        # Where people typed both marks, neither groups thousands. Most cells allow one reading anyway.
        value = amount.readings.get(marks, min(amount.readings.values(), key=abs))
        return value / 100 if self.is_fraction and amount.unit else value

    def _strays(self, written: _Written) -> list[bool]:
        units = ("", "%" if self.is_fraction else self.unit)
        return [
            amount.unit not in units if amount else not is_blank(cell)
            for cell, amount in zip(written.cells, written.amounts, strict=True)
        ]

    def _refuse_mixed_units(self, table: Table, name: str, written: _Written) -> None:
        if self.unit and self.has_strays:
            others = [each is not None and each.unit not in ("", self.unit) for each in written.amounts]
            problem = (
                f"is not in {self.unit}, as most are; use one unit, or set the column's kind to category"
            )
            table.refuse(name, written.where(others), problem)


def read_numbers(table: Table, name: str) -> Floats:
    """A column that no schema describes, as floats with NaN where missing. Words are refused."""
    return Number.of(table, name).encode(table, name)[0]


def read_complete(table: Table, name: str, problem: str) -> Floats:
    """As `read_numbers`, but a missing cell is refused with `problem`."""
    values = read_numbers(table, name)
    table.refuse(name, np.isnan(values), problem)
    return values


def is_plain(table: Table, name: str) -> bool:
    """Whether a text column holds only bare numbers and gaps, as most do."""

    def check(rows: Table) -> bool:
        _, unread = _in_bulk(rows, name, "," if table.decimal_mark == "," else ".")
        return not len(unread) or all(map(is_blank, distinct_cells(gather(rows.column(name), unread)).cells))

    # The first rows turn words away at little cost.
    return (len(table) <= 1000 or check(table.only([name]).between(0, 100))) and check(table)


def _in_bulk(table: Table, name: str, marks: str) -> tuple[Floats, NDArray[np.intp]]:
    """The numbers that Polars can read or that were stored, and the filled rows that are left."""

    def cast() -> tuple[Floats, NDArray[np.intp]]:
        text = table.column(name).cast(pl.String)
        if marks == ",":
            swapped = [cell and cell.replace(".", "x").replace(",", ".") for cell in text.to_list()]
            text = pl.Series(values=swapped, dtype=pl.String)
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() > text.null_count() + len(text) // 2:
            padless = [cell and cell.strip() for cell in text.to_list()]
            numbers = pl.Series(values=padless, dtype=pl.String).cast(pl.Float64, strict=False)
        values = numbers.to_numpy()
        if (stored := table.stored_numbers(name)) is not None:
            values = np.where(np.isnan(stored), values, stored)
        if numbers.null_count() == text.null_count():
            return values, np.empty(0, np.intp)
        return values, np.flatnonzero(np.isnan(values) & text.is_not_null().to_numpy())

    return table.remembered(("in bulk", name, marks == ","), cast)


def _written(table: Table, name: str, marks: str) -> _Written:
    def parse() -> _Written:
        values, rows = _in_bulk(table, name, marks)
        if not len(rows):
            return _Written(values, rows, [], [], rows)
        cells, positions = distinct_cells(gather(table.column(name), rows))
        return _Written(values, rows, cells, list(map(parse_amount, cells)), positions)

    return table.remembered(("written", name, marks == ","), parse)


def _refuse_other_mark(table: Table, name: str, mark: str, written: _Written) -> None:
    """1.234 is never read by a mark that the table's other cells contradict."""
    other = ".,".replace(mark, "")
    if table.decimal_mark == other or other in proven_marks(written.amounts):
        cells, positions = table.distinct(name)
        doubtful = np.array([_is_doubtful(parse_amount(cell or "")) for cell in cells]).take(positions)
        if (stored := table.stored_numbers(name)) is not None:
            doubtful &= np.isnan(stored)
        problem = (
            f"would be read with a decimal {_MARK_NAMES[mark]}, but other cells have a decimal "
            f"{_MARK_NAMES[other]}; say which this file has with --decimal , or --decimal ."
        )
        table.refuse(name, doubtful, problem)


def _is_doubtful(amount: Amount | None) -> bool:
    return amount is not None and len(set(amount.readings.values())) > 1


def _decimal_marks(table: Table, name: str) -> Any:
    """What the user says, or else the column proves, or else the file shows."""
    if table.options.decimal:
        return table.options.decimal
    usual = "," if table.decimal_mark == "," else "."
    written = _written(table, name, usual)
    proven = proven_marks(written.amounts)
    if proven not in ("", usual) or not table.decimal_mark:
        # The cells read in bulk may prove something too.
        bulk = np.isfinite(written.values) & (written.values != np.round(written.values))
        if (stored := table.stored_numbers(name)) is not None:
            bulk &= np.isnan(stored)
        cells = gather(table.column(name), np.flatnonzero(bulk)[:1000]).to_list() if written.cells else []
        proven = proven_marks([*written.amounts, *map(parse_amount, cells)])
    if not (proven or table.decimal_mark):
        doubtful = [
            "," in cell and _is_doubtful(amount)
            for cell, amount in zip(written.cells, written.amounts, strict=True)
        ]
        problem = "could have a decimal comma or a thousands comma; say which with --decimal , or --decimal ."
        table.refuse(name, written.where(doubtful), problem)
    return proven or usual


def _main_unit(counts: Counter[str]) -> str:
    rows: Counter[str] = Counter()
    for cell, count in counts.items():
        if amount := parse_amount(cell):
            rows[amount.unit] += count
    # An amount of nothing is often written bare.
    units = [unit for unit, _ in rows.most_common() if unit == "%" or _MEASURE.fullmatch(unit)]
    return next(iter(units), "") or max(rows, key=rows.__getitem__, default="")


def _are_numbers(counts: Counter[str]) -> bool:
    """Tell measurements, which may have stray words, from categories such as 1, 2, 3+ or seats and codes."""
    amounts = {cell: amount for cell in counts if (amount := parse_amount(cell))}
    units = {amount.unit for amount in amounts.values()}
    exact = {cell for cell, amount in amounts.items() if not amount.is_bound}
    if len(exact) == len(counts) and len(units) <= 1:
        return True
    unit = _main_unit(counts)
    numbers = {cell for cell in exact if amounts[cell].unit == unit}
    words = {cell for cell in counts if cell not in amounts or amounts[cell].unit not in ("", unit)}
    if len(units - {""}) > 1:
        is_measure = all(_MEASURE.fullmatch(each) for each in units - {""})
        return is_measure and len(amounts) > max(_FEW_LEVELS, len(counts) * 0.9)
    codes = [cell for cell in words if _CODE.fullmatch(cell.strip())]
    is_one_width = len({len(cell.strip()) for cell in numbers}) == 1 and all(map(str.isdecimal, numbers))
    is_level = len(numbers) <= _FEW_LEVELS and any(counts[cell] > 1 for cell in words)
    if is_level or len(codes) > 2 or (codes and is_one_width):
        return False
    rows, number_rows = counts.total(), sum(counts[cell] for cell in numbers)
    if 2 * number_rows > rows and rows - number_rows <= max(1, rows // 50):
        return True
    if len(numbers) > _FEW_LEVELS:
        is_few_words = len(words) <= _FEW_LEVELS and len(numbers) > 2 * len(words)
        return is_few_words or sum(counts[cell] for cell in words) < rows / 5
    has_fractions = any(value % 1 for cell in numbers for value in amounts[cell].readings.values())
    return has_fractions and 2 * sum(counts[cell] for cell in amounts) > rows
