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
from thalweg._jit.language import Floats, inline, kernel
from thalweg._jit.simd import fma, full, lane_sum, lanes, load_first, null, store
from thalweg._kernels.matmul import (
    BLOCK_ROWS,
    Hints,
    Left,
    Matrix,
    copy_rows,
    multiply_block,
    no_hints,
    pair_columns,
    pair_rows,
    panel_width,
    rows_from,
    transpose,
)
from thalweg.optimizers import Step, Tensor, update

_LEAST_ROWS_TO_PACK = 30  # Fewer rows do not repay a copy of the panel.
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


@inline
def _coming(source: Matrix, is_last: bool, scratch: Scratch) -> Matrix:
    return source if scratch.prefetches and not is_last else Matrix(null(), 0)


@inline
def _written(
    block: Block, step: int, first: Floats, second: Floats, third: Floats
) -> tuple[Floats, Floats, Floats]:
    at = block.row * step + block.column
    return first + at if first else first, second + at if second else second, third + at if third else third


@inline
def _dot_products(source: Matrix, rows: int, weights: Floats, count: int, block: Floats) -> None:
    """A layer of one unit fills the vectors along its inputs, where the tile would use one lane."""
    for row in range(rows):
        summed = full(0)
        for column in range(0, count, lanes()):
            left = count - column
            summed = fma(
                load_first(rows_from(source, row, column).data, left),
                load_first(weights + column, left),
                summed,
            )
        store(block + row * panel_width(), lane_sum(summed))


@kernel
def forward(layer: Layer, source: Matrix, first: int, rows: int, scratch: Scratch, key: int) -> None:
    """output[first : first + rows] = activation(source[:rows] @ weights + biases)"""
    left = _as_left(source, rows, layer.inputs, layer.paired != 0, scratch)
    done = skipping.pass_rows(layer, layer, False, left, first, rows, scratch.strips, key)
    for column in range(done, layer.units, panel_width()):
        columns = min(panel_width(), layer.units - column)
        weights = Matrix(layer.weights.values + column, layer.units)
        panel = _as_panel(weights, layer.inputs, columns, rows, left.paired, scratch)
        coming, asked = _coming(rows_from(weights, 0, columns), column + columns == layer.units, scratch), 0
        for row in range(0, rows, BLOCK_ROWS):
            block = Block(first + row, min(BLOCK_ROWS, rows - row), column, columns)
            if layer.units == 1:
                _dot_products(
                    rows_from(source, row, 0), block.rows, weights.data, layer.inputs, scratch.block
                )
            else:
                written = _written(
                    block, layer.step, layer.output, layer.delta if keeps_slopes(layer) else null(), null()
                )
                hints = Hints(coming, asked, written, layer.step * scratch.prefetches)
                asked = multiply_block(left, row, block.rows, panel, columns, scratch.block, hints)
            finish_forward(layer, Matrix(scratch.block, panel_width()), block, key)


@kernel
def backward(layer: Layer, below: Layer, first: int, rows: int, scratch: Scratch) -> None:
    """Pass delta @ weightsᵀ to the layer below."""
    left = _as_left(delta_of(layer, first), rows, layer.units, layer.paired != 0, scratch)
    done = skipping.pass_rows(layer, below, True, left, first, rows, scratch.strips, 0)
    for column in range(done, layer.inputs, panel_width()):
        columns = min(panel_width(), layer.inputs - column)
        panel = weights = Matrix(layer.weights.values + column * layer.units, layer.units)
        following = Matrix(weights.data + columns * layer.units, panel_width())
        coming, asked = _coming(following, column + columns == layer.inputs, scratch), 0
        if left.paired:
            pairs = Matrix(scratch.paired_panel, left.row_step)
            pair_columns(weights, columns, layer.units, pairs)
            weights = pairs
        if layer.units > 1:  # One column lies in memory as its transpose does.
            panel = Matrix(scratch.panel, panel_width())
            transpose(weights, columns, left.depth, panel)
        for row in range(0, rows, BLOCK_ROWS):
            block = Block(first + row, min(BLOCK_ROWS, rows - row), column, columns)
            written = _written(block, below.step, below.delta, null(), null())
            hints = Hints(coming, asked, written, below.step * scratch.prefetches)
            asked = multiply_block(left, row, block.rows, panel, columns, scratch.block, hints)
            finish_backward(below, Matrix(scratch.block, panel_width()), block)


@inline
def _descend_one_unit(
    step: Step,
    weights: Tensor,
    source: Matrix,
    delta: Matrix,
    depth: int,
    first: int,
    last: int,
    scratch: Scratch,
) -> float:
    """One column's gradient is found as its transpose, deltaᵀ @ source, which fills the vectors."""
    left, penalty = Left(delta.data, 0, delta.step, depth, False), 0.0
    for row in range(first, last, panel_width()):
        count = min(panel_width(), last - row)
        multiply_block(left, 0, 1, rows_from(source, 0, row), count, scratch.block, no_hints())
        penalty += update(step, weights, row, 0, Matrix(scratch.block, 0), 1, count)
    return penalty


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
    if weights.columns == 1:
        return _descend_one_unit(step, weights, source, delta, depth, first, last, scratch)
    first, done, penalty = skipping.descend(
        step, weights, source, delta, depth, first, last - first, scratch.strips
    )
    rows = last - first
    left = Left(source.data + first, 1, source.step, depth, False)
    if paired:
        pair_rows(rows_from(source, 0, first), depth, rows, Matrix(scratch.paired_left, paired_step(rows)))
        left = Left(scratch.paired_left, 1, paired_step(rows), (depth + 1) // 2, True)
    for column in range(done, weights.columns, panel_width()):
        columns = min(panel_width(), weights.columns - column)
        panel = _as_panel(rows_from(delta, 0, column), depth, columns, rows, paired, scratch)
        coming, asked = (
            _coming(rows_from(delta, 0, column + columns), column + columns == weights.columns, scratch),
            0,
        )
        for row in range(0, rows, BLOCK_ROWS):
            block = Block(first + row, min(BLOCK_ROWS, rows - row), column, columns)
            written = _written(block, weights.columns, weights.values, weights.first, weights.second)
            hints = Hints(coming, asked, written, weights.columns * scratch.prefetches)
            asked = multiply_block(left, row, block.rows, panel, columns, scratch.block, hints)
            gradient = Matrix(scratch.block, panel_width())
            penalty += update(step, weights, block.row, column, gradient, block.rows, columns)
    return penalty
