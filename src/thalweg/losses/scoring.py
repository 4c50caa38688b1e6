"""The kernels that sum a loss over rows and write its gradient, for arrays and for training alike."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from thalweg._jit.language import Floats, Ints, Mask, Record, Vector, inline, kernel, switch
from thalweg._jit.simd import (
    at_most,
    first_lanes,
    fma,
    full,
    lane_index,
    lanes,
    load_first,
    local_vector,
    store,
    store_first,
    total,
    where,
)
from thalweg._kernels.elementary import epsilon, exp, log
from thalweg._kernels.matmul import Matrix, row_of, rows_from
from thalweg.losses.links import exponentiate

FORMULAS: list[Callable[..., Any]] = []
"""Kernels (raw, target, setting) → (value, slope) of the losses that treat each output alone."""
_formula = switch(FORMULAS)
CLASSES_FROM_RAW, CLASSES_FROM_PROBABILITIES, CLASSES_CLIPPED = -1, -2, -3
NORMAL = -4
"""Negative codes are for losses that treat several outputs together."""
_LOG_2_PI = math.log(2 * math.pi)
ROW_SUM_TOLERANCE = 0.02  # Admits probabilities typed to two places.
_VECTORS_PER_SUM = 64  # Sums then move to float64, so that long arrays lose no precision.


class LossSettings(Record):
    """Which loss, and what it accepts."""

    code: int
    setting: float
    setting_by_column: Floats
    least_raw: float
    most_raw: float
    least_target: float
    most_target: float
    skips_gaps: int


class Targets(NamedTuple):
    values: Floats
    columns: int
    """1 where several outputs have one class index."""
    weights: Floats
    weights_run_along: bool
    """A weight for each column, not each row: one output's rows, laid side by side to fill the vectors."""


@inline
def _allowed(rule: LossSettings, raw: Vector, target: Vector) -> Mask:
    raw_allowed = (raw >= rule.least_raw) & (raw <= rule.most_raw)
    return raw_allowed & (target >= rule.least_target) & (target <= rule.most_target)


@inline
def _weighted(value: Vector, weight: Vector) -> Vector:
    """Zero weight silences even an infinite value."""
    return where(weight > 0, value * weight, 0)


@inline
def _weight(targets: Targets, source: int) -> Vector:
    return full(targets.weights[source]) if targets.weights else full(1)


@inline
def _skip_gaps(rule: LossSettings, target: Vector, weight: Vector) -> tuple[Vector, Vector]:
    """If gaps are allowed, each becomes a target that every loss allows, with no weight."""
    if not rule.skips_gaps:
        return target, weight
    is_known = target == target
    return where(is_known, target, 1), where(is_known, weight, 0)


@inline
def _mass(target: Floats, given_columns: int, columns: int) -> float:
    """The sum of a target row; for a class index 1, or 0 if there is no such class."""
    if given_columns == 1:
        return 1.0 if 0 <= target[0] < columns and target[0] == int(target[0]) else 0.0
    mass = full(0)
    for column in range(0, columns, lanes()):
        mass += load_first(target + column, columns - column)
    return total(mass)


@kernel
def _score_classes(
    rule: LossSettings,
    raw: Matrix,
    rows: int,
    columns: int,
    targets: Targets,
    order: Ints,
    gradient: Matrix,
    scale: float,
) -> float:
    largest, shares, logs, result = local_vector(), local_vector(), local_vector(), 0.0
    from_raw = rule.code != CLASSES_FROM_PROBABILITIES
    kept, spread = full(1 - rule.setting), rule.setting / columns
    ceiling = -log(epsilon()) if rule.code == CLASSES_CLIPPED else full(math.inf)
    for first in range(0, rows, lanes()):
        count, summed, poison = min(lanes(), rows - first), full(0), full(0)
        given, out = rows_from(raw, first, 0), rows_from(gradient, first, 0)
        if from_raw:
            exponentiate(given, count, columns, out, largest, shares)
            sums = load_first(shares, count)
            store(logs, log(sums))
            store(shares, 1 / sums)
        for row in range(count):
            source = order[first + row] if order else first + row
            target, weight = targets.values + source * targets.columns, _weight(targets, source)
            mass = _mass(target, targets.columns, columns)
            if not abs(mass - 1) <= ROW_SUM_TOLERANCE:
                return math.nan
            for column in range(0, columns, lanes()):
                left, to = columns - column, rows_from(out, row, column).data
                value = load_first(rows_from(given, row, column).data, left)
                if targets.columns == 1:
                    share = where(lane_index() + column == target[0], 1, 0)
                else:
                    share = load_first(target + column, left)
                poison = where(_allowed(rule, value, share), poison, math.nan)
                share = where(first_lanes(left), fma(share, kept, mass * spread), 0) * weight
                surprise = largest[row] - value + logs[row] if from_raw else -log(value)
                summed += _weighted(at_most(surprise, ceiling), share)
                if gradient.data:
                    predicted = load_first(to, left) * (weight * (mass * shares[row]))
                    store_first(to, (predicted - share) * scale, left)
        result += total(summed + poison)
    return result


