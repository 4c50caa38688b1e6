"""The losses as functions of (prediction, target), and their companions."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg.losses.base import apply_link
from thalweg.losses.classes import (
    BinaryCrossEntropy,
    BinaryCrossEntropyOfProbabilities,
    CrossEntropy,
    CrossEntropyOfProbabilities,
    check_class_indices,
)
from thalweg.losses.values import MAE, MSE, HalfSumSquares

_MSE, _HALF_SUM_SQUARES, _MAE = MSE(), HalfSumSquares(), MAE()
_BINARY = {True: BinaryCrossEntropy(), False: BinaryCrossEntropyOfProbabilities()}
_MULTICLASS = {True: CrossEntropy(), False: CrossEntropyOfProbabilities()}


def mse(prediction: ArrayLike, target: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The mean of (y − p)² over rows and outputs."""
    return _MSE.value(prediction, target, sample_weight=sample_weight)


def half_sum_squares(
    prediction: ArrayLike, target: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The mean over rows of ½ Σ (y − p)²: k/2 times `mse`, with k outputs."""
    return _HALF_SUM_SQUARES.value(prediction, target, sample_weight=sample_weight)


def mae(prediction: ArrayLike, target: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The mean of |y − p| over rows and outputs."""
    return _MAE.value(prediction, target, sample_weight=sample_weight)


def binary_cross_entropy(
    prediction: ArrayLike,
    target: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    from_logits: bool = False,
) -> float:
    """−mean of y ln p + (1 − y) ln(1 − p). Probability 0 on what happened gives `inf`."""
    return _BINARY[bool(from_logits)].value(prediction, target, sample_weight=sample_weight)


def cross_entropy(
    prediction: ArrayLike,
    target: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    from_logits: bool = False,
) -> float:
    """−mean over rows of Σ y ln p. The target is class indices, or one-hot or soft rows."""
    return _MULTICLASS[bool(from_logits)].value(prediction, target, sample_weight=sample_weight)


def softmax(z: ArrayLike) -> Array:
    """exp(z) / Σ exp(z) along the last axis, finite for every finite z."""
    return apply_link("softmax", z)


def one_hot(labels: ArrayLike, classes: int | ArrayLike) -> Array:
    """A row for each label, with 1 in its class's column. `classes` is their number, or a list of them."""
    given = np.asarray(labels, object if np.ndim(classes) else None)  # Beside text, numbers stay numbers.
    if given.ndim == 2 and given.shape[1] == 1:
        given = given[:, 0]
    if given.ndim > 1:
        raise ValueError(f"labels must be one label or a flat list; their shape is {given.shape}.")
    if np.ndim(classes) == 0:
        count, indices = checks.whole_number("classes", classes), checks.as_numbers("labels", given)
        check_class_indices("labels", indices, count)
    else:
        names = np.asarray(classes, object).tolist()
        count, columns = len(names), {name: column for column, name in enumerate(names)}
        if len(columns) < count:
            raise ValueError(f"classes holds a class twice: {names}.")
        try:
            indices = np.array([columns[label] for label in given.ravel().tolist()]).reshape(given.shape)
        except KeyError as error:
            raise ValueError(f"The label {error} is not one of the classes {names}.") from None
    rows = np.zeros((*indices.shape, count))
    np.put_along_axis(rows, indices[..., None].astype(int), 1, axis=-1)
    return rows


def weight_decay(parameters: Iterable[ArrayLike], strength: float) -> float:
    """λ Σ θ² over a list of arrays. There is no ½."""
    strength, summed = checks.number("strength", strength), 0.0
    for index, values in enumerate(parameters):
        flat = checks.as_numbers(f"parameters[{index}]", values).ravel()
        squares = float(np.einsum("i,i", flat, flat, dtype=float, casting="same_kind"))
        if not np.isfinite(squares):
            checks.require_within(f"parameters[{index}]", flat, checks.FLOAT64)
        summed += squares
    return strength and strength * summed  # 0, even if the squares overflow.
