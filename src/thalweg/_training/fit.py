"""A fit in plain Python: epochs, validation, stopping and keeping the best weights."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from thalweg._base import checks
from thalweg._engine.data import Examples, SparseRows, all_finite
from thalweg._engine.measure import LossMeter, validation_meter
from thalweg._engine.state import State
from thalweg._engine.trainer import Progress, Trainer
from thalweg._training.history import Epoch, History
from thalweg.losses import Custom, Loss
from thalweg.optimizers import Optimizer
from thalweg.schedules import Cosine

_RUNAWAY = 1e4
"""A loss this many times worse than both the start and an all-zero output has diverged."""
_SUSPECT_WEIGHT = 30.0
_EPOCHS_TO_AVERAGE_IN_FULL = 32


class DivergenceError(ArithmeticError):
    """The loss ran away or stopped being finite."""


@dataclass(frozen=True)
class Plan:
    epochs: int
    batch_size: int
    learning_rate: float
    optimizer: Optimizer
    schedule: Cosine
    weight_decay: float = 0.0
    dropout: float = 0.0
    shuffle: bool = True
    patience: int | None = None
    keep_best: bool = False
    time_limit: float | None = None
    n_jobs: int | None = None
    bfloat16: bool = False
    averaging: float = 0.0
    """Validate and keep a running mean of the epochs' weights, of which each epoch leaves this share."""

    def __post_init__(self) -> None:
        checks.whole_number("epochs", self.epochs)
        checks.whole_number("batch_size", self.batch_size)
        checks.number("learning_rate", self.learning_rate, positive=True)
        checks.number("weight_decay", self.weight_decay)
        checks.number("dropout", self.dropout, below=1)
        if self.patience is not None:
            checks.whole_number("patience", self.patience)
        if self.time_limit is not None:
            checks.number("time_limit", self.time_limit, positive=True)


class Feed:
    """Takes a fit through an epoch's rows. These are the fit's own examples, unless a subclass has others."""

    def batches(self, fit: "Fit") -> int:
        """The steps in an epoch."""
        return fit.trainer.batches

    def epoch(self, fit: "Fit", number: int, first_step: int) -> Iterator[Progress]:
        """Step `fit.state`'s parameters, pausing now and then. `number` counts from 0."""
        if fit.plan.shuffle:
            fit.trainer.shuffle(fit.state.seed, number)
        return fit.trainer.run(first_step)


