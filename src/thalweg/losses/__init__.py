"""Losses as functions of (prediction, target), and as objects that also give the gradient."""

from collections.abc import Mapping
from typing import Any

from thalweg._base import checks
from thalweg.losses.base import Loss
from thalweg.losses.classes import BinaryCrossEntropy, CrossEntropy
from thalweg.losses.custom import Custom
from thalweg.losses.functions import (
    binary_cross_entropy,
    cross_entropy,
    half_sum_squares,
    mae,
    mse,
    one_hot,
    softmax,
    weight_decay,
)
from thalweg.losses.registry import LOSSES
from thalweg.losses.values import MAE, MSE, HalfSumSquares, Huber, Poisson, Quantile

__all__ = [
    "LOSSES",
    "MAE",
    "MSE",
    "BinaryCrossEntropy",
    "CrossEntropy",
    "Custom",
    "HalfSumSquares",
    "Huber",
    "Loss",
    "Poisson",
    "Quantile",
    "binary_cross_entropy",
    "cross_entropy",
    "from_json",
    "get",
    "half_sum_squares",
    "mae",
    "mse",
    "one_hot",
    "softmax",
    "weight_decay",
]


def get(loss: str | Loss) -> Loss:
    """Find the loss object for a name.

    Parameters
    ----------
    loss : str or Loss
        A key of `LOSSES`, or an object, which is returned as it is.

    Returns
    -------
    Loss
        The loss, with its default settings if it was named.

    Examples
    --------
    >>> from thalweg import losses
    >>> losses.get("huber")
    Huber(delta=1.0)
    """
    return loss if isinstance(loss, Loss) else checks.choose("loss", loss, LOSSES)()


def from_json(record: Mapping[str, Any]) -> Loss:
    """Make a loss from its description in a model file.

    Parameters
    ----------
    record : mapping
        What `Loss.to_json` gave.

    Returns
    -------
    Loss
        The loss. A `Custom` one comes back without its function.

    Examples
    --------
    >>> from thalweg import losses
    >>> losses.from_json({"name": "huber", "delta": 2.0})
    Huber(delta=2.0)
    """
    settings = {key: value for key, value in record.items() if key != "name"}
    if record["name"] == Custom.name:
        return Custom(None, **settings)
    return checks.choose("loss", record["name"], LOSSES)(**settings)
