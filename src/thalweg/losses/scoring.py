"""The kernels that sum a loss over rows and write its gradient, for arrays and for training alike."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from thalweg.kernels.elementary import decay, log
from thalweg.kernels.jit import Floats, Ints, Mask, Record, Vector, inline, kernel, switch
from thalweg.kernels.matmul import Matrix
from thalweg.kernels.simd import (
    absolute,
    first_lanes,
    fma,
    full,
    lane_index,
    lane_sum,
    lanes,
    load_first,
    store_first,
    total,
    where,
)
from thalweg.losses.links import softmax_parts

FORMULAS: list[Callable[..., Any]] = []
"""Kernels (raw, target, setting) → (value, slope) of the losses that treat each output alone."""
_formula = switch(FORMULAS)
CLASSES_FROM_RAW, CLASSES_FROM_PROBABILITIES = -1, -2
ROW_SUM_TOLERANCE = 0.02  # Admits probabilities typed to two places.
_VECTORS_PER_SUM = 64  # Sums then move to float64, so that long arrays lose no precision.


class Rule(Record):
    """Which loss, and what it accepts."""

    code: int
    setting: float
    setting_by_column: Floats
    least_raw: float
    most_raw: float
    least_target: float
    most_target: float


class Targets(NamedTuple):
    values: Floats
    columns: int
    """1 where several outputs have one class index."""
    weights: Floats
    weights_run_along: bool
    """A weight for each column, not each row: one output's rows, laid side by side to fill the vectors."""


@inline
def _allowed(rule: Rule, raw: Vector, target: Vector) -> Mask:
    raw_allowed = (raw >= rule.least_raw) & (raw <= rule.most_raw)
    return raw_allowed & (target >= rule.least_target) & (target <= rule.most_target)


@inline
def _weighted(value: Vector, weight: Vector) -> Vector:
    """Zero weight silences even an infinite value."""
    return where(weight > 0, value * weight, 0)


@inline
def _class_shares(at: Floats, given_columns: int, column: int, columns: int) -> Vector:
    if given_columns == 1:
        return where((lane_index() + column == at[0]) & first_lanes(columns - column), 1, 0)
    return load_first(at + column, columns - column)


@inline
def _score_classes(
    rule: Rule, raw: Floats, columns: int, target: Floats, given_columns: int, gradient: Floats, scale: Vector
) -> Vector:
    """One row's cross-entropy, as a vector to be summed."""
    mass, summed, allowed = full(0), full(0), first_lanes(lanes())
    for column in range(0, columns, lanes()):
        share = _class_shares(target, given_columns, column, columns)
        mass += share
        allowed = allowed & _allowed(rule, load_first(raw + column, columns - column), share)
    mass = lane_sum(mass)
    allowed = allowed & (absolute(mass - 1) <= ROW_SUM_TOLERANCE)
    largest, partition = softmax_parts(raw, columns) if rule.code == CLASSES_FROM_RAW else (mass, mass)
    log_partition, spread = log(partition), mass * (rule.setting / columns)
    for column in range(0, columns, lanes()):
        left = columns - column
        value = load_first(raw + column, left)
        share = fma(_class_shares(target, given_columns, column, columns), 1 - rule.setting, spread)
        surprise = largest - value + log_partition if rule.code == CLASSES_FROM_RAW else -log(value)
        summed += where(first_lanes(left), _weighted(surprise, share), 0)
        if gradient:
            store_first(
                gradient + column, (decay(value - largest) * (mass / partition) - share) * scale, left
            )
    return where(allowed, summed, math.nan)


@kernel
def score(
    rule: Rule,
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
    result, summed, poison, pending = 0.0, full(0), full(0), 0
    for row in range(rows):
        source = order[row] if order else row
        at, target = raw.data + row * raw.step, targets.values + source * targets.columns
        out = gradient.data + row * gradient.step
        weight = full(targets.weights[source]) if targets.weights else full(1)
        if rule.code < 0:
            value = _score_classes(rule, at, columns, target, targets.columns, out, weight * scale)
            poison = where(value == value, poison, value)
            result += total(_weighted(value, weight))
            continue
        for column in range(0, columns, lanes()):
            left = columns - column
            if targets.weights_run_along:
                weight = load_first(targets.weights + column, left)
            setting = full(rule.setting)
            if rule.setting_by_column:
                setting = load_first(rule.setting_by_column + column, left)
            output, wanted = load_first(at + column, left), load_first(target + column, left)
            value, slope = _formula(rule.code, output, wanted, setting)
            poison = where(_allowed(rule, output, wanted), poison, math.nan)
            summed += where(first_lanes(left), _weighted(value, weight), 0)
            if gradient.data:
                store_first(out + column, _weighted(slope, weight) * scale, left)
            pending += 1
            if pending == _VECTORS_PER_SUM:
                result, summed, pending = result + total(summed), full(0), 0
    return result + total(summed + poison)
