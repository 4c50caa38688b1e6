"""`thalweg train` on data that is streamed, here or on a cluster."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

from thalweg.cli.request import Request
from thalweg.cli.terminal import say
from thalweg.streaming.local import Local
from thalweg.streaming.survey import Backend
from thalweg.tables.chunks import estimate_cells, is_chunked

_BYTES_A_CELL = 40  # As read, as a number and as features.
_MEMORY_SHARE = 0.5
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@contextlib.contextmanager
def backend_for(request: Request) -> Iterator[Backend | None]:
    """None if the data is to be held in memory."""
    is_needed = request.scheduler is not None or os.path.isdir(request.data)
    if is_needed and request.stream is False:
        raise ValueError("A folder, or training with --scheduler, is always streamed; omit --no-stream.")
    if (is_needed or request.stream) and (request.labels or request.validation_labels):
        raise ValueError("Streamed data needs its target in a column, named by --target, not in --labels.")
    if request.scheduler is not None:
        from thalweg.distributed import Cluster, connect

        with connect(request.scheduler) as client:
            yield Cluster(client)
    elif is_needed or request.stream:
        yield Local()
    elif request.stream is None and request.labels is None and _is_too_large(request.data):
        say(f"{request.data} may not fit in memory, so it is streamed.")
        yield Local()
    else:
        yield None


def _is_too_large(path: str) -> bool:
    return is_chunked(path) and _BYTES_A_CELL * estimate_cells(path) > _MEMORY_SHARE * memory_bytes()


def memory_bytes() -> float:
    """The machine's memory, or a container's share of it."""
    limits = [math.inf]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(ValueError, OSError):
            limits.append(int(Path(path).read_text()))
    return min(limits)
