"""The kernels that Python calls on whole arrays."""

import math

from thalweg._jit.language import Floats, inline, kernel
from thalweg._jit.program import Program
from thalweg._jit.simd import (
    at_least,
    first_lane,
    full,
    lane_index,
    lane_max,
    lanes,
    load_first,
    no_order,
    where,
)
from thalweg._kernels.matmul import Matrix
from thalweg.losses.links import SOFTMAX, apply_link, row_maximum
from thalweg.losses.scoring import LossSettings, Targets, score


@kernel
def score_arrays(
    rule: LossSettings,
    raw: Floats,
    target: Floats,
    weights: Floats,
    gradient: Floats,
    rows: int,
    columns: int,
    given: int,
    scale: float,
) -> float:
    along = False  # Where rows do not matter, one long row fills every vector.
    if rule.code >= 0 and not rule.setting_by_column and (columns == 1 or not weights):
        rows, columns = 1, rows * columns
        along = bool(weights)
    targets = Targets(target, given, weights, along)
    out = Matrix(gradient, columns if gradient else 0)
    return score(rule, Matrix(raw, columns), rows, columns, targets, no_order(), out, scale)


@kernel
def link_arrays(link: int, raw: Floats, prediction: Floats, rows: int, columns: int) -> bool:
    if link != SOFTMAX:
        rows, columns = 1, rows * columns
    return apply_link(link, Matrix(raw, columns), Matrix(prediction, columns), rows, columns)


@inline
def _first_largest(row: Floats, columns: int) -> float:
    largest, negated = row_maximum(row, columns), full(-math.inf)
    for column in range(0, columns, lanes()):
        is_largest = load_first(row + column, columns - column) == largest
        negated = at_least(negated, where(is_largest, -column - lane_index(), -math.inf))
    return -first_lane(lane_max(negated))


@kernel
def count_correct(prediction: Floats, target: Floats, rows: int, columns: int, given: int) -> int:
    """In how many rows the most probable class is the true one. A target is an index or a row."""
    correct = 0
    for row in range(rows):
        if columns == 1:
            correct += (prediction[row] >= 0.5) == (target[row] >= 0.5)
        else:
            wanted = target[row] if given == 1 else _first_largest(target + row * columns, columns)
            correct += _first_largest(prediction + row * columns, columns) == wanted
    return correct


PROGRAM = Program("losses", score_arrays, link_arrays, count_correct)
