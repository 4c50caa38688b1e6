"""From a problem to a model: train and choose the members, blend them, and score the result honestly."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from thalweg._base.checks import Array
from thalweg._engine.threads import thread_count
from thalweg._model.backend import Feeder
from thalweg._model.dataset import Dataset
from thalweg._model.encoding.inputs import TableInputs, take_encoded
from thalweg._model.encoding.trend import learn_trend
from thalweg._model.fitted import Model, NewGroups
from thalweg._model.insight.importances import main_importances
from thalweg._model.insight.population import Population
from thalweg._model.members import monotonic
from thalweg._model.members.blend import Blend, Held, cross_blended, fit_blend
from thalweg._model.members.candidates import Candidates
from thalweg._model.members.checkpoint import Checkpoint
from thalweg._model.members.design import Design
from thalweg._model.members.recipe import choose_recipe
from thalweg._model.members.scheduler import Scheduler, Status
from thalweg._model.members.selection import Selection
from thalweg._model.problem import Problem
from thalweg._model.recall import learn_recall
from thalweg._model.rows import signal_of
from thalweg._model.task import Values
from thalweg._model.validation import splitting
from thalweg._model.validation.drift import Expectations
from thalweg._model.validation.scores import scores, task_loss
from thalweg._model.validation.structure import time_numbers
from thalweg.tables.schema import Encoded
from thalweg.tables.table import Table

_MOST_THREADS = 1024
_MOST_DOUBLES = 2**22
_SECONDS_A_DAY = 86_400


class Outcome(NamedTuple):
    model: Model
    scored: Dataset
    rows: Array
    """Those of `scored` that were held out."""
    target: Array
    weights: Array | None
    prediction: Array
    """For those rows, by members that did not train on them."""
    importances: Callable[[], dict[str, float]]
    """Permutation importances, measured in the same way."""
    time_name: str | None = None
    times: Array | None = None
    """Of the held-out rows. For a date, in seconds since 1970."""
    time_is_date: bool = False


class _Blended(NamedTuple):
    candidates: Candidates
    designs: list[Design]
    blend: Blend
    held: Held
    raw: Array
    """Of the held-out rows, by an epoch, a blend and a calibration that other rows chose."""


class Ensemble:
    """Call `run`, and then `finish`, even if `run` was interrupted."""

    def __init__(self, problem: Problem, feeder: Feeder, checkpoint: Checkpoint | None = None) -> None:
        self.problem, self._feeder, self._checkpoint = problem, feeder, checkpoint
        self._recipe = choose_recipe(
            problem.settings,
            problem.task,
            problem.size,
            problem.inputs,
            problem.structure.time_name is not None,
        )
        with_statistics = any(design.statistics for design in self._recipe.designs) and not problem.is_sampled
        self._candidates = [
            Candidates(problem, number, feeder, with_statistics) for number in range(len(problem.splits))
        ]

    def run(self, report: Callable[[Status], None] | None = None) -> None:
        """Train every member. `report` is called from this thread, several times a second."""
        settings = self.problem.settings
        cores = thread_count(settings.n_jobs, _MOST_THREADS) if self.problem.task.loss.is_compiled else 1
        may_retry = settings.learning_rate is None  # A rate that the recipe chose is the recipe's to lower.
        scheduler = Scheduler(
            self._feeder.slots or cores, settings.time_limit or math.inf, may_retry, self._checkpoint, report
        )
        for place, candidates in enumerate(self._candidates):
            Selection(candidates, self._recipe, scheduler, 1 / (len(self._candidates) - place)).run()
        scheduler.close()

    @property
    def has_model(self) -> bool:
        return bool(self._candidates[0].judged())

    def finish(self) -> Outcome:
        problem, structure = self.problem, self.problem.structure
        first, *others = [self._blend(each) for each in self._candidates if each.judged()]
        with_statistics = any(design.statistics for design in first.designs)
        model = Model(
            first.candidates.supervised.inputs(None, with_statistics),
            problem.task,
            problem.settings,
            first.candidates.committee(first.designs, first.blend),
            target_names=problem.target_names,
            weight_name=problem.weight_name,
        )
        shown, unshown = first, None
        if others and structure.group_category is not None:
            [second] = others
            model.new_groups = NewGroups(
                structure.group_category, second.candidates.committee(second.designs, second.blend)
            )
            shown, unshown = (second, first) if structure.expects_new_groups else (first, second)
        if isinstance(model.inputs, TableInputs):
            self._add_table_parts(model, model.inputs, first)
        model.held_out_scores = self._scores(shown.raw, shown.held)
        model.baseline_scores = self._scores(np.broadcast_to(problem.constant, shown.raw.shape), shown.held)
        model.split = self._describe(model, shown, unshown)
        return self._outcome(model, shown)

    def _blend(self, candidates: Candidates) -> _Blended:
        task, constant = self.problem.task, self.problem.constant
        designs = candidates.judged(candidates.chosen) or candidates.judged()
        held = candidates.held(designs)
        held = held.take(np.argsort(held.rows))
        return _Blended(
            candidates, designs, fit_blend(task, constant, held), held, cross_blended(task, constant, held)
        )

    def _scores(self, raw: Array, held: Held) -> dict[str, float]:
        problem = self.problem
        return scores(problem.task, raw, problem.target[held.rows], held.weights, problem.target_names)

    def _add_table_parts(self, model: Model, inputs: TableInputs, blended: _Blended) -> None:
        problem, structure, n_jobs = self.problem, self.problem.structure, self.problem.settings.n_jobs
        training = slice(problem.training_rows)
        encoded, target = take_encoded(problem.encoded, training), problem.target[training]
        model.expectations = Expectations.learn(
            inputs.schema, encoded, [structure.time_name, structure.group_name]
        )
        model.population = Population.learn(encoded, self._feeder.rows)
        if isinstance(problem.task, Values):
            names, times = inputs.schema.number_sources, time_numbers(inputs.schema)
            # Of a date, only the days run on. The folds have already chosen how the time itself enters.
            rising = [times[name] for name in dict.fromkeys(names) if name != structure.time_name]
            model.trend = learn_trend(
                lambda rows: model.raw(rows, n_jobs),
                encoded,
                np.intersect1d(rising, inputs.features.curved).astype(np.int64),
                signal_of(problem.task, target),
                np.random.default_rng([problem.seed, 9]),
            )
        if monotonic.is_constrained(problem.settings):
            return  # A remembered row would stand out from its neighbours.
        if blended.candidates.split.basis == "copies" and self._feeder.rows == problem.training_rows:
            model.recall = learn_recall(
                problem.task.validation_loss,
                inputs.fingerprints(encoded),
                problem.task.scale(target),
                problem.weights,
                (blended.held.rows, blended.raw),
                lambda rows: model.raw(take_encoded(encoded, rows), n_jobs),
            )

    def _describe(self, model: Model, shown: _Blended, unshown: _Blended | None) -> str:
        structure = self.problem.structure
        sentences = [splitting.describe(structure, shown.candidates.split.basis)]
        if view := shown.designs[0].time:
            sentences.append(f"The time enters {view}.")
        if unshown:
            measured = self._scores(unshown.raw, unshown.held)
            name = "rmse" if "rmse" in measured else "accuracy"
            which = "known" if structure.expects_new_groups else "new"
            sentences.append(
                f"For {which} values of {structure.group_name!r}, {name} is {measured[name]:.4g}."
            )
        if model.recall:
            sentences.append("A copy of a training row is also predicted from that row's own target.")
        return " ".join(sentences)

    def _outcome(self, model: Model, shown: _Blended) -> Outcome:
        problem, rows, inputs, table = (
            self.problem,
            shown.held.rows,
            self.problem.inputs,
            self.problem.scored.inputs,
        )
        target, weights = problem.target[rows], shown.held.weights

        def importances() -> dict[str, float]:
            if not (isinstance(inputs, TableInputs) and isinstance(table, Table)):
                return {}
            raw_of = shown.candidates.held_out_raw(shown.designs, shown.blend)

            def loss(encoded: Encoded, sample: Array) -> float:
                return task_loss(
                    problem.task,
                    raw_of(encoded, rows[sample]),
                    target[sample],
                    None if weights is None else weights[sample],
                )

            return main_importances(
                inputs.schema, table, problem.positions[rows], loss, problem.task.outputs, problem.seed
            )

        outcome = Outcome(
            model,
            problem.scored,
            problem.positions[rows],
            target,
            weights,
            problem.task.decode(shown.raw.astype(float if shown.raw.size < _MOST_DOUBLES else np.float32)),
            importances,
        )
        if (name := problem.structure.time_name) is None or not isinstance(inputs, TableInputs):
            return outcome
        is_date = any(column.name == name and column.kind == "date" for column in inputs.schema.columns)
        times = problem.encoded.numbers[rows, problem.structure.time_number] * (
            _SECONDS_A_DAY if is_date else 1
        )
        return outcome._replace(time_name=name, times=times, time_is_date=is_date)
