"""What was learned about a table's columns, and the encoding of any table by it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables.column import KINDS, Column
from thalweg.tables.dates import DATE_PARTS, read_dates
from thalweg.tables.learn import learn_column
from thalweg.tables.limits import check_columns
from thalweg.tables.numbers import INFINITE, read_numbers
from thalweg.tables.table import Table, quoted

_FORMAT_VERSION = 1
_ROWS_FOR_THREADS = 30_000


class Encoded(NamedTuple):
    """Unscaled numbers with NaN for missing, and category codes with 0 for a level not seen in training."""

    numbers: NDArray[np.float64]
    codes: NDArray[np.int32]


@dataclass(frozen=True)
class Schema:
    """Every column of the training table, ignored ones included, in their order."""

    columns: tuple[Column, ...]
    has_names: bool = True

    @classmethod
    def learn(cls, table: Table, *, kinds: Mapping[str, str] | None = None) -> "Schema":
        """Understand each column from these rows. `kinds` overrules the guess for the columns it names."""
        check_columns(len(table.names), table.title)
        chosen = {table.find(name): kind for name, kind in (kinds or {}).items()}
        for name, kind in chosen.items():
            if kind not in KINDS:
                raise ValueError(f"column {name!r} cannot be a {kind!r}; the kinds are {quoted(KINDS)}")
        if len(table) == 0:
            raise ValueError(f"{table.title} has no rows to learn from")
        if isinstance(table.cells, np.ndarray):
            # One transposition costs less than a strided pass for every look at every column.
            table = replace(table, cells=np.asfortranarray(table.cells))
        kinds_in_order = map(chosen.get, table.names)
        return cls(_for_columns(learn_column, table, table.names, kinds_in_order), table.has_names)

    @property
    def number_names(self) -> list[str]:
        """The name of each column of `Encoded.numbers`."""
        return [name for column in self.columns for name in column.number_names]

    @property
    def number_sources(self) -> list[str]:
        """The table column that each column of `Encoded.numbers` comes from."""
        return [column.name for column in self.columns for _ in column.number_names]

    @property
    def category_names(self) -> list[str]:
        """The name of each column of `Encoded.codes`."""
        return [column.name for column in self.columns if column.kind == "category"]

    @property
    def level_counts(self) -> list[int]:
        """How many codes each category column has, 0 included."""
        return [len(column.levels) + 1 for column in self.columns if column.kind == "category"]

    def encode(self, table: Table) -> Encoded:
        """Read each column as it was learned. The numbers may share memory with a float64 array given."""
        names = self._names_in(table)
        number_count, category_count = self._widths
        codes = np.empty((len(table), category_count), dtype=np.int32, order="F")
        if isinstance(table.cells, np.ndarray) and self._is_all_numbers:
            return Encoded(_matrix_numbers(table, table.cells, names), codes)

        numbers = np.empty((len(table), number_count), order="F")
        slots = [(codes if column.kind == "category" else numbers).T[at] for column, at in self._slots]
        _for_columns(_encode_column, table, names, self._used, slots)
        return Encoded(numbers, codes)

    def match(self, table: Table) -> list[tuple[Column, str]]:
        """Each column in use, with what `table` calls it."""
        return list(zip(self._used, self._names_in(table), strict=True))

    def to_json(self) -> dict[str, Any]:
        """This schema in JSON's types."""
        columns = [column.to_json() for column in self.columns]
        return {"version": _FORMAT_VERSION, "has_names": self.has_names, "columns": columns}

    @classmethod
    def from_json(cls, record: object) -> "Schema":
        """The inverse of `to_json`. Anything else raises ValueError."""
        match record:
            case {"version": version, "has_names": bool(has_names), "columns": list(column_records)}:
                if version != _FORMAT_VERSION:
                    raise ValueError(f"the schema has version {version!r}, not {_FORMAT_VERSION}")
                columns = tuple(map(Column.from_json, column_records))
                if len({column.name for column in columns}) < len(columns):
                    raise ValueError("the schema names a column twice")
                return cls(columns, has_names)
        raise ValueError("a schema must have a version, has_names (true or false) and a list of columns")

    def _names_in(self, table: Table) -> Sequence[str]:
        """What `table` calls each column in use."""
        if table.names == self._all_names:
            return self._used_names
        is_named_alike = table.has_names and table.positions.keys() >= set(self._used_names)
        if (self.has_names and table.has_names) or is_named_alike:
            names = [table.find(name) for name in self._used_names]
            if len(set(names)) < len(names):
                absent = [name for name in self._used_names if name not in table.positions]
                raise ValueError(f"{table.title} has no column of its own for {quoted(absent)}")
            return names
        if len(table.names) != len(self.columns):
            raise ValueError(
                f"{table.title} has {len(table.names)} columns, but {len(self.columns)} are expected: "
                f"without names they go by position ({quoted(self._all_names)})"
            )
        return [
            name for name, column in zip(table.names, self.columns, strict=True) if column.kind != "ignore"
        ]

    @cached_property
    def _used(self) -> list[Column]:
        return [column for column in self.columns if column.kind != "ignore"]

    @cached_property
    def _slots(self) -> list[tuple[Column, slice]]:
        """Which of the codes, or of the numbers, each column in use fills."""
        slots, filled = [], {True: 0, False: 0}
        for column in self._used:
            start = filled[is_category := column.kind == "category"]
            filled[is_category] += len(column.number_names) or 1
            slots.append((column, slice(start, filled[is_category])))
        return slots

    @cached_property
    def _used_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self._used)

    @cached_property
    def _all_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def _widths(self) -> tuple[int, int]:
        return len(self.number_names), len(self.category_names)

    @cached_property
    def _is_all_numbers(self) -> bool:
        return all(column.kind == "number" for column in self._used)


def _for_columns(work: Callable[..., Any], table: Table, *arguments: Iterable[Any]) -> tuple[Any, ...]:
    """`map`, on as many threads as Polars has if the table is long. Errors come in the columns' order."""
    on_table = partial(work, table)
    if len(table) < _ROWS_FOR_THREADS:
        return tuple(map(on_table, *arguments))
    with ThreadPoolExecutor(pl.thread_pool_size(), "thalweg") as pool:
        return tuple(pool.map(on_table, *arguments))


def _encode_column(table: Table, name: str, column: Column, out: NDArray[Any]) -> None:
    if column.kind == "number":
        out[0] = read_numbers(table, name, column.unit)
    elif column.kind == "category":
        column.encode_levels(table.distinct(name), out[0])
    else:
        seconds = read_dates(table, name, column.day_first).seconds
        for slot, part in zip(out, column.parts, strict=True):
            slot[:] = DATE_PARTS[part](seconds)


def _matrix_numbers(table: Table, matrix: NDArray[Any], names: Sequence[str]) -> NDArray[np.float64]:
    if names != table.names:
        matrix = matrix.take([table.positions[name] for name in names], axis=1)
    numbers = matrix.astype(np.float64, copy=False)
    infinite = np.isinf(numbers)
    if infinite.any():
        row, position = np.argwhere(infinite)[0]
        raise table.cell_error(names[position], int(row), INFINITE)
    return numbers
