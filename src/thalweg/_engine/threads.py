"""How many threads to use, and running work on them. No thread outlives the call that started it."""

import functools
import math
import numbers
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def quota(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> float:
    """The cores' worth of time that this process's control groups allow, of version 1 or 2."""
    least = math.inf
    for line in _read(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        for part in [Path(group), *Path(group).parents]:
            folder = root / controllers / part.relative_to("/")
            words = " ".join(
                _read(folder / name) for name in ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
            ).split()
            if len(words) == 2 and words[0].isdigit():
                least = min(least, int(words[0]) / int(words[1]))
    return least


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


_own_quota = functools.cache(quota)


def cores() -> int:
    """The cores within this process's affinity and quota."""
    affinity = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return max(1, int(min(affinity, _own_quota())))


def check_jobs(n_jobs: int | None) -> int | None:
    if n_jobs is None:
        return None
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, numbers.Integral) or not n_jobs:
        raise ValueError(
            "n_jobs must be a number of threads, -1 for every core, or None to choose automatically; "
            f"got {n_jobs!r}."
        )
    return int(n_jobs)


def thread_count(n_jobs: int | None, useful: int) -> int:
    """None: as many as are `useful` and the usual variables allow. Negative: counted back from all cores."""
    if n_jobs is not None:
        return min(n_jobs, cores()) if n_jobs > 0 else max(1, cores() + 1 + n_jobs)
    if useful <= 1:
        return 1
    settings = (os.environ.get(name, "").split(",")[0].strip() for name in _THREAD_VARIABLES)
    limits = [int(setting) for setting in settings if setting.isdigit() and int(setting)]
    return min(useful, cores(), *limits)


def started_pool(threads: int) -> ThreadPoolExecutor:
    """A pool loses track of a thread if Ctrl-C comes as it starts, so all start before any has work."""
    pool, all_started = ThreadPoolExecutor(threads, "thalweg"), threading.Event()
    try:
        for _ in range(threads):
            pool.submit(all_started.wait)
    finally:
        all_started.set()
    return pool


class Pace:
    """Finds out, by short trials, whether small steps run faster with the helper threads or without.

    That depends on how far apart the cores are and what else they are doing, which can change at any
    time. Either way the same tasks run, so the choice changes no result.
    """

    _TRIALS_APART = 30

    def __init__(self, trial_steps: int) -> None:
        self.alone, self._trial_steps = False, trial_steps
        self.steps_left = trial_steps
        self._rates: dict[bool, float] = {}
        self._in_trial, self._steps, self._seconds = False, 0, 0.0

    def record(self, steps: int, seconds: float) -> None:
        self._steps, self._seconds = self._steps + steps, self._seconds + seconds
        self.steps_left -= steps
        if self.steps_left:
            return
        self._rates[self.alone] = self._steps / self._seconds
        self._in_trial, self._steps, self._seconds = not self._in_trial, 0, 0.0
        self.alone = not self.alone if self._in_trial else self._rates[True] > self._rates[False]
        lead = max(self._rates.values()) / min(self._rates.values())  # A dearer trial is held less often.
        self.steps_left = self._trial_steps * (
            1 if self._in_trial else int(self._TRIALS_APART * min(lead, 8))
        )
