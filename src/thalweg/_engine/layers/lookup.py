"""The embedding's kernels: looking a table's values up, and updating what they were looked up in."""

from typing import NamedTuple

from thalweg._engine.layers.inputs import add_scaled, clear, prefetch_ahead
from thalweg._engine.layers.units import Scratch, share
from thalweg._engine.optimizer import Tensor, Update, apply_gradient
from thalweg._jit.language import Floats, Ints, Record, inline, kernel
from thalweg._jit.simd import (
    absolute,
    at_most,
    fma,
    full,
    lanes,
    load,
    load_first,
    load_short,
    local_vector,
    short_lanes,
    store,
    store_short,
    total,
    where,
)
from thalweg._kernels.elementary import nearest_whole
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
from thalweg._kernels.tile import FLOAT

_MOST_LEVELS_ALL_MOVED = 512


class EmbeddingLayer(Record):
    """An `Embedding` as kernels see it. They take its curves in *groups*, one curve for each lane."""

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
    short_width: int
    """`curve_width`, rounded up to whole short vectors."""
    knot_sums: Floats
    """For each task, knot and curve of a group, `short_width` sums. All zero between steps."""
    level_stride: int
    level_gradient: Floats
    """All zero between steps."""


class EmbeddedBatch(NamedTuple):
    """The batch that an embedding learns from."""

    x: Matrix
    order: Ints
    rows: int
    delta: Matrix
    """d loss / d output."""


@inline
def _knot_values(layer: EmbeddingLayer, task: int) -> Matrix:
    return Matrix(layer.knot_values + task * layer.knots * layer.knot_stride, layer.knot_stride)


@kernel
def evaluate_curves(layer: EmbeddingLayer, scratch: Scratch, task: int) -> None:
    basis = LeftOperand(layer.basis, layer.ramps, 1, layer.ramps, FLOAT)
    width, block = layer.curves.columns, Matrix(scratch.block, panel_width())
    for column in range(0, width, panel_width()):
        columns = min(panel_width(), width - column)
        heights = Matrix(layer.curves.values + column, width)
        for knot in range(0, layer.knots, BLOCK_ROWS):
            count = min(BLOCK_ROWS, layer.knots - knot)
            multiply_block(basis, knot, count, heights, columns, block.data, no_prefetches())
            copy_rows(block, count, columns, rows_from(_knot_values(layer, task), knot, column))


@inline
def _locate(layer: EmbeddingLayer, x: Floats, group: int, knots: Floats, onward: Floats) -> None:
    """For the curves from `group`: the knot before each position, and the share of the way to the next.

    The knot is within the curve whatever the position, NaN included.
    """
    places = load_first(x + (layer.direct + group), layer.curve_count - group) * (layer.knots - 1)
    before = nearest_whole(where(places > 0.5, at_most(places - 0.5, layer.knots - 2), 0))
    store(knots, before)
    store(onward, places - before)


@inline
def _level(layer: EmbeddingLayer, x: Floats, category: int) -> int:
    """A row of the table of levels that is this category's whatever its code, NaN included."""
    first: int = layer.level_starts[category]
    last = layer.level_starts[category + 1] - first - 1
    code = x[layer.direct + layer.curve_count + category]
    return first + int(min(code if code > 0 else 0.0, float(last)))


@inline
def _embed_curves(layer: EmbeddingLayer, x: Floats, values: Matrix, to: Floats, width: int) -> None:
    knots, onward = local_vector(), local_vector()
    for group in range(0, layer.curve_count, lanes()):
        _locate(layer, x, group, knots, onward)
        for lane in range(min(lanes(), layer.curve_count - group)):
            column = (group + lane) * layer.curve_width
            before = row_of(values, int(knots[lane])) + column
            for offset in range(0, width, short_lanes()):
                low, high = load_short(before + offset), load_short(before + (values.stride + offset))
                store_short(to + (column + offset), fma(high - low, onward[lane], low))


@kernel
def embed(layer: EmbeddingLayer, x: Matrix, order: Ints, rows: int, output: Matrix, task: int) -> None:
    """Each store may spill past its place; the next one, or the row's padding, covers that."""
    values = _knot_values(layer, task)
    for row in range(rows):
        if order:
            prefetch_ahead(x, order, row, rows)
        at, to = row_of(x, order[row] if order else row), row_of(output, row)
        for column in range(0, layer.direct, lanes()):
            value = load_first(at + column, layer.direct - column)
            store(to + column, value * load(layer.scales.values + column))
        to += layer.direct
        if layer.curve_width <= short_lanes():  # As a constant, the width leaves no inner loop.
            _embed_curves(layer, at, values, to, short_lanes())
        else:
            _embed_curves(layer, at, values, to, layer.curve_width)
        to += layer.curves.columns
        for category in range(layer.categories):
            vector = layer.levels.values + _level(layer, at, category) * layer.level_width
            for offset in range(0, layer.level_width, short_lanes()):
                store_short(to + offset, load_short(vector + offset))
            to += layer.level_width


