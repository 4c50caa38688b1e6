"""A layer's units: bias, activation and dropout, applied to blocks of sums while they are in cache."""

from typing import NamedTuple

from thalweg._engine.layers.activations import GELU, IDENTITY, RELU, activate
from thalweg._engine.optimizer import Tensor, Update, apply_gradient
from thalweg._jit.language import Floats, Record, Vector, inline, kernel
from thalweg._jit.simd import fma, full, lanes, load, store, where
from thalweg._kernels.matmul import Matrix, panel_width, row_of
from thalweg._kernels.random import uniform
from thalweg._kernels.skip_zeros import StripScratch


class Layer(Record):
    """A layer's parameters, and its buffers for one batch. Rows are padded to whole vectors.

    What the padding holds is never used: lanes do not mix, and products stop at the true width.
    """

    inputs: int
    units: int
    activation: int
    dropout: float
    form: int
    """What its products round their operands to: one of `tile.FORMS`."""
    weights: Tensor
    biases: Tensor
    blends: Tensor
    """If not null, the activation is parametric: raw + blend·(activation(raw) − raw), with a blend a unit."""
    stride: int
    output: Floats
    delta: Floats
    """d loss / d raw. Going forward it holds d output / d raw, if `keeps_slopes`. Null in inference."""
    blend_delta: Floats
    """The same for the blend."""


class Scratch(Record):
    """One thread's working space."""

    prefetches: int
    """Whether operands are far enough away, in a large cache or another core's, to be worth asking for."""
    block: Floats
    panel: Floats
    rounded_left: Floats
    rounded_panel: Floats
    strips: StripScratch
    """Null if no product here can be done in strips."""


class Block(NamedTuple):
    row: int
    rows: int
    column: int
    columns: int


@inline
def output_of(layer: Layer, first: int) -> Matrix:
    return Matrix(layer.output + first * layer.stride, layer.stride)


@inline
def delta_of(layer: Layer, first: int) -> Matrix:
    return Matrix(layer.delta + first * layer.stride, layer.stride)


@inline
def _is_plain(layer: Layer, activation: int) -> bool:
    return layer.activation == activation and not layer.dropout and not layer.blends


@inline
def keeps_slopes(layer: Layer) -> bool:
    """The identity has none to keep, and ReLU's slope at its output is its slope at its input."""
    return bool(layer.delta) and not (_is_plain(layer, RELU) or _is_plain(layer, IDENTITY))


@inline
def _finish(layer: Layer, sums: Matrix, block: Block, key: int, activation: int, plain: bool) -> None:
    drops, kept_share = layer.dropout > 0, 1 / (1 - layer.dropout)
    key, units, blend_deltas = key + block.column, layer.units, layer.blend_delta
    for offset in range(0, block.columns, lanes()):
        column = block.column + offset
        bias = load(layer.biases.values + column)
        blend = load(layer.blends.values + column) if layer.blends else full(1)
        for line in range(block.rows):
            raw, row = load(row_of(sums, line) + offset) + bias, block.row + line
            value, slope = activate(activation, raw)
            at = row * layer.stride + column
            if not plain:
                kept = full(1)
                if drops:
                    kept = where(uniform(key + row * units + offset) < layer.dropout, 0, kept_share)
                if layer.blends:
                    bend = value - raw
                    value, slope = fma(blend, bend, raw), fma(blend, slope - 1, 1)
                    if layer.delta:
                        store(blend_deltas + at, bend * kept)
                value *= kept
                if layer.delta:
                    store(layer.delta + at, slope * kept)
            store(layer.output + at, value)


@kernel
def finish_forward(layer: Layer, sums: Matrix, block: Block, key: int) -> None:
    """From a block of weighted sums to outputs. `key` seeds the dropout."""
    # Constant arguments give the commonest activations loops of their own, with fewer branches.
    if _is_plain(layer, RELU):
        _finish(layer, sums, block, key, RELU, True)
    elif _is_plain(layer, IDENTITY):
        _finish(layer, sums, block, key, IDENTITY, True)
    elif layer.activation == GELU:
        _finish(layer, sums, block, key, GELU, False)
    else:
        _finish(layer, sums, block, key, layer.activation, False)


@inline
def finish_backward(layer: Layer, slopes: Matrix, block: Block) -> None:
    """From a block of d loss / d output to d loss / d raw."""
    rectifies, kept = _is_plain(layer, RELU), keeps_slopes(layer)
    for offset in range(0, block.columns, lanes()):
        for line in range(block.rows):
            slope = load(row_of(slopes, line) + offset)
            at = (block.row + line) * layer.stride + block.column + offset
            if rectifies:
                slope *= activate(RELU, load(layer.output + at))[1]
            elif kept:
                if layer.blends:
                    store(layer.blend_delta + at, slope * load(layer.blend_delta + at))
                slope *= load(layer.delta + at)
            store(layer.delta + at, slope)


@inline
def share(count: int, task: int, tasks: int) -> tuple[int, int]:
    """Where a task's part of `count` things starts and ends."""
    return count * task // tasks, count * (task + 1) // tasks


@inline
def _column_sum(matrix: Matrix, rows: int, column: int) -> Vector:
    even, odd = full(0), full(0)  # Two chains of additions hide each other's latency.
    for row in range(rows):
        even, odd = odd, even + load(row_of(matrix, row) + column)
    return even + odd


@kernel
def _update_by_column_sums(
    update: Update, tensor: Tensor, deltas: Matrix, rows: int, scratch: Scratch, task: int, tasks: int
) -> float:
    first, last = share((tensor.columns + lanes() - 1) // lanes(), task, tasks)
    end, penalty = min(last * lanes(), tensor.columns), 0.0
    for column in range(first * lanes(), end, panel_width()):
        columns = min(panel_width(), end - column)
        for offset in range(0, columns, lanes()):
            store(scratch.block + offset, _column_sum(deltas, rows, column + offset))
        penalty += apply_gradient(update, tensor, 0, column, Matrix(scratch.block, 0), 1, columns)
    return penalty


@inline
def update_units(
    update: Update, layer: Layer, first: int, rows: int, scratch: Scratch, task: int, tasks: int
) -> float:
    """Update a task's share of the biases and blends, by the deltas of the rows from `first`."""
    deltas = delta_of(layer, first)
    penalty = _update_by_column_sums(update, layer.biases, deltas, rows, scratch, task, tasks)
    if layer.blends:
        deltas = Matrix(layer.blend_delta + first * layer.stride, layer.stride)
        penalty += _update_by_column_sums(update, layer.blends, deltas, rows, scratch, task, tasks)
    return penalty
