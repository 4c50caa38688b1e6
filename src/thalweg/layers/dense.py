"""The fully connected layer: three products over one tile."""

from thalweg.kernels.jit import inline, kernel
from thalweg.kernels.matmul import (
    BLOCK_ROWS,
    Left,
    Matrix,
    copy_rows,
    multiply_block,
    pair_columns,
    pair_rows,
    panel_width,
    rows_from,
    transpose,
)
from thalweg.kernels.simd import lanes
from thalweg.layers.units import Block, Layer, Scratch, finish_backward, finish_forward
from thalweg.optimizers import Step, Tensor, update

_LEAST_ROWS_TO_PACK = 16  # Fewer rows do not repay a copy of the panel.
_LEAST_VECTORS_TO_PACK = 512  # A smaller matrix sits in the nearest cache as it is.


@inline
def paired_step(columns: int) -> int:
    """An odd number of vectors, enough for `columns` floats."""
    return ((columns + lanes() - 1) // lanes() | 1) * lanes()


@inline
def _as_left(source: Matrix, rows: int, depth: int, paired: bool, scratch: Scratch) -> Left:
    if not paired:
        return Left(source.data, source.step, 1, depth, False)
    pairs = (depth + 1) // 2
    pair_columns(source, rows, depth, Matrix(scratch.paired_left, paired_step(pairs)))
    return Left(scratch.paired_left, paired_step(pairs), 1, pairs, True)


@inline
def _as_panel(source: Matrix, depth: int, columns: int, rows: int, paired: bool, scratch: Scratch) -> Matrix:
    """The columns of `source` that `rows` rows are about to be multiplied by."""
    panel = Matrix(scratch.panel, panel_width())
    if paired:
        pair_rows(source, depth, columns, panel)
    elif (
        rows >= _LEAST_ROWS_TO_PACK
        and depth * source.step >= _LEAST_VECTORS_TO_PACK * lanes()
        and source.step > panel.step
    ):
        copy_rows(source, depth, columns, panel)
    else:
        return source
    return panel


@kernel
def forward(layer: Layer, source: Matrix, first: int, rows: int, scratch: Scratch, key: int) -> None:
    """output[first : first + rows] = activation(source[:rows] @ weights + biases)"""
    paired = layer.paired != 0
    left = _as_left(source, rows, layer.inputs, paired, scratch)
    for column in range(0, layer.units, panel_width()):
        columns = min(panel_width(), layer.units - column)
        weights = Matrix(layer.weights.values + column, layer.units)
        panel = _as_panel(weights, layer.inputs, columns, rows, paired, scratch)
        for row in range(0, rows, BLOCK_ROWS):
            block = Block(first + row, min(BLOCK_ROWS, rows - row), column, columns)
            multiply_block(left, row, block.rows, panel, columns, scratch.block)
            finish_forward(layer, scratch.block, block, key)


@kernel
def backward(layer: Layer, below: Layer, first: int, rows: int, scratch: Scratch) -> None:
    """Pass delta @ weightsᵀ to the layer below."""
    left = _as_left(
        Matrix(layer.delta + first * layer.step, layer.step), rows, layer.units, layer.paired != 0, scratch
    )
    panel = Matrix(scratch.panel, panel_width())
    for column in range(0, layer.inputs, panel_width()):
        columns = min(panel_width(), layer.inputs - column)
        weights = Matrix(layer.weights.values + column * layer.units, layer.units)
        if left.paired:
            pairs = Matrix(scratch.paired_panel, left.row_step)
            pair_columns(weights, columns, layer.units, pairs)
            weights = pairs
        transpose(weights, columns, left.depth, panel)
        for row in range(0, rows, BLOCK_ROWS):
            block = Block(first + row, min(BLOCK_ROWS, rows - row), column, columns)
            multiply_block(left, row, block.rows, panel, columns, scratch.block)
            finish_backward(below, scratch.block, block)


@kernel
def descend(
    step: Step,
    weights: Tensor,
    source: Matrix,
    delta: Matrix,
    depth: int,
    first: int,
    last: int,
    paired: bool,
    scratch: Scratch,
) -> float:
    """Update weights[first:last] by sourceᵀ @ delta. The whole gradient is never stored."""
    rows, penalty = last - first, 0.0
    left = Left(source.data + first, 1, source.step, depth, False)
    if paired:
        pair_rows(rows_from(source, 0, first), depth, rows, Matrix(scratch.paired_left, paired_step(rows)))
        left = Left(scratch.paired_left, 1, paired_step(rows), (depth + 1) // 2, True)
    for column in range(0, weights.columns, panel_width()):
        columns = min(panel_width(), weights.columns - column)
        panel = _as_panel(rows_from(delta, 0, column), depth, columns, rows, paired, scratch)
        for row in range(0, rows, BLOCK_ROWS):
            count = min(BLOCK_ROWS, rows - row)
            multiply_block(left, row, count, panel, columns, scratch.block)
            penalty += update(
                step, weights, first + row, column, Matrix(scratch.block, panel_width()), count, columns
            )
    return penalty
