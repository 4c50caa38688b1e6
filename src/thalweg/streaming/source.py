"""The usable rows of a partition, each with a random key that is the same in every pass."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from thalweg._base.checks import Array
from thalweg._model.dataset import Roles
from thalweg._settings import Settings
from thalweg.tables._frames import is_text
from thalweg.tables.chunks import STANDARD_INPUT, Partition, Paths, source_name
from thalweg.tables.table import Table, quoted
from thalweg.tables.target import read_weights


class Chunk(NamedTuple):
    table: Table
    keys: Array
    """Uniform from 0 to 1. The rows with the lowest are the sample, and the very lowest are held out."""
    unanswered: int


@dataclass(frozen=True)
class Source(Roles):
    """What the columns are for, and the seed of the keys."""

    kinds: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0
    target_counts: Mapping[str, Counter[Any]] | None = None
    """How often the whole data has each label, once the first pass has counted."""

    @classmethod
    def of(cls, roles: Roles, settings: Settings, seed: int) -> "Source":
        return cls(roles.targets, roles.weight, settings.column_kinds or {}, seed, reading=roles.reading)

    def chunks(self, partition: Partition, number: int) -> Iterator[Chunk]:
        """Rows with no target, or of weight 0, are left out. `number` tells the partitions apart."""
        rng = np.random.default_rng([self.seed, 4, number])
        for table in partition.chunks():
            if not isinstance(table, Table):
                raise ValueError(f"{partition.path} holds images or labels, and only tables are streamed.")
            if not self.targets:
                raise ValueError(f"Name the column to predict. There are {quoted(table.names)}.")
            counted = replace(table, whole_counts=self.target_counts or {})
            unanswered = self.unanswered(table) if len(self.targets) > 1 else self._gaps(counted)
            kept = ~unanswered
            if self.weight is not None and kept.any():
                kept[kept] = (
                    read_weights(table.only([self.weight]).take(kept), self.weight, is_whole=False) > 0
                )
            keys = rng.random(len(table))[kept]
            yield Chunk(counted if kept.all() else counted.take(kept), keys, int(unanswered.sum()))

    def partitions(self, data: Paths) -> list[Partition]:
        """One for each file."""
        partitions = Partition.find(data, self.reading)
        require_rereadable(partitions)
        return partitions

    def _gaps(self, table: Table) -> Array:
        """In the first pass NA stays, as it may yet be a class."""
        series = table.column(self.targets[0])
        if self.target_counts is None and is_text(series):
            return series.is_null().to_numpy()
        return self.unanswered(table)


def require_rereadable(partitions: Sequence[Partition]) -> None:
    for path in (partition.path for partition in partitions):
        if path == STANDARD_INPUT or (os.stat(path) and not os.path.isfile(path)):
            raise ValueError(f"Streaming reads the data twice, so save {source_name(path)} as a file first.")


def files_title(files: Sequence[str]) -> str:
    """What a message calls these files."""
    return files[0] if len(files) == 1 else f"the {len(files):,} files from {files[0]} on"
