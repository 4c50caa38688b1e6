"""The optimisers' kernel, which applies a block of the gradient while it is still in cache."""

import math
from typing import NamedTuple

from thalweg._jit.language import Floats, Record, Vector, inline, kernel
from thalweg._jit.simd import (
    at_least,
    at_most,
    fma,
    full,
    lanes,
    largest_root,
    load,
    load_first,
    null,
    quick_sqrt,
    store,
    store_first,
    total,
)
from thalweg._kernels.matmul import BLOCK_ROWS, Matrix, copy_rows, panel_width, row_of
from thalweg.optimizers import SGD, Adam, AdamW, Optimizer

_ADAM, _MOMENTUM, _NESTEROV, _ACCUMULATE = range(4)


class Accumulate(Optimizer):
    """Moves nothing, and adds each batch's gradient to the first moment."""

    family = "accumulate"


class OptimizerSettings(Record):
    """An `Optimizer` as kernels see it."""

    code: int
    beta1: float
    """Also SGD's momentum."""
    beta2: float
    epsilon: float
    epsilon_before_correction: int
    decoupled_decay: float


def optimizer_settings(optimizer: Optimizer) -> OptimizerSettings:
    match optimizer:
        case SGD():
            code = _NESTEROV if optimizer.nesterov else _MOMENTUM
            return OptimizerSettings(code=code, beta1=optimizer.momentum)
        case Adam():
            return OptimizerSettings(
                code=_ADAM,
                beta1=optimizer.beta1,
                beta2=optimizer.beta2,
                epsilon=optimizer.epsilon,
                decoupled_decay=optimizer.decoupled_decay if isinstance(optimizer, AdamW) else 0,
            )
        case Accumulate():
            return OptimizerSettings(code=_ACCUMULATE)
    raise TypeError(f"The optimizer must be an SGD, an Adam or an AdamW; got {optimizer!r}.")


class Tensor(Record):
    """An array of parameters, with the optimiser's two running means of its gradient."""

    values: Floats
    first_moment: Floats
    second_moment: Floats
    lower: Floats
    """If not null, this and `upper` bound each value."""
    upper: Floats
    columns: int
    start: int
    """Where it starts among all the parameters."""
    size: int
    rate: float
    """This and the next two are multipliers of the whole network's settings."""
    weight_decay: float
    decoupled_decay: float


class Update(NamedTuple):
    """What the updates of one training step have in common."""

    optimizer: OptimizerSettings
    rate: float
    epsilon: float
    decoupled_decay: float
    weight_decay: float
    partial_gradient: Floats
    """If not null, nothing moves: the gradient is stored here, laid out like the parameters."""


@inline
def prepare_update(optimizer: OptimizerSettings, rate: float, number: int, weight_decay: float) -> Update:
    """Fold Adam's bias corrections for step `number`, counted from 1, into its rate and epsilon."""
    decoupled_decay = rate * optimizer.decoupled_decay
    epsilon = optimizer.epsilon
    if optimizer.code == _ADAM:
        correction = math.sqrt(1 - optimizer.beta2 ** float(number))
        rate *= correction / (1 - optimizer.beta1 ** float(number))
        if not optimizer.epsilon_before_correction:
            epsilon *= correction
    return Update(optimizer, rate, epsilon, decoupled_decay, weight_decay, null())


