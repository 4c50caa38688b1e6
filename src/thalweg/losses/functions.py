"""The losses as functions of (prediction, target), and their companions."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg.losses.amounts import Gamma, Poisson, Tweedie
from thalweg.losses.base import Loss, apply_link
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
    """Compute the mean of (y − p)² over rows and outputs.

    Parameters
    ----------
    prediction : array-like of shape (rows,) or (rows, outputs)
        The predicted values.
    target : array-like of shape (rows,) or (rows, outputs)
        The true values.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.

    Returns
    -------
    float
        The loss.

    Examples
    --------
    >>> from thalweg import losses
    >>> losses.mse([1, 2], [1, 4])
    2.0
    """
    return _MSE.value(prediction, target, sample_weight=sample_weight)


def half_sum_squares(
    prediction: ArrayLike, target: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Compute the mean over rows of ½ Σ (y − p)².

    With k outputs, that is k/2 times `mse`.

    Parameters
    ----------
    prediction : array-like of shape (rows,) or (rows, outputs)
        The predicted values.
    target : array-like of shape (rows,) or (rows, outputs)
        The true values.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.

    Returns
    -------
    float
        The loss.

    Examples
    --------
    >>> from thalweg import losses
    >>> losses.half_sum_squares([[1, 2, 3]], [[1, 0, 0]])
    6.5
    """
    return _HALF_SUM_SQUARES.value(prediction, target, sample_weight=sample_weight)


