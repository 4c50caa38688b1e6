"""The fully connected layer: three products over one tile."""

from thalweg._engine.layers import skipping
from thalweg._engine.layers.units import (
    Block,
    Layer,
    Scratch,
    delta_of,
    finish_backward,
    finish_forward,
    keeps_slopes,
)
from thalweg._engine.optimizer import Tensor, Update, apply_gradient
from thalweg._jit.language import Floats, inline, kernel
from thalweg._jit.simd import fma, full, lane_sum, lanes, load_first, null, store
from thalweg._kernels.matmul import (
    BLOCK_ROWS,
    LeftOperand,
    Matrix,
    Prefetches,
    copy_rows,
    find_excess,
    multiply_block,
    no_prefetches,
    panel_width,
    row_of,
    rows_from,
    transpose,
)
from thalweg._kernels.rounding import round_columns, round_rows, rounded_depth
from thalweg._kernels.tile import FLOAT, INT8

_LEAST_ROWS_TO_PACK = 30  # Fewer rows do not repay a copy of the panel.
_LEAST_VECTORS_TO_PACK = 512  # A smaller matrix sits in the nearest cache as it is.


@inline
def _rounded_stride(columns: int) -> int:
    """An odd number of vectors, enough for `columns` floats and a scale."""
    return ((columns + lanes()) // lanes() | 1) * lanes()


@inline
def _as_left(source: Matrix, rows: int, depth: int, form: int, scratch: Scratch) -> LeftOperand:
    if form == FLOAT:
        return LeftOperand(source.data, source.stride, 1, depth, FLOAT)
    rounded = Matrix(scratch.rounded_left, _rounded_stride(rounded_depth(depth, form)))
    round_columns(source, rows, depth, rounded, form, True)
    return LeftOperand(rounded.data, rounded.stride, 1, rounded_depth(depth, form), form)


@inline
def _as_panel(source: Matrix, depth: int, columns: int, rows: int, form: int, scratch: Scratch) -> Matrix:
    """The columns of `source` that `rows` rows are about to be multiplied by."""
    panel = Matrix(scratch.panel, panel_width())
    if form != FLOAT:
        round_rows(source, depth, columns, panel, form, False)
        if form == INT8:
            find_excess(panel, rounded_depth(depth, form), columns)
    elif (
        rows >= _LEAST_ROWS_TO_PACK
        and depth * source.stride >= _LEAST_VECTORS_TO_PACK * lanes()
        and source.stride > panel.stride
    ):
        copy_rows(source, depth, columns, panel)
    else:
        return source
    return panel


@inline
def _next_panel(source: Matrix, is_last: bool, scratch: Scratch) -> Matrix:
    """What to prefetch of the panel after this one."""
    return source if scratch.prefetches and not is_last else Matrix(null(), 0)


@inline
def _prefetches(
    coming: Matrix,
    asked: int,
    block: Block,
    written: tuple[Floats, Floats, Floats],
    stride: int,
    scratch: Scratch,
) -> Prefetches:
    """`written` are the matrices, or nulls, that the finished block will change."""
    at = block.row * stride + block.column
    first, second, third = written
    starts = (
        first + at if first else first,
        second + at if second else second,
        third + at if third else third,
    )
    return Prefetches(coming, asked, starts, stride if scratch.prefetches else 0)


@inline
def _dot_products(source: Matrix, rows: int, weights: Floats, count: int, block: Floats) -> None:
    """A layer of one unit fills the vectors along its inputs, where the tile would use one lane."""
    for row in range(rows):
        summed = full(0)
        for column in range(0, count, lanes()):
            left = count - column
            summed = fma(
                load_first(row_of(source, row) + column, left),
                load_first(weights + column, left),
                summed,
            )
        store(block + row * panel_width(), lane_sum(summed))


@kernel
def forward(layer: Layer, source: Matrix, first: int, rows: int, scratch: Scratch, key: int) -> None:
    """output[first : first + rows] = activation(source[:rows] @ weights + biases)"""
    left = _as_left(source, rows, layer.inputs, layer.form, scratch)
    done = skipping.pass_rows(layer, layer, False, left, first, rows, scratch.strips, key)
    for column in range(done, layer.units, panel_width()):
        columns = min(panel_width(), layer.units - column)
        weights = Matrix(layer.weights.values + column, layer.units)
        panel = _as_panel(weights, layer.inputs, columns, rows, left.form, scratch)
        coming = _next_panel(rows_from(weights, 0, columns), column + columns == layer.units, scratch)
        asked = 0
        for row in range(0, rows, BLOCK_ROWS):
            block = Block(first + row, min(BLOCK_ROWS, rows - row), column, columns)
            if layer.units == 1:
                _dot_products(
                    rows_from(source, row, 0), block.rows, weights.data, layer.inputs, scratch.block
                )
            else:
                written = (layer.output, layer.delta if keeps_slopes(layer) else null(), null())
                prefetches = _prefetches(coming, asked, block, written, layer.stride, scratch)
                asked = multiply_block(left, row, block.rows, panel, columns, scratch.block, prefetches)
            finish_forward(layer, Matrix(scratch.block, panel_width()), block, key)


@kernel
def backward(layer: Layer, below: Layer, first: int, rows: int, scratch: Scratch) -> None:
    """Pass delta @ weightsᵀ to the layer below."""
    left = _as_left(delta_of(layer, first), rows, layer.units, layer.form, scratch)
    done = skipping.pass_rows(layer, below, True, left, first, rows, scratch.strips, 0)
    for column in range(done, layer.inputs, panel_width()):
        columns = min(panel_width(), layer.inputs - column)
        panel = weights = Matrix(layer.weights.values + column * layer.units, layer.units)
        following = Matrix(weights.data + columns * layer.units, panel_width())
        coming = _next_panel(following, column + columns == layer.inputs, scratch)
        asked = 0
        if left.form != FLOAT:
            rounded, panel = (
                Matrix(scratch.rounded_panel, left.row_stride),
                Matrix(scratch.panel, panel_width()),
            )
            round_columns(weights, columns, layer.units, rounded, left.form, False)
            transpose(rounded, columns, left.depth + (left.form == INT8), panel)  # With the scales, if any.
            if left.form == INT8:
                find_excess(panel, left.depth, columns)
        elif layer.units > 1:  # One column lies in memory as its transpose does.
            panel = Matrix(scratch.panel, panel_width())
            transpose(weights, columns, left.depth, panel)
        for row in range(0, rows, BLOCK_ROWS):
            block = Block(first + row, min(BLOCK_ROWS, rows - row), column, columns)
            prefetches = _prefetches(
                coming, asked, block, (below.delta, null(), null()), below.stride, scratch
            )
            asked = multiply_block(left, row, block.rows, panel, columns, scratch.block, prefetches)
            finish_backward(below, Matrix(scratch.block, panel_width()), block)


@inline
def _update_one_unit(
    update: Update,
    weights: Tensor,
    source: Matrix,
    delta: Matrix,
    depth: int,
    first: int,
    last: int,
    scratch: Scratch,
) -> float:
    """One column's gradient is found as its transpose, deltaᵀ @ source, which fills the vectors."""
    left, penalty = LeftOperand(delta.data, 0, delta.stride, depth, FLOAT), 0.0
    for row in range(first, last, panel_width()):
        count = min(panel_width(), last - row)
        multiply_block(left, 0, 1, rows_from(source, 0, row), count, scratch.block, no_prefetches())
        penalty += apply_gradient(update, weights, row, 0, Matrix(scratch.block, 0), 1, count)
    return penalty


@kernel
def update_weights(
    update: Update,
    weights: Tensor,
    source: Matrix,
    delta: Matrix,
    depth: int,
    first: int,
    last: int,
    form: int,
    scratch: Scratch,
) -> float:
    """Update weights[first:last] by sourceᵀ @ delta. The whole gradient is never stored."""
    if weights.columns == 1:
        return _update_one_unit(update, weights, source, delta, depth, first, last, scratch)
    if form == FLOAT:
        first, done, penalty = skipping.update_weights(
            update, weights, source, delta, depth, first, last - first, scratch.strips
        )
        left = LeftOperand(source.data + first, 1, source.stride, depth, FLOAT)
    else:
        done, penalty = 0, 0.0
        rounded = Matrix(scratch.rounded_left, _rounded_stride(last - first))
        round_rows(rows_from(source, 0, first), depth, last - first, rounded, form, True)
        left = LeftOperand(rounded.data, 1, rounded.stride, rounded_depth(depth, form), form)
    rows = last - first
    for column in range(done, weights.columns, panel_width()):
        columns = min(panel_width(), weights.columns - column)
        panel = _as_panel(rows_from(delta, 0, column), depth, columns, rows, form, scratch)
        coming = _next_panel(
            rows_from(delta, 0, column + columns), column + columns == weights.columns, scratch
        )
        asked = 0
        for row in range(0, rows, BLOCK_ROWS):
            block = Block(first + row, min(BLOCK_ROWS, rows - row), column, columns)
            written = (weights.values, weights.first_moment, weights.second_moment)
            prefetches = _prefetches(coming, asked, block, written, weights.columns, scratch)
            asked = multiply_block(left, row, block.rows, panel, columns, scratch.block, prefetches)
            gradient = Matrix(scratch.block, panel_width())
            penalty += apply_gradient(update, weights, block.row, column, gradient, block.rows, columns)
    return penalty
