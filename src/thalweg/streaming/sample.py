"""The first pass: a bounded table from which the whole data's columns and target can be learned.

It holds a uniform sample, and besides that the rows that a sample could miss: two of each class and of
each category's levels, and each numeric column's least, greatest and first missing value.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from thalweg._base.checks import Array
from thalweg.streaming.ahead import read_ahead
from thalweg.streaming.source import Chunk, Source
from thalweg.tables._columns.number import is_plain, read_numbers
from thalweg.tables._frames import is_numeric, is_text
from thalweg.tables.chunks import Partition
from thalweg.tables.table import Table, quoted

SAMPLE_ROWS = 100_000
_SAMPLE_CELLS = 2_000_000
_LEAST_SAMPLE_ROWS = 2000
_MOST_LEVELS = 20_000
_MOST_NUMBER_LEVELS = 100  # Text such as 1, 2, 3+ may look numeric in most chunks and yet be a category.
_ROWS_A_LEVEL = 2  # A level seen once counts as too rare to learn from.
_VALIDATION_SHARE = 0.1
_LINES_A_FILE = 2**40


@dataclass(frozen=True, eq=False, repr=False)
class _Gathered(Table):
    """Rows of many files. Each of `lines` also holds the number of the row's partition."""

    places: tuple[tuple[int, str], ...] = ()

    def locate(self, row: int) -> str:
        number, line = divmod(int(self.lines[row]), _LINES_A_FILE)
        return f"{dict(self.places)[number]} {line}"