@inline
def _update_scales(
    update: Update, layer: EmbeddingLayer, batch: EmbeddedBatch, column: int, block: Floats
) -> float:
    """Update one vector of scales."""
    summed, count = full(0), min(lanes(), layer.direct - column)
    for row in range(batch.rows):
        value = load_first(row_of(batch.x, batch.order[row]) + column, count)
        summed = fma(value, load(row_of(batch.delta, row) + column), summed)
    store(block, summed)
    return apply_gradient(update, layer.scales, 0, column, Matrix(block, 0), 1, count)


@inline
def _sum_by_knot(layer: EmbeddingLayer, batch: EmbeddedBatch, group: int, count: int, sums: Matrix) -> None:
    """Share each curve's deltas between the knots on either side of its position."""
    knots, onward = local_vector(), local_vector()
    for row in range(batch.rows):
        _locate(layer, row_of(batch.x, batch.order[row]), group, knots, onward)
        deltas = row_of(batch.delta, row) + (layer.direct + group * layer.curve_width)
        for offset in range(0, layer.curve_width, short_lanes()):
            for lane in range(count):
                slopes = load_short(deltas + (lane * layer.curve_width + offset))
                later = slopes * onward[lane]
                before = row_of(sums, int(knots[lane])) + (lane * layer.short_width + offset)
                store_short(before, load_short(before) + (slopes - later))
                store_short(before + sums.stride, load_short(before + sums.stride) + later)


@inline
def _update_curves(
    update: Update, layer: EmbeddingLayer, batch: EmbeddedBatch, group: int, block: Floats, task: int
) -> float:
    """Update the curves of one group."""
    count, width = min(lanes(), layer.curve_count - group), layer.curve_width
    stride = lanes() * layer.short_width
    sums = Matrix(layer.knot_sums + task * layer.knots * stride, stride)
    gradient = _knot_values(layer, task)
    _sum_by_knot(layer, batch, group, count, sums)
    for knot in range(layer.knots):
        for lane in range(count):  # Each store may spill past its place, and the next covers that.
            at, to = row_of(sums, knot) + lane * layer.short_width, row_of(gradient, knot) + lane * width
            for offset in range(0, width, short_lanes()):
                store_short(to + offset, load_short(at + offset))
    clear(sums.data, layer.knots * sums.stride)
    basis = LeftOperand(layer.basis, 1, layer.ramps, layer.knots, FLOAT)
    penalty = 0.0
    for column in range(0, count * width, panel_width()):
        columns = min(panel_width(), count * width - column)
        for ramp in range(0, layer.ramps, BLOCK_ROWS):
            rows = min(BLOCK_ROWS, layer.ramps - ramp)
            multiply_block(basis, ramp, rows, rows_from(gradient, 0, column), columns, block, no_prefetches())
            by_ramp = Matrix(block, panel_width())
            penalty += apply_gradient(
                update, layer.curves, ramp, group * width + column, by_ramp, rows, columns
            )
    return penalty


@inline
def _update_levels(update: Update, layer: EmbeddingLayer, batch: EmbeddedBatch, category: int) -> float:
    """Update the vectors of one category."""
    width, gradient = layer.level_width, Matrix(layer.level_gradient, layer.level_stride)
    column = layer.direct + layer.curves.columns + category * width
    for row in range(batch.rows):
        level = _level(layer, row_of(batch.x, batch.order[row]), category)
        add_scaled(row_of(gradient, level), row_of(batch.delta, row) + column, 1, width)
    first = layer.level_starts[category]
    count = layer.level_starts[category + 1] - first
    # With very many levels, a step costs the batch and not the table: absent levels stand still.
    # A penalty is part of the loss, and so reaches them all.
    if count <= _MOST_LEVELS_ALL_MOVED or update.weight_decay:
        penalty = apply_gradient(update, layer.levels, first, 0, rows_from(gradient, first, 0), count, width)
        clear(row_of(gradient, first), count * gradient.stride)
        return penalty
    for row in range(batch.rows):
        level = _level(layer, row_of(batch.x, batch.order[row]), category)
        slopes = rows_from(gradient, level, 0)
        if total(absolute(load_first(slopes.data, width))) != 0:  # Zero once this level has had its step.
            apply_gradient(update, layer.levels, level, 0, slopes, 1, width)
            clear(slopes.data, width)
    return 0.0


@kernel
def update_embedding(
    update: Update, layer: EmbeddingLayer, batch: EmbeddedBatch, scratch: Scratch, task: int, tasks: int
) -> float:
    """Update a task's share of the scales, the curves and the categories. Returns their penalty."""
    penalty = 0.0
    for column in range(task * lanes(), layer.direct, tasks * lanes()):
        penalty += _update_scales(update, layer, batch, column, scratch.block)
    # The curves go round the other way, so that a narrow table's scales and curves go to two tasks.
    for group in range((tasks - 1 - task) * lanes(), layer.curve_count, tasks * lanes()):
        penalty += _update_curves(update, layer, batch, group, scratch.block, task)
    first, last = share(layer.categories, task, tasks)
    for category in range(first, last):
        penalty += _update_levels(update, layer, batch, category)
    return penalty
