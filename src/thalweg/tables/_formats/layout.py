"""From a grid as people lay it out to a table: titles, units, totals and notes go, each with a notice."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables._cells import level_key, parse_amount, proven_marks, tidy
from thalweg.tables._columns.number import read_numbers
from thalweg.tables._formats.header import Row, distinct_names, find_start, type_of
from thalweg.tables._frames import shown
from thalweg.tables._limits import check_columns
from thalweg.tables._options import ReadOptions
from thalweg.tables.table import Table, quoted

_SUM = r"(?:grand |sub-?)?(?:totals?|sum|summe|gesamt(?:summe)?|totale|totaal)"
_TOTAL = re.compile(rf"(?:{_SUM}|(?P<mean>average|mean))\b:?(?P<more>.{{0,20}})", re.IGNORECASE)
_NOTE = re.compile(
    r"(sources?|notes?|generated|exported|end of)\b.*[: ]|[*#©] ?\S+ |\(\d+ rows|[`=_~-]{3}", re.IGNORECASE
)
QUOTE_IT = 'put a cell that holds a quote or a separator in quotes, and write each " inside it twice'
_FOOTER_ROWS = 15
_SAMPLE_CELLS = 2000


class Grid(NamedTuple):
    """Rows below the header."""

    columns: Sequence[pl.Series]
    lines: NDArray[np.int64]
    lengths: NDArray[np.int64]
    """How many cells each row had, before it was padded or cut to the columns."""


@dataclass(frozen=True)
class Layout:
    """What the first rows decide for the whole file."""

    empty: Table
    """The table with no rows yet. Its notices are about the first rows."""
    header: list[str]
    """A cell for each column, which is empty if it has no name."""
    kept: list[int]
    first_line: int

    @classmethod
    def find(cls, rows: Sequence[Row], source: str, options: ReadOptions, mark: str | None) -> "Layout":
        """`mark` is the decimal mark that the file shows."""
        lines, rows = [row.line for row in rows], [row for row in rows if row.filled]
        if not rows:
            raise ValueError(f"{source} is empty")
        check_columns(max(len(row.cells) for row in rows), source)
        at, data = find_start(rows, options)
        body, notices = rows[data:], []
        if not body:
            raise ValueError(f"{source} has no rows of data")
        if top := data if at is None else at:
            titles = _lines(rows[0].line, rows[top - 1].line)
            notices.append(f"Passed over {titles} of {source}, above the table.")
        if at is None:
            header = [""] * len(body[0].cells)
            names = [f"column_{number + 1}" for number in range(len(header))]
            if options.header is None:
                notices.append(f"Found no column names in {source}, so they are column_1, column_2, ...")
        else:
            header = rows[at].cells
            if _has_row_names(header, body):
                header = ["", *header]
            names = distinct_names(header)
            if renamed := [name for name, cell in zip(names, header, strict=True) if cell not in ("", name)]:
                notices.append(f"Some names come twice in {source}; the later ones are {quoted(renamed)}.")
            if data > at + 1:
                notices.append(f"Passed over line {rows[at + 1].line} of {source}, which holds units.")
        kept = []
        for position, cell in enumerate(header):
            # A column with no name is data if most rows fill it, and otherwise someone's notes.
            filled = 0 if cell else sum(bool(row.cell(position)) for row in body)
            if cell or 2 * filled > len(body) or (at is None and (filled or position < len(header) - 1)):
                kept.append(position)
        empty = empty_table([names[position] for position in kept], source, options, options.decimal or mark)
        empty = replace(empty, has_names=at is not None, notices=tuple(notices))
        first_line = body[0].line if at is None else lines[lines.index(rows[data - 1].line) + 1]
        return cls(empty, header, kept, first_line)

    def table(self, grid: Grid, *, is_first: bool = True, is_last: bool = True) -> Table:
        """One run of the file's rows."""
        source, notices = self.empty.source, list(self.empty.notices if is_first else ())
        table = replace(self.empty, cells=[grid.columns[at] for at in self.kept], lines=grid.lines)
        blank = _blank_rows(table.cells, len(table))
        # A row of empty cells keeps its place, but a blank line is no row unless it is the only column's.
        kept = ~blank | (grid.lengths > 1) | (len(self.header) == 1)
        if is_last:
            end = _footer_start(table, blank, grid.lengths < len(self.header), is_whole=is_first)
            if len(footer := table.lines[end:][~blank[end:]]):
                notices.append(f"Passed over {_lines(footer[0], footer[-1])} of {source}: totals or notes.")
            kept[np.flatnonzero(np.r_[True, ~blank[:end]])[-1] :] = False
        if (repeats := kept & self._subtotals_and_headers(table)).any():
            rows = _lines(table.lines[repeats][0], None, int(repeats.sum()))
            notices.append(f"Passed over {rows} of {source}: subtotals, or the column names again.")
            kept &= ~repeats
        self._refuse_ragged(grid, kept & ~blank)
        for position in sorted(set(range(len(self.header))) - set(self.kept)):
            if len(strays := grid.lines[~_blank_rows([grid.columns[position]], len(table))]):
                rows = _lines(strays[0], None, len(strays))
                notices.append(f"Passed over the nameless column {position + 1} of {source}, in {rows}.")
        return replace(table if kept.all() else table.take(kept), notices=tuple(notices))

    def _subtotals_and_headers(self, table: Table) -> NDArray[np.bool_]:
        first = table.column(table.names[0])
        found = np.zeros(len(table), dtype=bool)
        if first.dtype != pl.String or len(table.names) == 1:
            return found
        header = [self.header[at] for at in self.kept]
        suspects = first.str.contains(r"^\s*(?i:sub-?total):?\s*$") | (first == header[0])
        for row in np.flatnonzero(suspects.fill_null(False).to_numpy()).tolist():
            cells = _cells(table, row)
            is_subtotal = cells[0] != header[0] and level_key(cells[0]) not in table.options.levels
            found[row] = is_subtotal or (any(header) and cells == header)
        return found

    def _refuse_ragged(self, grid: Grid, rows: NDArray[np.bool_]) -> None:
        """Padding a short row would hide a lost cell or a cut-off file."""
        least, most = self.kept[-1] + 1, len(self.header)
        if (faulty := rows & ((grid.lengths < least) | (grid.lengths > most))).any():
            place, length = f"{self.empty.source}, line {grid.lines[faulty][0]}", grid.lengths[faulty][0]
            if length > most:
                raise ValueError(f"{place}: {length} cells, where the table has {most}; {QUOTE_IT}")
            raise ValueError(
                f"{place}: {length} of {least} cells. The file may be cut short; if not, delete the row or "
                "end it with a separator for each empty cell"
            )


