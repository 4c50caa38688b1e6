"""A user's data and options, checked and encoded for training."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._model.fitted import require_same_rows
from thalweg._model.inputs import ImageInputs, Inputs, TableInputs
from thalweg._model.recipe import Options
from thalweg._model.task import Classes, Task, Values
from thalweg.tables.table import Table
from thalweg.tables.target import match_labels

ClassWeight = str | Mapping[Any, float] | None


class Labelled(NamedTuple):
    """A table or an array of images, with its target."""

    data: Any
    y: ArrayLike
    sample_weight: ArrayLike | None = None


class Part(NamedTuple):
    """Rows of features, their encoded but unscaled target, and any weights."""

    x: Array
    target: Array
    weights: Array | None

    def take(self, rows: Array) -> "Part":
        return Part(self.x[rows], self.target[rows], None if self.weights is None else self.weights[rows])


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    options: Options
    seed: int
    inputs: Inputs
    task: Task
    training: Part
    validation: Part | None
    rows: Array
    """Where the rows that count stand in the validation data if given, or else the training data."""

    @classmethod
    def prepare(
        cls,
        training: Labelled,
        classifies: bool,
        options: Options,
        *,
        validation: Labelled | None = None,
        class_weight: ClassWeight = None,
        kinds: Mapping[str, str] | None = None,
    ) -> Self:
        """Everything is learned from the training rows whose weight is not 0."""
        seed = checks.seed(options.random_state)
        training, rows = _without_weightless(training)
        if len(rows) < 2:
            raise ValueError(
                "Training needs at least two rows, one of them to hold out, but there is 1 sample."
            )
        task = (Classes if classifies else Values).learn(training.y, options.loss)
        inputs: Inputs
        if isinstance(training.data, Table):
            inputs, x = TableInputs.learn(training.data, kinds, np.random.default_rng([seed, 0]))
        else:
            inputs, x = ImageInputs.learn(training.data)
        target = task.encode(training.y)
        by_class = class_weights(task, target, training.sample_weight, class_weight)
        held = None
        if validation is not None:
            validation, rows = _without_weightless(validation)
            locate = (
                validation.data.locate if isinstance(validation.data, Table) else "validation row {}".format
            )
            held = _weigh(
                inputs.transform(validation.data), task.encode(validation.y, locate), validation, by_class
            )
        return cls(options, seed, inputs, task, _weigh(x, target, training, by_class), held, rows)


def _without_weightless(given: Labelled) -> tuple[Labelled, Array]:
    y = np.asarray(given.y)
    require_same_rows(len(given.data), len(y) if y.ndim else 0)
    if given.sample_weight is None:
        return given, np.arange(len(y))
    weights = checks.as_weights(given.sample_weight, len(y), checks.FLOAT64)
    rows = np.flatnonzero(weights)
    if len(rows) == len(y):
        return Labelled(given.data, y, weights), rows
    data = given.data.take(rows) if isinstance(given.data, Table) else given.data[rows]
    return Labelled(data, y[rows], weights[rows] / weights[rows].mean()), rows


def class_weights(task: Task, target: Array, weights: Any, class_weight: ClassWeight) -> Array | None:
    if class_weight is None:
        return None
    if not isinstance(task, Classes) or task.multilabel:
        raise ValueError("Class weights need one class a row. Weight the rows instead.")
    if class_weight == "balanced":
        return 1 / np.bincount(target[:, 0], weights)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be 'balanced' or a weight for each class; got {class_weight!r}.")
    by_class = np.ones(len(task.classes))
    for label, weight in class_weight.items():
        [index] = match_labels([label], task.classes, locate=lambda _: "class_weight")
        by_class[index] = checks.number(f"The weight of class {label!r}", weight, positive=True)
    return by_class


def _weigh(x: Array, target: Array, given: Labelled, by_class: Array | None) -> Part:
    weights: Any = given.sample_weight
    if by_class is not None:
        weights = by_class[target[:, 0]] * (1 if weights is None else weights)
    return Part(x, target, None if weights is None else weights / weights.mean())
