"""The members that have been trained under one split, and what they say about the rows that they held out."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from thalweg._base.checks import FLOAT32, Array
from thalweg._engine.data import Examples
from thalweg._model.backend import Feeder, Portion
from thalweg._model.encoding.inputs import take_encoded
from thalweg._model.encoding.supervised import Supervised
from thalweg._model.members.blend import Blend, Held, fit_blend
from thalweg._model.members.committee import Committee, Network
from thalweg._model.members.design import Design
from thalweg._model.members.judge import Judge
from thalweg._model.members.linear import fit_lines
from thalweg._model.members.member import (
    Member,
    Reading,
    architecture_for,
    columns_of,
    plan_for,
    reading_of,
    starting_state,
)
from thalweg._model.members.monotonic import bounds_for
from thalweg._model.members.scheduler import Scheduler, Share, Stage
from thalweg._model.problem import Problem
from thalweg._training.fit import Fit
from thalweg._training.history import History
from thalweg.tables.schema import Encoded

_SAMPLE_ROWS, _SAMPLE_VALUES = 512, 2**22
_NUMBERS_A_SPLIT = 10_000


class Order(NamedTuple):
    """A member to be trained."""

    design: Design
    fold: int | None
    epochs: int | None = None
    """If not the design's own."""


class Trained(NamedTuple):
    member: Member
    network: Network
    raw: Array | None
    """For the rows of its fold."""