@kernel
def _score_normal(
    rule: LossSettings,
    raw: Matrix,
    rows: int,
    columns: int,
    targets: Targets,
    order: Ints,
    gradient: Matrix,
    scale: float,
) -> float:
    """Each target has a mean and a log spread, gathered here so that a vector runs down the rows.

    A target's loss counts twice, once for each output, as callers take the mean over outputs.
    The setting is the size of a further error that every target is taken to have.
    """
    means, logs, values, weights = local_vector(), local_vector(), local_vector(), local_vector()
    result = 0.0
    for first in range(0, rows, lanes()):
        count = min(lanes(), rows - first)
        for column in range(columns // 2):
            for row in range(count):
                source = order[first + row] if order else first + row
                pair = row_of(raw, first + row) + 2 * column
                means[row], logs[row] = pair[0], pair[1]
                values[row] = targets.values[source * targets.columns + column]
                weights[row] = targets.weights[source] if targets.weights else 1.0
            mean, log_spread = load_first(means, count), load_first(logs, count)
            wanted, weight = _skip_gaps(rule, load_first(values, count), load_first(weights, count))
            sharpness = exp(-log_spread)
            error = (mean - wanted) * sharpness
            square = error * error + (rule.setting * sharpness) * (rule.setting * sharpness)
            value = _weighted(square + 2 * log_spread + _LOG_2_PI, weight)
            allowed = _allowed(rule, mean, wanted) & _allowed(rule, log_spread, wanted)
            result += total(where(allowed, value, math.nan))
            if gradient.data:
                store(means, _weighted(2 * error * sharpness, weight) * scale)
                store(logs, _weighted(2 - 2 * square, weight) * scale)
                for row in range(count):
                    pair = row_of(gradient, first + row) + 2 * column
                    pair[0], pair[1] = means[row], logs[row]
    return result


@kernel
def score(
    rule: LossSettings,
    raw: Matrix,
    rows: int,
    columns: int,
    targets: Targets,
    order: Ints,
    gradient: Matrix,
    scale: float,
) -> float:
    """Σ weight·loss over the rows, or NaN if a value is not allowed. The gradient is times `scale`.

    Row i is scored against target `order[i]`. Null stands for no reordering, weights or gradient.
    """
    if rule.code == NORMAL:
        return _score_normal(rule, raw, rows, columns, targets, order, gradient, scale)
    if rule.code < 0:
        return _score_classes(rule, raw, rows, columns, targets, order, gradient, scale)
    result, summed, poison, pending = 0.0, full(0), full(0), 0
    for row in range(rows):
        source = order[row] if order else row
        at, target = row_of(raw, row), targets.values + source * targets.columns
        out, weight = row_of(gradient, row), _weight(targets, source)
        for column in range(0, columns, lanes()):
            left = columns - column
            if targets.weights_run_along:
                weight = load_first(targets.weights + column, left)
            setting = full(rule.setting)
            if rule.setting_by_column:
                setting = load_first(rule.setting_by_column + column, left)
            output = load_first(at + column, left)
            wanted, counted = _skip_gaps(rule, load_first(target + column, left), weight)
            value, slope = _formula(rule.code, output, wanted, setting)
            poison = where(_allowed(rule, output, wanted), poison, math.nan)
            summed += where(first_lanes(left), _weighted(value, counted), 0)
            if gradient.data:
                store_first(out + column, _weighted(slope, counted) * scale, left)
            pending += 1
            if pending == _VECTORS_PER_SUM:
                result, summed, pending = result + total(summed), full(0), 0
    return result + total(summed + poison)
