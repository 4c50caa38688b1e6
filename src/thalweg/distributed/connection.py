"""Reaching a scheduler, and what its workers offer."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import distributed
from thalweg.streaming.source import rereadable_files
from thalweg.tables.chunks import Partition, Paths, as_paths, estimate_cells

Client = Any
"""A `distributed.Client`, most of whose methods have no annotations."""
Future = Any

_PARTITION_CELLS = 2**23
_SECONDS_FOR_A_WORKER = 30


@contextlib.contextmanager
def connect(address: str, timeout: float = 10) -> Iterator[Client]:
    """A client of the scheduler at `address`, such as tcp://10.0.0.5:8786."""
    open_client: Any = distributed.Client
    try:
        client = open_client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"No Dask scheduler answers at {address}. Check the address, and that `dask scheduler` "
            f"is running there. ({error})"
        ) from None
    with client:
        yield client


def slots(client: Client) -> list[str]:
    """A worker's address for each of its threads. Every task of ours keeps to one thread."""
    try:
        client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
    except TimeoutError:
        raise ConnectionError("The Dask scheduler has no workers. Start some with `dask worker`.") from None
    return [address for address, threads in sorted(client.nthreads().items()) for _ in range(threads)]


def find_partitions(client: Client, data: Paths) -> list[Partition]:
    """A worker looks for the files, as this machine need not have them."""
    paths = [os.path.abspath(path) for path in as_paths(data)]
    found = client.submit(_split, paths, len(slots(client)), pure=False)
    return list(found.result())


def _split(paths: list[str], slot_count: int) -> list[Partition]:
    try:
        files = rereadable_files(paths)
    except FileNotFoundError as error:
        advice = "No such file on a worker; every worker must see the data at this path"
        raise FileNotFoundError(error.errno, advice, error.filename) from None
    cells = min(_PARTITION_CELLS, sum(map(estimate_cells, files)) // slot_count + 1)
    return [partition for path in files for partition in Partition.split(path, cells)]