class Fit:
    """One run of training on checked examples. It changes `state` in place.

    With a `feed` of other rows, `examples` is a sample of them, by which divergence is judged.
    """

    def __init__(
        self,
        state: State,
        loss: Loss,
        plan: Plan,
        examples: Examples,
        validation: Examples | None,
        feed: Feed | None = None,
    ) -> None:
        self.state, self.plan, self.history = state, plan, History(int(plan.epochs))
        self._loss, self._examples, self._feed = loss, examples, feed or Feed()
        self.judged = state.copy() if plan.averaging else state
        self._meter = validation and validation_meter(self.judged, loss, validation, plan.n_jobs)
        self.trainer = trainer = Trainer(
            state.architecture,
            state.parameters,
            state.moments_for(plan.optimizer.family),
            loss,
            plan.optimizer,
            min(int(plan.batch_size), len(examples)),
            n_jobs=plan.n_jobs,
            bfloat16=plan.bfloat16,
            sparse=isinstance(examples.x, SparseRows),
        )
        trainer.bind(examples)
        trainer.set_dropout(plan.dropout)
        self._first_step = state.steps
        self.plan_epochs(int(plan.epochs))
        trainer.job.set(weight_decay=plan.weight_decay, seed=state.seed)
        self.kept = state.copy()
        """The state to fall back on: the best epoch's if that is being kept, or else the first."""
        self._tolerated, self._began = _RUNAWAY, time.monotonic()
        self.deadline = self._began + (plan.time_limit or math.inf)
        """Another thread may bring this forward to stop the fit."""

    def plan_epochs(self, epochs: int) -> None:
        """Stretch the schedule over this many epochs, counted from the start of the fit."""
        self.history.planned_epochs, steps = epochs, epochs * self._feed.batches(self)
        self.trainer.job.set(
            course=self.plan.schedule.course(self.plan.learning_rate, self._first_step, steps)
        )

    def run(self, callback: Callable[[Epoch], object] | None = None) -> History:
        history = self.history
        try:
            with self.trainer:
                while history.stopped == "running":
                    self._epoch()
                    if callback and callback(history.epochs[-1]) in (True,) and history.stopped == "running":
                        history.stopped = "callback"
        except DivergenceError:
            history.stopped = "diverged"
            raise
        finally:
            if history.stopped == "running":
                history.stopped = "interrupted"
            if history.stopped == "diverged" or (self.plan.keep_best and history.best_epoch):
                self.state.take(self.kept)
        return history

    def _epoch(self) -> None:
        state, plan, history = self.state, self.plan, self.history
        first_step, out_of_time = state.steps, False
        state.epochs += 1
        for progress in self._feed.epoch(self, state.epochs - 1, first_step):
            state.steps = first_step + progress.steps
            self._check(progress.loss, progress.penalty)
            if out_of_time := time.monotonic() >= self.deadline:
                break
        number = len(history.epochs) + 1
        is_last = number >= history.planned_epochs and progress.steps == self._feed.batches(self)
        if not all_finite(state.parameters):
            raise self._divergence("the weights stopped being finite")
        if (is_last or out_of_time) and max(
            state.parameters.max(), -state.parameters.min()
        ) > _SUSPECT_WEIGHT:
            self._check(self._measure(state))  # No later batch will show what the last step did.
        if plan.averaging:
            # In a short fit each epoch is a long way on, and the mean must not lag behind.
            left = plan.averaging ** max(1, _EPOCHS_TO_AVERAGE_IN_FULL / history.planned_epochs)
            self.judged.parameters += (1 - left) * (state.parameters - self.judged.parameters)
        validation_loss = self._validate(number) if self._meter else None
        seconds = time.monotonic() - self._began
        history.epochs.append(Epoch(number, progress.loss, progress.penalty, validation_loss, seconds))
        if is_last:
            history.stopped = "epochs"
        elif out_of_time:
            history.stopped = "time_limit"
        elif plan.patience and number - (history.best_epoch or 0) >= plan.patience:
            history.stopped = "patience"

    def _validate(self, number: int) -> float:
        """The validation loss after epoch `number`, whose weights are kept if it is the best."""
        assert self._meter
        loss, history = self._meter(), self.history
        if not math.isfinite(loss):
            self._check(self._measure(self.state))
            raise OverflowError(f"The validation loss is not finite. {self._advice('x_val and y_val')}")
        lowest: Any = (
            history.epochs[history.best_epoch - 1].validation_loss if history.best_epoch else math.inf
        )
        if loss < lowest:
            if self.plan.keep_best:
                self.kept.take(self.judged)
            history.best_epoch = number
        return loss

    def _check(self, loss: float, penalty: float = 0.0) -> None:
        """Raise if training has diverged. A large loss alone is no proof: the targets may be large."""
        if loss <= self._tolerated and math.isfinite(loss + penalty):
            return
        start = self._measure(self.kept)
        if not math.isfinite(start):
            self.state.take(self.kept)
            raise OverflowError(f"The loss is not finite even before training. {self._advice('x and y')}")
        if not math.isfinite(loss + penalty):
            raise self._divergence("the loss stopped being finite")
        zero = self._measure(State(self.state.architecture, self.state.parameters.dtype, 0))
        self._tolerated = _RUNAWAY * float(np.nanmax([1, abs(start), abs(zero)]))
        if loss > self._tolerated:
            raise self._divergence(f"the loss rose from {start:.3g} to {loss:.3g}")

    def _advice(self, data: str) -> str:
        return (
            "Check the custom loss."
            if isinstance(self._loss, Custom)
            else f"Check {data}: scale them, or use float64."
        )

    def _measure(self, state: State) -> float:
        return LossMeter(state, self._loss, self._examples, self.plan.n_jobs)()

    def _divergence(self, symptom: str) -> DivergenceError:
        best = self.plan.keep_best and self.history.best_epoch
        return DivergenceError(
            f"Training diverged in epoch {len(self.history) + 1}: {symptom}. "
            f"Try a learning rate below {self.plan.learning_rate:g}. "
            f"The weights are back as they were {f'after epoch {best}' if best else 'before this fit'}."
        )
