"""The usable rows of a partition, each with a random key that is the same in every pass."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from thalweg._base.checks import Array
from thalweg._model.dataset import Roles
from thalweg._settings import Settings
from thalweg.tables.chunks import Partition, Paths, list_files
from thalweg.tables.files import STANDARD_INPUT, source_name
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

    @classmethod
    def of(cls, roles: Roles, settings: Settings, seed: int) -> "Source":
        return cls(roles.targets, roles.weight, settings.column_kinds or {}, seed)

    def chunks(self, partition: Partition, number: int) -> Iterator[Chunk]:
        """Rows with no target, or of weight 0, are left out. `number` tells the partitions apart."""
        rng = np.random.default_rng([self.seed, 4, number])
        for table in partition.chunks():
            if not isinstance(table, Table):
                raise ValueError(f"{partition.path} holds images or labels, and only tables are streamed.")
            if not self.targets:
                raise ValueError(f"Name the column to predict. There are {quoted(table.names)}.")
            unanswered = self.unanswered(table)
            table = table.take(~unanswered) if unanswered.any() else table
            if self.weight is not None and len(table):
                table = table.take(read_weights(table, self.weight, is_whole=False) > 0)
            yield Chunk(table, rng.random(len(table)), int(unanswered.sum()))


def rereadable_files(data: Paths) -> list[str]:
    files = list_files(data)
    for path in files:
        if path == STANDARD_INPUT or (os.stat(path) and not os.path.isfile(path)):
            raise ValueError(f"Streaming reads the data twice, so save {source_name(path)} as a file first.")
    return files


def files_title(files: Sequence[str]) -> str:
    """What a message calls these files."""
    return files[0] if len(files) == 1 else f"the {len(files):,} files from {files[0]} on"
