"""The rows of x: gathering dense ones into a batch, and the first layer's products with sparse ones."""

from thalweg._engine.layers.units import Block, Layer, Scratch, finish_forward
from thalweg._engine.optimizer import Update, apply_gradient
from thalweg._jit.language import Codes, Floats, Ints, Record, inline, kernel
from thalweg._jit.simd import fma, full, lanes, load, prefetch, store
from thalweg._kernels.matmul import BLOCK_ROWS, Matrix, copy_rows, panel_width, row_of, rows_from

_VECTORS_AHEAD = 48  # About as many as memory can have on their way at once.


class Sparse(Record):
    """Compressed sparse rows."""

    starts: Ints
    indices: Codes
    values: Floats
    gradient: Floats
    """The first layer's gradient, which is all zero between steps."""


@inline
def prefetch_ahead(x: Matrix, order: Ints, row: int, rows: int) -> None:
    """Before reading the row that `order` lists at `row`, ask for later ones: they lie anywhere in memory."""
    ahead = 1 + _VECTORS_AHEAD * lanes() // max(x.stride, lanes())
    for later in range(row + ahead if row else 1, min(row + ahead + 1, rows)):
        coming = row_of(x, order[later])
        for column in range(0, x.stride + lanes() - 1, lanes()):
            prefetch(coming + min(column, x.stride - 1))


@kernel
def gather(x: Matrix, order: Ints, rows: int, batch: Matrix) -> None:
    for row in range(rows):
        prefetch_ahead(x, order, row, rows)
        copy_rows(rows_from(x, order[row], 0), 1, x.stride, rows_from(batch, row, 0))


@kernel
def sparse_forward(
    layer: Layer, x: Sparse, order: Ints, start: int, first: int, rows: int, scratch: Scratch, key: int
) -> None:
    """Like the dense forward rule, for the rows of x from `start`, or those that `order` lists from there."""
    for row in range(0, rows, BLOCK_ROWS):
        for column in range(0, layer.units, panel_width()):
            columns = min(panel_width(), layer.units - column)
            block = Block(first + row, min(BLOCK_ROWS, rows - row), column, columns)
            for line in range(block.rows):
                source = order[start + row + line] if order else start + row + line
                for offset in range(0, block.columns, lanes()):
                    summed, weights = full(0), layer.weights.values + (column + offset)
                    for entry in range(x.starts[source], x.starts[source + 1]):
                        summed = fma(x.values[entry], load(weights + x.indices[entry] * layer.units), summed)
                    store(scratch.block + (line * panel_width() + offset), summed)
            finish_forward(layer, Matrix(scratch.block, panel_width()), block, key)


@inline
def add_scaled(to: Floats, source: Floats, factor: float, count: int) -> None:
    """to += factor·source, in whole vectors."""
    for offset in range(0, count, lanes()):
        store(to + offset, fma(load(source + offset), factor, load(to + offset)))


@inline
def clear(at: Floats, count: int) -> None:
    for offset in range(0, count, lanes()):
        store(at + offset, 0)


@kernel
def update_sparse_weights(
    update: Update, layer: Layer, x: Sparse, order: Ints, rows: int, first: int, last: int
) -> float:
    """Update weights[first:last]. Momentum and decay move even the rows that this batch does not touch."""
    for row in range(rows):
        for entry in range(x.starts[order[row]], x.starts[order[row] + 1]):
            if first <= x.indices[entry] < last:
                to = x.gradient + x.indices[entry] * layer.stride
                add_scaled(to, layer.delta + row * layer.stride, x.values[entry], layer.units)
    penalty = 0.0
    for row in range(first, last, BLOCK_ROWS):
        count, gradient = min(BLOCK_ROWS, last - row), Matrix(x.gradient + row * layer.stride, layer.stride)
        penalty += apply_gradient(update, layer.weights, row, 0, gradient, count, layer.units)
        clear(gradient.data, count * layer.stride)
    return penalty
