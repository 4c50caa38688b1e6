"""How targets are scaled for a network, and the bounds of its predictions."""

from typing import NamedTuple

import numpy as np

from thalweg._base.checks import Array

_DECILES_APART = 2.56  # The first and last of a normal distribution, in standard deviations.


class Scaling(NamedTuple):
    """For each target. A network learns it less `centre`, over `spread`, and predicts within the bounds."""

    centre: Array
    spread: Array
    least: Array
    most: Array


def unscaled(targets: int) -> Scaling:
    largest = np.full(targets, np.finfo(float).max)
    return Scaling(np.zeros(targets), np.ones(targets), -largest, largest)


def standard_scaling(target: Array) -> Scaling:
    """By the mean and the standard deviation, which is 0 for a constant."""
    least, most = target.min(axis=0), target.max(axis=0)
    # Squares of the targets themselves might overflow.
    size = np.maximum(np.maximum(-least, most), 1e-300)
    shrunk = target / size
    return Scaling(shrunk.mean(axis=0) * size, shrunk.std(axis=0) * size, least, most)


def robust_scaling(target: Array) -> Scaling:
    """By the median and the deciles, which outliers do not move."""
    standard = standard_scaling(target)
    low, median, high = np.quantile(target, [0.1, 0.5, 0.9], axis=0)
    spread = np.where(high > low, (high - low) / _DECILES_APART, standard.spread)
    return standard._replace(centre=median, spread=spread)


def relative_scaling(target: Array) -> Scaling:
    """As multiples of the mean, so that 0 stays 0."""
    standard = standard_scaling(target)
    return standard._replace(centre=np.zeros_like(standard.centre), spread=standard.centre)
