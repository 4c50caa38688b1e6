"""Training members side by side, in stages, within the time there is."""

import concurrent.futures
import contextlib
import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from thalweg._engine import threads
from thalweg._model.members.checkpoint import Checkpoint
from thalweg._model.members.judge import Judge
from thalweg._model.members.member import Member
from thalweg._training.fit import Fit
from thalweg._training.history import Epoch

_RETRIES = 3
_LEAST_EPOCHS_IN_A_HURRY = 8
_SECONDS_BETWEEN_REPORTS = 0.1


class Status(NamedTuple):
    done: float
    """From 0 to 1."""
    networks: int
    """How many have finished."""
    lowest_loss: float | None
    """The lowest validation loss of any network so far. The latest would jump about, as members differ."""


class Share(NamedTuple):
    """What a member gets of the machine."""

    threads: int
    side_by_side: int


class Stage(NamedTuple):
    members: Sequence[Member]
    start: Callable[[Member, int, Share], tuple[Fit, Judge | None]]
    """Makes the fit of a member's first attempt, or of a later and slower one."""
    keep: Callable[[Member, Fit, Judge | None], None]
    """Is given each fit that has ended, even if it was cut short."""
    is_needed: bool
    """Its first member trains even if the time is up."""


def share_cores(cores: int, members: int) -> list[int]:
    """The threads of each member, so that no core idles: also in a last wave of fewer members than cores."""
    full_waves, left = divmod(members, cores)
    return [1] * (full_waves * cores) + [cores // left + (place < cores % left) for place in range(left)]


class Scheduler:
    def __init__(
        self,
        cores: int,
        seconds: float,
        may_retry: bool,
        checkpoint: Checkpoint | None,
        report: Callable[[Status], None] | None,
    ) -> None:
        """`report` is called from the thread that calls `run`, several times a second."""
        self._cores, self._checkpoint, self._report = cores, checkpoint, report
        self._retries = _RETRIES if may_retry else 0
        self._began, self._seconds = time.monotonic(), seconds
        self._running: dict[int, Fit] = {}
        self._stage_end, self._seconds_an_epoch, self._is_cancelled = math.inf, 0.0, False
        self._done, self._finished, self._lowest_loss = 0.0, 0, math.inf

    @property
    def time_spent(self) -> float:
        """As a share of the time limit."""
        return (time.monotonic() - self._began) / self._seconds

    def run(self, stage: Stage, share: float) -> None:
        """Train the stage's members in this share of the time, and of the progress, that is left."""
        now, progress = time.monotonic(), share * (1 - self._done)
        self._stage_end = now + share * (self._began + self._seconds - now)
        if self._cores == 1 and self._report is None:
            for place in range(len(stage.members)):
                self._train(stage, place, Share(1, 1))
        else:
            self._run_in_threads(stage, progress)
        self._done += progress

    def _run_in_threads(self, stage: Stage, progress: float) -> None:
        count = len(stage.members)
        workers = min(count, self._cores)
        with threads.started_pool(max(1, workers)) as pool:
            try:
                shares = (Share(each, workers) for each in share_cores(self._cores, count))
                waiting = {pool.submit(self._train, stage, place, each) for place, each in enumerate(shares)}
                while waiting:
                    ended, waiting = concurrent.futures.wait(
                        waiting, _SECONDS_BETWEEN_REPORTS, "FIRST_EXCEPTION"
                    )
                    for future in ended:
                        future.result()
                    trained = count - len(waiting) + sum(fit.done for fit in list(self._running.values()))
                    self._tell(self._done + progress * min(1, trained / count))
            except BaseException:
                self._is_cancelled = True
                for fit in list(self._running.values()):
                    fit.cancel()
                raise

    def close(self) -> None:
        self._tell(1.0)

    def _tell(self, done: float) -> None:
        if self._report:
            self._report(
                Status(done, self._finished, self._lowest_loss if self._lowest_loss < math.inf else None)
            )

    def _train(self, stage: Stage, place: int, share: Share) -> None:
        for attempt in range(self._retries):
            with contextlib.suppress(ArithmeticError):
                return self._attempt(stage, place, share, attempt)
        return self._attempt(stage, place, share, self._retries)

    def _attempt(self, stage: Stage, place: int, share: Share, attempt: int) -> None:
        member, began = stage.members[place], time.monotonic()
        needed = _LEAST_EPOCHS_IN_A_HURRY * self._seconds_an_epoch if place >= share.side_by_side else 0
        if (self._is_cancelled or began + needed > self._stage_end) and (place or not stage.is_needed):
            return
        waves_left = math.ceil((len(stage.members) - place) / share.side_by_side)
        fair_end, name = began + (self._stage_end - began) / waves_left, f"{member.number}.{attempt}"
        fit, judge = stage.start(member, attempt, share)
        self._running[member.number] = fit
        fit.stop_at(self._began + self._seconds)
        if self._is_cancelled:
            fit.cancel()
        if self._checkpoint:
            self._checkpoint.restore(name, fit, judge)
        resumed_at = len(fit.history)

        def after_epoch(epoch: Epoch) -> None:
            if epoch.validation_loss is not None:
                self._lowest_loss = min(self._lowest_loss, epoch.validation_loss)
            self._seconds_an_epoch = (time.monotonic() - began) / (epoch.number - resumed_at)
            if fair_end < math.inf and fit.history.stopped == "running":
                self._squeeze(fit, fair_end)
            if self._checkpoint:
                self._checkpoint.note(name, fit, judge)

        try:
            fit.run(after_epoch)
        except BaseException as error:
            if not isinstance(error, ArithmeticError) and fit.history.best_epoch:
                stage.keep(member, fit, judge)  # A lost cluster must not cost what has been learned.
            raise
        finally:
            del self._running[member.number]
        stage.keep(member, fit, judge)
        self._finished += 1

    def _squeeze(self, fit: Fit, fair_end: float) -> None:
        """A schedule squeezed into the time there is ends far better than one cut off."""
        done, now = len(fit.history), time.monotonic()
        fair = max(done + (fair_end - now) / self._seconds_an_epoch, _LEAST_EPOCHS_IN_A_HURRY)
        possible = done + (self._began + self._seconds - now) / self._seconds_an_epoch
        fit.plan_epochs(int(max(done + 1, min(fit.plan.epochs, fair, possible))))
