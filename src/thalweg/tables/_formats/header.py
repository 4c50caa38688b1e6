"""Where a table starts among the first rows of a file or sheet, and what its columns are called."""

import functools
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from thalweg.tables._cells import is_blank, loose_key, parse_amount
from thalweg.tables._columns.date import is_date
from thalweg.tables._options import ReadOptions

HEAD_ROWS = 100
_COLUMNS_JUDGED = 30  # From each end.
_NO_UNIT = re.compile(r"[(\[].*[)\]]|-?|units?:?", re.IGNORECASE)
_UNIT = re.compile(_NO_UNIT.pattern + r"|.{1,12}(?<!\d\d)", re.IGNORECASE)


class Row(NamedTuple):
    """Tidy cells, and the line on which they start."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""


def find_start(rows: Sequence[Row], options: ReadOptions) -> tuple[int | None, int]:
    """The positions of the header, if any, and of the data, among the first rows that hold anything."""
    head = _Head(rows)
    first = next((at for at, row in enumerate(rows) if not head.is_title(row)), 0)
    header = None if options.header is False else _with_known_names(rows, options.names)
    if header is None and options.header is not False:
        header = head.best_header() if head.types else first
        is_nameless = bool(options.names) and all(name.startswith("column_") for name in options.names)
        if options.header:
            header = first if header is None else header
        elif header is not None and ((is_nameless and not head.types) or head.recurs(header)):
            header = None
    if header is None:
        return None, first
    return header, header + 1 + (header + 2 < len(rows) and head.is_units(rows[header + 1]))


def distinct_names(header: Sequence[str]) -> list[str]:
    """pandas and R write row numbers under no name. A repeated name gets its column's number."""
    names: dict[str, None] = {}
    for number, cell in enumerate(header, start=1):
        name = cell or ("Unnamed: 0" if number == 1 else f"column_{number}")
        while name in names:
            name += f"_{number}"
        names[name] = None
    return list(names)


@functools.lru_cache(maxsize=2**12)
def type_of(cell: str) -> str:
    """Empty for a gap, "word", "date", or "number" and its unit."""
    if is_blank(cell):
        return ""
    amount = parse_amount(cell)
    return f"number{amount.unit}" if amount else "date" if is_date(cell) else "word"


class _Head:
    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows, self.usual = rows, statistics.median_high(row.filled for row in rows)
        width = max(len(row.cells) for row in rows)
        self.judged = [at for at in range(width) if at < _COLUMNS_JUDGED or at >= width - _COLUMNS_JUDGED]
        self.types: dict[int, str] = {}
        """Of the columns of numbers and of dates."""
        for at in self.judged:
            counts = Counter(type_of(row.cell(at)[:100]) for row in rows if not self._is_sparse(row))
            words = counts.pop("word", 0)
            del counts[""]
            if counts and (common := counts.most_common(1)[0])[1] >= max(words - 1, counts.total() / 2):
                self.types[at] = common[0]

    def is_title(self, row: Row) -> bool:
        if self.types:
            return (self._is_sparse(row) or _is_remark(row)) and not self._fits(row)[0]
        return self._is_sparse(row) or (_is_remark(row) and row.filled < self.usual)

    def best_header(self) -> int | None:
        """The fullest row of names above the data. Of equals, the first that no blank line follows."""
        best, best_score, data_rows = None, (False, 0), 0
        for at, row in enumerate(self.rows):
            if self._is_sparse(row):
                continue
            fitting, others = self._fits(row)
            is_first_full = best_score < (True, row.filled) and not data_rows
            if others > len(fitting) or (is_first_full and (others or self._are_names(at, fitting))):
                score = (not _is_remark(row), row.filled)
                is_apart = at - 1 == best and row.line > self.rows[at - 1].line + 1 and not fitting
                if score > best_score or (score == best_score and is_apart and self.usual > 1):
                    best, best_score = at, score
            elif row.filled >= self.usual:
                data_rows += 1
                if best_score[0] or data_rows == 3:
                    break
        return best

    def recurs(self, at: int) -> bool:
        """Whether most of this row's words come again in their own columns, as names do not."""
        row = self.rows[at]
        below = [other for other in self.rows[at + 1 :] if other.cells != row.cells or self.usual == 1]
        filled = [position for position in self.judged if row.cell(position)]
        again = sum(any(other.cell(column) == row.cell(column) for other in below) for column in filled)
        return 2 * again > len(filled)

    def is_units(self, row: Row) -> bool:
        fitting, others = self._fits(row)
        beside = [row.cell(at) for at in self.judged if at not in self.types]
        is_marked = others > 1 or all(map(_NO_UNIT.fullmatch, beside))
        is_short = all(_UNIT.fullmatch(row.cell(at)) for at in self.types)
        return bool(others) and not fitting and is_marked and is_short and self.usual > 1

    def _is_sparse(self, row: Row) -> bool:
        return 2 * (row.filled + (not row.cells[0])) <= self.usual

    def _fits(self, row: Row) -> tuple[list[int], int]:
        """In which columns of numbers or dates the row has one too, and in how many something else."""
        found = {at: type_of(row.cell(at)[:100]) for at in self.types}
        fitting = [at for at, kind in found.items() if kind == self.types[at]]
        return fitting, sum(map(bool, found.values())) - len(fitting)

    def _are_names(self, at: int, columns: list[int]) -> bool:
        """Years, wavelengths or 0, 1, 2 do name columns, but then they rise, and are unlike the data."""
        numbers = np.array([[_number(row.cell(column)) for column in columns] for row in self.rows[at:]])
        steps = np.diff(numbers).round(6)
        if len(numbers) < 2 or len(columns) < 2 or not (steps[0] > 0).all():
            return False
        if len(columns) > 2 or steps[0, 0] == 1 < numbers[0, 0] / 1000:
            is_even = (steps == np.median(steps[0])).mean(axis=1) > 0.75
            if is_even[0]:
                return not (is_even & (numbers[:, 0] > numbers[0, 0] - 50))[1:].any()
        least, most = np.fmin.reduce(numbers[1:]), np.fmax.reduce(numbers[1:])
        distances = np.fmax(least - numbers[0], numbers[0] - most)
        return len(numbers) > 3 and bool((distances > most - least).all())


def _is_remark(row: Row) -> bool:
    return row.cells[0].startswith(("# ", "% ", "// ")) or row.cells[0].endswith(":")


def _number(cell: str) -> float:
    amount = parse_amount(cell)
    return float(np.clip(next(iter(amount.readings.values())), -1e100, 1e100)) if amount else np.nan


def _with_known_names(rows: Sequence[Row], names: Sequence[str]) -> int | None:
    known = set(map(loose_key, names[:_COLUMNS_JUDGED]))
    matches = (len(known.intersection(map(loose_key, row.cells))) for row in rows)
    return next((at for at, count in enumerate(matches) if 2 * count > len(known)), None) if known else None
