"""The first pass: a bounded table from which the whole data's columns and target can be learned.

It holds a uniform sample, the rows that a sample could miss (each kind of column says which), and how often
the whole data holds each level of its categories and of its target.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from thalweg._base.checks import Array
from thalweg.streaming.ahead import read_ahead
from thalweg.streaming.source import Source
from thalweg.tables._cells import is_blank
from thalweg.tables._columns.base import Column
from thalweg.tables._columns.category import Category
from thalweg.tables._columns.identifiers import is_named_as_group
from thalweg.tables._columns.kinds import KINDS, guess_kind
from thalweg.tables._frames import is_text
from thalweg.tables._join import join, numbered, require_alike
from thalweg.tables.chunks import Partition
from thalweg.tables.table import Table, quoted
from thalweg.tables.target import missing_targets

SAMPLE_ROWS = 100_000
_SAMPLE_CELLS = 2_000_000
_LEAST_SAMPLE_ROWS = 2000
_MOST_COUNTED_LEVELS, _MOST_COUNTED_CHARACTERS = 500_000, 2**25
_MOST_NUMBER_LEVELS = 100  # Text such as 1, 2, 3+ may look numeric in most chunks and yet be a category.
_MOST_SHOWN_LEVELS = 20_000
_ROWS_A_LEVEL = 2  # A class needs a row to train on and one to be judged by.

_Counts = dict[str, Counter[Any] | None]
"""By column; None once it has had too many levels to count."""


@dataclass(frozen=True, eq=False)
class Sample:
    source: Source
    """After `require_enough`, the one for the second pass."""
    table: Table
    keys: Array
    rows: int
    """Usable rows in all the data."""
    unanswered: int
    counts: _Counts
    blanks: Counter[Any]
    """Rows whose target is NA or the like, which only the whole data shows to be a gap or a class."""

    @classmethod
    def of_partitions(cls, source: Source, partitions: Iterable[tuple[int, Partition]]) -> "Sample | None":
        """None if the partitions have no rows."""
        parts: list[Sample] = []
        chunks = ((number, chunk) for number, each in partitions for chunk in source.chunks(each, number))
        limit = 1.0
        for number, (table, keys, unanswered) in read_ahead(chunks):
            table = numbered(table, number)
            counts = _count_levels(source, table, parts[0].counts if parts else {})
            part = cls(source, table, keys, len(table), unanswered, counts, _count_blanks(source, table))
            parts.append(part._thinned(limit))
            require_alike(parts[0].table, part.table)
            if len(parts) > 8 or sum(len(each.table) for each in parts[1:]) > part.size // 2:
                parts = [cls._joined(parts)]
                limit = parts[0]._limit
        return cls.merge(source, *parts)

    @classmethod
    def merge(cls, source: Source, *samples: "Sample | None") -> "Sample | None":
        present = [sample for sample in samples if sample]
        return cls._joined(present) if present else None

    @property
    def size(self) -> int:
        """How many rows the uniform part has at most."""
        return min(SAMPLE_ROWS, max(_LEAST_SAMPLE_ROWS, _SAMPLE_CELLS // len(self.table.names)))

    @property
    def _limit(self) -> float:
        return float(np.partition(self.keys, self.size)[self.size]) if len(self.keys) > self.size else 1.0

    @classmethod
    def _joined(cls, parts: Sequence["Sample"]) -> "Sample":
        table = join([part.table for part in parts])
        joined = cls(
            parts[0].source,
            table,
            np.concatenate([part.keys for part in parts]),
            sum(part.rows for part in parts),
            sum(part.unanswered for part in parts),
            {name: _added([part.counts[name] for part in parts]) for name in table.names},
            sum((part.blanks for part in parts), Counter()),
        )
        return joined._thinned(joined._limit)

    def _thinned(self, limit: float) -> "Sample":
        """Only the rows with keys below `limit`, and those that show something that the others may not."""
        table, kept = self.table, self.keys < limit
        if kept.all():
            return self
        targets = set(map(table.find, self.source.targets))
        for name, kind in _kinds(self.source, table).items():
            kept[kind.telling_rows(table, name)] = True
            counts = self.counts[name]
            if (kind is Category or name in targets) and counts and len(counts) <= _MOST_SHOWN_LEVELS:
                rank = pl.col("key").rank("ordinal").over("level")
                levels = pl.DataFrame({"level": table.distinct(name).positions, "key": self.keys})
                kept |= levels.select(rank).to_series().to_numpy() <= _ROWS_A_LEVEL
        # Text that is gathered would keep the whole chunk's buffers alive.
        frame = pl.DataFrame({str(at): table.stored(name) for at, name in enumerate(table.names)})
        frame = pl.DataFrame.deserialize(frame.filter(kept).serialize())
        table = replace(table, cells=frame.get_columns(), lines=table.lines[kept])
        return replace(self, table=table, keys=self.keys[kept])


def require_enough(sample: Sample | None, source: Source, title: str) -> Sample:
    """The finished sample, once what needed the whole data is decided."""
    if sample is not None and sample.rows:
        counts = {name: each for name, each in sample.counts.items() if each}
        sample = _without_gaps(
            replace(sample, table=replace(sample.table, source=title, whole_counts=counts))
        )
    if sample is None or sample.rows < 2:
        raise ValueError(f"Training needs at least two rows with a {quoted(source.targets)} in {title}.")
    return sample


def _without_gaps(sample: Sample) -> Sample:
    """Settle the target's spellings once, for the sample and for every chunk of the second pass."""
    table = sample.table
    names = [name for name in map(table.find, sample.source.targets) if is_text(table.column(name))]
    # With too many spellings to count, the target is numbers, and a few of them show that.
    spellings = {
        name: sample.counts[name] or Counter(dict(table.counts(name).most_common(100))) for name in names
    }
    sample = replace(sample, source=replace(sample.source, target_counts=spellings))
    if not sample.blanks:
        return sample
    [name] = names
    blanks = Table(
        (name,), [pl.Series([*sample.blanks])], np.arange(len(sample.blanks)), whole_counts=spellings
    )
    gaps = int(np.dot(missing_targets(blanks, name), [*sample.blanks.values()]))
    kept = ~missing_targets(replace(table, whole_counts=spellings), name)
    rows, unanswered = sample.rows - gaps, sample.unanswered + gaps
    return replace(sample, table=table.take(kept), keys=sample.keys[kept], rows=rows, unanswered=unanswered)


