"""Losses as functions of (prediction, target), and as objects that also give the gradient."""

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
    "get",
    "half_sum_squares",
    "mae",
    "mse",
    "one_hot",
    "softmax",
    "weight_decay",
]


def get(loss: str | Loss) -> Loss:
    """The loss object for a name. An object is returned as it is."""
    return loss if isinstance(loss, Loss) else checks.choose("loss", loss, LOSSES)()
