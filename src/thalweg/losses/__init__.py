"""Losses as functions of (prediction, target), and as objects that also give the gradient."""

from collections.abc import Mapping
from typing import Any

from thalweg._base import checks
from thalweg.losses.amounts import Gamma, Poisson, Tweedie
from thalweg.losses.base import Loss
from thalweg.losses.classes import BinaryCrossEntropy, CrossEntropy
from thalweg.losses.custom import Custom
from thalweg.losses.functions import (
    binary_cross_entropy,
    cross_entropy,
    gamma,
    half_sum_squares,
    mae,
    mse,
    one_hot,
    poisson,
    softmax,
    tweedie,
    weight_decay,
)
from thalweg.losses.normal import Gaussian
from thalweg.losses.registry import ALIASES, LOSSES
from thalweg.losses.values import MAE, MSE, HalfSumSquares, Huber, Quantile

__all__ = [
    "LOSSES",
    "MAE",
    "MSE",
    "BinaryCrossEntropy",
    "CrossEntropy",
    "Custom",
    "Gamma",
    "Gaussian",
    "HalfSumSquares",
    "Huber",
    "Loss",
    "Poisson",
    "Quantile",
    "Tweedie",
    "binary_cross_entropy",
    "cross_entropy",
    "from_json",
    "gamma",
    "get",
    "half_sum_squares",
    "mae",
    "mse",
    "one_hot",
    "poisson",
    "softmax",
    "tweedie",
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
    return loss if isinstance(loss, Loss) else checks.choose("loss", loss, LOSSES, ALIASES)()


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
