"""A fit in plain Python: epochs, validation, stopping and keeping the best weights."""

import copy
import functools
import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from thalweg._base import checks
from thalweg._engine.data import Examples, SparseRows, all_finite
from thalweg._engine.measure import LossMeter, validation_meter
from thalweg._engine.state import State
from thalweg._engine.trainer import Progress, Trainer
from thalweg._training.history import Epoch, History
from thalweg.losses import Loss
from thalweg.optimizers import Optimizer
from thalweg.schedules import Cosine

_RUNAWAY = 1e4
"""A loss this many times worse than both the start and an all-zero output has diverged."""
_SUSPECT_WEIGHT = 30.0
_EPOCHS_TO_AVERAGE_IN_FULL = 32


class DivergenceError(ArithmeticError):
    """The loss ran away or stopped being finite.

    The message names the epoch and suggests a lower learning rate. The weights are put back as they were
    before the fit, or at the best epoch if that was being kept.

    Examples
    --------
    >>> from thalweg import FNN, DivergenceError
    >>> try:
    ...     FNN([1, 8, 1], random_state=0).fit([0, 1], [0, 1], learning_rate=1e12)
    ... except DivergenceError as error:
    ...     print(str(error)[:17])
    Training diverged
    """


class Multipliers(NamedTuple):
    """Of the plan's learning rate and decoupled decay, for one array of parameters."""

    rate: float
    decoupled_decay: float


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
    most_threads: int | None = None
    precision: str | None = None
    averaging: float = 0.0
    """Validate and keep a running mean of the epochs' weights, of which each epoch leaves this share."""
    multipliers: Mapping[str, Multipliers] = field(default_factory=dict)
    annealed_decay: float | None = None
    """If given, the decoupled decay. It and the dropout then fall to nothing over the second half."""
    bounds: tuple[checks.Array, checks.Array] | None = None
    """The least and the most that each parameter may be. They are clipped after every step."""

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


def trainer_for(state: State, loss: Loss, plan: Plan, examples: Examples) -> Trainer:
    """A trainer that steps `state` by the plan. Its schedule is still to be set."""
    trainer = Trainer(
        state.architecture,
        state.parameters,
        state.moments_for(plan.optimizer.family),
        loss,
        plan.optimizer,
        min(int(plan.batch_size), len(examples)),
        n_jobs=plan.n_jobs,
        most_threads=plan.most_threads,
        precision=plan.precision,
        sparse=isinstance(examples.x, SparseRows),
    )
    trainer.bind(examples)
    if plan.bounds:
        trainer.set_bounds(*plan.bounds)
    trainer.set_seed(state.seed)
    trainer.set_dropout(plan.dropout)
    trainer.set_weight_decay(plan.weight_decay)
    for name, (rate, decoupled_decay) in plan.multipliers.items():
        trainer.set_multipliers(name, rate=rate, decoupled_decay=decoupled_decay)
    return trainer


def anneal(trainer: Trainer, plan: Plan, done: float) -> None:
    """Set dropout and decay for when this share of the fit is `done`, so that its end can fit closely."""
    if plan.annealed_decay is not None:
        share = (1 + math.cos(math.pi * max(0.0, 2 * done - 1))) / 2
        trainer.set_dropout(plan.dropout * share)
        trainer.set_decoupled_decay(plan.annealed_decay * share)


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


class Snapshot(NamedTuple):
    """All that a fit needs to go on from the end of an epoch. A finished one needs only `kept`."""

    history: History
    kept: State
    state: State | None = None
    averaged: State | None = None


