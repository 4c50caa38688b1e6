"""The built-in losses, listed so that no code in a compiled program depends on the order of imports."""

from thalweg.losses import amounts, classes, normal, values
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
    amounts.Poisson,
    amounts.Gamma,
    amounts.Tweedie,
    normal.Gaussian,
]
_INTERNAL: list[type[Loss]] = [classes.BinaryCrossEntropyOfProbabilities, classes.ClippedBinaryCrossEntropy]

LOSSES = {loss.name: loss for loss in _NAMED}
"""The built-in losses by name."""

_NAMES_ELSEWHERE = {
    "binary_cross_entropy": "bce bce_with_logits binary binary_logloss binary:logistic logistic",
    "cross_entropy": "categorical_crossentropy sparse_categorical_crossentropy ce log_loss nll "
    "multiclass multi_logloss mlogloss softmax multi:softmax multi:softprob",
    "mse": "mean_squared_error squared_error reg:squarederror l2 rmse regression least_squares",
    "mae": "mean_absolute_error absolute_error reg:absoluteerror l1 regression_l1 median",
    "huber": "smooth_l1 reg:pseudohubererror log_cosh",
    "quantile": "pinball reg:quantileerror",
    "poisson": "poisson_nll count:poisson poisson_deviance",
    "gamma": "reg:gamma gamma_deviance",
    "tweedie": "reg:tweedie tweedie_deviance",
    "gaussian": "gaussian_nll normal rmse_with_uncertainty",
}
ALIASES = {alias: name for name, aliases in _NAMES_ELSEWHERE.items() for alias in aliases.split()}
"""Other libraries' names, for the error to point to ours."""

for _loss in _NAMED + _INTERNAL:
    if "formula" in vars(_loss):
        _loss.code = len(FORMULAS)
        FORMULAS.append(_loss.formula)
