"""Named columns that remember where their rows came from."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from thalweg.tables.cells import loose_key
from thalweg.tables.distinct import Distinct, distinct_cells
from thalweg.tables.frames import NUMERIC_KINDS, series_from_numpy, series_from_pandas


@dataclass(frozen=True, eq=False)
class Parsed:
    """A file's column that is all numbers. Few callers need its text, so that is fetched on demand."""

    numbers: pl.Series
    fetch_text: Callable[[], pl.Series]

    @cached_property
    def text(self) -> pl.Series:
        return self.fetch_text()

    def gather(self, rows: pl.Series) -> "Parsed":
        return Parsed(self.numbers.gather(rows), lambda: self.text.gather(rows))

    def __getitem__(self, rows: slice) -> "Parsed":
        return Parsed(self.numbers[rows], lambda: self.text[rows])


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Cells as they were written. Make one with `as_table` or `read_table`."""

    names: tuple[str, ...]
    # A series for each name, or one numeric matrix, which is then never split into columns to be encoded.
    cells: Sequence[pl.Series | Parsed] | NDArray[Any]
    # Each row's line in its file, or its position in the original data.
    lines: NDArray[np.int64]
    source: str = ""
    line_word: str = "row"
    has_names: bool = True
    # What the file as a whole shows, for a column whose own numbers could be read both ways.
    decimal_mark: str | None = None
    # Learning and encoding both need what is in a text column; these keep them from parsing it twice.
    parsed: dict[str, NDArray[np.float64]] = field(default_factory=dict, init=False)
    _distinct: dict[str, Distinct] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if len(self.positions) < len(self.names):
            [(name, count)] = Counter(self.names).most_common(1)
            raise ValueError(f"{self.title} has {count} columns named {name!r}; give each its own name")

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return loose_key(name) in self._names_by_key

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows and {len(self.names):,} columns>"

    @property
    def title(self) -> str:
        """What a message calls this table."""
        return self.source or "the table"

    @cached_property
    def positions(self) -> dict[str, int]:
        """The position of each column, by its exact name."""
        return dict(zip(self.names, range(len(self.names)), strict=True))

    def find(self, name: str) -> str:
        """The column's actual name, whatever the case of `name` and its spaces or underscores."""
        if name in self.positions:
            return name
        wanted = loose_key(name)
        matches = self._names_by_key.get(wanted, [])
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ValueError(f"{name!r} could be any of the columns {quoted(matches)} in {self.title}")
        nearest = difflib.get_close_matches(wanted, self._names_by_key)
        if nearest:
            hint = f"the nearest names are {quoted([self._names_by_key[key][0] for key in nearest])}"
        else:
            hint = f"its columns are {quoted(self.names)}"
        raise ValueError(f"{self.title} has no column {name!r}; {hint}")

    def column(self, name: str) -> pl.Series:
        """The cells of one column."""
        cells = self._cells(name)
        return cells.text if isinstance(cells, Parsed) else cells

    def stored(self, name: str) -> pl.Series:
        """As `column`, or its numbers if they are already parsed: for when spelling does not matter."""
        cells = self._cells(name)
        return cells.numbers if isinstance(cells, Parsed) else cells

    def distinct(self, name: str) -> Distinct:
        """The spellings in one column, and which of them each row has."""
        if name not in self._distinct:
            self._distinct[name] = distinct_cells(self.column(name))
        return self._distinct[name]

    def to_polars(self, names: Iterable[str] | None = None) -> pl.DataFrame:
        """The chosen columns, or all, as written. From a text file they are all text."""
        chosen = self.names if names is None else map(self.find, names)
        return pl.DataFrame({name: self.column(name) for name in chosen})

    def take(self, row_indices: ArrayLike) -> "Table":
        """The rows at these positions (or under this mask), which keep their line numbers."""
        selection = np.asarray(row_indices)
        rows = np.arange(len(self))[selection if selection.size else []]
        if isinstance(self.cells, np.ndarray):
            return replace(self, cells=self.cells[rows], lines=self.lines[rows])
        indices = pl.Series(rows, dtype=pl.get_index_type())
        return replace(self, cells=[series.gather(indices) for series in self.cells], lines=self.lines[rows])

    def between(self, start: int, end: int) -> "Table":
        """A run of rows, which keep their line numbers. Nothing is copied."""
        rows = slice(start, end)
        cells = (
            self.cells[rows] if isinstance(self.cells, np.ndarray) else [each[rows] for each in self.cells]
        )
        return replace(self, cells=cells, lines=self.lines[rows])

    def without(self, names: Iterable[str]) -> "Table":
        """The other columns."""
        dropped = {self.find(name) for name in ([names] if isinstance(names, str) else names)}
        return self.only(name for name in self.names if name not in dropped)

    def only(self, names: Iterable[str]) -> "Table":
        """These columns, in this order."""
        kept = [self.positions[name] for name in dict.fromkeys(map(self.find, names))]
        cells = self.cells[:, kept] if isinstance(self.cells, np.ndarray) else [self.cells[i] for i in kept]
        return replace(self, names=tuple(self.names[position] for position in kept), cells=cells)

    def locate(self, row: int) -> str:
        """Where the row at this position came from, such as "data.csv, line 7"."""
        place = f"{self.line_word} {self.lines[row]}"
        return f"{self.source}, {place}" if self.source else place

    def cell_error(self, name: str, row: int, problem: str) -> ValueError:
        """An error that names the line, the column and the value, then `problem`."""
        cell = self.column(name)[row]
        shown = "an empty cell" if cell is None else repr(str(cell)[:80])
        return ValueError(f"{self.locate(row)}, column {name!r}: {shown} {problem}")

    def refuse(self, name: str, faulty: NDArray[np.bool_], problem: str) -> None:
        """Raise `cell_error` for the first faulty row, if there is one."""
        if faulty.any():
            raise self.cell_error(name, int(faulty.argmax()), problem)

    def _cells(self, name: str) -> pl.Series | Parsed:
        position = self.positions[self.find(name)]
        if isinstance(self.cells, np.ndarray):
            return series_from_numpy(self.cells[:, position])
        return self.cells[position]

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in self.names:
            groups.setdefault(loose_key(name), []).append(name)
        return groups


