"""Losses for counts and amounts. Each is half a deviance, and finds the mean as exp(raw)."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._jit.language import Vector, inline
from thalweg._jit.simd import where
from thalweg._kernels.elementary import exp, log
from thalweg.losses.base import Loss

_LEAST_SCALED_AMOUNT = 1e-30  # Times the mean. A far smaller one would be 0 in float32.


class _HalfDeviance(Loss):
    link = "exp"
    finds_mean = True
    target_bounds = (0, math.inf)

    def measures(self, prediction: Array, target: Array, weights: Array | None) -> dict[str, float]:
        return {"deviance": 2 * self.value(self.unlink(prediction), target, sample_weight=weights)}


class Poisson(_HalfDeviance):
    """Half the Poisson deviance, y ln(y/p) − y + p, with p = exp(raw).

    It finds the mean of counts or rates, and never predicts less than 0.

    Examples
    --------
    >>> from thalweg import losses
    >>> losses.Poisson()([0.0, 0.0], [0, 1])
    0.5
    """

    name = "poisson"

    @staticmethod
    @inline
    def formula(raw: Vector, target: Vector, _: Vector) -> tuple[Vector, Vector]:
        slope = exp(raw) - target
        return where(target > 0, target * (log(target) - raw), 0) + slope, slope


class Gamma(_HalfDeviance):
    """Half the gamma deviance, y/p − ln(y/p) − 1, with p = exp(raw).

    It finds the mean of amounts above 0, and counts each error relative to the prediction.

    Examples
    --------
    >>> from thalweg import losses
    >>> round(losses.Gamma()([0.0], [2]), 3)
    0.307
    """

    name = "gamma"

    @staticmethod
    @inline
    def formula(raw: Vector, target: Vector, _: Vector) -> tuple[Vector, Vector]:
        log_ratio = log(target) - raw
        slope = 1 - exp(log_ratio)
        return -slope - log_ratio, slope

    def check_target(self, target: Array, outputs: int, dtype: np.dtype[Any], name: str = "target") -> None:
        bounds = (float(np.finfo(dtype).tiny), math.inf)
        rule = "gamma needs targets above 0 (tweedie also takes 0)"
        checks.require_within(name, self.without_gaps(target), dtype, bounds, rule)

    def draw_within_reach(self, scaled_target: Array, constant: Array) -> Array:
        return np.asarray(np.maximum(scaled_target, _LEAST_SCALED_AMOUNT))


@dataclass(frozen=True)
class Tweedie(_HalfDeviance):
    """Half the Tweedie deviance, with p = exp(raw).

    It finds the mean of amounts that are often exactly 0, such as a year's insurance claims.

    Parameters
    ----------
    power : float, default 1.5
        The variance is taken to grow as this power of the mean. It lies between 1, which would be
        `Poisson`, and 2, which would be `Gamma`.

    Examples
    --------
    >>> from thalweg import losses
    >>> losses.Tweedie(power=1.5)([0.0], [0])
    2.0
    """

    name = "tweedie"
    power: float = 1.5

    def __post_init__(self) -> None:
        if not isinstance(self.power, numbers.Real) or not 1 < self.power < 2:
            raise ValueError(
                f"power must be above 1 and below 2; got {self.power!r}. For 1 use poisson, and for 2 gamma."
            )
        object.__setattr__(self, "power", float(self.power))

    @staticmethod
    @inline
    def formula(raw: Vector, target: Vector, power: Vector) -> tuple[Vector, Vector]:
        above, below = power - 1, 2 - power
        of_prediction = exp(below * raw)
        of_both = where(target > 0, target * exp(-above * raw), 0)
        of_target = where(target > 0, exp(below * log(target)), 0)
        return (of_prediction - of_target) / below + (of_both - of_target) / above, of_prediction - of_both

    def setting(self, outputs: int) -> float:
        return self.power
