"""The usual measures of a task's predictions."""

import numpy as np

from thalweg import losses
from thalweg._base.checks import Array
from thalweg._model.task import Classes, Task, Values


def scores(task: Task, raw: Array, target: Array, weights: Array | None = None) -> dict[str, float]:
    """Of raw outputs against an encoded target. Several targets' or labels' measures are averaged."""
    raw = raw.astype(float)
    measured = (
        _class_scores(task, raw, target, weights)
        if isinstance(task, Classes)
        else _value_scores(task, raw, target, weights)
    )
    return {"rows": len(raw), **{name: float(value) for name, value in measured.items()}}


def _class_scores(task: Classes, raw: Array, target: Array, weights: Array | None) -> dict[str, float]:
    prediction = task.decode(raw)
    right = task.decide(prediction) == target
    loss = losses.CrossEntropy() if task.loss.link == "softmax" else losses.BinaryCrossEntropy()
    measured = {
        "accuracy": np.average(right.all(axis=1), weights=weights),
        "cross_entropy": loss.value(raw, target, sample_weight=weights),
    }
    if task.multilabel:
        return measured | {"label_accuracy": np.average(right.mean(axis=1), weights=weights)}
    truth, weights = target[:, 0], np.ones(len(raw)) if weights is None else weights
    hits, actual, predicted = (
        np.bincount(classes, counted, len(task.classes))
        for classes, counted in [
            (truth, weights * right[:, 0]),
            (truth, weights),
            (prediction.argmax(axis=1), weights),
        ]
    )
    present, involved = actual > 0, actual + predicted > 0
    measured["balanced_accuracy"] = np.mean(hits[present] / actual[present])
    measured["macro_f1"] = np.mean(2 * hits[involved] / (actual + predicted)[involved])
    if len(task.classes) == 2 and present.all():
        measured["roc_auc"] = _area_under_roc(prediction[:, 1], truth, weights)
    return measured


def _area_under_roc(probability: Array, truth: Array, weights: Array) -> float:
    """How often a positive row outranks a negative one, ties counting half."""
    ranks = np.unique(probability, return_inverse=True)[1]
    negative, positive = (np.bincount(ranks, weights * (truth == label)) for label in (0, 1))
    return float((positive * (negative.cumsum() - negative / 2)).sum() / (positive.sum() * negative.sum()))


def _value_scores(task: Values, raw: Array, target: Array, weights: Array | None) -> dict[str, float]:
    prediction = task.decode(raw)
    point = task.decide(prediction)
    mse = losses.mse(point, target, sample_weight=weights)
    measured = {"mse": mse, "rmse": mse**0.5, "mae": losses.mae(point, target, sample_weight=weights)}
    centre = np.average(target, axis=0, weights=weights)
    missed, varied = (
        np.average(((target - guess) / task.spread) ** 2, axis=0, weights=weights)
        for guess in (point, centre)
    )
    if varied.all():
        measured["r2"] = np.mean(1 - missed / varied)
    return measured | task.loss.measures(prediction, target, weights)


def task_loss(task: Task, raw: Array, target: Array, weights: Array | None) -> float:
    """The loss that the networks are judged by, on their own scale."""
    return task.validation_loss.value(raw, task.scale(target), sample_weight=weights)