def _kinds(source: Source, table: Table) -> dict[str, type[Column]]:
    """As far as these rows tell. A kind that does not exist is refused later."""
    asked = {table.find(name): KINDS.get(kind) for name, kind in source.kinds.items()}
    return {
        name: asked.get(name) or table.remembered(("kind", name), partial(guess_kind, table, name))
        for name in table.names
    }


def _count_levels(source: Source, table: Table, so_far: _Counts) -> _Counts:
    counts: _Counts = dict.fromkeys(table.names)
    targets = set(map(table.find, source.targets))
    for name, kind in _kinds(source, table).items():
        most = _MOST_NUMBER_LEVELS if is_text(table.column(name)) else 0
        if kind is Category or is_named_as_group(name):
            most = _MOST_COUNTED_LEVELS
        elif name in targets:
            most = _MOST_SHOWN_LEVELS
        if not (most and kind.fills) or so_far.get(name, True) is None or table.is_nested(name):
            continue
        # The first rows of most columns of numbers already have too many.
        if table.column(name).head(2 * most).n_unique() <= most and len(table.counts(name)) <= most:
            texts = {cell if cell is None else str(cell): rows for cell, rows in table.counts(name).items()}
            counts[name] = _added([Counter(texts)])
    return counts


def _added(parts: Sequence[Counter[Any] | None]) -> Counter[Any] | None:
    total: Counter[Any] = Counter()
    for part in parts:
        if part is None:
            return None
        total.update(part)
    is_small = (
        len(total) <= _MOST_COUNTED_LEVELS and sum(map(len, filter(None, total))) <= _MOST_COUNTED_CHARACTERS
    )
    return total if is_small else None


def _count_blanks(source: Source, table: Table) -> Counter[Any]:
    if len(source.targets) > 1 or not is_text(series := table.column(source.targets[0])):
        return Counter()
    words = series.filter(~series.cast(pl.String).cast(pl.Float64, strict=False).is_finite().fill_null(False))
    return Counter({cell: rows for cell, rows in Counter(words.to_list()).items() if is_blank(cell)})
