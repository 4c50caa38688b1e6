"""Links: from a network's raw output to its prediction."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._base.checks import Array
from thalweg._jit.language import Floats, Vector, inline, kernel, switch
from thalweg._jit.simd import (
    at_least,
    first_lane,
    first_lanes,
    full,
    lane_max,
    lanes,
    load_first,
    local_vector,
    store,
    store_first,
    total,
    where,
)
from thalweg._kernels.elementary import exp, exp_nonpositive, logistic
from thalweg._kernels.matmul import Matrix, row_of, rows_from


@inline
def row_maximum(raw: Floats, columns: int) -> Vector:
    largest = full(-math.inf)
    for column in range(0, columns, lanes()):
        left = columns - column
        largest = at_least(largest, where(first_lanes(left), load_first(raw + column, left), -math.inf))
    return lane_max(largest)


@inline
def exponentiate(raw: Matrix, rows: int, columns: int, powers: Matrix, largest: Floats, sums: Floats) -> None:
    """For up to a vector's worth of rows: the largest value, and exp(raw − largest) and its sum.

    Each stage runs over all the rows before the next, so that rows overlap in the processor where
    one row's long chain of steps could not. `powers` may be null.
    """
    for row in range(rows):
        largest[row] = first_lane(row_maximum(row_of(raw, row), columns))
    for row in range(rows):
        summed = full(0)
        for column in range(0, columns, lanes()):
            left = columns - column
            power = exp_nonpositive(load_first(row_of(raw, row) + column, left) - largest[row])
            summed += where(first_lanes(left), power, 0)
            if powers.data:
                store_first(row_of(powers, row) + column, power, left)
        sums[row] = total(summed)


@inline
def _identity(raw: Vector) -> Vector:
    return raw


_POINTWISE: dict[str, Callable[..., Any]] = {"identity": _identity, "logistic": logistic, "exp": exp}
_pointwise = switch(_POINTWISE.values())
LINKS = {name: code for code, name in enumerate([*_POINTWISE, "softmax"])}
SOFTMAX = LINKS["softmax"]


def invert_link(link: str, prediction: Array) -> Array:
    """Raw outputs that give a float64 prediction. A 0 or a 1 counts as the nearest float that is neither."""
    if link == "identity":
        return prediction
    logs = np.log(np.maximum(prediction, np.finfo(float).tiny))
    if link == "logistic":
        return np.asarray(logs - np.log1p(-np.minimum(prediction, np.nextafter(1, 0))))
    return np.asarray(logs)


def link_slopes(link: str, prediction: Array, index: int) -> Array:
    """The slope of each row's prediction number `index` with respect to each of its raw outputs."""
    slopes = np.zeros_like(prediction)
    chosen = prediction[:, index]
    if link == "softmax":
        slopes -= chosen[:, None] * prediction
    if link in ("softmax", "logistic"):
        slopes[:, index] = chosen * (1 - chosen)
    else:
        slopes[:, index] = chosen if link == "exp" else 1
    return slopes


@kernel
def apply_link(link: int, raw: Matrix, prediction: Matrix, rows: int, columns: int) -> bool:
    """Write the predictions, and say whether every raw value was finite."""
    largest, shares, poison = local_vector(), local_vector(), full(0)
    for first in range(0, rows, lanes()):
        count = min(lanes(), rows - first)
        given, out = rows_from(raw, first, 0), rows_from(prediction, first, 0)
        if link == SOFTMAX:
            exponentiate(given, count, columns, out, largest, shares)
            store(shares, 1 / load_first(shares, count))
        for row in range(count):
            for column in range(0, columns, lanes()):
                left, to = columns - column, rows_from(out, row, column).data
                value = load_first(rows_from(given, row, column).data, left)
                poison += value - value
                value = load_first(to, left) * shares[row] if link == SOFTMAX else _pointwise(link, value)
                store_first(to, value, left)
    return total(poison) == 0
