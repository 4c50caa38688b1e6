"""Measures of one example's prediction, and the same measures summed over many with no Python loop."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg.losses import MSE, mse
from thalweg.losses.arrays import PROGRAM
from thalweg.losses.classes import check_class_indices

__all__ = ["is_correct_class_single", "mean_square_loss_single"]

Metric = Callable[[Any, Any], float | bool]
BatchedMetric = Callable[[Array, slice], float]
"""Sums a metric over the predictions for some rows of the target."""


def is_correct_class_single(prediction: ArrayLike, target: ArrayLike) -> bool:
    """Say whether the most probable class is the true one.

    A single output means yes from 0.5 up.

    Parameters
    ----------
    prediction : array-like of shape (outputs,)
        One example's probabilities.
    target : int or array-like of shape (outputs,)
        Its class index, or a one-hot row.

    Returns
    -------
    bool
        Whether the prediction is right.

    Examples
    --------
    >>> from thalweg import is_correct_class_single
    >>> is_correct_class_single([0.1, 0.7, 0.2], 1)
    True
    >>> is_correct_class_single([0.3], [1])
    False
    """
    row = _as_row("prediction", prediction)
    checks.require_within("prediction", row, row.dtype)
    count_correct = _correct_classes(_as_row("target", target), row.shape[1])
    return bool(count_correct(row, slice(None)))


def mean_square_loss_single(prediction: ArrayLike, target: ArrayLike) -> float:
    """Compute ‖p − y‖² divided by the number of outputs.

    Parameters
    ----------
    prediction : array-like of shape (outputs,)
        One example's predicted values.
    target : array-like of shape (outputs,)
        Its true values.

    Returns
    -------
    float
        The mean squared error.

    Examples
    --------
    >>> from thalweg import mean_square_loss_single
    >>> mean_square_loss_single([1, 2], [1, 4])
    2.0
    """
    return mse(_as_row("prediction", prediction), _as_row("target", target))


def _as_row(name: str, values: ArrayLike) -> Array:
    array = checks.as_numbers(name, values)
    if not array.size or array.size != max(array.shape, default=1):
        raise ValueError(f"{name} must be one example's vector; its shape is {array.shape}.")
    return np.array(array, checks.FLOAT64).reshape(1, -1)


def _correct_classes(target: Array, outputs: int) -> BatchedMetric:
    if outputs == 1:
        checks.require_within("target", target, checks.FLOAT64, (0, 1), "one output needs targets of 0 or 1")
    if target.shape[1] == 1 < outputs:
        check_class_indices("target", target, outputs)
    else:
        checks.require_within("target", MSE().shape_target(target, outputs), checks.FLOAT32)

    def count(prediction: Array, rows: slice) -> float:
        wanted = checks.for_kernel(target[rows], prediction.dtype)
        kernels = PROGRAM[prediction.dtype]
        return float(kernels.count_correct(prediction, wanted, *prediction.shape, wanted.shape[1]))

    return count


def _square_losses(target: Array, outputs: int) -> BatchedMetric:
    checks.require_within("target", MSE().shape_target(target, outputs), checks.FLOAT64)
    return lambda prediction, rows: mse(prediction, target[rows]) * len(prediction)


def batched_metric(metric: Metric, targets: ArrayLike, outputs: int) -> BatchedMetric | None:
    """The batched form of a built-in metric, with its targets checked."""
    if metric not in (is_correct_class_single, mean_square_loss_single):
        return None
    prepare = _correct_classes if metric is is_correct_class_single else _square_losses
    return prepare(checks.as_matrix("targets", targets), outputs)
