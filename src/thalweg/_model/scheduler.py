"""Training members side by side, within the time there is."""

import concurrent.futures
import contextlib
import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from thalweg._engine.state import State
from thalweg._engine.threads import started_pool
from thalweg._model.checkpoint import Checkpoint
from thalweg._model.member import Member
from thalweg._training.fit import Fit
from thalweg._training.history import Epoch, History

_RETRIES = 3
_LEAST_EPOCHS_IN_A_HURRY = 8
_SECONDS_BETWEEN_REPORTS = 0.1


class Status(NamedTuple):
    done: float
    """From 0 to 1."""
    latest: Epoch | None


class Trained(NamedTuple):
    member: Member
    state: State
    history: History


class Scheduler:
    """`start(member, attempt)` makes a member's fit. What has been trained outlives an interruption."""

    def __init__(
        self,
        start: Callable[[Member, int], Fit],
        workers: int,
        may_retry: bool,
        checkpoint: Checkpoint | None,
    ) -> None:
        self._start, self._workers, self._checkpoint = start, workers, checkpoint
        self._retries = _RETRIES if may_retry else 0
        self.trained: dict[int, Trained] = {}
        self._running: dict[int, Fit] = {}
        self._deadline, self._seconds_an_epoch, self._is_cancelled = math.inf, 0.0, False
        self._latest: Epoch | None = None

    def run(self, members: Sequence[Member], seconds: float, report: Callable[[Status], None] | None) -> None:
        """Train them. `report` is called from this thread, several times a second."""
        self._deadline = time.monotonic() + seconds
        with started_pool(self._workers) as pool:
            try:
                waiting = {pool.submit(self._train, member, len(members)) for member in members}
                while waiting:
                    done, waiting = concurrent.futures.wait(
                        waiting, _SECONDS_BETWEEN_REPORTS, "FIRST_EXCEPTION"
                    )
                    for future in done:
                        future.result()
                    if report:
                        report(self._status(len(members)))
            finally:
                self._is_cancelled = True
                for fit in list(self._running.values()):
                    fit.cancel()

    def _train(self, member: Member, count: int) -> None:
        for attempt in range(self._retries):
            with contextlib.suppress(ArithmeticError):
                return self._attempt(member, count, attempt)
        return self._attempt(member, count, self._retries)

    def _attempt(self, member: Member, count: int, attempt: int) -> None:
        number, name, began = member.number, f"{member.number}.{attempt}", time.monotonic()
        needed = _LEAST_EPOCHS_IN_A_HURRY * self._seconds_an_epoch if number >= self._workers else 0
        if number and (self._is_cancelled or began + needed > self._deadline):
            return
        fair_end = began + (self._deadline - began) / math.ceil((count - number) / self._workers)
        self._running[number] = fit = self._start(member, attempt)
        fit.stop_at(self._deadline)
        if self._is_cancelled:
            fit.cancel()
        if self._checkpoint:
            self._checkpoint.restore(name, fit)
        resumed_at = len(fit.history)

        def after_epoch(epoch: Epoch) -> None:
            self._latest = epoch
            self._seconds_an_epoch = (time.monotonic() - began) / (epoch.number - resumed_at)
            if fair_end < math.inf and fit.history.stopped == "running":
                self._squeeze(fit, fair_end)
            if self._checkpoint:
                self._checkpoint.note(name, fit)

        fit.run(after_epoch)
        fit.state.forget_optimizer()
        self.trained[number] = Trained(member, fit.state, fit.history)
        del self._running[number]

    def _squeeze(self, fit: Fit, fair_end: float) -> None:
        """A schedule squeezed into the time there is ends far better than one cut off."""
        done, now = len(fit.history), time.monotonic()
        fair = max(done + (fair_end - now) / self._seconds_an_epoch, _LEAST_EPOCHS_IN_A_HURRY)
        possible = done + (self._deadline - now) / self._seconds_an_epoch
        fit.plan_epochs(int(max(done + 1, min(fit.plan.epochs, fair, possible))))

    def _status(self, count: int) -> Status:
        running = sum(len(fit.history) / fit.history.planned_epochs for fit in list(self._running.values()))
        return Status(min(1, (len(self.trained) + running) / count), self._latest)
