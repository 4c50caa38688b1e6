"""How targets are scaled for a network, and the bounds of its predictions."""

import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from thalweg._base.checks import Array

_DECILES_APART = 2.56  # The first and last of a normal distribution, in standard deviations.
_LARGEST = sys.float_info.max


class Scaling(NamedTuple):
    """For each target. A network learns it less `centre`, over `spread`, and predicts within the bounds."""

    centre: Array
    spread: Array
    least: Array
    most: Array


TargetScaling = tuple[float, float, float, float]
"""The fields of `Scaling` for one target. A spread of 0 stands for a target that never varies."""
UNSCALED: TargetScaling = (0.0, 1.0, -_LARGEST, _LARGEST)


def side_by_side(scalings: list[TargetScaling]) -> Scaling:
    centre, spread, least, most = np.array(scalings, float).T
    return Scaling(centre, np.where(spread > 0, spread, 1), least, most)


def known_rows(target: Array, weights: Array | None) -> Iterator[tuple[int, Array, Array | None]]:
    """Each column's number, the rows that count and have no gap in it, and their weights.

    A column with no such rows is left out.
    """
    counts = True if weights is None else weights > 0
    for column in range(target.shape[1]):
        rows = np.flatnonzero(~np.isnan(target[:, column]) & counts)
        if rows.size:
            yield column, rows, None if weights is None else weights[rows]


def standard_scaling(values: Array) -> TargetScaling:
    """By the mean and the standard deviation."""
    # Squares of the values themselves might overflow.
    size = max(float(np.abs(values).max()), 1e-300)
    shrunk = values / size
    return shrunk.mean() * size, shrunk.std() * size, *_bounds(values, values.min(), values.max())


def robust_scaling(values: Array) -> TargetScaling:
    """By the median and the deciles, which outliers do not move."""
    low, median, high = np.quantile(values, [0.1, 0.5, 0.9])
    spread = (high - low) / _DECILES_APART if high > low else standard_scaling(values)[1]
    return median, spread, *_bounds(values, low, high)


def relative_scaling(values: Array) -> TargetScaling:
    """As multiples of the mean, for values that cannot be negative."""
    mean, _, least, most = standard_scaling(values)
    return 0.0, mean, max(least, 0.0), most


def _bounds(values: Array, low: float, high: float) -> tuple[float, float]:
    """Room for a trend to go on by the width from `low` to `high`, but not for a wild output."""
    width = float(high) - float(low)  # Python's floats overflow without a warning.
    least = max(min(float(low) - width, values.min()), -_LARGEST)
    most = min(max(float(high) + width, values.max()), _LARGEST)
    return max(least, 0.0) if _pile_up_at_zero(values) else least, most


def _pile_up_at_zero(values: Array) -> bool:
    """Whether 0 looks like a floor, as it is for prices and counts, and not where a trend happens to be."""
    if values.min() < 0:
        return False
    return bool(np.mean(values == 0) > 0.1 or np.mean(values <= values.max() / 3) > 0.5)
