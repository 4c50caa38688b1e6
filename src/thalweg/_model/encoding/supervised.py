"""Features that are learned from the target, and so afresh inside each member's own training rows."""

import dataclasses
import functools
import threading

import numpy as np

from thalweg._base.checks import Array
from thalweg._model.encoding.inputs import Inputs, TableInputs
from thalweg._model.encoding.statistics import StatisticsLearner
from thalweg._model.encoding.term_learner import PartTerms
from thalweg._model.encoding.terms import Terms
from thalweg._model.members.monotonic import constrained_numbers
from thalweg._model.problem import Problem
from thalweg._model.rows import signal_of
from thalweg._model.validation.folds import Split


def streamed_terms(problem: Problem) -> PartTerms | None:
    """Streamed rows get their features once for all members, so no split's held-out rows have a say.

    The parts go by the ties of the last split, which are the widest.
    """
    if problem.terms is None:
        return None
    rows = functools.reduce(np.intersect1d, [split.folds[0].training for split in problem.splits])
    return problem.terms.by_part(rows, problem.splits[-1].ties.units)


class Supervised:
    def __init__(self, problem: Problem, split: Split, with_statistics: bool) -> None:
        self._problem, self._split, self._learner = problem, split, None
        self._lock, self._by_fold = threading.Lock(), dict[int | None, Array]()
        self._terms_by_fold = dict[int | None, tuple[Array, Terms]]()
        if with_statistics and isinstance(problem.inputs, TableInputs):
            one_of_each = np.unique(split.ties.units[: problem.training_rows], return_index=True)[1]
            self._learner = StatisticsLearner.choose(
                problem.encoded,
                signal_of(problem.task, problem.target),
                problem.weights,
                one_of_each,
                barred={
                    problem.structure.time_number,
                    *constrained_numbers(problem.settings, problem.inputs),
                },
            )

    @property
    def statistics_width(self) -> int:
        return self._learner.width if self._learner else 0

    def rows_of(self, fold: int | None) -> Array:
        """Those that a member with this held-out fold trains on."""
        return np.arange(self._problem.training_rows) if fold is None else self._split.folds[fold].training

    def x(self, fold: int | None, with_statistics: bool) -> Array:
        """The features of all the problem's rows, for a member with this held-out fold."""
        learned = [self._terms(fold)[0]] if self._problem.terms else []
        if with_statistics and self._learner:
            with self._lock:
                if fold not in self._by_fold:
                    self._by_fold[fold] = self._learner.cross_fitted(self.rows_of(fold), self._split.ties)
            learned.append(self._by_fold[fold])
        return np.hstack([self._problem.x, *learned]) if learned else self._problem.x

    def inputs(self, fold: int | None, with_statistics: bool) -> Inputs:
        """What gives other rows those features."""
        inputs = self._problem.inputs
        if self._problem.terms and fold is not None and isinstance(inputs, TableInputs):
            inputs = dataclasses.replace(inputs, terms=self._terms(fold)[1])
        if not (with_statistics and self._learner and isinstance(inputs, TableInputs)):
            return inputs
        return dataclasses.replace(inputs, statistics=self._learner.fitted(self.rows_of(fold)))

    def _terms(self, fold: int | None) -> tuple[Array, Terms]:
        """The rows' features, and the model that gives the held-out ones theirs."""
        problem = self._problem
        assert problem.terms is not None
        with self._lock:
            if fold not in self._terms_by_fold:
                if problem.is_sampled and (parts := streamed_terms(problem)):
                    units = problem.splits[-1].ties.units
                else:
                    units = self._split.ties.units
                    parts = problem.terms.by_part(self.rows_of(fold), units)
                x = problem.terms.cross_fitted(parts, self.rows_of(fold), units)
                self._terms_by_fold[fold] = x, parts.mean()
            return self._terms_by_fold[fold]