def empty_table(names: Sequence[str], source: str, options: ReadOptions, mark: str | None) -> Table:
    return Table(tuple(names), [], np.empty(0, np.int64), source, "line", decimal_mark=mark, options=options)


def decimal_mark_in(cells: Iterable[str], otherwise: str | None = None) -> str | None:
    """The decimal mark that the first of these cells prove."""
    sample = itertools.islice((cell for cell in cells if not cell.isalnum()), _SAMPLE_CELLS)
    marks = proven_marks(map(parse_amount, sample))
    return None if len(marks) > 1 else marks or otherwise


def _lines(first: int, last: int | None, count: int = 1) -> str:
    if count > 1:
        return f"{count:,} lines from line {first} on"
    return f"line {first}" if last in (first, None) else f"lines {first} to {last}"


def _has_row_names(header: list[str], body: Sequence[Row]) -> bool:
    """R's `write.table` starts each row with a name, and gives that column no cell in the header."""
    is_longer = all(len(row.cells) == len(header) + 1 for row in body) and any(row.cells[-1] for row in body)
    firsts = [row.cells[0] for row in body]
    is_named = all(type_of(cell) == "word" for cell in firsts) or firsts[:3] == ["1", "2", "3"]
    return is_longer and is_named and len(set(firsts)) == len(body) > 2


def _cells(table: Table, row: int) -> list[str]:
    cells = (shown(series[row : row + 1])[0] for series in table.cells)
    return ["" if cell is None else tidy(str(cell)) for cell in cells]


