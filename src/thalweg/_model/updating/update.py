"""Going on from a fitted model with new rows.

Each network trains a little on the new rows, less a fold, beside made-up rows that carry its own earlier
answers and the weight of all the earlier rows. Held-out new rows then decide how far the weights move.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np

from thalweg._base.checks import FLOAT32, Array
from thalweg._engine.data import Examples
from thalweg._engine.threads import thread_count
from thalweg._model.encoding.inputs import TableInputs, join_encoded, take_encoded
from thalweg._model.encoding.trend import learn_trend
from thalweg._model.ensemble import Outcome
from thalweg._model.fitted import Model
from thalweg._model.insight.importances import main_importances
from thalweg._model.insight.population import Population
from thalweg._model.members.committee import Committee, Network
from thalweg._model.members.design import Design
from thalweg._model.members.member import Member, plan_for
from thalweg._model.members.monotonic import bounds_for
from thalweg._model.members.scheduler import Scheduler, Share, Stage, Status
from thalweg._model.recall import Recall
from thalweg._model.updating.new_rows import NewRows
from thalweg._model.updating.rehearsal import are_among, made_up_rows, targets_with_answers
from thalweg._model.validation.scores import scores, task_loss
from thalweg._training.fit import Fit
from thalweg.tables.schema import Encoded
from thalweg.tables.table import Table

_POOLING = Design("pooling", (), epochs=8, learning_rate=0.02, largest_batch=256, level_rate=5.0)
"""The earlier rows count as many as they were."""
_FOLLOWING = dataclasses.replace(_POOLING, name="following", learning_rate=0.08, level_rate=1.0)
"""Where the new rows contradict the earlier ones, the new ones win."""
_FOLLOWING_MEMORY = 0.03  # The earlier rows' weight over the new ones', where both lie.
_LEAST_ROWS_TO_FOLLOW = 500
_EVIDENCE_TO_FOLLOW, _PARTS_FOR_EVIDENCE = 2.5, 16  # In standard errors.
_LEAST_MADE_UP, _MOST_MADE_UP_VALUES = 1000, 2**23
_ROWS_AT_FULL_EFFORT, _LEAST_EPOCHS = 25_000, 2
_SHARE_OF_EPOCHS, _SHARE_OF_RATE = 0.25, 0.2  # Of those that the user gave, which are for a whole fit.
_MOVES = (0.0, 0.25, 0.5, 0.75, 1.0)
_POPULATION_ROWS = 10_000
_MOST_THREADS = 1024


class Update:
    """Call `run`, and then `finish`. The model that it starts from is never changed."""

    def __init__(self, rows: NewRows, seed: int) -> None:
        self.rows, self._seed, self._model = rows, seed, rows.model
        model, count, rng = rows.model, rows.training_rows, np.random.default_rng([seed, 13])
        self._networks = model.networks
        self._folds = [
            place % len(rows.split.folds) for each in model.committees for place in range(len(each.networks))
        ]
        self._constant = model.task.best_constant(
            model.task.scale(rows.target[:count]), None if rows.weights is None else rows.weights[:count]
        )
        self._target = model.task.training_target(rows.target[:count], self._constant)
        self._new = take_encoded(rows.encoded, slice(count))
        most = _MOST_MADE_UP_VALUES // (model.inputs.width + model.task.outputs)
        made_up = made_up_rows(model, self._new, max(2, min(max(_LEAST_MADE_UP, count // 2), most)), rng)
        self._are_among = are_among(model, made_up, self._new)
        both = join_encoded(self._new, made_up)
        self._x = model.inputs.features_of(model.trend.split(both)[0] if model.trend else both)
        self._design = self._scaled(_POOLING)
        self._trained: dict[tuple[str, int], Network] = {}

    def run(self, report: Callable[[Status], None] | None = None) -> None:
        model, count = self._model, self.rows.training_rows
        settings, numbers = model.settings, range(len(self._networks))
        cores = thread_count(settings.n_jobs, _MOST_THREADS) if model.task.loss.is_compiled else 1
        scheduler = Scheduler(cores, settings.time_limit or math.inf, True, None, report)
        if count >= _LEAST_ROWS_TO_FOLLOW and model.training_rows > _FOLLOWING_MEMORY * count:
            weights = [each.weight * (each.architecture.depth > 1) for each in model.committee.networks]
            trial, following = int(np.argmax(weights)), self._scaled(_FOLLOWING)
            self._train(scheduler, [(trial, self._design), (trial, following)], 2 / (len(numbers) + 1))
            if self._is_following_better(trial):
                self._design = following
        left = [number for number in numbers if (self._design.name, number) not in self._trained]
        self._train(scheduler, [(number, self._design) for number in left], 1.0)
        scheduler.close()

    @property
    def has_model(self) -> bool:
        return any(name == self._design.name for name, _ in self._trained)

    def finish(self) -> Outcome:
        rows, task = self.rows, self._model.task
        held = np.concatenate([fold.held for fold in rows.split.folds])
        halves = np.concatenate([rows.split.halves(fold) for fold in rows.split.folds])
        order = np.argsort(held)
        held, halves = held[order], halves[order]
        target, weights = rows.target[held], None if rows.weights is None else rows.weights[held]
        raws = [self._held_out_raw(move)[order] for move in _MOVES]

        def best(chosen: Array) -> int:
            return int(np.argmin([self._loss(raw[chosen], held[chosen]) for raw in raws]))

        raw = np.empty_like(raws[0])
        for half in (halves, ~halves):  # What one half chooses is scored on the other.
            raw[half] = raws[best(half if half.all() else ~half)][half]
        move = _MOVES[best(np.ones(len(held), bool))]
        model = self._with_table_parts(self._moved(move))
        model.held_out_scores, model.baseline_scores = (
            scores(task, each, target, weights, model.target_names)
            for each in (raw, np.broadcast_to(self._constant, raw.shape))
        )
        model.split = self._describe(move)
        positions = rows.positions[held]

        def importances() -> dict[str, float]:
            inputs, table = model.inputs, rows.scored.inputs
            if not (isinstance(inputs, TableInputs) and isinstance(table, Table)):
                return {}

            def loss(encoded: Encoded, sample: Array) -> float:
                return self._loss(model.raw(encoded, model.settings.n_jobs), held[sample])

            return main_importances(inputs.schema, table, positions, loss, task.outputs, self._seed)

        return Outcome(
            model, rows.scored, positions, target, weights, task.decode(raw.astype(float)), importances
        )

    @property
    def _follows(self) -> bool:
        return self._design.name == _FOLLOWING.name

    def _scaled(self, design: Design) -> Design:
        settings, loss = self._model.settings, self._model.task.loss
        epochs = design.epochs * min(1.0, math.sqrt(_ROWS_AT_FULL_EFFORT / self.rows.training_rows))
        rate = design.learning_rate * loss.learning_rate_factor
        if settings.epochs:
            epochs = settings.epochs * _SHARE_OF_EPOCHS
        if settings.learning_rate:
            rate = settings.learning_rate * _SHARE_OF_RATE * design.learning_rate / _POOLING.learning_rate
        return dataclasses.replace(design, epochs=max(_LEAST_EPOCHS, round(epochs)), learning_rate=rate)

    def _train(self, scheduler: Scheduler, orders: Sequence[tuple[int, Design]], share: float) -> None:
        members = [
            Member(place, design, self._folds[number], design.epochs)
            for place, (number, design) in enumerate(orders)
        ]

        def start(member: Member, attempt: int, share: Share) -> tuple[Fit, None]:
            return self._start(orders[member.number][0], member, attempt, share), None

        def keep(member: Member, fit: Fit, _: object) -> None:
            number = orders[member.number][0]
            fit.state.forget_optimizer()
            self._trained[member.design.name, number] = dataclasses.replace(
                self._networks[number], state=fit.state, history=fit.history
            )

        scheduler.run(Stage(members, start, keep, is_needed=not self._trained), share)

    def _start(self, number: int, member: Member, attempt: int, share: Share) -> Fit:
        model, network, count = self._model, self._networks[number], self.rows.training_rows
        task, rng = model.task, np.random.default_rng([self._seed, 14, number])
        x = np.ascontiguousarray(network.features(self._x))
        target = targets_with_answers(task.loss, self._target, network.predictor.many(x[count:]), rng)
        memory: Array | int = model.training_rows
        if member.design.name == _FOLLOWING.name:
            memory = np.where(self._are_among, _FOLLOWING_MEMORY * count, min(count, model.training_rows))
        weights = np.empty(len(x))
        weights[count:] = memory / (len(x) - count)
        weights[:count] = 1 if self.rows.weights is None else self.rows.weights[:count]
        rows = np.r_[self.rows.split.folds[self._folds[number]].training, count : len(x)]
        examples = Examples.check(x, target, weights, network.architecture, task.loss, FLOAT32).subset(rows)
        state = network.state.copy()
        state.seed = int(rng.integers(2**62))
        plan = plan_for(member, network.architecture, model.settings, len(rows), share.threads, attempt)
        bounds = bounds_for(network.architecture, network.read_columns, model.settings, model.inputs, task)
        return Fit(state, task.training_loss(0.0), dataclasses.replace(plan, bounds=bounds), examples, None)

    def _loss(self, raw: Array, rows: Array) -> float:
        weights = None if self.rows.weights is None else self.rows.weights[rows]
        return task_loss(self._model.task, raw.astype(float), self.rows.target[rows], weights)

    def _is_following_better(self, number: int) -> bool:
        trained = [self._trained.get((design.name, number)) for design in (_POOLING, _FOLLOWING)]
        held = self.rows.split.folds[self._folds[number]].held
        if None in trained or len(held) < _PARTS_FOR_EVIDENCE:
            return False
        x = self._model.inputs.features_of(take_encoded(self.rows.encoded, held))
        pooled, followed = (each.predictor.many(each.features(x)) for each in trained if each)
        gains = [
            self._loss(pooled[part], held[part]) - self._loss(followed[part], held[part])
            for part in np.array_split(np.arange(len(held)), _PARTS_FOR_EVIDENCE)
        ]
        return bool(np.mean(gains) > _EVIDENCE_TO_FOLLOW * np.std(gains) / math.sqrt(len(gains) - 1))

    def _moved(self, move: float, fold: int | None = None) -> Model:
        """With weights that share of the way to their new values. With a `fold`, only its networks."""
        committees, numbers = [], iter(range(len(self._networks)))
        for committee in self._model.committees:
            own = [next(numbers) for _ in committee.networks]
            networks = [self._between(number, move) for number in own if fold in (None, self._folds[number])]
            total = sum(network.weight for network in networks)
            committees.append(
                Committee([each.weighted(each.weight / total) for each in networks], committee.offset)
            )
        return dataclasses.replace(self._model.with_committees(committees), recall=None)

    def _between(self, number: int, move: float) -> Network:
        """Between two sets of weights that keep a monotone constraint, all do."""
        old = self._networks[number]
        new = self._trained.get((self._design.name, number), old)
        state = old.state.copy()
        state.parameters[...] = (1 - move) * old.state.parameters + move * new.state.parameters
        return dataclasses.replace(new, state=state)

    def _held_out_raw(self, move: float) -> Array:
        encoded, n_jobs = self.rows.encoded, self._model.settings.n_jobs
        return np.vstack(
            [
                self._moved(move, number).raw(take_encoded(encoded, fold.held), n_jobs)
                for number, fold in enumerate(self.rows.split.folds)
            ],
            dtype=FLOAT32,
        )

    def _with_table_parts(self, model: Model) -> Model:
        old, inputs, count = self._model, model.inputs, self.rows.training_rows
        if not isinstance(inputs, TableInputs):
            return model
        rng, total = np.random.default_rng([self._seed, 15]), old.training_rows + count
        size = min(total, _POPULATION_ROWS, _MOST_MADE_UP_VALUES // inputs.width)
        new = take_encoded(self._new, rng.permutation(count)[: math.ceil(size * count / total)])
        sample = join_encoded(new, made_up_rows(old, self._new, max(1, size - len(new.numbers)), rng))
        model.population = Population.learn(sample, total)
        if self._follows and old.trend:
            smooth, signal = dataclasses.replace(model, trend=None), np.zeros((len(sample.numbers), 1))
            is_varied = np.fmin.reduce(sample.numbers) < np.fmax.reduce(sample.numbers)
            model.trend = learn_trend(
                smooth.raw, sample, old.trend.numbers[is_varied[old.trend.numbers]], signal, rng
            )
        if (
            old.recall and not self._follows
        ):  # What was remembered of a row that has come again is out of date.
            kept = ~np.isin(old.recall.fingerprints, inputs.fingerprints(self._new))
            model.recall = (
                Recall(old.recall.fingerprints[kept], old.recall.raws[kept]) if kept.any() else None
            )
        return model

    def _describe(self, move: float) -> str:
        earlier, new = self._model.training_rows, self.rows.training_rows
        sentences = [
            f"The model went on from {earlier:,} rows with {new:,} new ones.",
            f"The score is on {self.rows.held_out}, and says nothing of the earlier rows.",
        ]
        if not move:
            sentences.append("Training on the new rows did not help there, so the weights are as they were.")
        elif self._follows:
            sentences.append("Where the new rows contradict the earlier ones, the model follows the new.")
        return " ".join(sentences)
