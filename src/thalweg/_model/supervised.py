"""Features that are learned from the target, and so afresh inside each member's own training rows."""

import dataclasses
import threading

import numpy as np

from thalweg._base.checks import Array
from thalweg._model.folds import Split
from thalweg._model.inputs import Inputs, TableInputs
from thalweg._model.problem import Problem, signal_of
from thalweg._model.statistics import StatisticsLearner


class Supervised:
    def __init__(self, problem: Problem, split: Split, with_statistics: bool) -> None:
        self._problem, self._split, self._learner = problem, split, None
        self._lock, self._by_fold = threading.Lock(), dict[int | None, Array]()
        if with_statistics and isinstance(problem.inputs, TableInputs):
            one_of_each = np.unique(split.ties.units[: problem.training_rows], return_index=True)[1]
            self._learner = StatisticsLearner.choose(
                problem.encoded,
                signal_of(problem.task, problem.target),
                problem.weights,
                one_of_each,
                barred={problem.structure.time_number},
            )

    @property
    def statistics_width(self) -> int:
        return self._learner.width if self._learner else 0

    def rows_of(self, fold: int | None) -> Array:
        """Those that a member with this held-out fold trains on."""
        return np.arange(self._problem.training_rows) if fold is None else self._split.folds[fold].training

    def x(self, fold: int | None, with_statistics: bool) -> Array:
        """The features of all the problem's rows, for a member with this held-out fold."""
        if not (with_statistics and self._learner):
            return self._problem.x
        with self._lock:
            if fold not in self._by_fold:
                self._by_fold[fold] = self._learner.cross_fitted(self.rows_of(fold), self._split.ties)
        return np.hstack([self._problem.x, self._by_fold[fold]])

    def inputs(self, fold: int | None, with_statistics: bool) -> Inputs:
        """What gives other rows those features."""
        inputs = self._problem.inputs
        if not (with_statistics and self._learner and isinstance(inputs, TableInputs)):
            return inputs
        return dataclasses.replace(inputs, statistics=self._learner.fitted(self.rows_of(fold)))
