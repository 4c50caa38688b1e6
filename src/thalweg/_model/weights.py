"""How much each class, and so each row, counts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._model.task import Classes, Task
from thalweg._settings import ClassWeight
from thalweg.tables.target import match_labels


def class_weights(task: Task, target: Array, weights: Any, class_weight: ClassWeight) -> Array | None:
    if class_weight is None:
        return None
    if not isinstance(task, Classes) or task.multilabel:
        raise ValueError("Class weights need one class a row. Weight the rows instead.")
    if class_weight == "balanced":
        totals = np.bincount(target[:, 0], weights, len(task.classes))
        return np.asarray(1 / np.where(totals > 0, totals, totals.max()))
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be 'balanced' or a weight for each class; got {class_weight!r}.")
    by_class, absent = np.full(len(task.classes), np.nan), []
    for label, weight in class_weight.items():
        number = checks.number(f"The weight of class {label!r}", weight, positive=True)
        try:
            by_class[match_labels([label], task.classes, locate=lambda _: "class_weight")] = number
        except ValueError as error:
            absent.append(error)
    # As in scikit-learn: a fold may lack a class, but a name left over beside a class with none is a slip.
    if absent and np.isnan(by_class).any():
        raise absent[0]
    return np.where(np.isnan(by_class), 1, by_class)


def row_weights(target: Array, weights: Any, by_class: Array | None) -> Array | None:
    """With a mean of 1."""
    if by_class is not None:
        weights = by_class[target[:, 0]] * (1 if weights is None else weights)
    return None if weights is None or weights.min() == weights.max() else np.asarray(weights / weights.mean())
