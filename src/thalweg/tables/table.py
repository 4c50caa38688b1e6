"""Named columns that remember where their rows came from."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from thalweg.tables import _frames
from thalweg.tables._cells import loose_key
from thalweg.tables._frames import NUMERIC_KINDS, Distinct, series_from_numpy
from thalweg.tables._options import GUESS, ReadOptions

__all__ = ["Table", "as_table"]

T = TypeVar("T")

# In a table of several files, each of `lines` also holds the number of the row's file.
LINES_A_FILE = 2**40


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Cells as they were written. Make one with `as_table` or `read_table`.

    Parameters
    ----------
    names : tuple of str
        The columns' names.
    cells : sequence of polars.Series, or ndarray
        A series for each name, or one numeric matrix, which is never split into columns to be encoded.
    lines : ndarray of int
        Each row's line in its file, or its position in the original data.
    source : str
        What messages call the file.
    line_word : str
        What messages call a row.
    has_names : bool
        Whether the names came with the data.
    decimal_mark : str or None
        What the file shows, for a column whose own numbers could be read both ways.
    notices : tuple of str
        What the reader passed over or repaired.
    options : ReadOptions
        What the reader was told.
    origins : mapping of int to (str, str)
        In a table of several files, the `source` and `line_word` of each.
    index : tuple of str
        The columns that pandas stored as its index.
    separator : str
        What parts the cells, in a text file.
    whole_counts : mapping of str to Counter
        If these rows are part of larger data, how often some columns hold each cell in all of it.

    Examples
    --------
    >>> from thalweg.tables import read_table
    >>> table = read_table("examples/penguins.csv")
    >>> table.only(["Species"]).take([2]).locate(0)
    'examples/penguins.csv, line 4'
    """

    names: tuple[str, ...]
    cells: Sequence[pl.Series] | NDArray[Any]
    lines: NDArray[np.int64]
    source: str = ""
    line_word: str = "row"
    has_names: bool = True
    decimal_mark: str | None = None
    notices: tuple[str, ...] = ()
    options: ReadOptions = GUESS
    origins: Mapping[int, tuple[str, str]] = field(default_factory=dict)
    index: tuple[str, ...] = ()
    separator: str = ""
    whole_counts: Mapping[str, Counter[Any]] = field(default_factory=dict)
    _memory: dict[Hashable, Any] = field(default_factory=dict, init=False)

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
        return {name: position for position, name in enumerate(self.names)}

    def find(self, name: str | int) -> str:
        """Find a column, whatever the case of its name and its spaces or underscores.

        Parameters
        ----------
        name : str or int
            A whole number that names no column is a position from 0.

        Returns
        -------
        str
            The column's actual name.
        """
        if str(name) in self.positions:
            return str(name)
        if isinstance(name, int | np.integer) and 0 <= name < len(self.names):
            return self.names[name]
        name = str(name)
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
        """Get the cells of one column.

        Parameters
        ----------
        name : str
            As for `find`.

        Returns
        -------
        polars.Series
            From a text file they are text.
        """
        return _frames.shown(self.stored(name))

    def stored_numbers(self, name: str) -> NDArray[np.float64] | None:
        """In a column of both text and stored numbers, the numbers, with NaN for text. Otherwise None."""
        cells = self.stored(name)
        return cells.struct.unnest().to_series(1).to_numpy() if _frames.is_mixed(cells) else None

    def is_nested(self, name: str) -> bool:
        """Whether the cells are lists, records or other things than single values."""
        dtype = self.column(name).dtype
        return dtype.is_nested() or isinstance(dtype, pl.Object | pl.Binary)

    def distinct(self, name: str) -> Distinct:
        """The spellings in one column, and which of them each row has."""
        return self.remembered(("distinct", name), lambda: _frames.distinct_cells(self.column(name)))

    def counts(self, name: str) -> Counter[Any]:
        """How many rows hold each spelling, in the whole data if that is known."""
        if name in self.whole_counts:
            return self.whole_counts[name]
        return self.remembered(("counts", name), lambda: self.distinct(name).counts())

    def remembered(self, key: Hashable, compute: Callable[[], T]) -> T:
        """What `compute` gives, which learning and encoding then need not both work out."""
        if key not in self._memory:
            self._memory[key] = compute()
        result: T = self._memory[key]
        return result

    def to_polars(self, names: Iterable[str] | None = None) -> pl.DataFrame:
        """Get columns as a frame.

        Parameters
        ----------
        names : iterable of str, optional
            The columns; by default all.

        Returns
        -------
        polars.DataFrame
            The cells as written.
        """
        chosen = self.names if names is None else map(self.find, names)
        return pl.DataFrame({name: self.column(name) for name in chosen})

    def take(self, row_indices: ArrayLike) -> Table:
        """Choose rows.

        Parameters
        ----------
        row_indices : array-like
            Positions, or a mask.

        Returns
        -------
        Table
            The rows, which keep their line numbers.
        """
        selection = np.asarray(row_indices)
        rows = np.arange(len(self))[selection if selection.size else []]
        return self._with_rows(rows, lambda series: _frames.gather(series, rows))

    def between(self, start: int, end: int) -> Table:
        """A run of rows, which keep their line numbers. Nothing is copied."""
        return self._with_rows(slice(start, end), lambda series: series[start:end])

    def without(self, names: Iterable[str]) -> Table:
        """Leave columns out.

        Parameters
        ----------
        names : iterable of str
            The columns to leave out.

        Returns
        -------
        Table
            The other columns.
        """
        dropped = {self.find(name) for name in ([names] if isinstance(names, str) else names)}
        return self.only(name for name in self.names if name not in dropped)

    def only(self, names: Iterable[str]) -> Table:
        """Choose columns.

        Parameters
        ----------
        names : iterable of str
            The columns to keep.

        Returns
        -------
        Table
            These columns, in this order.
        """
        kept = [self.positions[name] for name in dict.fromkeys(map(self.find, names))]
        cells = self.cells[:, kept] if isinstance(self.cells, np.ndarray) else [self.cells[i] for i in kept]
        return replace(self, names=tuple(self.names[position] for position in kept), cells=cells)

    def locate(self, row: int) -> str:
        """Say where a row came from.

        Parameters
        ----------
        row : int
            Its position in this table.

        Returns
        -------
        str
            Such as "data.csv, line 7".
        """
        source, word = self.origins.get(int(self.lines[row]) // LINES_A_FILE, (self.source, self.line_word))
        return f"{source}{', ' if source else ''}{word} {self.line_of(row)}"

    def line_of(self, row: int) -> int:
        """The line in its own file of the row at this position."""
        return int(self.lines[row]) % LINES_A_FILE

    def refuse(self, name: str, faulty: NDArray[np.bool_], problem: str) -> None:
        """If any row is faulty, raise an error with the first one's line, column and cell, then `problem`."""
        if faulty.any():
            cell = self.column(name)[row := int(faulty.argmax())]
            quote = "an empty cell" if cell is None else repr(str(cell)[:80])
            raise ValueError(f"{self.locate(row)}, column {name!r}: {quote} {problem}")

    def stored(self, name: str) -> pl.Series:
        """As `column`, but one of both text and stored numbers keeps both."""
        position = self.positions[self.find(name)]
        if isinstance(self.cells, np.ndarray):
            return series_from_numpy(self.cells[:, position])
        return self.cells[position]

    def _with_rows(self, rows: Any, of_series: Callable[[pl.Series], pl.Series]) -> Table:
        cells = self.cells[rows] if isinstance(self.cells, np.ndarray) else list(map(of_series, self.cells))
        return replace(self, cells=cells, lines=self.lines[rows])

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in self.names:
            groups.setdefault(loose_key(name), []).append(name)
        return groups


def with_notices(table: Table, notices: Sequence[str]) -> Table:
    return replace(table, notices=(*notices, *table.notices)) if notices else table


def quoted(words: Sequence[str], most: int = 12) -> str:
    """A list of names for a message."""
    listed = ", ".join(map(repr, words[:most]))
    return listed if len(words) <= most else f"{listed} and {len(words) - most:,} more"


def as_table(data: Any) -> Table:
    """Make a table of data in memory.

    Parameters
    ----------
    data : frame, array or list
        A pandas, Polars or other frame, a 2-D array, or a list of rows or of dicts.

    Returns
    -------
    Table
        Its rows count from 0. An array's columns are ``x0``, ``x1``, ...

    Examples
    --------
    >>> from thalweg.tables import as_table
    >>> as_table([[1, "a"], [2, "b"]]).names
    ('x0', 'x1')
    """
    if isinstance(data, Table):
        return data
    if isinstance(data, np.ndarray):
        return _from_array(data)
    if isinstance(data, pl.DataFrame):
        return Table(tuple(data.columns), [*map(_frames.in_utc, data)], np.arange(data.height))
    if nw.dependencies.is_pandas_dataframe(data):
        return _from_pandas(data)
    if isinstance(data, list | tuple):
        return _from_rows(data)
    frame = nw.from_native(data, pass_through=True)
    with _frames.any_time_zone():
        if isinstance(frame, nw.DataFrame | nw.LazyFrame):
            return as_table(frame.lazy().collect().to_polars())
        if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
            return as_table(pl.DataFrame(data))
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
        cells = [_frames.series_from_pandas(column) for _, column in frame.items()]
    has_names = labels != list(range(len(labels)))
    return Table(tuple(map(str, labels)), cells, np.arange(len(frame)), has_names=has_names)
