"""Losses for predicting values. Each formula gives the loss of one output and its slope."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._jit.language import Vector, inline
from thalweg._jit.simd import absolute, at_least, at_most, where
from thalweg._kernels.elementary import exp, log
from thalweg.losses.base import Loss


class MSE(Loss):
    """The mean of (y − p)². It finds the mean."""

    name = "mse"

    @staticmethod
    @inline
    def formula(raw: Vector, target: Vector, factor: Vector) -> tuple[Vector, Vector]:
        scaled = factor * (raw - target)
        return scaled * (raw - target), scaled + scaled

    def setting(self, outputs: int) -> float:
        return 1.0


class HalfSumSquares(MSE):
    """The mean over rows of ½ Σ (y − p)²."""

    name = "half_sum_squares"
    sums_outputs = True

    def setting(self, outputs: int) -> float:
        return 0.5


class MAE(Loss):
    """The mean of |y − p|. It finds the median. Its slope at y = p is 0."""

    name = "mae"
    is_robust = True

    @staticmethod
    @inline
    def formula(raw: Vector, target: Vector, _: Vector) -> tuple[Vector, Vector]:
        return absolute(raw - target), where(raw > target, 1, where(raw < target, -1, 0))


@dataclass(frozen=True)
class Huber(Loss):
    """½ (y − p)² for errors up to `delta`, and a straight line beyond."""

    name = "huber"
    is_robust = True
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
    """The pinball loss. Each target column has one output for each of the rising `levels`."""

    name = "quantile"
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


class Poisson(Loss):
    """Half the Poisson deviance, y ln(y/p) − y + p, with p = exp(raw). It finds the mean of counts."""

    name = "poisson"
    link = "exp"
    target_bounds = (0, math.inf)

    @staticmethod
    @inline
    def formula(raw: Vector, target: Vector, _: Vector) -> tuple[Vector, Vector]:
        slope = exp(raw) - target
        return where(target > 0, target * (log(target) - raw), 0) + slope, slope
