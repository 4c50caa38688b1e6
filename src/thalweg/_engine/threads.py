"""How many threads to use, and running work on them. No thread outlives the call that started it."""

import ctypes
import functools
import numbers
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from thalweg._base import resources

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_cpu_quota = functools.cache(resources.cpu_quota)


def cores() -> int:
    """The cores within this process's affinity and quota.

    Every count of threads comes from here, so a test can replace this function to pretend more cores.
    """
    return max(1, int(min(_allowed_cores(), _cpu_quota())))


def _allowed_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    if sys.platform == "win32":
        import psutil

        return len(psutil.Process().cpu_affinity())
    return (sys.platform == "darwin" and _performance_cores()) or os.cpu_count() or 1


def _performance_cores() -> int:
    """A Mac's fast cores, or 0 if it does not say. Every step would wait for a thread on a slow one."""
    count = ctypes.c_int(0)
    size = ctypes.c_size_t(ctypes.sizeof(count))
    ctypes.CDLL(None).sysctlbyname(
        b"hw.perflevel0.logicalcpu", ctypes.pointer(count), ctypes.pointer(size), None, ctypes.c_size_t(0)
    )
    return count.value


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


class ThreadTuner:
    """Finds out, by short trials, whether small steps run faster with the helper threads or without.

    That depends on how far apart the cores are and what else they are doing, which can change at any
    time. Either way the same tasks run, so the choice changes no result.
    """

    _TRIALS_APART = 30
    _LARGEST_LEAD = 8

    def __init__(self, trial_steps: int) -> None:
        self.alone = False
        """Whether the next steps are to run without the helpers."""
        self.steps_left = trial_steps
        """How many steps may run before the choice is made again."""
        self._trial_steps = trial_steps
        self._rates: dict[bool, float] = {}
        self._in_trial = False
        self._steps, self._seconds = 0, 0.0

    def record(self, steps: int, seconds: float) -> None:
        """Count steps that ran the way that `alone` asked."""
        self._steps += steps
        self._seconds += seconds
        self.steps_left -= steps
        if self.steps_left:
            return
        self._rates[self.alone] = self._steps / self._seconds
        self._steps, self._seconds = 0, 0.0
        self._in_trial = not self._in_trial
        if self._in_trial:
            self.alone = not self.alone
            self.steps_left = self._trial_steps
        else:
            self.alone = self._rates[True] > self._rates[False]
            # The more a trial of the slower way costs, the less often it is held.
            lead = min(max(self._rates.values()) / min(self._rates.values()), self._LARGEST_LEAD)
            self.steps_left = self._trial_steps * int(self._TRIALS_APART * lead)