@dataclass(frozen=True, eq=False)
class Sample:
    table: _Gathered
    keys: Array
    rows: int
    """Usable rows in all the data."""
    unanswered: int
    crowded: frozenset[str]
    """Columns with too many levels to keep track of."""

    @classmethod
    def of_partitions(cls, source: Source, partitions: Iterable[tuple[int, Partition]]) -> "Sample | None":
        """None if the partitions have no rows."""
        parts: list[Sample] = []
        chunks = ((number, chunk) for number, each in partitions for chunk in source.chunks(each, number))
        limit = 1.0
        for number, chunk in read_ahead(chunks):
            part = cls._of_chunk(chunk, number, parts[-1].crowded if parts else frozenset())
            parts.append(part._thinned(source, limit))
            _require_alike(parts[0].table, part.table)
            if sum(len(each.table) for each in parts[1:]) > part.size // 2:
                parts = [cls._joined(source, parts)]
                limit = parts[0]._limit
        return cls.merge(source, *parts)

    @classmethod
    def merge(cls, source: Source, *samples: "Sample | None") -> "Sample | None":
        present = [sample for sample in samples if sample]
        return cls._joined(source, present) if present else None

    @property
    def size(self) -> int:
        """How many rows the uniform part has at most."""
        return min(SAMPLE_ROWS, max(_LEAST_SAMPLE_ROWS, _SAMPLE_CELLS // len(self.table.names)))

    @property
    def validation_limit(self) -> float:
        """Rows with keys below this are held out, unless there is validation data."""
        count = max(1, min(int(self.rows * _VALIDATION_SHARE), self.size // 2))
        return float(np.partition(self.keys, count)[count])

    @property
    def held_out(self) -> Table:
        return self.table.take(self.keys < self.validation_limit)

    @property
    def _limit(self) -> float:
        return float(np.partition(self.keys, self.size)[self.size]) if len(self.keys) > self.size else 1.0

    @classmethod
    def _of_chunk(cls, chunk: Chunk, number: int, crowded: frozenset[str]) -> "Sample":
        table = chunk.table
        gathered = _Gathered(
            table.names,
            table.to_polars().get_columns(),
            table.lines + number * _LINES_A_FILE,
            table.source,
            has_names=table.has_names,
            decimal_mark=table.decimal_mark,
            places=((number, f"{table.source}, {table.line_word}"),),
        )
        return cls(gathered, chunk.keys, len(table), chunk.unanswered, crowded)

    @classmethod
    def _joined(cls, source: Source, parts: Sequence["Sample"]) -> "Sample":
        first, tables = parts[0].table, [part.table for part in parts]
        marked = next((table for table in tables if table.decimal_mark), first)
        for table in tables:
            _require_alike(marked, table)
        frame = pl.concat([table.to_polars(first.names) for table in tables], how="vertical_relaxed")
        table = replace(
            first,
            cells=frame.get_columns(),
            lines=np.concatenate([table.lines for table in tables]),
            decimal_mark=marked.decimal_mark,
            places=tuple({origin for table in tables for origin in table.places}),
        )
        joined = cls(
            table,
            np.concatenate([part.keys for part in parts]),
            sum(part.rows for part in parts),
            sum(part.unanswered for part in parts),
            frozenset().union(*(part.crowded for part in parts)),
        )
        return joined._thinned(source, joined._limit)

    def _thinned(self, source: Source, limit: float) -> "Sample":
        """Only the rows with keys below `limit`, and those that show something that the others may not."""
        table, kept, crowded = self.table, self.keys < limit, set(self.crowded)
        if kept.all():
            return self
        targets = set(map(table.find, source.targets))
        kinds = {table.find(name): kind for name, kind in source.kinds.items()}
        for name in table.names:
            series = table.column(name)
            if kinds.get(name) == "ignore" or series.dtype.is_nested():
                continue
            numbers = _numbers(table, name, name in targets)
            if numbers is not None:
                kept[_extremes(numbers)] = True
            has_levels = name in targets or kinds.get(name) == "category" or numbers is None
            if name in crowded or not (has_levels or is_text(series)):
                continue
            if series.n_unique() > (_MOST_LEVELS if has_levels else _MOST_NUMBER_LEVELS):
                # Words that come later, in a column of numbers so far, will be refused when encoded.
                crowded.add(name)
                continue
            rank = pl.col("key").rank("ordinal").over("level")
            ranks = pl.DataFrame({"level": series, "key": self.keys}).select(rank).to_series()
            kept |= ranks.to_numpy() <= _ROWS_A_LEVEL
        # Text that is gathered would keep the whole chunk's buffers alive.
        frame = pl.DataFrame.deserialize(table.to_polars().filter(kept).serialize())
        table = replace(table, cells=frame.get_columns(), lines=table.lines[kept])
        return replace(self, table=table, keys=self.keys[kept], crowded=frozenset(crowded))


def require_enough(sample: Sample | None, source: Source, title: str) -> Sample:
    if sample is None or sample.rows < 2:
        raise ValueError(f"Training needs at least two rows with a {quoted(source.targets)} in {title}.")
    return replace(sample, table=replace(sample.table, source=title))


def _numbers(table: Table, name: str, is_target: bool) -> Array | None:
    """The column's values, if it is numeric."""
    series = table.column(name)
    if is_numeric(series) or series.dtype.is_temporal():
        return series.to_physical().cast(pl.Float64).to_numpy()
    if not (is_target or (is_text(series) and is_plain(table, name))):
        return None
    try:
        return read_numbers(table, name)
    except ValueError:
        return None


def _extremes(numbers: Array) -> list[int]:
    missing = np.isnan(numbers)
    if not missing.any():
        return [int(numbers.argmin()), int(numbers.argmax())]
    present = [] if missing.all() else [int(np.nanargmin(numbers)), int(np.nanargmax(numbers))]
    return [int(missing.argmax()), *present]


def _require_alike(first: Table, other: Table) -> None:
    fault = f"The columns of {first.title} and {other.title} disagree"
    for one, another in [(first, other), (other, first)]:
        if extra := [name for name in one.names if name not in another.positions]:
            raise ValueError(f"{fault}: only {one.title} has {quoted(extra)}.")
    if {first.decimal_mark, other.decimal_mark} == {".", ","}:
        raise ValueError(f"{fault}: one has decimal points and the other decimal commas.")
    for name in first.names:
        ours, theirs = first.column(name), other.column(name)
        try:
            if ours.dtype != theirs.dtype:
                pl.concat(
                    [ours.clear().to_frame(name), theirs.clear().to_frame(name)], how="vertical_relaxed"
                )
        except pl.exceptions.PolarsError:
            raise ValueError(f"{fault}: {name!r} holds {ours.dtype} and {theirs.dtype} cells.") from None
