"""A CSV or TSV file as a table. In a long file, plain numbers are parsed without first being kept as text."""

import contextlib
import functools
import threading
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables.cells import tidy
from thalweg.tables.delimited import Delimited
from thalweg.tables.sheet import decimal_mark_in, drop_blank_rows, sample_rows, table_from_sheet
from thalweg.tables.table import Parsed, Table

_LONG_BYTES_A_COLUMN = 2**15
_COLUMNS_READ_ALONE = 3  # Each costs a pass over the file, so any more come in one pass together.


def read_csv(content: bytes, source: str, *, as_text: bool = False) -> Table:
    """`as_text` changes only the speed: it is for a caller who will want every cell as written."""
    file = Delimited.of(content, source)
    is_long = len(file.text) >= _LONG_BYTES_A_COLUMN * file.width
    if is_long and not as_text and (parts := _parse_numbers(file)):
        top, body = parts
        all_lines = file.lines_of(top.head(1), body)
        body, lines = drop_blank_rows(body, all_lines[1:])
        header, header_line = top.row(0), 1
        sample = top.slice(1)
    else:
        all_lines = file.lines_of(file.cells)
        rows, lines = drop_blank_rows(file.cells, all_lines)
        if rows.is_empty():
            raise ValueError(f"{source} is empty")
        header, header_line, body, lines = rows.row(0), lines[0], rows.slice(1), lines[1:]
        sample = body
    table = table_from_sheet(header, header_line, body, lines, source, decimal_mark_in(sample))
    width = max(position for position, name in enumerate(header, 1) if name and name.strip())
    file.refuse_short_rows(width, body, lines, all_lines)
    return _with_text(table, _Rereader(file, all_lines, lines))


def _parse_numbers(file: Delimited) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    """The first rows as text, and all below the header with numbers wherever the first rows have them.

    None if a later cell is no number, or anything else needs the text to be judged.
    """
    with contextlib.suppress(pl.exceptions.PolarsError):
        top = file.parse(n_rows=1 + sample_rows(file.width))
        sample, filled = top.slice(1), drop_blank_rows(top, np.arange(top.height))[0]
        named = [name for name, cell in top.row(0, named=True).items() if tidy(cell or "")]
        floats = _columns_of(pl.Float64, sample.select(named))
        if floats and len(filled) == len(top) and decimal_mark_in(sample) != ",":
            if wholes := _columns_of(pl.Int64, sample.select(list(floats))):
                with contextlib.suppress(pl.exceptions.PolarsError):  # Quicker, but a fraction may follow.
                    return top, file.parse(floats | wholes, skip_rows=1)
            return top, file.parse(floats, skip_rows=1)
    return None


def _columns_of(dtype: type[pl.DataType], text: pl.DataFrame) -> dict[str, type[pl.DataType]]:
    """The columns that hold something, and nothing but this type."""
    pairs = zip(text, text.cast(dtype, strict=False), strict=True)
    return {
        cells.name: dtype for cells, cast in pairs if cells.null_count() == cast.null_count() < len(cells)
    }


class _Rereader:
    """The text of a table's columns, parsed again from its file."""

    def __init__(self, file: Delimited, all_lines: NDArray[np.int64], lines: NDArray[np.int64]) -> None:
        self._file, self._all_lines, self._lines = file, all_lines, lines
        self._requests, self._lock = 0, threading.Lock()

    def column(self, position: int) -> pl.Series:
        with self._lock:
            self._requests += 1
            if self._requests <= _COLUMNS_READ_ALONE:
                cells = self._file.parse(columns=[position]).to_series()
            else:
                cells = self._file.cells.to_series(position)
        if len(cells) == len(self._lines) + 1:
            return cells.slice(1)
        return cells.gather(np.searchsorted(self._all_lines, self._lines))


def _with_text(table: Table, rereader: _Rereader) -> Table:
    cells = [
        each if each.dtype == pl.String else Parsed(each, functools.partial(rereader.column, int(each.name)))
        for each in map(table.column, table.names)
    ]
    return replace(table, cells=cells)
