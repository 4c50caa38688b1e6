"""The rows that a fit uses: which of them count, and their encoded form."""

import dataclasses
from typing import NamedTuple

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._model.dataset import Dataset, require_same_rows
from thalweg._model.encoding.inputs import join_encoded
from thalweg._model.encoding.statistics import MOST_SIGNALS
from thalweg._model.task import Classes, Task, gaps_in
from thalweg._model.weights import row_weights
from thalweg.tables.schema import Encoded

_SIGNAL_REACH = 2.0  # Beyond the deciles, in units of the distance between them.


@dataclasses.dataclass(frozen=True, eq=False)
class CountingRows:
    """The rows of a dataset that have a target and a weight above 0."""

    dataset: Dataset
    y: Array
    positions: Array
    every_y: Array

    @classmethod
    def of(cls, given: Dataset, classifies: bool) -> "CountingRows":
        y = np.asarray(given.y(classifies))
        require_same_rows(len(given), len(y) if y.ndim else 0)
        counts = np.ones(len(y), bool) if y.ndim < 2 or y.shape[1] < 2 else ~gaps_in(y).all(axis=1)
        if given.weights is not None:
            weights = checks.as_weights(given.weights, len(y), checks.FLOAT64)
            counts &= weights > 0
            given = dataclasses.replace(given, weights=weights / weights[counts].mean())
        rows = np.flatnonzero(counts)
        return cls(given, y, rows, y) if counts.all() else cls(given.take(rows), y[rows], rows, y)

    def encoded(self, encoded: Encoded, target: Array, by_class: Array | None) -> "EncodedRows":
        return EncodedRows(
            encoded, target, row_weights(target, self.dataset.weights, by_class), self.positions
        )


class EncodedRows(NamedTuple):
    encoded: Encoded
    target: Array
    """Encoded, but not scaled."""
    weights: Array | None
    positions: Array
    """Where each row stands in the data that it came from."""

    def followed_by(self, other: "EncodedRows") -> "EncodedRows":
        weights = None
        if self.weights is not None or other.weights is not None:
            weights = np.concatenate(
                [
                    np.ones(len(each.target)) if each.weights is None else each.weights
                    for each in (self, other)
                ]
            )
        return EncodedRows(
            join_encoded(self.encoded, other.encoded),
            np.concatenate([self.target, other.target]),
            weights,
            np.r_[self.positions, other.positions],
        )


def signal_of(task: Task, target: Array) -> Array:
    """The target as a few tame columns of mean 0 and variance 1, for statistics about it."""
    if isinstance(task, Classes) and not task.multilabel:
        commonest = np.argsort(-np.bincount(target[:, 0]), kind="stable")
        signal = (target == commonest[: 1 if len(task.classes) == 2 else MOST_SIGNALS]).astype(float)
    else:
        signal = task.scale(target)[:, :MOST_SIGNALS].astype(float)
        low, high = np.nanquantile(signal, [0.1, 0.9], axis=0)
        reach = np.where(high > low, _SIGNAL_REACH * (high - low), 1 / _SIGNAL_REACH)
        signal = np.clip(signal, low - reach, high + reach)
    deviations = np.nanstd(signal, axis=0)
    return np.asarray(
        np.nan_to_num(signal - np.nanmean(signal, axis=0)) / np.where(deviations, deviations, 1)
    )
