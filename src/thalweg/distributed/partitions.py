"""Files, or frames that the workers hold, as runs of rows that tasks can read."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from dask.delayed import Delayed

import distributed
from thalweg.distributed.connection import Client, Future, gather, require_same_version, slots
from thalweg.streaming.source import files_title, require_rereadable
from thalweg.tables._options import GUESS, ReadOptions
from thalweg.tables.chunks import Partition, as_paths, chunk_rows, estimate_cells
from thalweg.tables.table import Table, as_table

_PARTITION_CELLS = 2**23


@dataclass(frozen=True, eq=False)
class _Frame:
    """Reads like a file's `Partition`."""

    path: str
    frame: Any

    def chunks(self) -> Iterator[Table]:
        table = replace(as_table(self.frame), source=self.path)
        size = chunk_rows(len(table.names))
        for start in range(0, len(table), size):
            yield table.between(start, start + size)


def find_partitions(
    client: Client, data: Any, options: ReadOptions = GUESS
) -> tuple[list[Partition | Future], str]:
    """The partitions of files, of a Dask data frame or of a list of Dask's frames, and a title for them."""
    parts = list(data.to_delayed()) if hasattr(data, "to_delayed") else data
    if isinstance(parts, list | tuple) and parts and isinstance(parts[0], Delayed | distributed.Future):
        require_same_version(client)
        frames = enumerate(client.compute(list(parts)))
        held = [client.submit(_Frame, f"partition {number}", frame, pure=False) for number, frame in frames]
        return held, "the data"
    paths = [os.path.abspath(path) for path in as_paths(data)]
    # A worker looks for the files, as this machine need not have them.
    [found] = gather(client, [client.submit(_split, paths, options, len(slots(client)), pure=False)])
    return found, files_title(list(dict.fromkeys(partition.path for partition in found)))


def _split(paths: list[str], options: ReadOptions, slot_count: int) -> list[Partition]:
    try:
        require_rereadable(files := Partition.find(paths, options))
    except FileNotFoundError as error:
        advice = "No such file on a worker; every worker must see the data at this path"
        raise FileNotFoundError(error.errno, advice, error.filename) from None
    cells = min(_PARTITION_CELLS, sum(estimate_cells(file.path) for file in files) // slot_count + 1)
    return [partition for file in files for partition in file.split(cells)]
