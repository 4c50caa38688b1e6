"""Training a problem's members side by side, and making one model of them."""

import concurrent.futures
import contextlib
import dataclasses
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import FLOAT32, Array
from thalweg._engine.data import Examples
from thalweg._engine.predictor import Predictor
from thalweg._engine.state import State
from thalweg._engine.threads import started_pool, thread_count
from thalweg._jit import cpu
from thalweg._model import member
from thalweg._model.blend import fit_blend
from thalweg._model.checkpoint import Checkpoint
from thalweg._model.fitted import Model, permutation_importances
from thalweg._model.inputs import ImageInputs
from thalweg._model.problem import Part, Problem
from thalweg._model.recipe import choose_recipe
from thalweg._model.scores import scores, task_loss
from thalweg._model.task import within_reach
from thalweg._training import splits
from thalweg._training.fit import Feed, Fit
from thalweg._training.history import Epoch, History
from thalweg.losses import Custom

_SAMPLE_ROWS = 512
_RETRIES, _RETRY_SLOWDOWN = 3, 4
_MOST_IMPORTANCE_ROWS = 2000
_LEAST_EPOCHS_IN_A_HURRY = 8
_SECONDS_BETWEEN_REPORTS = 0.1


class Status(NamedTuple):
    done: float
    """From 0 to 1."""
    latest: Epoch | None


class Outcome(NamedTuple):
    model: Model
    rows: Array
    """Of the validation data if there was any, or else the training data: those that were held out."""
    target: Array
    prediction: Array
    """For those rows, by members that did not train on them."""
    importances: Callable[[], dict[str, float]]
    """Permutation importances, measured in the same way."""


class Trained(NamedTuple):
    state: State
    history: History


