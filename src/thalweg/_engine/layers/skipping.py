"""The dense layer's three products where one side is rich in zeros. What they leave is the tile's."""

from thalweg._engine.layers.units import Block, Layer, delta_of, finish_backward, finish_forward, output_of
from thalweg._engine.optimizer import Tensor, Update, apply_gradient
from thalweg._jit.language import inline, kernel
from thalweg._jit.simd import lanes, null
from thalweg._kernels.matmul import LeftOperand, Matrix, rows_from, transpose
from thalweg._kernels.skip_zeros import (
    STRIP_ROWS,
    StripScratch,
    columns_in_strips,
    multiply_strip,
    strip_width,
)
from thalweg._kernels.tile import FLOAT


@kernel
def pass_rows(
    layer: Layer,
    to: Layer,
    backward: bool,
    left: LeftOperand,
    first: int,
    rows: int,
    strips: StripScratch,
    key: int,
) -> int:
    """Multiply by the layer's weights, or `backward` by their transpose. Returns the units of `to` done."""
    done, weights = columns_in_strips(left, rows, to.units), Matrix(layer.weights.values, layer.units)
    for row in range(0, rows, STRIP_ROWS):
        for column in range(0, done, strip_width()):
            block = Block(first + row, min(STRIP_ROWS, rows - row), column, strip_width())
            written = rows_from(delta_of(to, first) if backward else output_of(to, first), row, column)
            sums = multiply_strip(left, row, block.rows, weights, backward, column, strips, written)
            if backward:
                finish_backward(to, sums, block)
            else:
                finish_forward(to, sums, block, key)
    return done


@inline
def _apply_transposed(
    update: Update, weights: Tensor, sums: Matrix, block: Block, strips: StripScratch
) -> float:
    """`sums` is the transpose of the block's gradient. The finished run's buffer holds its transpose."""
    gradient, penalty = Matrix(strips.run, STRIP_ROWS), 0.0
    for row in range(0, block.rows, lanes()):
        transpose(rows_from(sums, 0, row), block.columns, lanes(), gradient)
        penalty += apply_gradient(
            update, weights, block.row + row, block.column, gradient, lanes(), block.columns
        )
    return penalty


@kernel
def update_weights(
    update: Update,
    weights: Tensor,
    source: Matrix,
    delta: Matrix,
    depth: int,
    first: int,
    rows: int,
    strips: StripScratch,
) -> tuple[int, int, float]:
    """Update `rows` rows from `first`. Returns the row and column where the rest begins, and the penalty."""
    source, penalty = rows_from(source, 0, first), 0.0
    left, right, height = LeftOperand(source.data, 1, source.stride, depth, FLOAT), delta, rows
    done = columns_in_strips(left, height, weights.columns)
    transposed = not done
    if transposed:  # The zeros may be the delta's, which is on the left in the gradient's transpose.
        left, right, height = LeftOperand(delta.data, 1, delta.stride, depth, FLOAT), source, weights.columns
        done = columns_in_strips(left, height, rows)
    for row in range(0, height, STRIP_ROWS):
        count = min(STRIP_ROWS, height - row)
        for column in range(0, done, strip_width()):
            written = Matrix(null(), 0)
            if not transposed:
                written = rows_from(Matrix(weights.values, weights.columns), first + row, column)
            sums = multiply_strip(left, row, count, right, False, column, strips, written)
            if transposed:
                block = Block(first + column, strip_width(), row, count)
                penalty += _apply_transposed(update, weights, sums, block, strips)
            else:
                penalty += apply_gradient(update, weights, first + row, column, sums, count, strip_width())
    return (first + done, 0, penalty) if transposed else (first, done, penalty)