def quoted(words: Sequence[str], most: int = 12) -> str:
    """A list of names for a message."""
    listed = ", ".join(map(repr, words[:most]))
    return listed if len(words) <= most else f"{listed} and {len(words) - most:,} more"


def as_table(data: object) -> Table:
    """A table from a pandas, Polars or other frame, a 2-D array, or a list of rows."""
    if isinstance(data, Table):
        return data
    if isinstance(data, np.ndarray):
        return _from_array(data)
    if isinstance(data, pl.DataFrame):
        return Table(tuple(data.columns), data.get_columns(), np.arange(data.height))
    if nw.dependencies.is_pandas_dataframe(data):
        return _from_pandas(data)
    if isinstance(data, list | tuple):
        return _from_rows(data)
    anything: Any = data
    frame = nw.from_native(anything, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.LazyFrame):
        return as_table(frame.lazy().collect().to_polars())
    if hasattr(data, "__array__"):
        return _from_array(np.asarray(data))
    raise ValueError(f"expected a data frame, a dense 2-D array or a list of rows, not {type(data).__name__}")


def _from_array(array: NDArray[Any]) -> Table:
    if array.dtype.names and array.ndim == 1:
        fields = array.dtype.names
        return Table(fields, [series_from_numpy(array[name]) for name in fields], np.arange(len(array)))
    if array.ndim != 2:
        raise ValueError(
            f"expected a 2-D array of rows and columns, not shape {array.shape}. "
            "Reshape your data with reshape(1, -1) for one row or reshape(-1, 1) for one column"
        )
    if isinstance(array, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(array), np.array(None), array.data)
    array = np.asarray(array)
    cells = array if array.dtype.kind in NUMERIC_KINDS else [series_from_numpy(column) for column in array.T]
    names = tuple(f"x{position}" for position in range(array.shape[1]))
    return Table(names, cells, np.arange(len(array)), has_names=False)


def _from_rows(rows: Sequence[Any]) -> Table:
    if rows and all(isinstance(row, dict) for row in rows):
        keys = list(dict.fromkeys(key for row in rows for key in row))
        table = _from_rows([[row.get(key) for key in keys] for row in rows])
        return replace(table, names=tuple(map(str, keys)), has_names=True)
    for position, row in enumerate(rows):
        if isinstance(row, list | tuple) and isinstance(rows[0], list | tuple) and len(row) != len(rows[0]):
            raise ValueError(f"row {position} has {len(row)} values, but row 0 has {len(rows[0])}")
    return _from_array(np.array(rows, dtype=object))


def _from_pandas(frame: Any) -> Table:
    labels = frame.columns.tolist()
    dtype, *other_dtypes = set(frame.dtypes.tolist()) or {None}
    if not other_dtypes and isinstance(dtype, np.dtype) and dtype.kind in NUMERIC_KINDS:
        cells = frame.to_numpy()
    else:
        cells = [series_from_pandas(column) for _, column in frame.items()]
    has_names = labels != list(range(len(labels)))
    return Table(tuple(map(str, labels)), cells, np.arange(len(frame)), has_names=has_names)
