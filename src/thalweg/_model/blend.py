"""From the members' held-out outputs: how much each kind of member counts, and the calibration."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from thalweg._base.checks import Array
from thalweg._model.scores import task_loss
from thalweg._model.task import Classes, Task

_MOST_VALUES = 500_000  # More would not move the few numbers fitted here.
_PULL_TO_EQUAL, _PULL_TO_UNSHARPENED = 4.0, 2.0
"""Priors, worth a few rows each, that keep a small table from deciding too much."""


class Blend(NamedTuple):
    weights: Array
    """For each kind of member: its share, times the inverse of its temperature."""
    offset: Array

    def apply(self, raws: Array) -> Array:
        return np.asarray(np.einsum("k,kro->ro", self.weights, raws) + self.offset)


def _search(cost: Callable[[Array], float], size: int, limit: float) -> Array:
    """A minimum within ±`limit`, by ever shorter steps along each axis."""
    point = np.zeros(size)
    lowest = cost(point)
    for length in 0.5 ** np.arange(6):
        for step in length * np.vstack([np.eye(size), -np.eye(size)]):
            while np.abs(point + step).max() <= limit and (tried := cost(point + step)) < lowest:
                point, lowest = point + step, tried
    return point


def fit_blend(task: Task, raws: Array, target: Array, weights: Array | None) -> Blend:
    """`raws` has shape (kinds of member, rows, outputs)."""
    kinds, rows, outputs = raws.shape
    if rows * outputs > _MOST_VALUES:
        sample = np.random.default_rng(0).choice(rows, _MOST_VALUES // outputs, replace=False)
        raws, target, weights = raws[:, sample], target[sample], None if weights is None else weights[sample]
    zero = np.zeros(outputs)

    def loss(multipliers: Array) -> float:
        return task_loss(task, Blend(multipliers, zero).apply(raws), target, weights)

    sharpness = np.ones(kinds)
    if isinstance(task, Classes):
        for kind, alone in enumerate(np.eye(kinds)):

            def cost(log: Array, alone: Array = alone) -> float:
                return float(rows * loss(alone * math.exp(log[0])) + _PULL_TO_UNSHARPENED * log[0] ** 2)

            sharpness[kind] = math.exp(_search(cost, 1, 1.5)[0])

    def shared(logs: Array) -> Array:
        return np.asarray(sharpness * np.exp(logs) / np.exp(logs).sum())

    unit = abs(loss(shared(np.zeros(kinds)))) or 1.0
    logs = _search(
        lambda logs: rows * loss(shared(logs)) / unit + _PULL_TO_EQUAL * float(logs @ logs), kinds, 4
    )
    blend = Blend(shared(logs), zero)
    offset = task.loss.offset_for(blend.apply(raws), task.scale(target), weights)
    return blend if offset is None else Blend(blend.weights, offset)
