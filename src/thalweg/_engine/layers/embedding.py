"""The layer in front of a table's network: learned scales, curves of numbers, and vectors for categories."""

from dataclasses import dataclass

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._engine.layers.dense import update_weights
from thalweg._engine.layers.inputs import add_scaled, clear
from thalweg._engine.layers.units import Layer, Scratch, delta_of
from thalweg._engine.optimizer import Tensor, Update, apply_gradient
from thalweg._jit.language import Floats, Ints, Record, inline, kernel
from thalweg._jit.simd import absolute, fma, full, lanes, load, load_first, store, total
from thalweg._kernels.matmul import (
    BLOCK_ROWS,
    LeftOperand,
    Matrix,
    copy_rows,
    multiply_block,
    no_prefetches,
    panel_width,
    row_of,
    rows_from,
)

MOST_KNOTS = 1024
MOST_LEVELS = 2**24  # float32 holds codes exactly up to here.
_MOST_LEVELS_ALL_MOVED = 512


@dataclass(frozen=True)
class Embedding:
    """A row of x is `direct` values, then `curves` positions from 0 to 1, then a code for each category.

    - A direct value is multiplied by a learned scale.
    - A position is looked up on `curve_width` learned curves, which run straight between `knots` evenly
      spaced points. A curve is a sum of ramps, so that a step of training moves it smoothly: `ramps`
      lists (how many share the range, their height), for each level of detail.
    - A code, from 0 to its category's entry in `levels`, picks `level_width` learned values.
    """

    direct: int
    curves: int = 0
    curve_width: int = 3
    knots: int = 25
    ramps: tuple[tuple[int, float], ...] = ((24, 1.0),)
    levels: tuple[int, ...] = ()
    level_width: int = 8

    def __post_init__(self) -> None:
        least = {"direct": 0, "curves": 0, "curve_width": 1, "knots": 2, "level_width": 1}
        settled: dict[str, object] = {
            name: checks.whole_number(name, getattr(self, name), low) for name, low in least.items()
        }
        settled["levels"] = tuple(checks.whole_number("levels", count) for count in self.levels)
        settled["ramps"] = tuple(
            (checks.whole_number("ramps", n), checks.number("ramps", h)) for n, h in self.ramps
        )
        vars(self).update(settled)
        if not 0 < sum(count for count, _ in self.ramps) <= MOST_KNOTS or self.knots > MOST_KNOTS:
            raise ValueError(f"An embedding has from 1 to {MOST_KNOTS} knots and ramps.")
        if max(self.levels, default=0) > MOST_LEVELS:
            raise ValueError(
                f"A category may have up to {MOST_LEVELS:,} levels; one has {max(self.levels):,}."
            )

    @property
    def inputs(self) -> int:
        return self.direct + self.curves + len(self.levels)

    @property
    def outputs(self) -> int:
        return self.direct + self.curves * self.curve_width + len(self.levels) * self.level_width

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {
            "scales": (self.direct,),
            "curves": (sum(count for count, _ in self.ramps), self.curves * self.curve_width),
            "levels": (sum(self.levels), self.level_width),
        }

    def basis(self) -> Array:
        """The height of each ramp (column) at each knot (row), less its mean."""
        positions = np.linspace(0, 1, self.knots)[:, None]
        ramps = np.hstack(
            [height * np.clip(positions * count - np.arange(count), 0, 1) for count, height in self.ramps]
        )
        return np.asarray(ramps - ramps.mean(axis=0))


class EmbeddingLayer(Record):
    """An `Embedding` as kernels see it."""

    direct: int
    curve_count: int
    curve_width: int
    knots: int
    ramps: int
    categories: int
    level_width: int
    level_starts: Ints
    basis: Floats
    scales: Tensor
    curves: Tensor
    levels: Tensor
    knot_stride: int
    knot_values: Floats
    """For each task, the curves at the knots: basis @ curves. Later, the gradient with respect to those."""
    padded_width: int
    knot_gradient: Floats
    level_gradient: Floats
    """All zero between steps."""


@inline
def _knot_values(embedding: EmbeddingLayer, task: int) -> Matrix:
    return Matrix(
        embedding.knot_values + task * embedding.knots * embedding.knot_stride, embedding.knot_stride
    )


@kernel
def evaluate_curves(embedding: EmbeddingLayer, scratch: Scratch, task: int) -> None:
    basis, width = (
        LeftOperand(embedding.basis, embedding.ramps, 1, embedding.ramps, False),
        embedding.curves.columns,
    )
    for column in range(0, width, panel_width()):
        columns = min(panel_width(), width - column)
        for knot in range(0, embedding.knots, BLOCK_ROWS):
            count = min(BLOCK_ROWS, embedding.knots - knot)
            multiply_block(
                basis,
                knot,
                count,
                Matrix(embedding.curves.values + column, width),
                columns,
                scratch.block,
                no_prefetches(),
            )
            copy_rows(
                Matrix(scratch.block, panel_width()),
                count,
                columns,
                rows_from(_knot_values(embedding, task), knot, column),
            )


@inline
def _whole_part(value: float, last: int) -> int:
    """An index from 0 to `last` whatever the value, NaN included."""
    return int(min(value, float(last))) if value > 0 else 0


@inline
def _between_knots(embedding: EmbeddingLayer, position: float) -> tuple[int, float]:
    place = position * (embedding.knots - 1)
    knot = _whole_part(place, embedding.knots - 2)
    return knot, place - knot


