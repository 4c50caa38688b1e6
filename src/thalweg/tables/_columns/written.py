"""The numbers in a column of text: their digits, their unit and their decimal mark."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables._cells import Amount, is_blank, parse_amount, proven_marks
from thalweg.tables._columns.base import Floats
from thalweg.tables._frames import distinct_cells, gather
from thalweg.tables.table import Table

_FEW_LEVELS = 10
_CODE = re.compile(r"[A-Za-z]+[-. ]?\d[\w.-]*|\d[\d.]*[A-Za-z][\w.-]*|\d+(-\d+)+")
_MEASURE = re.compile(r"%|[kmcµ]?[gml]|lbs?|oz|ft|in|mi|m?s|min|h|[kKMG]i?B|.*[$€£¥].*")
_POINT_CURRENCY = re.compile(r"(?<!R)\$|[£¥₹₩]")  # Brazil's R$ goes with a decimal comma.
_GROUPS_THAT_SETTLE = 5


class Written(NamedTuple):
    """The numbers that need no judgement, and the spellings of the column's other filled rows."""

    values: Floats
    rows: NDArray[np.intp]
    cells: list[str]
    amounts: list[Amount | None]
    positions: NDArray[np.integer[Any]]

    @classmethod
    def of(cls, table: Table, name: str, marks: str | None = None) -> "Written":
        """Polars reads bare numbers in bulk, by these decimal marks or else the file's."""
        has_commas = (marks or table.decimal_mark) == ","

        def parse() -> Written:
            text = table.column(name).cast(pl.String)
            numbers = text.cast(pl.Float64, strict=False)
            if has_commas or numbers.null_count() > text.null_count() + len(text) // 2:
                swap = {ord(","): ".", ord("."): "x"} if has_commas else {}
                bare = [cell and cell.strip().translate(swap) for cell in text.to_list()]
                numbers = pl.Series(values=bare, dtype=pl.String).cast(pl.Float64, strict=False)
            values = numbers.to_numpy()
            if (stored := table.stored_numbers(name)) is not None:
                values = np.where(np.isnan(stored), values, stored)
            if numbers.null_count() == text.null_count():
                return cls(values, np.empty(0, np.intp), [], [], np.empty(0, np.intp))
            rows = np.flatnonzero(np.isnan(values) & text.is_not_null().to_numpy())
            cells, positions = distinct_cells(gather(text, rows))
            return cls(values, rows, cells, list(map(parse_amount, cells)), positions)

        return table.remembered(("written", name, has_commas), parse)

    def where(self, flags: Iterable[object]) -> NDArray[np.bool_]:
        """From a flag for each spelling to one for each row of the table."""
        mask = np.zeros(len(self.values), dtype=bool)
        mask[self.rows] = np.array([*map(bool, flags)], dtype=bool)[self.positions]
        return mask


def is_plain(table: Table, name: str) -> bool:
    """Whether a text column holds only bare numbers and gaps, as most do."""
    # The first rows turn words away at little cost.
    parts = [table.only([name]).between(0, 100), table] if len(table) > 1000 else [table]
    return all(all(map(is_blank, Written.of(part, name).cells)) for part in parts)


def decimal_marks(table: Table, name: str) -> Any:
    """What the user says, or else the column proves, or else the file shows."""
    text = Written.of(table, name)
    agrees = table.decimal_mark is not None and proven_marks(text.amounts) in ("", table.decimal_mark)
    if table.options.decimal or agrees or all(map(is_blank, text.cells)):
        return table.options.decimal or table.decimal_mark or "."
    proven, doubtful = _evidence(table, name)
    if not (proven or table.decimal_mark):
        commas = doubtful & text.where("," in cell for cell in text.cells)
        is_money = any(each and _POINT_CURRENCY.search(each.unit) for each in text.amounts)
        numbers = text.where(text.amounts) | np.isfinite(text.values)
        is_grouped = commas.sum() >= min(_GROUPS_THAT_SETTLE, numbers.sum())
        # Semicolons part the cells where commas are decimal marks, as in a fuel price of 1,659.
        if not (is_money or (is_grouped and table.separator != ";")):
            table.refuse(name, commas, f"could have a decimal comma or a thousands comma; {_remedy(table)}")
    return proven or table.decimal_mark or "."


def refuse_other_mark(table: Table, name: str, mark: str) -> None:
    """1.234 is never read by a mark that the table's other cells contradict."""
    other = ".,".replace(mark, "")
    if table.decimal_mark == other or other in proven_marks(Written.of(table, name, mark).amounts):
        proven, doubtful = _evidence(table, name)
        problem = f"would be read with the decimal mark {mark!r}, but other cells have {other!r}"
        table.refuse(name, doubtful & (proven != mark), f"{problem}; {_remedy(table)}")


def _remedy(table: Table) -> str:
    if not table.source:
        return "convert the column to numbers first"
    return "say which the file has with --decimal, or in Python with ReadOptions(decimal=...)"


def _evidence(table: Table, name: str) -> tuple[str, NDArray[np.bool_]]:
    """The marks that the column's text proves, and the rows that each mark would read differently."""
    series, stored = table.column(name), table.stored_numbers(name)
    rows = np.arange(len(series)) if stored is None else np.flatnonzero(np.isnan(stored))
    cells, positions = distinct_cells(gather(series, rows))
    written = Written.of(table, name)
    known = dict(zip(written.cells, written.amounts, strict=True))
    amounts = [known.get(cell) or parse_amount(cell or "") for cell in cells]
    differ = [bool(amount and len(set(amount.readings.values())) > 1) for amount in amounts]
    doubtful = np.zeros(len(series), dtype=bool)
    doubtful[rows] = np.array(differ, dtype=bool)[positions]
    return proven_marks(amounts), doubtful


def main_unit(counts: Counter[str]) -> str:
    rows: Counter[str] = Counter()
    for cell, count in counts.items():
        if amount := parse_amount(cell):
            rows[amount.unit] += count
    # A measure may be written beside only some of the numbers.
    units = [unit for unit, _ in rows.most_common()]
    return next(iter([*filter(_MEASURE.fullmatch, units), *units]), "")


def are_numbers(counts: Counter[str]) -> bool:
    """Tell measurements, which may have stray words, from categories such as 1, 2, 3+ or seats and codes."""
    amounts = {cell: amount for cell in counts if (amount := parse_amount(cell))}
    units = {amount.unit for amount in amounts.values()}
    exact = {cell for cell, amount in amounts.items() if not amount.is_bound}
    if len(exact) == len(counts) and len(units) <= 1:
        return True
    unit = main_unit(counts)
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
