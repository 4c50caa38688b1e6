"""Columns of numbers."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables._cells import BOOLEANS, Amount, is_blank, is_error, level_key, proven_marks
from thalweg.tables._columns import base, written
from thalweg.tables._columns.base import Column, Floats, Ignored, Learning
from thalweg.tables._columns.identifiers import are_codes
from thalweg.tables._columns.written import Written
from thalweg.tables._frames import as_floats, is_numeric, is_text, without_infinities
from thalweg.tables.table import Table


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
        if are_codes(table, name):
            return False
        if series.dtype != pl.String:
            return is_numeric(series)
        return written.is_plain(table, name) or written.are_numbers(base.common_spellings(table, name))

    @classmethod
    def learn(cls, table: Table, name: str, learning: Learning) -> Column:
        column = replace(cls.of(table, name), has_strays=True)
        values = column._values(table, name)
        unread, strays, bounds = np.isinf(values), [], np.zeros(len(values), dtype=bool)
        if is_text(table.column(name)):
            text = Written.of(table, name, column.decimal_marks)
            strays = column._strays(text)
            if column.unit and not learning.is_asked:
                others = text.where(each and each.unit not in ("", column.unit) for each in text.amounts)
                advice = "use one unit, or set the column's kind to category"
                table.refuse(name, others, f"is not in {column.unit}, as most are; {advice}")
            bounds = text.where(each and each.is_bound for each in text.amounts)
            unread |= text.where(strays) | text.where(map(is_error, text.cells))
        missing = ~np.isfinite(values)
        if not learning.is_asked and (reason := base.why_useless(without_infinities(values))):
            return Ignored(name, reason=reason)
        learning.tell(table, name, {"the bound": bounds, "missing": unread})
        is_boolean = level_key(table.column(name)[int(missing.argmin())]) in BOOLEANS
        return replace(column, missing=int(missing.sum()), has_strays=any(strays), is_boolean=is_boolean)

    @classmethod
    def of(cls, table: Table, name: str, marks: Any = None) -> "Number":
        """The unit and, unless it is given, the decimal mark of this column, by its own cells."""
        if not is_text(table.column(name)):
            return cls(name, decimal_marks="," if table.decimal_mark == "," else ".")
        is_mixed = table.stored_numbers(name) is not None
        is_bare = not is_mixed and written.is_plain(table, name)
        unit = "" if is_bare else written.main_unit(base.common_spellings(table, name))
        column = cls(name, unit=unit, decimal_marks=marks or written.decimal_marks(table, name))
        return replace(column, unit="", is_fraction=True) if unit == "%" and is_mixed else column

    @classmethod
    def telling_rows(cls, table: Table, name: str) -> list[int]:
        if not is_text(series := table.column(name)):
            return base.extreme_rows(as_floats(series)) if is_numeric(series) else []
        column, text = cls.of(table, name, table.decimal_mark or "."), Written.of(table, name)
        proofs = [[proven_marks([each]) == mark for each in text.amounts] for mark in ".,"]
        values = column._filled_in(text, column.decimal_marks)
        return base.extreme_rows(values, *map(text.where, [column._strays(text), *proofs]))

    def encode(self, table: Table, name: str) -> list[NDArray[Any]]:
        return [without_infinities(self._values(table, name))]

    def export(self, cells: Any) -> list[Any]:
        return [cells.replace(cells.apply("Abs") >= np.inf, np.nan)]

    def _values(self, table: Table, name: str) -> Floats:
        series = table.column(name)
        if is_numeric(series):
            return as_floats(series)
        if not is_text(series):
            table.refuse(name, series.is_not_null().to_numpy(), "is not a number")
            return np.full(len(series), np.nan)
        marks = table.options.decimal or self.decimal_marks or written.decimal_marks(table, name)
        text = Written.of(table, name, marks)
        if text.cells and not self.has_strays:
            table.refuse(name, text.where(self._strays(text)), "is not a number")
        if len(self.decimal_marks) == 1 and not table.options.decimal:
            written.refuse_other_mark(table, name, marks)
        values = self._filled_in(text, marks)
        if self.unit == "%" and (stored := table.stored_numbers(name)) is not None:
            shows_percent = np.array([(cell or "").endswith("%") for cell in series.to_list()])
            values = np.where(shows_percent & ~np.isnan(stored), np.round(100 * stored, 12), values)
        return values

    def _filled_in(self, text: Written, marks: str) -> Floats:
        if not text.cells:
            return text.values
        pairs, values = zip(text.amounts, self._strays(text), strict=True), text.values.copy()
        spelled = [np.nan if is_stray or not each else self._value(each, marks) for each, is_stray in pairs]
        values[text.rows] = np.take(spelled, text.positions)
        return values

    def _value(self, amount: Amount, marks: str) -> float:
        # Where people typed both marks, neither groups thousands. Most cells allow one reading anyway.
        value = amount.readings.get(marks, min(amount.readings.values(), key=abs))
        return value / 100 if self.is_fraction and amount.unit else value

    def _strays(self, text: Written) -> list[bool]:
        units = ("", "%" if self.is_fraction else self.unit)
        pairs = zip(text.cells, text.amounts, strict=True)
        return [amount.unit not in units if amount else not is_blank(cell) for cell, amount in pairs]


def read_numbers(table: Table, name: str) -> Floats:
    """A column that no schema describes, as floats with NaN where missing. Words are refused."""
    return Number.of(table, name).encode(table, name)[0]


def read_complete(table: Table, name: str, problem: str) -> Floats:
    """As `read_numbers`, but a missing cell is refused with `problem`."""
    values = read_numbers(table, name)
    table.refuse(name, np.isnan(values), problem)
    return values
