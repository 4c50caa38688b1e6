"""The one route from rows and settings to what training needs."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._model.backend import Backend
from thalweg._model.dataset import Dataset, require_same_rows
from thalweg._model.inputs import ImageInputs, Inputs, TableInputs
from thalweg._model.settings import chosen_loss
from thalweg._model.task import Classes, Task, Values
from thalweg._settings import ClassWeight, Settings
from thalweg.tables.table import Table
from thalweg.tables.target import match_labels


class Part(NamedTuple):
    """Rows of features, their encoded but unscaled target, and any weights."""

    x: Array
    target: Array
    weights: Array | None

    def take(self, rows: Array) -> "Part":
        return Part(self.x[rows], self.target[rows], None if self.weights is None else self.weights[rows])


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    settings: Settings
    seed: int
    inputs: Inputs
    task: Task
    constant: Array
    """The raw output that suits all rows best."""
    training: Part
    """If the rows are streamed, a sample of them."""
    validation: Part | None
    scored: Dataset
    """What scores are measured on: the validation data if there is any, or else the training data."""
    rows: Array
    """Where the rows that count stand in `scored`."""
    is_sampled: bool
    target_names: list[str]
    weight_name: str | None


def prepare(
    backend: Backend, settings: Settings, seed: int, classifies: bool, validation: Dataset | None = None
) -> Problem:
    """Everything is learned from the training rows whose weight is not 0."""
    training, y, rows = _without_weightless(backend.dataset, classifies)
    if len(rows) < 2:
        raise ValueError("Training needs at least two rows, one of them to hold out, but there is 1 sample.")
    task = (Classes if classifies else Values).learn(y, chosen_loss(settings))
    inputs: Inputs
    if isinstance(training.inputs, Table):
        rng = np.random.default_rng([seed, 0])
        inputs, x = TableInputs.learn(training.inputs, settings, rng, is_sample=backend.is_sampled)
    else:
        inputs, x = ImageInputs.learn(training.inputs)
    target = task.encode(y, training.locate)
    by_class = class_weights(task, target, training.weights, settings.class_weight)
    part, held, scored = _weigh(x, target, training.weights, by_class), None, validation or backend.held_out()
    if scored is not None:
        given, y, rows = _without_weightless(scored, classifies)
        locate = given.locate if given.target_names else "validation row {}".format
        held = _weigh(inputs.transform(given.inputs), task.encode(y, locate), given.weights, by_class)
    constant = task.best_constant(task.scale(target), part.weights)
    return Problem(
        settings,
        seed,
        inputs,
        task,
        constant,
        part,
        held,
        scored or backend.dataset,
        rows,
        backend.is_sampled,
        training.target_names,
        training.weight_name,
    )


def _without_weightless(given: Dataset, classifies: bool) -> tuple[Dataset, Array, Array]:
    """The rows that count, their answers, and where they stood."""
    y = np.asarray(given.y(classifies))
    require_same_rows(len(given), len(y) if y.ndim else 0)
    if given.weights is None:
        return given, y, np.arange(len(y))
    weights = checks.as_weights(given.weights, len(y), checks.FLOAT64)
    rows = np.flatnonzero(weights)
    if len(rows) == len(y):
        return dataclasses.replace(given, weights=weights), y, rows
    return dataclasses.replace(given, weights=weights / weights[rows].mean()).take(rows), y[rows], rows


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


def _weigh(x: Array, target: Array, weights: Any, by_class: Array | None) -> Part:
    if by_class is not None:
        weights = by_class[target[:, 0]] * (1 if weights is None else weights)
    return Part(x, target, None if weights is None else weights / weights.mean())
