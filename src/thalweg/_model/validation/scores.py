"""The usual measures of a task's predictions."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from thalweg import losses
from thalweg._base.checks import Array
from thalweg._model.task import Classes, Task, Values
from thalweg.losses.scaling import known_rows

Measures = dict[str, float]
_VALUES_AT_ONCE = 2**20


def scores(
    task: Task, raw: Array, target: Array, weights: Array | None = None, target_names: Sequence[str] = ()
) -> Measures:
    """Of raw outputs against an encoded target.

    Each of several targets is scored on the rows that have it, under keys such as `rmse[0]`, or its
    name in place of the number. The plain keys hold their means.
    """
    if np.isnan(target).all():
        raise ValueError("There is nothing to score: every target is missing.")
    weights = np.ones(len(raw)) if weights is None else weights.astype(float)
    if not isinstance(task, Classes):
        measured = _value_scores(task, raw, target, weights, target_names)
    elif task.multilabel:
        measured = _label_scores(task, raw, target, weights, target_names)
    else:
        measured = _class_scores(task, raw, target[:, 0], weights)
    return {"rows": len(raw), **{name: float(value) for name, value in measured.items()}}


def task_loss(task: Task, raw: Array, target: Array, weights: Array | None) -> float:
    """The loss that the networks are judged by, on their own scale. A class they lack is left out."""
    if isinstance(task, Classes) and (is_new := target[:, 0] < 0).any():
        target = np.maximum(target, 0)
        weights = np.where(is_new, 0, 1 if weights is None else weights)
    return task.validation_loss.value(raw, task.scale(target), sample_weight=weights)


def _runs(raw: Array) -> Iterator[tuple[slice, Array]]:
    """Runs of rows in float64. With thousands of classes, a whole copy would take gigabytes."""
    length = max(1, _VALUES_AT_ONCE // raw.shape[1])
    for first in range(0, len(raw), length):
        rows = slice(first, first + length)
        yield rows, raw[rows].astype(float)


def _class_scores(task: Classes, raw: Array, truth: Array, weights: Array) -> Measures:
    loss = losses.CrossEntropy() if task.loss.link == "softmax" else losses.BinaryCrossEntropy()
    known_weights = np.where(truth >= 0, weights, 0)
    decided, probability, surprise = np.empty(len(raw), int), np.empty(len(raw)), 0.0
    for rows, run in _runs(raw):
        prediction = task.decode(run)
        decided[rows], probability[rows] = task.decide(prediction)[:, 0], prediction[:, 1]
        if weight := known_weights[rows].sum():
            surprise += weight * loss(run, np.maximum(truth[rows], 0), sample_weight=known_weights[rows])

    right = decided == truth
    measured = {"accuracy": np.average(right, weights=weights)}
    if known_weights.any():
        measured["cross_entropy"] = surprise / known_weights.sum()

    # Classes that training lacked, with index -1, count together as one more class.
    bins = len(task.classes) + 1
    hits = np.bincount(truth + 1, weights * right, bins)
    actual = np.bincount(truth + 1, weights, bins)
    predicted = np.bincount(decided + 1, weights, bins)
    present, involved = actual > 0, actual + predicted > 0
    measured["balanced_accuracy"] = np.mean(hits[present] / actual[present])
    measured["macro_f1"] = np.mean(2 * hits[involved] / (actual + predicted)[involved])
    if len(task.classes) == 2 and present[1:].all():
        measured |= _ranking_scores(probability, truth, weights)
    return measured


def _ranking_scores(probability: Array, truth: Array, weights: Array) -> Measures:
    # The weight of each class at each distinct probability, from the highest down.
    ranks = np.unique(-probability, return_inverse=True)[1]
    negative, positive = (np.bincount(ranks, weights * (truth == label)) for label in (0, 1))
    found, flagged = positive.cumsum(), (positive + negative).cumsum()
    outranking = found - positive / 2  # Ties count half.
    precision = found[positive > 0] / flagged[positive > 0]
    return {
        "roc_auc": np.average(outranking, weights=negative) / positive.sum(),
        "average_precision": np.average(precision, weights=positive[positive > 0]),
    }


def _label_scores(task: Classes, raw: Array, target: Array, weights: Array, names: Sequence[str]) -> Measures:
    judged = [task.judge(run, target[rows]) for rows, run in _runs(raw)]
    right, surprise = (np.vstack(parts) for parts in zip(*judged, strict=True))
    each = {
        column: {
            "accuracy": float(np.average(right[rows, column], weights=row_weights)),
            "cross_entropy": float(np.average(surprise[rows, column], weights=row_weights)),
        }
        for column, rows, row_weights in known_rows(surprise, weights)
    }
    means, gaps = _means(each), np.isnan(surprise)
    return {
        "accuracy": np.average((right | gaps).all(axis=1), weights=weights * ~gaps.all(axis=1)),
        "cross_entropy": means["cross_entropy"],
        "label_accuracy": means["accuracy"],
        **_by_name(each, names),
    }


def _value_scores(task: Values, raw: Array, target: Array, weights: Array, names: Sequence[str]) -> Measures:
    prediction = task.decode(raw.astype(float))
    points = task.decide(prediction)
    each = {}
    for column, rows, row_weights in known_rows(target, weights):
        truth = target[rows, column]
        errors = _errors(points[rows, column], truth, row_weights, task.spread[column])
        each[column] = errors | task.loss.measures(prediction[rows, column], truth, row_weights)
    means = _means(each)
    means["rmse"] = means["mse"] ** 0.5
    for measured in each.values():
        del measured["mse"]
    return means | _by_name(each, names) if target.shape[1] > 1 else means


def _errors(point: Array, truth: Array, weights: Array | None, spread: float) -> Measures:
    mse = losses.mse(point, truth, sample_weight=weights)
    measured = {"mse": mse, "rmse": mse**0.5, "mae": losses.mae(point, truth, sample_weight=weights)}
    # In spreads, as the squares of the targets themselves might overflow.
    scaled = truth / spread
    mean = np.full(len(truth), np.average(scaled, weights=weights))
    varied = losses.mse(mean, scaled, sample_weight=weights)
    if varied and truth.min() < truth.max():
        measured["r2"] = 1 - losses.mse(point / spread, scaled, sample_weight=weights) / varied
    return measured


def _means(each: Mapping[int, Measures]) -> Measures:
    """Of the measures that every target has."""
    first, *others = each.values()
    shared = [name for name in first if all(name in other for other in others)]
    return {name: sum(measured[name] for measured in each.values()) / len(each) for name in shared}


def _by_name(each: Mapping[int, Measures], names: Sequence[str]) -> Measures:
    return {
        f"{measure}[{names[column] if names else column}]": value
        for column, measured in each.items()
        for measure, value in measured.items()
    }