class Candidates:
    def __init__(self, problem: Problem, number: int, feeder: Feeder, with_statistics: bool) -> None:
        self.problem, self.split, self._number, self._feeder = problem, problem.splits[number], number, feeder
        self.supervised = Supervised(problem, self.split, with_statistics and self.split.basis != "groups")
        self._target = problem.task.training_target(problem.target, problem.constant)
        self._numbers = itertools.count(number * _NUMBERS_A_SPLIT)
        self._trained: dict[int, Trained] = {}
        self.chosen: list[Design] = []
        """The designs of the final model, once they are known."""

    def reading(self, design: Design) -> Reading:
        problem, hides_group = (
            self.problem,
            self.split.basis == "groups"
            or (self.split.basis == "time" and self.problem.structure.has_groups),
        )
        return reading_of(
            design, problem.inputs, problem.structure, hides_group, self.supervised.statistics_width
        )

    def train(self, orders: Iterable[Order], scheduler: Scheduler, share: float) -> None:
        """Train these members in this share of the time that is left."""
        members = [
            Member(next(self._numbers), design, fold, epochs or design.epochs)
            for design, fold, epochs in orders
        ]
        networks = [member for member in members if not member.design.is_line]
        scheduler.run(Stage(networks, self._start, self._keep, is_needed=not self._trained), share)
        for design in dict.fromkeys(member.design for member in members if member.design.is_line):
            self._fit_lines([member for member in members if member.design == design])

    def of(self, design: Design) -> list[Trained]:
        """A member that was cut short counts only if none finished."""
        trained = [each for _, each in sorted(self._trained.items())]
        finished = [each for each in trained if each.network.history.stopped == "epochs"]
        return [each for each in finished or trained if each.member.design == design]

    def judged(self, designs: Iterable[Design] | None = None) -> list[Design]:
        """Those that can be compared on the fold of the first that has been judged at all."""
        every = dict.fromkeys(each.member.design for _, each in sorted(self._trained.items()))
        folds = {design: self._folds_of(design) for design in (every if designs is None else designs)}
        first = next((min(each) for each in folds.values() if each), None)
        return [design for design, each in folds.items() if first in each]

    def discard(self, keep: Iterable[Design]) -> None:
        kept = set(keep)
        self._trained = {number: each for number, each in self._trained.items() if each.member.design in kept}

    def held(self, designs: Sequence[Design]) -> Held:
        """On the folds that all these designs have held out."""
        folds = sorted(set.intersection(*map(self._folds_of, designs)))
        rows = np.concatenate([self.split.folds[fold].held for fold in folds])
        raws = np.empty((len(designs), len(rows), self.problem.task.outputs), FLOAT32)
        for raw, design in zip(raws, designs, strict=True):
            by_fold = ([each.raw for each in self.of(design) if each.member.fold == fold] for fold in folds)
            np.concatenate([np.mean(np.array(each), axis=0) for each in by_fold], out=raw)
        halves = np.concatenate([self.split.halves(self.split.folds[fold]) for fold in folds])
        weights = None if self.problem.weights is None else self.problem.weights[rows]
        return Held(rows, raws, self._target[rows], weights, halves, self.split.independent_share(rows))

    def blend(self, designs: Sequence[Design]) -> Blend:
        return fit_blend(self.problem.task, self.problem.constant, self.held(designs))

    def committee(self, designs: Sequence[Design], blend: Blend, fold: int | None = None) -> Committee:
        """Of the members that held out `fold`. With None, of those that saw every row, or else of all."""
        networks = []
        for design, weight in zip(designs, blend.weights.tolist(), strict=True):
            own = [each.network for each in self.of(design) if each.member.fold == fold] or [
                each.network for each in self.of(design)
            ]
            networks += [network.weighted(weight / len(own), blend.slopes) for network in own]
        return Committee(networks, blend.offset.tolist())

    def held_out_raw(self, designs: Sequence[Design], blend: Blend) -> Callable[[Encoded, Array], Array]:
        """From some of the problem's rows, altered or not, to what their own folds' members say."""
        problem, fold_of_row = self.problem, np.full(len(self._target), -1)
        folds = set.intersection(*map(self._folds_of, designs))
        with_statistics = any(design.statistics for design in designs)
        by_fold = {
            fold: (self.supervised.inputs(fold, with_statistics), self.committee(designs, blend, fold))
            for fold in folds
        }
        for fold in folds:
            fold_of_row[self.split.folds[fold].held] = fold

        def raw_of(encoded: Encoded, rows: Array) -> Array:
            raw = np.empty((len(rows), problem.task.outputs))
            for fold, (inputs, committee) in by_fold.items():
                own = np.flatnonzero(fold_of_row[rows] == fold)
                x = inputs.features_of(take_encoded(encoded, own))
                raw[own] = committee.raw(x, problem.task.loss, problem.settings.n_jobs)
            return raw

        return raw_of

    def _folds_of(self, design: Design) -> set[int]:
        return {each.member.fold for each in self.of(design) if each.member.fold is not None}

    def _columns(self, design: Design) -> Array | None:
        columns = self.reading(design).columns
        return None if np.array_equal(columns, np.arange(self.problem.x.shape[1])) else columns

    def _x(self, member: Member) -> Array:
        return columns_of(
            self.supervised.x(member.fold, member.design.statistics), self._columns(member.design)
        )

    def _start(self, member: Member, attempt: int, share: Share) -> tuple[Fit, Judge | None]:
        problem, design, task = self.problem, member.design, self.problem.task
        reading, x, rows = self.reading(design), self._x(member), self.supervised.rows_of(member.fold)
        architecture = architecture_for(design, problem.inputs, reading, task.outputs)
        examples = Examples.check(x, self._target, problem.weights, architecture, task.loss, FLOAT32).subset(
            rows
        )
        rng = np.random.default_rng([problem.seed, 3, member.number])
        sample = rng.choice(
            rows, min(len(rows), _SAMPLE_ROWS, _SAMPLE_VALUES // x.shape[1] + 2), replace=False
        )
        bounds = bounds_for(architecture, reading.columns, problem.settings, problem.inputs, task)
        state = starting_state(architecture, design, x[sample], problem.constant, rng, bounds)
        count = self._feeder.rows if problem.is_sampled else len(rows)
        plan = plan_for(member, architecture, problem.settings, count, share.threads, attempt)
        plan = dataclasses.replace(plan, bounds=bounds)
        portion = Portion(reading.columns, None if member.fold is None else self._number)
        feed = self._feeder.feed(
            portion, member.number, plan.epochs * count // plan.batch_size, share.side_by_side
        )
        judge = None
        if member.fold is not None:
            fold = self.split.folds[member.fold]
            weights = None if problem.weights is None else problem.weights[fold.held]
            judge = Judge(
                task.validation_loss,
                x[fold.held],
                self._target[fold.held],
                weights,
                self.split.halves(fold),
                task.outputs,
            )
        return Fit(
            state, task.training_loss(design.label_smoothing), plan, examples, None, feed, judge
        ), judge

    def _keep(self, member: Member, fit: Fit, judge: Judge | None) -> None:
        fit.state.forget_optimizer()
        network = Network(fit.state, 1.0, fit.history, member.design, self._columns(member.design))
        self._trained[member.number] = Trained(member, network, judge.verdict.raw if judge else None)

    def _fit_lines(self, members: list[Member]) -> None:
        problem, folds = self.problem, [self.split.folds[member.fold or 0] for member in members]
        xs = [self._x(member) for member in members]
        lines = fit_lines(
            problem.task.validation_loss, problem.constant, xs, self._target, problem.weights, folds
        )
        for member, x, fold, line in zip(members, xs, folds, lines, strict=True):
            network = Network(
                line.as_state(),
                1.0,
                History(0, stopped="epochs"),
                member.design,
                self._columns(member.design),
            )
            self._trained[member.number] = Trained(member, network, line.raw(x[fold.held]))
