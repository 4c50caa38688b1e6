"""Losses for predicting values. Each formula gives the loss of one output and its slope."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._jit.language import Vector, inline
from thalweg._jit.simd import absolute, at_least, at_most, where
from thalweg.losses.base import Loss
from thalweg.losses.scaling import known_rows


class MSE(Loss):
    """The mean of (y − p)², which finds the mean.

    Examples
    --------
    >>> from thalweg import losses
    >>> losses.MSE()([1, 2], [1, 4])
    2.0
    """

    name = "mse"
    finds_mean = True

    @staticmethod
    @inline
    def formula(raw: Vector, target: Vector, factor: Vector) -> tuple[Vector, Vector]:
        scaled = factor * (raw - target)
        return scaled * (raw - target), scaled + scaled

    def setting(self, outputs: int) -> float:
        return 1.0


class HalfSumSquares(MSE):
    """The mean over rows of ½ Σ (y − p)², whose gradient for one row is p − y.

    Examples
    --------
    >>> from thalweg import losses
    >>> losses.HalfSumSquares().value_and_gradient([[1, 5]], [[0, 2]])
    (5.0, array([[1., 3.]]))
    """

    name = "half_sum_squares"
    sums_outputs = True

    def setting(self, outputs: int) -> float:
        return 0.5


def _quantiles(values: Array, levels: Sequence[float], weights: Array | None) -> Array:
    return np.asarray(np.quantile(values, levels, weights=weights, method="inverted_cdf"))


class _MedianLoss(Loss):
    is_robust = True
    constant_name = "the median"

    def best_constant(self, scaled_target: Array, weights: Array | None) -> Array:
        return _quantiles(scaled_target, [0.5], weights)


class MAE(_MedianLoss):
    """The mean of |y − p|, which finds the median.

    Its slope at y = p is 0.

    Examples
    --------
    >>> from thalweg import losses
    >>> losses.MAE()([1, 2], [1, 5])
    1.5
    """

    name = "mae"

    @staticmethod
    @inline
    def formula(raw: Vector, target: Vector, _: Vector) -> tuple[Vector, Vector]:
        return absolute(raw - target), where(raw > target, 1, where(raw < target, -1, 0))


@dataclass(frozen=True)
class Huber(_MedianLoss):
    """Half the squared error for errors up to `delta`, and a straight line beyond.

    Parameters
    ----------
    delta : float, default 1.0
        The error at which the slope stops growing. A large one finds the mean, a small one the median.

    Examples
    --------
    >>> from thalweg import losses
    >>> losses.Huber(delta=1)([0], [3])
    2.5
    """

    name = "huber"
    delta: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", checks.number("delta", self.delta, positive=True))

    @staticmethod
    @inline
    def formula(raw: Vector, target: Vector, delta: Vector) -> tuple[Vector, Vector]:
        slope = at_most(at_least(raw - target, -delta), delta)
        return slope * (raw - target - 0.5 * slope), slope

    def setting(self, outputs: int) -> float:
        return self.delta


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss, which finds quantiles.

    Each target column has one output for each level. Predictions are sorted, so they never cross.

    Parameters
    ----------
    levels : sequence of float, default (0.05, 0.5, 0.95)
        The quantiles, in rising order, each between 0 and 1.

    Examples
    --------
    >>> from thalweg import losses
    >>> losses.Quantile([0.25, 0.75])([[0, 0]], [4])
    2.0
    """

    name = "quantile"
    constant_name = "the same quantiles"
    is_robust = True
    levels: Sequence[float] = (0.05, 0.5, 0.95)

    def __post_init__(self) -> None:
        given = np.atleast_1d(self.levels).tolist()
        levels = tuple(checks.number("A quantile", level, below=1, positive=True) for level in given)
        if not levels or any(low >= high for low, high in itertools.pairwise(levels)):
            raise ValueError(f"Quantiles must be in rising order, with at least one; got {self.levels!r}.")
        object.__setattr__(self, "levels", levels)

    @staticmethod
    @inline
    def formula(raw: Vector, target: Vector, level: Vector) -> tuple[Vector, Vector]:
        slope = where(raw > target, 1 - level, where(raw < target, -level, 0))
        return slope * (raw - target), slope

    def setting(self, outputs: int) -> Array:
        return np.resize(self.levels, outputs)

    def check_outputs(self, outputs: int) -> None:
        if outputs % len(self.levels):
            raise ValueError(f"{len(self.levels)} quantiles need that many outputs a target; got {outputs}.")

    def shape_target(self, target: Array, outputs: int) -> Array:
        if target.shape[1] * len(self.levels) != outputs:
            raise ValueError(
                f"The target has {target.shape[1]} columns, and each needs an output for each of "
                f"{len(self.levels)} quantiles, but there are {outputs} outputs."
            )
        return target.repeat(len(self.levels), axis=1)

    def arrange(self, prediction: Array) -> Array:
        """Sorting keeps quantiles from crossing, and never raises their loss."""
        self.check_outputs(prediction.shape[-1])
        return np.sort(prediction.reshape(-1, len(self.levels))).reshape(prediction.shape)

    def pull_back(self, raw: Array, index: int) -> Array:
        rank = index % len(self.levels)
        first = index - rank
        source = first + np.argsort(raw[:, first : first + len(self.levels)], kind="stable")[:, rank]
        return np.asarray(np.arange(raw.shape[1]) == source[:, None], raw.dtype)

    def best_constant(self, scaled_target: Array, weights: Array | None) -> Array:
        return _quantiles(scaled_target, self.levels, weights)

    def offset_for(self, raw: Array, scaled_target: Array, weights: Array | None) -> Array:
        """Shift each quantile until the right share of the targets lies below it."""
        offset = np.zeros((scaled_target.shape[1], len(self.levels)))
        by_target = raw.reshape(len(raw), *offset.shape)
        for column, rows, row_weights in known_rows(scaled_target, weights):
            for rank, level in enumerate(self.levels):
                residuals = scaled_target[rows, column] - by_target[rows, column, rank]
                [offset[column, rank]] = _quantiles(residuals, [level], row_weights)
        return offset.ravel()

    @property
    def quantile_levels(self) -> tuple[float, ...]:
        return tuple(self.levels)

    @property
    def detail_names(self) -> tuple[str, ...]:
        return tuple(f"quantile_{level}" for level in self.levels)

    @property
    def meaning(self) -> str:
        return f"values, as the quantiles {', '.join(map(str, self.levels))}"

    @property
    def point_shares(self) -> Array:
        """The line between the quantiles on either side of the median, or else the nearest one."""
        places = np.arange(len(self.levels))
        median_place = np.interp(0.5, self.levels, places)
        return np.asarray(np.maximum(0, 1 - np.abs(places - median_place)))

    def measures(self, prediction: Array, target: Array, weights: Array | None) -> dict[str, float]:
        measured = {"pinball": self.value(prediction, target, sample_weight=weights)}
        if len(self.levels) > 1:
            inside = (prediction[:, 0] <= target) & (target <= prediction[:, -1])
            measured["coverage"] = float(np.average(inside, weights=weights))
        return measured
