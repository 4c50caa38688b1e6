"""From the members' held-out outputs: how much each design counts, and the calibration."""

from typing import NamedTuple

import numpy as np
import scipy.optimize

from thalweg._base.checks import Array
from thalweg._model.task import Task

_MOST_VALUES = 200_000  # More would not move the few numbers fitted here.
_PULL_TO_EQUAL, _PULL_TO_UNSHARPENED, _PULL_TO_NO_OFFSET = 1.0, 2.0, 2.0
"""Priors, worth a few rows each, that keep a small table from deciding too much."""
_MOST_LOG_SHARE, _MOST_LOG_SHARPNESS = 4.0, 2.5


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

    def each_design(self) -> list["Held"]:
        return [self._replace(raws=raw[None]) for raw in self.raws]


class Blend(NamedTuple):
    weights: Array
    """For each design: its share, times the inverse of the temperature."""
    offset: Array

    @property
    def shares(self) -> Array:
        return np.asarray(self.weights / self.weights.sum())

    def apply(self, task: Task, raws: Array) -> Array:
        raw = np.einsum("d,dro->ro", self.weights.astype(raws.dtype), raws) + self.offset.astype(raws.dtype)
        return np.asarray(task.loss.pool(raw, raws, self.shares) if task.loss.pools_members else raw)


def fit_blend(task: Task, constant: Array, held: Held) -> Blend:
    """Probabilities also get a slope about the best `constant`, and an intercept for each output."""
    designs, rows, outputs = held.raws.shape
    sample = held
    if rows * outputs > _MOST_VALUES and outputs > 1:
        sample = held.take(np.random.default_rng(0).permutation(rows)[: max(1000, _MOST_VALUES // outputs)])
    loss, calibrates = task.validation_loss, task.loss.predicts_classes
    deviations = (sample.raws - constant).reshape(designs, -1)
    start = loss.value(sample.raws.mean(axis=0, dtype=float), sample.target, sample_weight=sample.weights)
    # What turns the mean loss into a log-likelihood, against which the priors are weighed.
    evidence = (
        len(sample.rows) * sample.independent_share / (1 if calibrates else 2 * loss.information_unit(start))
    )

    def unpack(point: Array) -> tuple[Array, Array]:
        shares = np.exp(point[:designs]) / np.exp(point[:designs]).sum()
        return (
            (shares * np.exp(point[designs]), point[designs + 1 :])
            if calibrates
            else (shares, np.zeros(outputs))
        )

    pulls = np.r_[
        np.full(designs, _PULL_TO_EQUAL), _PULL_TO_UNSHARPENED, np.full(outputs, _PULL_TO_NO_OFFSET)
    ]
    limits = np.r_[np.full(designs, _MOST_LOG_SHARE), _MOST_LOG_SHARPNESS, np.full(outputs, np.inf)]
    size = len(pulls) if calibrates else designs

    def cost(point: Array) -> tuple[float, Array]:
        weights, offset = unpack(point)
        raw = np.einsum("d,dv->v", weights, deviations).reshape(-1, outputs) + (constant + offset)
        value, slopes = loss.value_and_gradient(raw, sample.target, sample_weight=sample.weights)
        by_log_weight = weights * np.einsum("dv,v->d", deviations, slopes.ravel())
        by_log_share = by_log_weight - weights / weights.sum() * by_log_weight.sum()
        gradient = np.r_[by_log_share, by_log_weight.sum(), slopes.sum(axis=0)][:size]
        return evidence * (value - start) + pulls[:size] @ point**2 / 2, evidence * gradient + pulls[
            :size
        ] * point

    point = np.zeros(size)
    if size > 1:
        bounds = scipy.optimize.Bounds(-limits[:size], limits[:size])
        options = {"maxiter": 60, "ftol": 1e-5}
        point = scipy.optimize.minimize(
            cost, point, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        ).x
    weights, offset = unpack(point)
    blend = Blend(weights, offset + constant * (1 - weights.sum()))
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
