"""What is predicted: how targets become a network's, and its raw outputs become predictions."""

from typing import Any

import numpy as np

from thalweg import losses
from thalweg._base import checks
from thalweg._model.task.classes import Classes, ClassesByTarget
from thalweg._model.task.labels import MOST_CLASSES, as_labels, gaps_in
from thalweg._model.task.values import Values
from thalweg.losses.scaling import UNSCALED, side_by_side

__all__ = [
    "MOST_CLASSES",
    "Classes",
    "ClassesByTarget",
    "Task",
    "Values",
    "as_labels",
    "gaps_in",
    "task_from_json",
    "task_of_network",
]

Task = Classes | Values


def task_of_network(loss: losses.Loss, outputs: int) -> Task:
    """What a bare network predicts: classes by their indices, or values with no scaling."""
    if loss.predicts_classes:
        return Classes(loss, np.arange(max(2, outputs)), loss.link == "logistic" and outputs > 1)
    targets = outputs // loss.outputs_per_target
    return Values(loss, *side_by_side([UNSCALED] * targets), flat=targets == 1)


def task_from_json(described: dict[str, Any]) -> Task:
    loss = losses.from_json(described["loss"])
    if "classes" in described:
        dtype = np.dtype(described["dtype"])
        if dtype.kind not in "biufUO" or dtype.itemsize > 8 or np.ndim(described["classes"]) != 1:
            raise ValueError("the classes are not a list of labels")
        classes = np.array(described["classes"], dtype)
        if "counts" not in described:
            return Classes(loss, classes, bool(described["multilabel"]))
        counts = tuple(checks.whole_number("A count of classes", count) for count in described["counts"])
        if sum(counts) != len(classes):
            raise ValueError("the counts of classes do not add up")
        return ClassesByTarget(loss, classes, True, counts)
    centre, spread, least, most = np.array(
        [described[name] for name in ("centre", "spread", "least", "most")], float
    ).reshape(4, -1)
    return Values(loss, centre, spread, least, most, bool(described["flat"]))
