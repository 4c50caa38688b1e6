"""The built-in losses, listed so that no code in a compiled program depends on the order of imports."""

from thalweg.losses import classes, values
from thalweg.losses.base import Loss
from thalweg.losses.scoring import FORMULAS

_NAMED: list[type[Loss]] = [
    classes.BinaryCrossEntropy,
    classes.CrossEntropy,
    values.MSE,
    values.HalfSumSquares,
    values.MAE,
    values.Huber,
    values.Quantile,
    values.Poisson,
]
_INTERNAL: list[type[Loss]] = [classes.BinaryCrossEntropyOfProbabilities, classes.ClippedBinaryCrossEntropy]

LOSSES = {loss.name: loss for loss in _NAMED}
"""The built-in losses by name."""

for _loss in _NAMED + _INTERNAL:
    if "formula" in vars(_loss):
        _loss.code = len(FORMULAS)
        FORMULAS.append(_loss.formula)
