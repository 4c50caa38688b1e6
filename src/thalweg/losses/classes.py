"""Losses for predicting classes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._jit.language import Vector, inline
from thalweg._jit.simd import absolute, at_least, fma, where
from thalweg._kernels.elementary import epsilon, exp_nonpositive, log, log1p, logistic
from thalweg.losses.base import Loss
from thalweg.losses.scoring import (
    CLASSES_CLIPPED,
    CLASSES_FROM_PROBABILITIES,
    CLASSES_FROM_RAW,
    ROW_SUM_TOLERANCE,
)


@dataclass(frozen=True)
class _ClassLoss(Loss):
    finds_mean = True
    constant_name = "the commonest class"
    target_bounds = (0, 1)
    label_smoothing: float = 0.0
    """The share of each target that is spread evenly over the classes."""

    def __post_init__(self) -> None:
        share = checks.number("label_smoothing", self.label_smoothing, below=1)
        object.__setattr__(self, "label_smoothing", share)

    def smoothed(self, label_smoothing: float) -> Self:
        if self.label_smoothing:
            return self
        return self._changed(label_smoothing=checks.number("label_smoothing", label_smoothing, below=1))

    def unsmoothed(self) -> Self:
        return self._changed(label_smoothing=0.0)

    def setting(self, outputs: int) -> float:
        return self.label_smoothing


class BinaryCrossEntropy(_ClassLoss):
    """The mean of −y ln p − (1 − y) ln(1 − p), with p = logistic(raw).

    It finds the probability that y is 1. Several outputs are several labels.

    Parameters
    ----------
    label_smoothing : float, default 0.0
        The share of each target that is spread evenly over the classes.

    Examples
    --------
    >>> from thalweg import losses
    >>> round(losses.BinaryCrossEntropy()([0.0], [1]), 3)
    0.693
    """

    name = "binary_cross_entropy"
    link = "logistic"

    @staticmethod
    @inline
    def formula(raw: Vector, target: Vector, smoothing: Vector) -> tuple[Vector, Vector]:
        target = fma(smoothing, 0.5 - target, target)
        small = exp_nonpositive(-absolute(raw))
        unlikely = small / (1 + small)
        # Written from the unlikely side, where no two large terms cancel.
        excess = where(raw > 0, 1 - target, -target)
        return fma(raw, excess, log1p(small)), excess + where(raw > 0, -unlikely, unlikely)

    def classes_of(self, target: Array) -> Array | None:
        return target[:, 0] >= 0.5 if target.shape[1] == 1 else None


class CrossEntropy(_ClassLoss):
    """The mean over rows of −Σ y ln p, with p = softmax(raw).

    It finds each class's probability. Targets are class indices, or rows that sum to 1.

    Parameters
    ----------
    label_smoothing : float, default 0.0
        The share of each target that is spread evenly over the classes.

    Examples
    --------
    >>> from thalweg import losses
    >>> value, gradient = losses.CrossEntropy().value_and_gradient([[0.0, 0.0]], [1])
    >>> round(value, 3), gradient
    (0.693, array([[ 0.5, -0.5]]))
    """

    name = "cross_entropy"
    link = "softmax"
    code = CLASSES_FROM_RAW
    sums_outputs = True

    def check_outputs(self, outputs: int) -> None:
        if outputs < 2:
            raise ValueError(
                "cross_entropy needs an output for each of two or more classes, and has one. "
                "Give a single example as [[...]]; for one output use binary_cross_entropy."
            )

    def classes_of(self, target: Array) -> Array | None:
        return target[:, 0] if target.shape[1] == 1 else target.argmax(axis=1)

    def shape_target(self, target: Array, outputs: int) -> Array:
        return target if target.shape[1] == 1 else super().shape_target(target, outputs)

    def check_target(self, target: Array, outputs: int, dtype: np.dtype[Any], name: str = "target") -> None:
        if target.shape[1] == 1:
            check_class_indices(name, target, outputs)
            return
        super().check_target(target, outputs, dtype, name)
        sums = target.sum(axis=1, dtype=float)
        slack = 0.99 * ROW_SUM_TOLERANCE  # Stricter than the kernel, whatever its rounding.
        bounds = (1 - slack, 1 + slack)
        checks.require_within(f"The sum of {name}", sums, checks.FLOAT64, bounds, "each row must sum to 1")


class BinaryCrossEntropyOfProbabilities(_ClassLoss):
    """For the function that is given probabilities. It has no gradient: training works from raw outputs."""

    raw_bounds = (0, 1)

    @staticmethod
    @inline
    def formula(probability: Vector, target: Vector, _: Vector) -> tuple[Vector, Vector]:
        rest = 1 - probability
        # The second term restores what rounding took from a tiny probability.
        log_rest = log(rest) - (probability - (1 - rest))
        if_yes = where(target > 0, target * log(probability), 0)
        if_no = where(target < 1, (1 - target) * log_rest, 0)
        return -(if_yes + if_no), if_no  # Nothing reads the slope.

    def check_target(self, target: Array, outputs: int, dtype: np.dtype[Any], name: str = "target") -> None:
        BinaryCrossEntropy().check_target(target, outputs, dtype, name)


class CrossEntropyOfProbabilities(CrossEntropy):
    code = CLASSES_FROM_PROBABILITIES
    raw_bounds = (0, 1)


class ClippedBinaryCrossEntropy(BinaryCrossEntropy):
    """As scikit-learn reports it, for targets of 0 or 1. The slope is still that of the true loss."""

    @staticmethod
    @inline
    def formula(raw: Vector, target: Vector, _: Vector) -> tuple[Vector, Vector]:
        probability = logistic(raw)
        of_truth = where(target > 0, probability, 1 - probability)
        return -log(at_least(of_truth, epsilon())), probability - target


class ClippedCrossEntropy(CrossEntropy):
    """Likewise, no probability counts as less than the float's epsilon."""

    code = CLASSES_CLIPPED


def check_class_indices(name: str, indices: Array, classes: int) -> None:
    rule = f"with {classes} classes, an index is a whole number from 0 to {classes - 1}"
    checks.require_within(name, indices, checks.FLOAT64, (0, classes - 1), rule)
    if indices.dtype.kind != "f":
        return
    fractional = np.flatnonzero(indices != np.floor(indices))
    if fractional.size:
        raise ValueError(f"{name} is {indices.flat[fractional[0]]:.10g} at row {fractional[0]}: {rule}.")