class Fit:
    """One run of training on checked examples. It changes `state` in place.

    With a `feed` of other rows, `examples` is a sample of them, by which divergence is judged.
    A `judge` gives the validation loss of some weights, in place of `validation`.
    """

    def __init__(
        self,
        state: State,
        loss: Loss,
        plan: Plan,
        examples: Examples,
        validation: Examples | None,
        feed: Feed | None = None,
        judge: Callable[[State], float] | None = None,
    ) -> None:
        self.state, self.loss, self.plan, self.history = state, loss, plan, History(int(plan.epochs))
        self._examples, self._feed = examples, feed or Feed()
        self._averaged = state.copy() if plan.averaging else state
        self._meter: Callable[[], float] | None = judge and functools.partial(judge, self._averaged)
        if validation:
            self._meter = validation_meter(self._averaged, loss, validation, plan.n_jobs)
        self.trainer = trainer_for(state, loss, plan, examples)
        self._first_step = state.steps
        self.plan_epochs(int(plan.epochs))
        self._kept = state.copy()
        """The state to fall back on: the best epoch's if that is being kept, or else the first."""
        self._tolerated, self._began = _RUNAWAY, time.monotonic()
        self._deadline = self._began + (plan.time_limit or math.inf)

    @property
    def done(self) -> float:
        """The share of the planned epochs that have ended."""
        return len(self.history) / self.history.planned_epochs

    @property
    def must_stop(self) -> bool:
        """It was cancelled, or its time is up."""
        return time.monotonic() >= self._deadline

    def plan_epochs(self, epochs: int) -> None:
        """Stretch the schedule over this many epochs, counted from the start of the fit."""
        self.history.planned_epochs, steps = epochs, epochs * self._feed.batches(self)
        self.trainer.set_schedule(self.plan.schedule, self.plan.learning_rate, self._first_step, steps)

    def stop_at(self, deadline: float) -> None:
        """End the fit, as at a time limit, once `time.monotonic` passes this."""
        self._deadline = min(self._deadline, deadline)

    def cancel(self) -> None:
        """End the fit at its next pause. Any thread may call this."""
        self._deadline = -math.inf

    def snapshot(self) -> Snapshot:
        history, kept = copy.deepcopy(self.history), self._kept.copy()
        if history.stopped != "running":
            return Snapshot(history, kept)
        return Snapshot(history, kept, self.state.copy(), self._averaged.copy())

    def restore(self, snapshot: Snapshot) -> None:
        self.history = snapshot.history
        self._kept.take(snapshot.kept)
        self.state.take(snapshot.state or snapshot.kept)
        self._averaged.take(snapshot.averaged or snapshot.kept)

    def run(self, callback: Callable[[Epoch], object] | None = None) -> History:
        history = self.history
        try:
            with self.trainer:
                while history.stopped == "running":
                    self._epoch()
                    answer = callback(history.epochs[-1]) if callback else None
                    # Only True stops it, as a callback that logs may return anything.
                    if (answer is True or answer is np.True_) and history.stopped == "running":
                        history.stopped = "callback"
        except DivergenceError:
            history.stopped = "diverged"
            raise
        finally:
            if history.stopped == "running":
                history.stopped = "interrupted"
            if history.stopped == "diverged" or (self.plan.keep_best and history.best_epoch):
                self.state.take(self._kept)
        return history

    def _epoch(self) -> None:
        state, plan, history = self.state, self.plan, self.history
        first_step, out_of_time = state.steps, False
        state.epochs += 1
        anneal(self.trainer, plan, self.done)
        for progress in self._feed.epoch(self, state.epochs - 1, first_step):
            state.steps = first_step + progress.steps
            self._check(progress.loss, progress.penalty)
            if out_of_time := self.must_stop:
                break
        number = len(history.epochs) + 1
        is_last = number >= history.planned_epochs and progress.steps == self._feed.batches(self)
        if not all_finite(state.parameters):
            raise self._divergence("the weights stopped being finite")
        if (is_last or out_of_time) and _largest_size(state.parameters) > _SUSPECT_WEIGHT:
            self._check(self._measure(state))  # No later batch will show what the last step did.
        if plan.averaging:
            # In a short fit each epoch is a long way on, and the mean must not lag behind.
            left = plan.averaging ** max(1, _EPOCHS_TO_AVERAGE_IN_FULL / history.planned_epochs)
            self._averaged.parameters += (1 - left) * (state.parameters - self._averaged.parameters)
        validation_loss = self._validate(number) if self._meter else None
        if (
            plan.keep_best and not self._meter
        ):  # With nothing to judge by, the latest epoch counts as the best.
            self._kept.take(self._averaged)
            history.best_epoch = number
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
                self._kept.take(self._averaged)
            history.best_epoch = number
        return loss

    def _check(self, loss: float, penalty: float = 0.0) -> None:
        """Raise if training has diverged. A large loss alone is no proof: the targets may be large."""
        if loss <= self._tolerated and math.isfinite(loss + penalty):
            return
        start = self._measure(self._kept)
        if not math.isfinite(start):
            self.state.take(self._kept)
            raise OverflowError(f"The loss is not finite even before training. {self._advice('x and y')}")
        if not math.isfinite(loss + penalty):
            raise self._divergence("the loss stopped being finite")
        zero = self._measure(State(self.state.architecture, self.state.parameters.dtype, 0))
        self._tolerated = _RUNAWAY * float(np.nanmax([1, abs(start), abs(zero)]))
        if loss > self._tolerated:
            raise self._divergence(f"the loss rose from {start:.3g} to {loss:.3g}")

    def _advice(self, data: str) -> str:
        return (
            f"Check {data}: scale them, or use float64."
            if self.loss.is_compiled
            else "Check the custom loss."
        )

    def _measure(self, state: State) -> float:
        return LossMeter(state, self.loss, self._examples, self.plan.most_threads or self.plan.n_jobs)()

    def _divergence(self, symptom: str) -> DivergenceError:
        best = self.plan.keep_best and self.history.best_epoch
        return DivergenceError(
            f"Training diverged in epoch {len(self.history) + 1}: {symptom}. "
            f"Try a learning rate below {self.plan.learning_rate:g}. "
            f"The weights are back as they were {f'after epoch {best}' if best else 'before this fit'}."
        )


def _largest_size(values: checks.Array) -> float:
    return float(max(values.max(), -values.min()))  # `abs` would copy them all.
