"""From the members' held-out outputs: how much each design counts, and the calibration."""

from typing import NamedTuple

import numpy as np
import scipy.optimize

from thalweg._base.checks import Array
from thalweg._model.task import Task

_MOST_VALUES = 600_000  # More would not move the few numbers fitted here.
_PULL_TO_EQUAL, _PULL_TO_UNSHARPENED, _PULL_TO_SAME_SLOPE, _PULL_TO_NO_OFFSET = 1.0, 2.0, 10.0, 2.0
"""Priors, worth a few rows each, that keep a small table from deciding too much."""
_MOST_LOG_SHARE, _MOST_LOG_SHARPNESS, _MOST_LOG_SLOPE, _MOST_OFFSET = 4.0, 2.5, 1.0, 10.0
_IMAGINED_ROWS, _MOST_SMOOTHING = 2, 0.02
_FEW_CLASSES, _ROWS_FOR_A_CLASS = 12, 50


class Held(NamedTuple):
    """Held-out rows: each design's raw outputs, of shape (designs, rows, outputs), and the truth."""

    rows: Array
    raws: Array
    target: Array
    """As the networks learn it."""
    weights: Array | None
    halves: Array
    independent_share: float

    def take(self, chosen: Array) -> "Held":
        weights = None if self.weights is None else self.weights[chosen]
        return Held(
            self.rows[chosen],
            self.raws[:, chosen],
            self.target[chosen],
            weights,
            self.halves[chosen],
            self.independent_share,
        )

    def evidence(self, task: Task, loss: float) -> float:
        """What turns a mean loss of about this size into a log-likelihood."""
        rows = len(self.rows) * self.independent_share
        if task.loss.predicts_classes:
            return rows * (1 if task.loss.sums_outputs else task.outputs)
        return rows / (2 * task.loss.information_unit(loss))

    def each_design(self) -> list["Held"]:
        return [self._replace(raws=raw[None]) for raw in self.raws]


class Blend(NamedTuple):
    weights: Array
    """For each design: its share, times the inverse of the temperature."""
    slopes: Array
    """A further factor for each output, as a rare class's is learned more timidly than the others'."""
    offset: Array

    @property
    def shares(self) -> Array:
        return np.asarray(self.weights / self.weights.sum())

    def apply(self, task: Task, raws: Array) -> Array:
        raw = np.einsum("d,dro->ro", self.weights.astype(raws.dtype), raws)
        raw *= self.slopes
        raw += self.offset
        return np.asarray(task.loss.pool(raw, raws, self.shares) if task.loss.pools_members else raw)


def fit_blend(task: Task, constant: Array, held: Held) -> Blend:
    """Probabilities also get a slope about the best `constant`, and an intercept, for each output."""
    designs, rows, outputs = held.raws.shape
    sample = held
    if rows * outputs > _MOST_VALUES and outputs > 1:
        sample = held.take(np.random.default_rng(0).permutation(rows)[: max(1000, _MOST_VALUES // outputs)])
    loss, calibrates = task.validation_loss, task.loss.predicts_classes
    if calibrates:  # As in Platt's scaling: held-out rows without a mistake do not prove that there are none.
        loss = loss.smoothed(min(_MOST_SMOOTHING, _IMAGINED_ROWS / len(sample.rows)))
    deviations = (sample.raws - constant).reshape(designs, -1)
    start = loss.value(sample.raws.mean(axis=0, dtype=float), sample.target, sample_weight=sample.weights)
    evidence = sample.evidence(task, start)

    # The numbers to find are logarithms of the shares, of the sharpness and of the slopes, and the offsets.
    sizes = [designs, 1, outputs, outputs]
    pulls = np.repeat([_PULL_TO_EQUAL, _PULL_TO_UNSHARPENED, _PULL_TO_SAME_SLOPE, _PULL_TO_NO_OFFSET], sizes)
    widest = [_MOST_LOG_SHARE, _MOST_LOG_SHARPNESS, _MOST_LOG_SLOPE * (outputs > 1), _MOST_OFFSET]
    # Two numbers for each of many thin classes would learn the held-out rows by heart.
    is_thin = loss.sums_outputs and outputs > max(_FEW_CLASSES, len(sample.rows) / _ROWS_FOR_A_CLASS)
    by_output = calibrates and not is_thin
    limits = np.repeat(np.multiply(widest, [designs > 1, calibrates, by_output, by_output]), sizes)

    def unpack(point: Array) -> Blend:
        log_shares, log_sharpness, log_slopes, offset = np.split(point, np.cumsum(sizes[:-1]))
        return Blend(
            np.exp(log_shares + log_sharpness) / np.exp(log_shares).sum(), np.exp(log_slopes), offset
        )

    def cost(point: Array) -> tuple[float, Array]:
        weights, slopes, offset = unpack(point)
        moved = np.einsum("d,dv->v", weights, deviations).reshape(-1, outputs) * slopes
        value, by_raw = loss.value_and_gradient(
            moved + (constant + offset), sample.target, sample_weight=sample.weights
        )
        by_log_weight = weights * np.einsum("dv,v->d", deviations, (by_raw * slopes).ravel())
        by_log_share = by_log_weight - weights / weights.sum() * by_log_weight.sum()
        by_log_slope, by_offset = np.einsum("ro,ro->o", by_raw, moved), np.einsum("ro->o", by_raw)
        gradient = np.r_[by_log_share, by_log_weight.sum(), by_log_slope, by_offset]
        return evidence * (value - start) + pulls @ point**2 / 2, evidence * gradient + pulls * point

    point = np.zeros(len(limits))
    if limits.any():
        bounds, options = scipy.optimize.Bounds(-limits, limits), {"maxiter": 60, "ftol": 1e-4}
        point = scipy.optimize.minimize(
            cost, point, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        ).x
    weights, slopes, offset = unpack(point)
    blend = Blend(weights, slopes, offset + constant * (1 - weights.sum() * slopes))
    shift = task.loss.offset_for(blend.apply(task, held.raws).astype(float), held.target, held.weights)
    return blend if shift is None else blend._replace(offset=blend.offset + shift)


def cross_blended(task: Task, constant: Array, held: Held) -> Array:
    """The rows' raw outputs, each half blended and calibrated as the other half calls for."""
    raw = np.empty(held.raws.shape[1:], held.raws.dtype)
    for half in (held.halves, ~held.halves):
        if half.any():
            blend = fit_blend(task, constant, held if half.all() else held.take(~half))
            raw[half] = blend.apply(task, held.raws[:, half])
    return raw
