"""Links: from a network's raw output to its prediction."""

import math
from collections.abc import Callable
from typing import Any

from thalweg.kernels.elementary import decay, exp, logistic
from thalweg.kernels.jit import Floats, Vector, inline, kernel, switch
from thalweg.kernels.matmul import Matrix
from thalweg.kernels.simd import (
    at_least,
    first_lanes,
    full,
    lane_max,
    lane_sum,
    lanes,
    load_first,
    store_first,
    total,
    where,
)


@inline
def row_maximum(raw: Floats, columns: int) -> Vector:
    largest = full(-math.inf)
    for column in range(0, columns, lanes()):
        left = columns - column
        largest = at_least(largest, where(first_lanes(left), load_first(raw + column, left), -math.inf))
    return lane_max(largest)


@inline
def softmax_parts(raw: Floats, columns: int) -> tuple[Vector, Vector]:
    """The largest of a row, and Σ exp(raw − largest), which is between 1 and `columns`."""
    largest, summed = row_maximum(raw, columns), full(0)
    for column in range(0, columns, lanes()):
        left = columns - column
        summed += where(first_lanes(left), decay(load_first(raw + column, left) - largest), 0)
    return largest, lane_sum(summed)


@inline
def _identity(raw: Vector) -> Vector:
    return raw


_POINTWISE: dict[str, Callable[..., Any]] = {"identity": _identity, "logistic": logistic, "exp": exp}
_pointwise = switch(_POINTWISE.values())
LINKS = {name: code for code, name in enumerate([*_POINTWISE, "softmax"])}
SOFTMAX = LINKS["softmax"]


@kernel
def apply_link(link: int, raw: Matrix, prediction: Matrix, rows: int, columns: int) -> bool:
    """Write the predictions, and say whether every raw value was finite."""
    largest, share, poison = full(0), full(1), full(0)
    for row in range(rows):
        at, to = raw.data + row * raw.step, prediction.data + row * prediction.step
        if link == SOFTMAX:
            largest, summed = softmax_parts(at, columns)
            share = 1 / summed
        for column in range(0, columns, lanes()):
            value = load_first(at + column, columns - column)
            poison += value - value
            value = decay(value - largest) * share if link == SOFTMAX else _pointwise(link, value)
            store_first(to + column, value, columns - column)
    return total(poison) == 0