@inline
def _update_block(
    update: Update, code: int, tensor: Tensor, start: int, gradient: Matrix, rows: int, columns: int
) -> Vector:
    """Returns the sums of the old values' squares, by lane."""
    optimizer = update.optimizer
    beta1, gain1 = full(optimizer.beta1), full(1 - optimizer.beta1)
    beta2, gain2 = full(optimizer.beta2), full(1 - optimizer.beta2)
    rate, epsilon = full(update.rate * tensor.rate), full(update.epsilon)
    penalty_slope = full(2 * update.weight_decay * tensor.weight_decay)
    kept = full(1 - update.decoupled_decay * tensor.rate * tensor.decoupled_decay)
    values, firsts, seconds = tensor.values, tensor.first_moment, tensor.second_moment
    squares, steepest = full(0), largest_root()
    for line in range(rows):
        for offset in range(0, columns, lanes()):
            at, left = start + line * tensor.columns + offset, columns - offset
            value, first = load_first(values + at, left), load_first(firsts + at, left)
            squares = fma(value, value, squares)
            slope = fma(value, penalty_slope, load(row_of(gradient, line) + offset))
            if code == _ADAM:
                slope = at_most(at_least(slope, -steepest), steepest)  # Its square must not overflow.
                first = fma(slope, gain1, first * beta1)
                second = fma(slope * gain2, slope, load_first(seconds + at, left) * beta2)
                store_first(seconds + at, second, left)
                value = value * kept - rate * first / (quick_sqrt(second) + epsilon)
            elif code == _ACCUMULATE:
                store_first(firsts + at, first + slope, left)
                continue
            else:
                first = first * beta1 - rate * slope
                value += first * beta1 - rate * slope if code == _NESTEROV else first
            store_first(firsts + at, first, left)
            store_first(values + at, value, left)
    return squares


@inline
def _clip_block(tensor: Tensor, start: int, rows: int, columns: int) -> None:
    for line in range(rows):
        for offset in range(0, columns, lanes()):
            at, left = start + line * tensor.columns + offset, columns - offset
            value = at_least(load_first(tensor.values + at, left), load_first(tensor.lower + at, left))
            store_first(tensor.values + at, at_most(value, load_first(tensor.upper + at, left)), left)


@inline
def _store_block(gradient: Matrix, rows: int, columns: int, copy: Matrix) -> None:
    for line in range(rows):
        for offset in range(0, columns, lanes()):
            store_first(row_of(copy, line) + offset, load(row_of(gradient, line) + offset), columns - offset)


@kernel
def apply_gradient(
    update: Update, tensor: Tensor, row: int, column: int, gradient: Matrix, rows: int, columns: int
) -> float:
    """Update the block at (row, column), using up `gradient`. Returns its penalty before the update."""
    start = row * tensor.columns + column
    if update.partial_gradient:
        stored = Matrix(update.partial_gradient + (tensor.start + start), tensor.columns)
        _store_block(gradient, rows, columns, stored)
        return 0.0
    if columns == tensor.columns and rows > 1 and columns < 2 * lanes() and columns % lanes():
        # Narrow rows are joined into one, as a division costs the same in a vector that is half empty.
        copy_rows(gradient, rows, columns, Matrix(gradient.data, columns))
        rows, columns = 1, rows * columns
    if update.optimizer.code == _ADAM:  # As a constant, the code leaves no branch in the loop.
        squares = _update_block(update, _ADAM, tensor, start, gradient, rows, columns)
    else:
        squares = _update_block(update, update.optimizer.code, tensor, start, gradient, rows, columns)
    if tensor.lower:
        _clip_block(tensor, start, rows, columns)
    strength = update.weight_decay * tensor.weight_decay
    return strength * total(squares) if strength else 0.0


@kernel
def apply_partial_gradients(
    update: Update, tensor: Tensor, partials: Matrix, count: int, first: int, last: int, block: Floats
) -> float:
    """Update what the tensor holds of parameters[first:last], by the sum of `count` rows of `partials`."""
    end, block_size = min(last, tensor.start + tensor.size), BLOCK_ROWS * panel_width()
    penalty = 0.0
    for start in range(max(first, tensor.start), end, block_size):
        length = min(block_size, end - start)
        for offset in range(0, length, lanes()):
            summed = full(0)
            for partial in range(count):
                summed += load_first(row_of(partials, partial) + (start + offset), length - offset)
            store(block + offset, summed)
        penalty += apply_gradient(update, tensor, 0, start - tensor.start, Matrix(block, 0), 1, length)
    return penalty
