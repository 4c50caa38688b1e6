"""The memory and processor time that this process may use.

psutil reports the whole machine, and joblib reads only the root control group. A systemd service or a
batch job is limited by a group of its own, so the groups are read here.
"""

import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_GROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def memory_bytes() -> int:
    """The machine's memory, or the share that a container, service or batch job is limited to."""
    import psutil

    limits = [limit for (limit,) in _limits("memory", "memory.max", "memory.limit_in_bytes")]
    return min([psutil.virtual_memory().total, *limits])


def cpu_quota() -> float:
    """The cores' worth of time that this process may use; infinite with no quota."""
    limits = _limits("cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min((quota / period for quota, period in limits), default=math.inf)


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in `files`, for each group that sets a limit, from the process's own up to the root."""
    for line in _read(_MEMBERSHIP).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:  # Version 2 has one tree for all controllers.
            tree = _GROUPS
        elif controller in controllers.split(","):  # A shared tree is linked under each of their names.
            tree = _GROUPS / controller
        else:
            continue
        own = PurePosixPath(group.lstrip("/"))
        for folder in [own, *own.parents]:
            words = [word for name in files for word in _read(tree / folder / name).split()]
            if words and all(word.isdigit() for word in words):  # No limit is "max" or -1.
                yield [int(word) for word in words]


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="surrogateescape")
    except OSError:
        return ""
