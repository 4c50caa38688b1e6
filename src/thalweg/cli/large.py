"""Where `thalweg train` keeps its rows: in memory, streamed from files, or on a cluster."""

import contextlib
import os
from collections.abc import Iterator

from thalweg._base.resources import memory_bytes
from thalweg._model.backend import Backend
from thalweg._model.dataset import Roles
from thalweg._settings import Settings
from thalweg.cli.data import read_dataset
from thalweg.cli.request import Request
from thalweg.cli.terminal import say
from thalweg.streaming.local import Streamed
from thalweg.streaming.source import Source
from thalweg.tables.chunks import estimate_cells, is_chunked, source_name

_BYTES_A_CELL = 40  # As read, as a number and as features.
_MEMORY_SHARE = 0.5


@contextlib.contextmanager
def open_backend(request: Request, roles: Roles, settings: Settings) -> Iterator[Backend]:
    if not _is_streamed(request):
        yield Backend(read_dataset(request.data, roles, request.labels))
        return
    source = Source.of(roles, settings, settings.random_state)
    say(f"Reading {source_name(request.data)} to learn its columns")
    if request.scheduler is None:
        yield Streamed(request.data, source)
        return
    from thalweg.distributed import cluster, connect  # Dask is an extra.

    with connect(request.scheduler) as client:
        yield cluster.OnCluster(request.data, source, client)


def _is_streamed(request: Request) -> bool:
    is_needed = request.scheduler is not None or os.path.isdir(request.data)
    if request.scheduler is not None and request.stream is False:
        raise ValueError("Training with --scheduler is always streamed; omit --no-stream.")
    if request.stream or (is_needed and request.stream is None):
        if request.labels or request.validation_labels:
            raise ValueError(
                "Streamed data needs its target in a column, named by --target, not in --labels."
            )
        return True
    if request.stream is None and request.labels is None and _is_too_large(request.data):
        say(f"{request.data} may not fit in memory, so it is streamed.")
        return True
    return False


def _is_too_large(path: str) -> bool:
    return is_chunked(path) and _BYTES_A_CELL * estimate_cells(path) > _MEMORY_SHARE * memory_bytes()