def mae(prediction: ArrayLike, target: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Compute the mean of |y − p| over rows and outputs.

    Parameters
    ----------
    prediction : array-like of shape (rows,) or (rows, outputs)
        The predicted values.
    target : array-like of shape (rows,) or (rows, outputs)
        The true values.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.

    Returns
    -------
    float
        The loss.

    Examples
    --------
    >>> from thalweg import losses
    >>> losses.mae([1, 2], [0, 5], sample_weight=[3, 1])
    1.5
    """
    return _MAE.value(prediction, target, sample_weight=sample_weight)


def poisson(prediction: ArrayLike, target: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Compute half the mean Poisson deviance, y ln(y/p) − y + p.

    Parameters
    ----------
    prediction : array-like of shape (rows,) or (rows, outputs)
        The predicted means, above 0.
    target : array-like of shape (rows,) or (rows, outputs)
        The true counts or rates, at least 0.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.

    Returns
    -------
    float
        The loss.

    Examples
    --------
    >>> from thalweg import losses
    >>> round(losses.poisson([1, 3], [0, 3]), 3)
    0.5
    """
    return _half_deviance(Poisson(), prediction, target, sample_weight)


def gamma(prediction: ArrayLike, target: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Compute half the mean gamma deviance, y/p − ln(y/p) − 1.

    Parameters
    ----------
    prediction : array-like of shape (rows,) or (rows, outputs)
        The predicted means, above 0.
    target : array-like of shape (rows,) or (rows, outputs)
        The true amounts, above 0.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.

    Returns
    -------
    float
        The loss.

    Examples
    --------
    >>> from thalweg import losses
    >>> round(losses.gamma([100], [200]), 3)
    0.307
    """
    return _half_deviance(Gamma(), prediction, target, sample_weight)


def tweedie(
    prediction: ArrayLike, target: ArrayLike, power: float = 1.5, *, sample_weight: ArrayLike | None = None
) -> float:
    """Compute half the mean Tweedie deviance.

    Parameters
    ----------
    prediction : array-like of shape (rows,) or (rows, outputs)
        The predicted means, above 0.
    target : array-like of shape (rows,) or (rows, outputs)
        The true amounts, at least 0.
    power : float, default 1.5
        The variance is taken to grow as this power of the mean. It lies between 1 and 2.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.

    Returns
    -------
    float
        The loss.

    Examples
    --------
    >>> from thalweg import losses
    >>> round(losses.tweedie([4, 9], [0, 9], power=1.5), 3)
    2.0
    """
    return _half_deviance(Tweedie(power), prediction, target, sample_weight)


def _half_deviance(
    loss: Loss, prediction: ArrayLike, target: ArrayLike, sample_weight: ArrayLike | None
) -> float:
    means = checks.as_matrix("prediction", prediction)
    rule = f"{loss.name} needs predictions above 0"
    checks.require_within("prediction", means, checks.FLOAT64, (math.ulp(0), math.inf), rule)
    return loss.value(loss.unlink(means), target, sample_weight=sample_weight)


def binary_cross_entropy(
    prediction: ArrayLike,
    target: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    from_logits: bool = False,
) -> float:
    """Compute the mean of −y ln p − (1 − y) ln(1 − p).

    Nothing is clipped: probability 0 on what happened gives `inf`.

    Parameters
    ----------
    prediction : array-like of shape (rows,) or (rows, outputs)
        The probability that each label is 1.
    target : array-like of shape (rows,) or (rows, outputs)
        The labels, from 0 to 1.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.
    from_logits : bool, default False
        Whether `prediction` holds raw outputs, before the link.

    Returns
    -------
    float
        The loss.

    Examples
    --------
    >>> from thalweg import losses
    >>> round(losses.binary_cross_entropy([0.9, 0.2], [1, 0]), 3)
    0.164
    >>> losses.binary_cross_entropy([-120], [1], from_logits=True)
    120.0
    """
    return _BINARY[bool(from_logits)].value(prediction, target, sample_weight=sample_weight)


def cross_entropy(
    prediction: ArrayLike,
    target: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    from_logits: bool = False,
) -> float:
    """Compute the mean over rows of −Σ y ln p.

    Nothing is clipped: probability 0 on what happened gives `inf`.

    Parameters
    ----------
    prediction : array-like of shape (rows, outputs)
        Each class's probability.
    target : array-like of shape (rows,) or (rows, outputs)
        Class indices, or one-hot or soft rows that sum to 1.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.
    from_logits : bool, default False
        Whether `prediction` holds raw outputs, before the link.

    Returns
    -------
    float
        The loss.

    Examples
    --------
    >>> from thalweg import losses
    >>> round(losses.cross_entropy([[0.1, 0.2, 0.7]], [2]), 3)
    0.357
    """
    return _MULTICLASS[bool(from_logits)].value(prediction, target, sample_weight=sample_weight)


def softmax(z: ArrayLike) -> Array:
    """Compute exp(z) / Σ exp(z) along the last axis.

    Parameters
    ----------
    z : array-like
        Raw outputs.

    Returns
    -------
    ndarray
        Probabilities in the shape of `z`, finite for every finite z.

    Examples
    --------
    >>> from thalweg import losses
    >>> losses.softmax([1000, 1000])
    array([0.5, 0.5])
    """
    return apply_link("softmax", z)


def one_hot(labels: ArrayLike, classes: int | ArrayLike) -> Array:
    """Make a row for each label, with 1 in its class's column.

    Parameters
    ----------
    labels : array-like of shape (rows,), or one label
        Class indices or, if `classes` is a list, its members.
    classes : int or array-like
        The number of classes, or a list of them.

    Returns
    -------
    ndarray of shape (rows, classes)
        The rows, or a vector for one label.

    Examples
    --------
    >>> from thalweg import losses
    >>> losses.one_hot(["b", "a"], ["a", "b", "c"])
    array([[0., 1., 0.],
           [1., 0., 0.]])
    """
    given = np.asarray(labels, object if np.ndim(classes) else None)  # Beside text, numbers stay numbers.
    if given.ndim == 2 and given.shape[1] == 1:
        given = given[:, 0]
    if given.ndim > 1:
        raise ValueError(f"labels must be one label or a flat list; their shape is {given.shape}.")
    if np.ndim(classes) == 0:
        count = checks.whole_number("classes", classes)
        indices = checks.as_numbers("labels", given)
        check_class_indices("labels", indices, count)
    else:
        names = np.asarray(classes, object).tolist()
        count = len(names)
        columns = {name: column for column, name in enumerate(names)}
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
    """Compute the penalty λ Σ θ², with no ½.

    Parameters
    ----------
    parameters : iterable of array-like
        The weights and biases θ.
    strength : float
        The factor λ, at least 0.

    Returns
    -------
    float
        The penalty.

    Examples
    --------
    >>> from thalweg import losses
    >>> losses.weight_decay([[1, 2], [3]], 0.5)
    7.0
    """
    strength = checks.number("strength", strength)
    summed = 0.0
    for index, values in enumerate(parameters):
        flat = checks.as_numbers(f"parameters[{index}]", values).ravel()
        squares = float(np.einsum("i,i", flat, flat, dtype=float, casting="same_kind"))
        if not np.isfinite(squares):
            checks.require_within(f"parameters[{index}]", flat, checks.FLOAT64)
        summed += squares
    return strength * summed if strength else 0.0  # 0, even if the squares overflow.
