"""The loss for a mean and a spread that varies by row."""

from __future__ import annotations

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from thalweg._base.checks import Array
from thalweg.losses.base import Loss
from thalweg.losses.links import invert_link
from thalweg.losses.scaling import Scaling, known_rows
from thalweg.losses.scoring import NORMAL

MEANS, SPREADS = np.s_[..., 0::2], np.s_[..., 1::2]
_HALF_OF_90_PERCENT = NormalDist().inv_cdf(0.95)
_TRAINING_NOISE, _LEAST_SPREAD = 0.01, 1e-12  # In spreads of the target.
_MOST_DEVIATIONS = 10  # One wild row must not widen every row's interval.


class Gaussian(Loss):
    """The negative log-likelihood of a normal distribution, ½ ((y − μ)/σ)² + ln σ + ½ ln 2π.

    Each target column has two raw outputs side by side, μ and ln σ. `predict` gives μ and σ: the
    mean, and the standard deviation about it.

    Examples
    --------
    >>> from thalweg import losses
    >>> round(losses.Gaussian()([[5.0, 0.0]], [6]), 3)
    1.419
    >>> losses.Gaussian().predict([[5.0, 0.0]])
    array([[5., 1.]])
    """

    name = "gaussian"
    code = NORMAL
    constant_name = "the same mean and spread"
    predicts_spread = True
    pools_members = True

    def check_outputs(self, outputs: int) -> None:
        if outputs % 2:
            raise ValueError(f"gaussian needs two outputs a target, its mean and its spread; got {outputs}.")

    def shape_target(self, target: Array, outputs: int) -> Array:
        if 2 * target.shape[1] != outputs:
            raise ValueError(
                f"The target has {target.shape[1]} columns, and each needs two outputs, "
                f"its mean and its spread, but there are {outputs} outputs."
            )
        return target

    def arrange(self, prediction: Array) -> Array:
        self.check_outputs(prediction.shape[-1])
        arranged = prediction.copy()
        with np.errstate(over="ignore"):
            arranged[SPREADS] = np.exp(prediction[SPREADS])
        return arranged

    def unlink(self, prediction: ArrayLike) -> Array:
        raw = super().unlink(prediction)
        raw[SPREADS] = invert_link("exp", raw[SPREADS])
        return raw

    def pull_back(self, raw: Array, index: int) -> Array:
        slopes = super().pull_back(raw, index)
        return slopes * self.predict(raw)[:, [index]] if index % 2 else slopes

    def steadied(self) -> Loss:
        return _SteadyGaussian()._changed(skips_gaps=self.skips_gaps)

    def best_constant(self, scaled_target: Array, weights: Array | None) -> Array:
        mean = np.average(scaled_target, weights=weights)
        spread = math.sqrt(np.average((scaled_target - mean) ** 2, weights=weights))
        return np.array([mean, math.log(max(spread, _TRAINING_NOISE))])

    def information_unit(self, value: float) -> float:
        """It is a log-likelihood already, and its 0 means nothing."""
        return 1.0

    def offset_for(self, raw: Array, scaled_target: Array, weights: Array | None) -> Array:
        """Scale the spreads to the errors on held-out rows, which are larger than those on training rows."""
        prediction = self.predict(raw)
        errors = np.abs(scaled_target - prediction[MEANS]) / np.maximum(prediction[SPREADS], _LEAST_SPREAD)
        squares = np.clip(errors, _LEAST_SPREAD, _MOST_DEVIATIONS) ** 2
        offset = np.zeros(raw.shape[1])
        for column, rows, row_weights in known_rows(scaled_target, weights):
            offset[SPREADS][column] = math.log(np.average(squares[rows, column], weights=row_weights)) / 2
        return offset

    def pool(self, raw: Array, member_raws: Array, shares: Array) -> Array:
        """Add the variance between the members' means to the variance that they predict."""
        means = member_raws[MEANS].astype(float)
        centre = np.einsum("m,mrt->rt", shares, means)
        disagreement = np.einsum("m,mrt->rt", shares, (means - centre) ** 2)
        pooled = raw.copy()
        pooled[SPREADS] = np.logaddexp(2 * raw[SPREADS], invert_link("exp", disagreement)) / 2
        return pooled

    @property
    def detail_names(self) -> tuple[str, ...]:
        return ("prediction", "std")

    @property
    def meaning(self) -> str:
        return "values, each with its spread"

    @property
    def point_shares(self) -> Array:
        return np.array([1.0, 0.0])

    def output_scaling(self, scaling: Scaling) -> Scaling:
        """A spread is scaled but not moved. It stays above 0, and within half the width of the bounds."""
        by_output = super().output_scaling(scaling)
        by_output.centre[SPREADS] = 0
        by_output.least[SPREADS] = _LEAST_SPREAD * scaling.spread
        by_output.most[SPREADS] = np.maximum(
            scaling.most / 2 - scaling.least / 2, _LEAST_SPREAD * scaling.spread
        )
        return by_output

    def measures(self, prediction: Array, target: Array, weights: Array | None) -> dict[str, float]:
        mean, spread = prediction.T
        inside = np.abs(target - mean) <= _HALF_OF_90_PERCENT * spread
        return {
            "negative_log_likelihood": self.value(self.unlink(prediction), target, sample_weight=weights),
            "coverage": float(np.average(inside, weights=weights)),
        }


class _SteadyGaussian(Gaussian):
    """Every target is taken to have a little more noise than it shows.

    Where targets have none, the likelihood would otherwise grow without limit as σ shrinks, until
    training diverged.
    """

    def setting(self, outputs: int) -> float:
        return _TRAINING_NOISE
