"""From a problem to a model: which members train on which rows, and how their outputs are joined."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from thalweg._base.checks import FLOAT32, Array
from thalweg._engine.data import Examples
from thalweg._engine.predictor import Predictor
from thalweg._engine.threads import thread_count
from thalweg._model.backend import Feeder
from thalweg._model.blend import fit_blend
from thalweg._model.checkpoint import Checkpoint
from thalweg._model.dataset import Dataset
from thalweg._model.fitted import Model, Network, permutation_importances
from thalweg._model.inputs import ImageInputs
from thalweg._model.member import Member, architecture_for, plan_for, starting_state
from thalweg._model.problem import Part, Problem
from thalweg._model.recipe import choose_recipe
from thalweg._model.scheduler import Scheduler, Status, Trained
from thalweg._model.scores import scores, task_loss
from thalweg._training import splits
from thalweg._training.fit import Fit

_SAMPLE_ROWS = 512
_MOST_IMPORTANCE_ROWS = 2000


class Outcome(NamedTuple):
    model: Model
    scored: Dataset
    rows: Array
    """Those of `scored` that were held out."""
    target: Array
    prediction: Array
    """For those rows, by members that did not train on them."""
    importances: Callable[[], dict[str, float]]
    """Permutation importances, measured in the same way."""


class Ensemble:
    """Call `run`, and then `finish`, even if `run` was interrupted."""

    def __init__(self, problem: Problem, feeder: Feeder, checkpoint: Checkpoint | None = None) -> None:
        self.problem, self._feeder = problem, feeder
        settings, task, (x, target, _) = problem.settings, problem.task, problem.training
        images = isinstance(problem.inputs, ImageInputs)
        self.recipe = choose_recipe(settings, feeder.rows, images=images, loss=task.loss)
        self._architectures = {
            design: architecture_for(design, problem.inputs, task.outputs) for design in self.recipe.designs
        }
        rng = np.random.default_rng([problem.seed, 1])
        self._folds = splits.folds(len(x), self.recipe.folds, rng, task.strata(target))
        self._examples = self._check(problem.training)
        self._validation = problem.validation and self._check(problem.validation)
        count = self.recipe.members
        cores = thread_count(settings.n_jobs, count) if task.loss.is_compiled else 1
        self._workers = min(count, feeder.slots or cores)
        # A rate that the recipe chose is the recipe's to lower.
        self._scheduler = Scheduler(self._start, self._workers, settings.learning_rate is None, checkpoint)

    def run(self, report: Callable[[Status], None] | None = None) -> None:
        """Train every member. `report` is called from this thread, several times a second."""
        designs, folds = self.recipe.designs, self.recipe.folds
        members = [
            Member(number, designs[number % len(designs)], number // len(designs) % folds)
            for number in range(self.recipe.members)
        ]
        self._scheduler.run(members, self.problem.settings.time_limit or math.inf, report)

    @property
    def has_model(self) -> bool:
        return bool(self._scheduler.trained)

    def finish(self) -> Outcome:
        """Blend the members. One that was cut short counts only if none finished."""
        problem, trained = self.problem, [each for _, each in sorted(self._scheduler.trained.items())]
        chosen = [each for each in trained if each.history.stopped == "epochs"] or trained
        by_design = (
            [each for each in chosen if each.member.design is design] for design in self.recipe.designs
        )
        groups = [group for group in by_design if group]
        held_by_group = [np.any([self._holds_out(each.member) for each in group], axis=0) for group in groups]
        if not np.all(held_by_group, axis=0).any():
            # A fit cut short can leave no rows to compare the designs on.
            groups, held_by_group = groups[:1], held_by_group[:1]
        rows, source = np.flatnonzero(np.all(held_by_group, axis=0)), problem.validation or problem.training
        held = source.take(rows)
        raws = self._held_out_raws(groups, held.x, rows)
        blend = fit_blend(problem.task, raws, held.target, held.weights)
        raw = blend.apply(raws)
        networks = [
            Network(each.state, weight / len(group), each.history, each.member.design)
            for group, weight in zip(groups, blend.weights.tolist(), strict=True)
            for each in group
        ]
        model = Model(
            problem.inputs,
            problem.task,
            networks,
            blend.offset,
            problem.settings,
            scores(problem.task, raw, held.target, held.weights),
            scores(problem.task, np.tile(problem.constant, (len(raw), 1)), held.target, held.weights),
            problem.target_names,
            problem.weight_name,
        )

        def importances() -> dict[str, float]:
            some = np.random.default_rng([problem.seed, 2]).permutation(rows)[:_MOST_IMPORTANCE_ROWS]
            x, target, weights = source.take(some)

            def loss(x: Array) -> float:
                return task_loss(
                    problem.task, blend.apply(self._held_out_raws(groups, x, some)), target, weights
                )

            return permutation_importances(problem.inputs, x, loss, 2, problem.seed)

        prediction = problem.task.decode(raw)
        return Outcome(model, problem.scored, problem.rows[rows], held.target, prediction, importances)

    def _check(self, part: Part) -> Examples:
        task, architecture = self.problem.task, self._architectures[self.recipe.designs[0]]
        target = task.training_target(part.target, self.problem.constant)
        return Examples.check(part.x, target, part.weights, architecture, task.loss, FLOAT32)

    def _holds_out(self, member: Member) -> Array:
        if self._validation:
            return np.ones(len(self._validation), bool)
        return np.asarray(self._folds == member.fold)

    def _held_out_raws(self, groups: list[list[Trained]], x: Array, rows: Array) -> Array:
        """For each group and each of `rows` (with features `x`), the mean of the members that held it out."""
        raws = np.zeros((len(groups), len(rows), self.problem.task.outputs))
        for raw, group in zip(raws, groups, strict=True):
            counts = np.zeros((len(rows), 1))
            for member, state, _ in group:
                held = np.flatnonzero(self._holds_out(member)[rows])
                predictor = Predictor(state.architecture, state.parameters, "identity")
                raw[held] += predictor.many(x[held], self.problem.settings.n_jobs)
                counts[held] += 1
            raw /= counts
        return raws

    def _start(self, member: Member, attempt: int) -> Fit:
        problem, design, settings = self.problem, member.design, self.problem.settings
        examples, validation, rows = self._examples, self._validation, np.arange(len(self._examples))
        if not validation:
            held = self._holds_out(member)
            rows = np.flatnonzero(~held)
            examples, validation = examples.subset(rows), examples.subset(np.flatnonzero(held))
        rng = np.random.default_rng([problem.seed, 3, member.number])
        sample = problem.training.x[rng.choice(rows, min(len(rows), _SAMPLE_ROWS), replace=False)]
        state = starting_state(self._architectures[design], design, sample, problem.constant, rng)
        count = self._feeder.rows if problem.is_sampled else len(rows)
        n_jobs = settings.n_jobs if self._workers == 1 else 1
        plan = plan_for(design, state.architecture, settings, count, n_jobs, attempt)
        feed = self._feeder.feed(member.number, plan.epochs * count // plan.batch_size, self._workers)
        return Fit(
            state, problem.task.training_loss(design.label_smoothing), plan, examples, validation, feed
        )
