"""What was learned about a table's columns, and the encoding of any table by it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from thalweg.tables._columns.base import Column, Ignored, Learning
from thalweg.tables._columns.category import Category
from thalweg.tables._columns.kinds import KINDS, from_record, learn_column, to_record
from thalweg.tables._columns.number import Number
from thalweg.tables._frames import without_infinities
from thalweg.tables._limits import check_columns
from thalweg.tables._options import GUESS, ReadOptions, is_day_first
from thalweg.tables.table import Table, quoted

__all__ = ["Encoded", "Schema"]

_VERSION = 2
_FAULTS_SHOWN = 20


@dataclass(frozen=True, eq=False)
class Encoded:
    """A table as arrays. It unpacks as ``numbers, codes``.

    Parameters
    ----------
    numbers : ndarray of float64, shape (rows, numbers)
        Unscaled, with NaN for a missing cell.
    codes : ndarray of int32, shape (rows, categories)
        From 1, with 0 for a level that the schema did not learn.
    bags : ndarray of object, shape (rows, texts)
        Cells that a model reads as bags of terms: each text as a string, which is empty if it is missing.

    Examples
    --------
    >>> from thalweg.tables import Schema, as_table
    >>> table = as_table([[1.5, "a"], [2.5, "b"]])
    >>> Schema.learn(table).encode(table).codes.tolist()
    [[1], [2]]
    """

    numbers: NDArray[np.float64]
    codes: NDArray[np.int32]
    bags: NDArray[np.object_]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter((self.numbers, self.codes))

    def _replace(self, **parts: NDArray[Any]) -> Encoded:
        return replace(self, **parts)


class _Record(msgspec.Struct):
    version: int
    has_names: bool
    columns: list[dict[str, Any]]
    decimal_mark: str | None = None


@dataclass(frozen=True)
class Schema:
    """How each column of a training table is read. Make one with `learn` or `from_json`.

    Parameters
    ----------
    columns : tuple of Column
        Every column, ignored ones included, in their order.
    has_names : bool
        Whether the training table had names of its own.
    decimal_mark : str or None
        What the training file showed, for columns that the schema lacks, such as the target.
    notices : tuple of str
        What learning did that the user should know. They quote cells, and are not stored.

    Examples
    --------
    >>> from thalweg.tables import Schema, as_table
    >>> schema = Schema.learn(as_table([{"price": "$5", "shop": "A"}, {"price": "$7", "shop": "B"}]))
    >>> [column.description for column in schema.columns]
    ['number in $', 'category, 2 levels']
    """

    columns: tuple[Column, ...]
    has_names: bool = True
    decimal_mark: str | None = None
    notices: tuple[str, ...] = field(default=(), compare=False)

    @classmethod
    def learn(
        cls, table: Table, *, kinds: Mapping[Any, str] | None = None, date_order: str | None = None
    ) -> Schema:
        """Understand each column from these rows.

        Parameters
        ----------
        table : Table
            The training rows, without the target.
        kinds : mapping, optional
            Overrules the guess for the columns that it names or numbers.
        date_order : {"day-first", "month-first"}, optional
            Settles columns in which every date could be read both ways.

        Returns
        -------
        Schema
            If any columns are ambiguous, one ValueError names them all instead.

        Examples
        --------
        >>> from thalweg.tables import Schema, as_table
        >>> Schema.learn(as_table([[3], [4]]), kinds={0: "category"}).columns[0].levels
        ('3', '4')
        """
        check_columns(len(table.names), table.title)
        chosen = {table.find(name): kind for name, kind in (kinds or {}).items()}
        for name, kind in chosen.items():
            if kind not in KINDS:
                raise ValueError(f"column {name!r} cannot be a {kind!r}; the kinds are {quoted([*KINDS])}")
        if len(table) == 0:
            raise ValueError(f"{table.title} has no rows to learn from")
        if isinstance(table.cells, np.ndarray):
            # One transposition costs less than a strided pass for every look at every column.
            table = replace(table, cells=np.asfortranarray(table.cells))
        day_first = is_day_first(date_order)
        columns, faults, notices = [], [], list[str]()
        for name in table.names:
            try:
                learning = Learning(name in chosen, day_first, notices)
                columns.append(learn_column(table, name, chosen.get(name), learning))
            except ValueError as error:
                faults.append(str(error))
        if not any(column.fills for column in columns) and not faults:
            # With nothing beside it, x = 0, 1, 2, ... is the input.
            for at, column in enumerate(columns):
                if column == Ignored(column.name, reason="row counter"):
                    columns[at], notices = learn_column(table, column.name, Number.kind, Learning(True)), []
        if faults:
            more = [f"and {len(faults) - _FAULTS_SHOWN:,} more columns"] * (len(faults) > _FAULTS_SHOWN)
            raise ValueError("\n".join(faults[:_FAULTS_SHOWN] + more))
        return cls(tuple(columns), table.has_names, table.decimal_mark, tuple(notices))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of every column."""
        return tuple(column.name for column in self.columns)

    @cached_property
    def used(self) -> tuple[Column, ...]:
        """The columns that are not ignored."""
        return tuple(column for column in self.columns if column.fills)

    @property
    def number_names(self) -> list[str]:
        """The name of each column of `Encoded.numbers`."""
        return [name for column in self._filling("numbers") for name in column.encoded_names]

    @property
    def number_sources(self) -> list[str]:
        """The table column that each column of `Encoded.numbers` comes from."""
        return [column.name for column in self._filling("numbers") for _ in column.encoded_names]

    @property
    def category_names(self) -> list[str]:
        """The name of each column of `Encoded.codes`."""
        return [column.name for column in self._filling("codes")]

    @property
    def bag_columns(self) -> list[Column]:
        """The table column of each column of `Encoded.bags`."""
        return self._filling("bags")

    @property
    def level_counts(self) -> list[int]:
        """How many codes each category column has, 0 included."""
        return [len(column.levels) + 1 for column in self.columns if isinstance(column, Category)]

    def encode(self, table: Table) -> Encoded:
        """Read each column as it was learned.

        Parameters
        ----------
        table : Table
            Its columns are matched by name, or by position if it or the training table had none.

        Returns
        -------
        Encoded
            The numbers may share memory with a float64 array given.

        Examples
        --------
        >>> from thalweg.tables import Schema, as_table
        >>> Schema.learn(as_table([["1,5"], ["2,5"]])).encode(as_table([["1.000"]])).numbers.tolist()
        [[1000.0]]
        """
        names = self._names_in(table)
        number_count, category_count, bag_count = self._widths
        codes = np.empty((len(table), category_count), dtype=np.int32, order="F")
        bags = np.empty((len(table), bag_count), dtype=object, order="F")
        if isinstance(table.cells, np.ndarray) and self._is_all_numbers:
            matrix = table.cells
            if names != table.names:
                matrix = matrix.take([table.positions[name] for name in names], axis=1)
            return Encoded(without_infinities(np.asarray(matrix, np.float64)), codes, bags)

        numbers = np.empty((len(table), number_count), order="F")
        slots: Any = {"numbers": iter(numbers.T), "codes": iter(codes.T), "bags": iter(bags.T)}
        for column, name in zip(self.used, names, strict=True):
            for values in column.encode(table, name):
                next(slots[column.fills])[:] = values
        return Encoded(numbers, codes, bags)

    def match(self, table: Table) -> list[tuple[Column, str]]:
        """Find the columns in use in another table.

        Parameters
        ----------
        table : Table
            A table to be encoded.

        Returns
        -------
        list of (Column, str)
            Each column in use, with what `table` calls it.

        Examples
        --------
        >>> from thalweg.tables import Schema, as_table
        >>> schema = Schema.learn(as_table([{"size_cm": 1}, {"size_cm": 2}]))
        >>> schema.match(as_table([{"Size cm": 3}]))[0][1]
        'Size cm'
        """
        return list(zip(self.used, self._names_in(table), strict=True))

    def read_options(self, given: ReadOptions = GUESS) -> ReadOptions:
        """Tell the reader what later files should hold.

        Parameters
        ----------
        given : ReadOptions, optional
            What the user has said.

        Returns
        -------
        ReadOptions
            With the names by which the header is found, and the levels that are never a row of totals.

        Examples
        --------
        >>> from thalweg.tables import Schema, as_table
        >>> Schema.learn(as_table([{"size": 1}, {"size": 2}])).read_options().names
        ('size',)
        """
        levels = frozenset(level for each in self.used if isinstance(each, Category) for level in each.levels)
        return replace(given, names=self._used_names, levels=levels)

    def of_sample(self) -> Schema:
        """Forget the counts of missing cells, because the rows were only a sample.

        Returns
        -------
        Schema
            Its descriptions say "some missing".

        Examples
        --------
        >>> from thalweg.tables import Schema, as_table
        >>> Schema.learn(as_table([[1], [None]])).of_sample().columns[0].description
        'number, some missing'
        """
        columns = tuple(replace(each, missing=None) if each.missing else each for each in self.columns)
        return replace(self, columns=columns)

    def to_json(self) -> dict[str, Any]:
        """Describe this schema in JSON's types.

        Returns
        -------
        dict
            What `from_json` takes.

        Examples
        --------
        >>> from thalweg.tables import Schema, as_table
        >>> Schema.learn(as_table([[1], [2]])).to_json()["columns"][0]["kind"]
        'number'
        """
        columns = list(map(to_record, self.columns))
        return msgspec.structs.asdict(_Record(_VERSION, self.has_names, columns, self.decimal_mark))

    @classmethod
    def from_json(cls, record: object) -> Schema:
        """Restore a schema.

        Parameters
        ----------
        record : dict
            What `to_json` gave, in this release or an earlier one. Anything else raises ValueError.

        Returns
        -------
        Schema
            It encodes as the original did.

        Examples
        --------
        >>> from thalweg.tables import Schema, as_table
        >>> schema = Schema.learn(as_table([[1], [2]]))
        >>> Schema.from_json(schema.to_json()) == schema
        True
        """
        try:
            stored = msgspec.convert(record, _Record)
        except msgspec.ValidationError as error:
            raise ValueError(f"the schema is not valid: {error}") from error
        if not 1 <= stored.version <= _VERSION:
            raise ValueError(f"the schema has version {stored.version}, and the newest known is {_VERSION}")
        columns = tuple(from_record(each, stored.version) for each in stored.columns)
        if len({column.name for column in columns}) < len(columns):
            raise ValueError("the schema names a column twice")
        return cls(columns, stored.has_names, stored.decimal_mark)

    def _names_in(self, table: Table) -> Sequence[str]:
        """What `table` calls each column in use."""
        if table.names == self.names:
            return self._used_names
        is_named_alike = table.positions.keys() >= set(self._used_names)
        if not table.has_names:
            # In a file with no header, column_2 becomes column_1 when the target before it is absent.
            is_named_alike &= bool(table.source) and len(table.names) != len(self.columns)
        if (self.has_names and table.has_names) or is_named_alike:
            names = [table.find(name) for name in self._used_names]
            if len(set(names)) < len(names):
                absent = [name for name in self._used_names if name not in table.positions]
                raise ValueError(f"{table.title} has no column of its own for {quoted(absent)}")
            return names
        if len(table.names) != len(self.columns):
            raise ValueError(
                f"{table.title} has {len(table.names)} columns, but {len(self.columns)} are expected: "
                f"without names they go by position ({quoted(self.names)})"
            )
        return [name for name, column in zip(table.names, self.columns, strict=True) if column.fills]

    def _filling(self, part: str) -> list[Column]:
        return [column for column in self.columns if column.fills == part]

    @cached_property
    def _used_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.used)

    @cached_property
    def _widths(self) -> tuple[int, int, int]:
        return len(self.number_names), len(self.category_names), len(self.bag_columns)

    @cached_property
    def _is_all_numbers(self) -> bool:
        return all(isinstance(column, Number) for column in self.used)