def _blank_rows(columns: Any, count: int) -> NDArray[np.bool_]:
    rows = np.arange(count)
    for series in map(shown, columns):
        if not len(rows):  # The first column usually settles every row.
            break
        cells = series.gather(rows) if len(rows) < count else series
        is_blank = cells.str.strip_chars(" \t\0\xa0") == "" if cells.dtype == pl.String else cells.is_null()
        rows = rows[is_blank.fill_null(True).to_numpy()]
    blank = np.zeros(count, dtype=bool)
    blank[rows] = True
    return blank


def _footer_start(table: Table, blank: NDArray[np.bool_], short: NDArray[np.bool_], *, is_whole: bool) -> int:
    """The first of the last rows that are totals or notes, or the number of rows."""
    suspects = []
    for row in np.flatnonzero(~blank)[1:][::-1][:_FOOTER_ROWS].tolist():
        cells = _cells(table, row)
        is_sparse = 2 * sum(map(bool, cells)) <= len(cells) + 1
        if cells[0] and not (is_sparse or short[row] or any(map(_TOTAL.fullmatch, cells))):
            break
        suspects.append((row, cells))
    start = len(table)
    for row, cells in suspects:
        above = table.between(0, row)
        if _is_totals(above, cells, is_whole) or _is_note(above, cells, blank[row - 1], short[row]):
            start = row
        elif not any(map(_TOTAL.fullmatch, cells)):  # A mean below a sum is proved by the sum.
            break
    return start


def _is_new(above: Table, position: int, cell: str) -> bool:
    column = above.column(above.names[position]).cast(pl.String)
    return level_key(cell) not in above.options.levels and not (column.str.strip_chars() == cell).any()


def _holds_words(above: Table, position: int) -> bool:
    cells = above.column(above.names[position]).head(50).cast(pl.String).drop_nulls()
    types = [kind for kind in map(type_of, cells) if kind]
    return 2 * types.count("word") >= len(types)


def _is_note(above: Table, cells: list[str], is_apart: bool, is_short: bool) -> bool:
    position, text = next(((position, cell) for position, cell in enumerate(cells) if cell), (0, ""))
    if type_of(text) != "word" or not _is_new(above, position, text):
        return False
    is_alone, is_phrase = sum(map(bool, cells)) == 1 < len(cells), " " in text or ":" in text
    if (is_short or is_alone) and _NOTE.match(text):
        return True
    is_out_of_place = is_apart or (is_alone and (is_short or not _holds_words(above, position)))
    return is_phrase and is_out_of_place and len(cells) > 1


def _is_totals(above: Table, cells: list[str], is_whole: bool) -> bool:
    """A category that is called Total stands among words, beside numbers that add nothing up."""
    labels = {position: label for position, cell in enumerate(cells) if (label := _TOTAL.fullmatch(cell))}
    if not labels:
        return not cells[0] and is_whole and sum(_adding_up(above, cells, np.sum, is_whole)) > 1
    position, label = next(iter(labels.items()))
    if len(cells) == 1 or not _is_new(above, position, cells[position]):
        return False
    if not _holds_words(above, position):
        return True
    if label["mean"]:
        matches = _adding_up(above, cells, np.mean, is_whole=True)
        return len(above) > 3 and bool(matches) and all(matches)
    is_gap_new = any(not cell and not above.cells[at].has_nulls() for at, cell in enumerate(cells))
    return (is_gap_new and not label["more"]) or any(_adding_up(above, cells, np.sum, is_whole))


def _adding_up(above: Table, cells: list[str], combine: Callable[..., Any], is_whole: bool) -> list[bool]:
    """For each number in the row, whether it is the sum or mean of its column, or in a part as large."""
    matches = []
    for name, cell in zip(above.names, cells, strict=True):
        if amount := parse_amount(cell):
            with contextlib.suppress(ValueError):
                values = read_numbers(above, name)
                if np.count_nonzero(values := values[~np.isnan(values)]) > 1:
                    total, given = combine(values), np.array([*amount.readings.values()])
                    is_equal = np.isclose(given, total, rtol=1e-3, atol=1e-9).any()
                    matches.append(bool(is_equal or (not is_whole and given.max() > np.abs(values).sum())))
    return matches