@inline
def _level(embedding: EmbeddingLayer, x: Floats, category: int) -> int:
    first, end = embedding.level_starts[category], embedding.level_starts[category + 1]
    return first + _whole_part(x[embedding.direct + embedding.curve_count + category], end - first - 1)  # type: ignore[no-any-return]


@kernel
def embed(embedding: EmbeddingLayer, x: Matrix, order: Ints, rows: int, output: Matrix, task: int) -> None:
    """Each store may spill past its place; the next one, or the row's padding, covers that."""
    knot_values = _knot_values(embedding, task)
    for row in range(rows):
        at, to = x.data + (order[row] if order else row) * x.stride, row_of(output, row)
        for column in range(0, embedding.direct, lanes()):
            store(
                to + column,
                load_first(at + column, embedding.direct - column) * load(embedding.scales.values + column),
            )
        to += embedding.direct
        for curve in range(embedding.curve_count):
            knot, onward = _between_knots(embedding, at[embedding.direct + curve])
            before = rows_from(knot_values, knot, curve * embedding.curve_width).data
            for offset in range(0, embedding.curve_width, lanes()):
                low = load(before + offset)
                store(to + offset, fma(load(before + (knot_values.stride + offset)) - low, onward, low))
            to += embedding.curve_width
        for category in range(embedding.categories):
            values = embedding.levels.values + _level(embedding, at, category) * embedding.level_width
            for offset in range(0, embedding.level_width, lanes()):
                store(to + offset, load(values + offset))
            to += embedding.level_width


@inline
def _update_scales(
    update: Update,
    embedding: EmbeddingLayer,
    x: Matrix,
    order: Ints,
    rows: int,
    delta: Matrix,
    scratch: Scratch,
) -> float:
    penalty = 0.0
    for column in range(0, embedding.direct, lanes()):
        summed, left = full(0), embedding.direct - column
        for row in range(rows):
            value = load_first(row_of(x, order[row]) + column, left)
            summed = fma(value, load(row_of(delta, row) + column), summed)
        store(scratch.block, summed)
        penalty += apply_gradient(
            update, embedding.scales, 0, column, Matrix(scratch.block, 0), 1, min(left, lanes())
        )
    return penalty


@inline
def _update_curves(
    update: Update,
    embedding: EmbeddingLayer,
    x: Matrix,
    order: Ints,
    rows: int,
    delta: Matrix,
    scratch: Scratch,
) -> float:
    width, gradient = embedding.curve_width, _knot_values(embedding, 0)
    by_knot = Matrix(embedding.knot_gradient, embedding.padded_width)
    for curve in range(embedding.curve_count):
        clear(by_knot.data, embedding.knots * by_knot.stride)
        for row in range(rows):
            knot, onward = _between_knots(embedding, x.data[order[row] * x.stride + embedding.direct + curve])
            slopes = rows_from(delta, row, embedding.direct + curve * width).data
            add_scaled(row_of(by_knot, knot), slopes, 1 - onward, width)
            add_scaled(by_knot.data + (knot + 1) * by_knot.stride, slopes, onward, width)
        copy_rows(by_knot, embedding.knots, width, rows_from(gradient, 0, curve * width))
    basis = Matrix(embedding.basis, embedding.ramps)
    return update_weights(
        update, embedding.curves, basis, gradient, embedding.knots, 0, embedding.ramps, False, scratch
    )


@inline
def _update_levels(
    update: Update, embedding: EmbeddingLayer, x: Matrix, order: Ints, rows: int, delta: Matrix
) -> float:
    width, gradient, penalty = (
        embedding.level_width,
        Matrix(embedding.level_gradient, embedding.padded_width),
        0.0,
    )
    for category in range(embedding.categories):
        column = embedding.direct + embedding.curves.columns + category * width
        for row in range(rows):
            level = _level(embedding, row_of(x, order[row]), category)
            add_scaled(row_of(gradient, level), row_of(delta, row) + column, 1, width)
        first, end = embedding.level_starts[category], embedding.level_starts[category + 1]
        # With very many levels, a step costs the batch and not the table: absent levels stand still.
        # A penalty is part of the loss, and so reaches them all.
        if end - first <= _MOST_LEVELS_ALL_MOVED or update.weight_decay:
            penalty += apply_gradient(
                update, embedding.levels, first, 0, rows_from(gradient, first, 0), end - first, width
            )
            clear(row_of(gradient, first), (end - first) * gradient.stride)
            continue
        for row in range(rows):
            level = _level(embedding, row_of(x, order[row]), category)
            slopes = rows_from(gradient, level, 0)
            if total(absolute(load_first(slopes.data, width))) != 0:  # Zero once this level has had its step.
                apply_gradient(update, embedding.levels, level, 0, slopes, 1, width)
                clear(slopes.data, width)
    return penalty


@kernel
def update_embedding(
    update: Update,
    embedding: EmbeddingLayer,
    x: Matrix,
    order: Ints,
    rows: int,
    features: Layer,
    scratch: Scratch,
) -> float:
    delta = delta_of(features, 0)
    penalty = _update_scales(update, embedding, x, order, rows, delta, scratch)
    penalty += _update_curves(update, embedding, x, order, rows, delta, scratch)
    return penalty + _update_levels(update, embedding, x, order, rows, delta)
