"""A penalised linear member, which beats networks on a few rows of a simple truth and on very wide tables."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.optimize

from thalweg._base.checks import FLOAT32, Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.state import State
from thalweg._model.validation.folds import Fold
from thalweg.losses import Loss

_PENALTIES = 10.0 ** np.arange(1, -5, -1)
"""In units of the mean eigenvalue of the features' covariance."""
_REWEIGHTINGS = 5
_REWEIGHTING_POWER = 0.7
_REWEIGHTING_PENALTY = 0.1
_ROWS_A_COLUMN = 10  # With more, idle columns do a line little harm.
_GAIN_TO_GO_SPARSE = 0.97


class Line(NamedTuple):
    weights: Array
    bias: Array

    def raw(self, x: Array) -> Array:
        return np.asarray(x @ self.weights + self.bias)

    def as_state(self) -> State:
        state = State(Architecture(self.weights.shape), FLOAT32, 0)
        views = state.architecture.views(state.parameters)
        views["weights.0"][...], views["biases.0"][...] = self
        return state


class _Rows(NamedTuple):
    x: Array
    target: Array
    weights: Array | None

    def take(self, rows: Array) -> "_Rows":
        return _Rows(
            self.x[rows].astype(float),
            self.target[rows],
            None if self.weights is None else self.weights[rows],
        )


def fit_lines(
    loss: Loss,
    constant: Array,
    x_by_fold: Sequence[Array],
    target: Array,
    weights: Array | None,
    folds: Sequence[Fold],
) -> list[Line]:
    """A line for each fold, all with the penalty that suits the held-out rows best."""
    paths, losses = [], []
    for x, fold in zip(x_by_fold, folds, strict=True):
        training, held = (_Rows(x, target, weights).take(side) for side in fold)
        paths.append(list(_candidates(loss, constant, training)))
        losses.append(
            [loss.value(line.raw(held.x), held.target, sample_weight=held.weights) for line in paths[-1]]
        )
    totals = np.nan_to_num(np.sum(losses, axis=0), nan=np.inf)
    best, best_ridge = int(totals.argmin()), int(totals[: len(_PENALTIES)].argmin())
    is_clearly_better = totals[best_ridge] - totals[best] > (1 - _GAIN_TO_GO_SPARSE) * abs(totals[best_ridge])
    return [path[best if is_clearly_better else best_ridge] for path in paths]


def _candidates(loss: Loss, constant: Array, rows: _Rows) -> Iterator[Line]:
    """Ridge fits, and then fits that lean ever more on the columns that mattered, as the lasso does."""
    deviations = rows.x.std(axis=0)
    scales = evenly = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 1e-6)
    for reweighting in range(1 + _REWEIGHTINGS * (len(scales) > len(rows.x) / _ROWS_A_COLUMN)):
        penalties = _PENALTIES if reweighting in (0, _REWEIGHTINGS) else [_REWEIGHTING_PENALTY]
        path = dict(zip(penalties, _ridge_path(loss, constant, rows, scales, penalties), strict=True))
        yield from path.values()
        sizes = np.linalg.norm(path[_REWEIGHTING_PENALTY].weights, axis=1) * deviations
        scales = evenly * (sizes / (sizes.max() or 1)) ** _REWEIGHTING_POWER


def _ridge_path(
    loss: Loss, constant: Array, rows: _Rows, scales: Array, penalties: Sequence[float] | Array
) -> Iterator[Line]:
    """In principal components: there are no more of them than rows, and L-BFGS needs few steps there."""
    centre = rows.x.mean(axis=0)
    centred = (rows.x - centre) * scales / np.sqrt(len(rows.x))
    is_wide = centred.shape[1] > len(centred)
    variances, axes = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    kept = variances > 1e-10 * variances[-1]
    variances, axes = variances[kept], axes[:, kept]
    if is_wide:
        axes = centred.T @ axes / np.sqrt(variances)
    components = np.c_[centred @ axes * np.sqrt(len(centred)), np.ones(len(centred))]
    found = np.zeros((len(variances) + 1, len(constant)))
    for relative in penalties:
        penalty = np.r_[np.full(len(variances), relative * variances.sum() / max(1, len(variances))), 0][
            :, None
        ]
        step = 1 / np.sqrt(np.r_[variances, 1][:, None] + penalty)

        def cost(point: Array, penalty: Array = penalty, step: Array = step) -> tuple[float, Array]:
            weights = point.reshape(len(step), -1) * step
            raw = components @ weights + constant
            value, slopes = loss.value_and_gradient(raw, rows.target, sample_weight=rows.weights)
            gradient = (components.T @ slopes + 2 * penalty * weights) * step
            return value + float(np.sum(penalty * weights**2)), gradient.ravel()

        options = {"maxiter": 30, "ftol": 1e-6}
        point = scipy.optimize.minimize(
            cost, (found / step).ravel(), jac=True, method="L-BFGS-B", options=options
        ).x
        found = point.reshape(found.shape) * step
        weights = scales[:, None] * (axes @ found[:-1])
        yield Line(weights, constant + found[-1] - centre @ weights)