class Ensemble:
    """Call `run`, and then `finish`, even if `run` was interrupted."""

    def __init__(self, problem: Problem, checkpoint: Checkpoint | None = None, rows: int = 0) -> None:
        """A subclass whose `_feed` has the training rows says how many; the problem's are then a sample."""
        self.problem, self._checkpoint, self._fed_rows = problem, checkpoint, rows
        options, task, (x, target, _) = problem.options, problem.task, problem.training
        images = isinstance(problem.inputs, ImageInputs)
        self.recipe = choose_recipe(options, rows or len(x), images=images, link=task.loss.link)
        self.architectures = [
            member.architecture_for(kind, problem.inputs, task.outputs) for kind in self.recipe.kinds
        ]
        self.bfloat16 = checks.wants_bfloat16(options.precision, FLOAT32) and cpu.HAS_BFLOAT16
        self._folds = splits.folds(
            len(x), self.recipe.folds, np.random.default_rng([problem.seed, 1]), task.strata(target)
        )
        self._constant = task.best_constant(task.scale(target), problem.training.weights)
        self._examples = self._check(problem.training)
        self._validation = problem.validation and self._check(problem.validation)
        members = self.recipe.members
        self._workers = (
            1 if isinstance(task.loss, Custom) else min(members, thread_count(options.n_jobs, members))
        )
        self._fits: dict[int, Fit] = {}
        self._trained: dict[int, Trained] = {}
        self._deadline, self._seconds_an_epoch = math.inf, 0.0
        self._latest: Epoch | None = None

    def run(self, report: Callable[[Status], None] | None = None) -> None:
        """Train every member. `report` is called from this thread, several times a second."""
        self._deadline = time.monotonic() + (self.problem.options.time_limit or math.inf)
        with started_pool(self._workers) as pool:
            try:
                waiting = {pool.submit(self._train, index) for index in range(self.recipe.members)}
                while waiting:
                    done, waiting = concurrent.futures.wait(
                        waiting, _SECONDS_BETWEEN_REPORTS, "FIRST_EXCEPTION"
                    )
                    for future in done:
                        future.result()
                    if report:
                        report(self._status())
            finally:
                self._deadline = -math.inf
                for fit in list(self._fits.values()):
                    fit.deadline = -math.inf

    @property
    def has_model(self) -> bool:
        return bool(self._trained)

    def finish(self) -> Outcome:
        """Blend the members. One that was cut short counts only if none finished."""
        finished = [index for index, each in self._trained.items() if each.history.stopped == "epochs"]
        chosen, problem = sorted(finished or self._trained), self.problem
        kinds = sorted({self._kind(index) for index in chosen})
        groups = [[index for index in chosen if self._kind(index) == kind] for kind in kinds]
        source = problem.validation or problem.training
        held_by_kind = [np.any([self._holds_out(index) for index in group], axis=0) for group in groups]
        if not np.all(
            held_by_kind, axis=0
        ).any():  # A fit cut short can leave no rows to compare the kinds on.
            groups, held_by_kind = groups[:1], held_by_kind[:1]
        rows = np.flatnonzero(np.all(held_by_kind, axis=0))
        held = source.take(rows)
        raws = self._held_out_raws(groups, held.x, rows)
        blend = fit_blend(problem.task, raws, held.target, held.weights)
        raw = blend.apply(raws)
        members = [
            (index, weight / len(group))
            for group, weight in zip(groups, blend.weights.tolist(), strict=True)
            for index in group
        ]
        model = Model(
            problem.inputs,
            problem.task,
            [self._trained[index].state for index, _ in members],
            [weight for _, weight in members],
            blend.offset,
            [self._trained[index].history for index, _ in members],
            scores(problem.task, raw, held.target, held.weights),
            scores(problem.task, np.tile(self._constant, (len(raw), 1)), held.target, held.weights),
        )

        def importances() -> dict[str, float]:
            some = np.random.default_rng([problem.seed, 2]).permutation(rows)[:_MOST_IMPORTANCE_ROWS]
            x, target, weights = source.take(some)

            def loss(x: Array) -> float:
                return task_loss(
                    problem.task, blend.apply(self._held_out_raws(groups, x, some)), target, weights
                )

            return permutation_importances(problem.inputs, x, loss, 2, problem.seed)

        return Outcome(model, problem.rows[rows], held.target, problem.task.decode(raw), importances)

    def _check(self, part: Part) -> Examples:
        task = self.problem.task
        target = within_reach(task.loss, task.scale(part.target), self._constant)
        return Examples.check(part.x, target, part.weights, self.architectures[0], task.loss, FLOAT32)

    def _kind(self, index: int) -> int:
        return index % len(self.recipe.kinds)

    def _holds_out(self, index: int) -> Array:
        if self._validation:
            return np.ones(len(self._validation), bool)
        return np.asarray(self._folds == index // len(self.recipe.kinds) % self.recipe.folds)

    def _held_out_raws(self, groups: list[list[int]], x: Array, rows: Array) -> Array:
        """For each group and each of `rows` (with features `x`), the mean of the members that held it out."""
        raws = np.zeros((len(groups), len(rows), self.problem.task.outputs))
        for raw, group in zip(raws, groups, strict=True):
            counts = np.zeros((len(rows), 1))
            for index in group:
                state, held = self._trained[index].state, np.flatnonzero(self._holds_out(index)[rows])
                raw[held] += Predictor(state.architecture, state.parameters, "identity").many(
                    x[held], self.problem.options.n_jobs
                )
                counts[held] += 1
            raw /= counts
        return raws

    def _feed(self, index: int) -> Feed:
        return Feed()

    def _prepare(self, index: int, attempt: int) -> Fit:
        problem, kind = self.problem, self.recipe.kinds[self._kind(index)]
        examples, validation, rows = self._examples, self._validation, np.arange(len(self._examples))
        if not validation:
            held = self._holds_out(index)
            rows = np.flatnonzero(~held)
            examples, validation = examples.subset(rows), examples.subset(np.flatnonzero(held))
        rng = np.random.default_rng([problem.seed, 3, index])
        sample = problem.training.x[rng.choice(rows, min(len(rows), _SAMPLE_ROWS), replace=False)]
        state = member.start(self.architectures[self._kind(index)], kind, sample, self._constant, rng)
        batch_size = self.recipe.batch_size(kind, self._fed_rows or len(rows), problem.options)
        n_jobs = problem.options.n_jobs if self._workers == 1 else 1
        plan = member.plan_for(kind, problem.options, batch_size, n_jobs, self.bfloat16)
        plan = dataclasses.replace(plan, learning_rate=plan.learning_rate / _RETRY_SLOWDOWN**attempt)
        loss = problem.task.training_loss(kind.label_smoothing)
        fit = Fit(state, loss, plan, examples, validation, self._feed(index))
        member.set_rates(fit, kind)
        return fit

    def _train(self, index: int) -> None:
        """A rate that the recipe chose is the recipe's to lower."""
        retries = _RETRIES if self.problem.options.learning_rate is None else 0
        for attempt in range(retries):
            with contextlib.suppress(ArithmeticError):
                return self._attempt(index, attempt)
        return self._attempt(index, retries)

    def _attempt(self, index: int, attempt: int) -> None:
        slot = index + attempt * self.recipe.members
        began, kind = time.monotonic(), self.recipe.kinds[self._kind(index)]
        least = _LEAST_EPOCHS_IN_A_HURRY * self._seconds_an_epoch
        if index and began + least * (index >= self._workers) > self._deadline:
            return
        turns_left = math.ceil((self.recipe.members - index) / self._workers)
        end = began + (self._deadline - began) / turns_left
        self._fits[index] = fit = self._prepare(index, attempt)
        fit.deadline = min(fit.deadline, self._deadline)
        if self._checkpoint:
            self._checkpoint.restore(slot, fit)
        member.fade(fit, kind)
        resumed_at = len(fit.history)

        def after_epoch(epoch: Epoch) -> None:
            self._latest, now = epoch, time.monotonic()
            self._seconds_an_epoch = (now - began) / (epoch.number - resumed_at)
            if end < math.inf and fit.history.stopped == "running":
                # A schedule squeezed into the time there is ends far better than one cut off.
                fair = max(epoch.number + (end - now) / self._seconds_an_epoch, _LEAST_EPOCHS_IN_A_HURRY)
                possible = epoch.number + (self._deadline - now) / self._seconds_an_epoch
                fit.plan_epochs(int(max(epoch.number + 1, min(kind.epochs, fair, possible))))
            member.fade(fit, kind)
            if self._checkpoint:
                self._checkpoint.note(slot, fit)

        fit.run(after_epoch)
        fit.state.forget_optimizer()
        self._trained[index] = Trained(fit.state, fit.history)
        del self._fits[index]

    def _status(self) -> Status:
        running = sum(len(fit.history) / fit.history.planned_epochs for fit in list(self._fits.values()))
        return Status(min(1, (len(self._trained) + running) / self.recipe.members), self._latest)
