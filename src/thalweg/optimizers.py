"""Optimisers: their settings, and the kernel that applies a block of the gradient."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from thalweg._base import checks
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
from thalweg._kernels.matmul import BLOCK_ROWS, Matrix, copy_rows, panel_width

_ADAM, _MOMENTUM, _NESTEROV, _COLLECT = range(4)


class Method(Record):
    code: int
    beta1: float
    beta2: float
    epsilon: float
    epsilon_before_correction: int
    decoupled_decay: float


class Tensor(Record):
    """An array of parameters, with the optimiser's two running means of it."""

    values: Floats
    first: Floats
    second: Floats
    columns: int
    start: int
    """Where it starts among all the parameters."""
    size: int
    rate: float
    """This and the next two are multipliers of the whole network's settings."""
    weight_decay: float
    decoupled_decay: float


class Step(NamedTuple):
    """What one step's updates have in common."""

    method: Method
    rate: float
    epsilon: float
    decoupled_decay: float
    weight_decay: float
    part: Floats
    """If not null, nothing moves: the gradient is kept here, laid out like the parameters."""


@inline
def prepare_step(method: Method, rate: float, number: int, weight_decay: float) -> Step:
    """Fold Adam's bias corrections for step `number`, counted from 1, into its rate and epsilon."""
    decoupled_decay, epsilon = rate * method.decoupled_decay, method.epsilon
    if method.code == _ADAM:
        correction = math.sqrt(1 - method.beta2 ** float(number))
        rate *= correction / (1 - method.beta1 ** float(number))
        epsilon *= 1.0 if method.epsilon_before_correction else correction
    return Step(method, rate, epsilon, decoupled_decay, weight_decay, null())


@inline
def _step_block(
    step: Step, code: int, tensor: Tensor, start: int, gradient: Matrix, rows: int, columns: int
) -> Vector:
    beta1, beta2 = full(step.method.beta1), full(step.method.beta2)
    gain1, gain2 = full(1 - step.method.beta1), full(1 - step.method.beta2)
    pull, rate = full(2 * step.weight_decay * tensor.weight_decay), full(step.rate * tensor.rate)
    kept, epsilon = full(1 - step.decoupled_decay * tensor.rate * tensor.decoupled_decay), full(step.epsilon)
    values, firsts, seconds, squares = tensor.values, tensor.first, tensor.second, full(0)
    steepest = largest_root()
    for line in range(rows):
        for offset in range(0, columns, lanes()):
            at, left = start + line * tensor.columns + offset, columns - offset
            value, first = load_first(values + at, left), load_first(firsts + at, left)
            squares = fma(value, value, squares)
            slope = fma(value, pull, load(gradient.data + (line * gradient.step + offset)))
            if code == _ADAM:
                slope = at_most(at_least(slope, -steepest), steepest)  # Its square must not overflow.
                first = fma(slope, gain1, first * beta1)
                second = fma(slope * gain2, slope, load_first(seconds + at, left) * beta2)
                store_first(seconds + at, second, left)
                value = value * kept - rate * first / (quick_sqrt(second) + epsilon)
            elif code == _COLLECT:
                store_first(firsts + at, first + slope, left)
                continue
            else:
                first = first * beta1 - rate * slope
                value += first * beta1 - rate * slope if code == _NESTEROV else first
            store_first(firsts + at, first, left)
            store_first(values + at, value, left)
    return squares


@kernel
def update(
    step: Step, tensor: Tensor, row: int, column: int, gradient: Matrix, rows: int, columns: int
) -> float:
    """Step the block at (row, column), using up `gradient`. Returns its penalty before the step."""
    start, strength = row * tensor.columns + column, step.weight_decay * tensor.weight_decay
    if step.part:
        for line in range(rows):
            to = step.part + (tensor.start + start + line * tensor.columns)
            for offset in range(0, columns, lanes()):
                store_first(
                    to + offset, load(gradient.data + (line * gradient.step + offset)), columns - offset
                )
        return 0.0
    if columns == tensor.columns and rows > 1 and columns < 2 * lanes() and columns % lanes():
        copy_rows(
            gradient, rows, columns, Matrix(gradient.data, columns)
        )  # Close the gaps: division is dear.
        rows, columns = 1, rows * columns
    if step.method.code == _ADAM:  # As a constant, the code leaves no branch in the loop.
        squares = _step_block(step, _ADAM, tensor, start, gradient, rows, columns)
    else:
        squares = _step_block(step, step.method.code, tensor, start, gradient, rows, columns)
    return strength * total(squares) if strength else 0.0


@kernel
def update_by_parts(
    step: Step, tensor: Tensor, parts: Matrix, count: int, first: int, last: int, block: Floats
) -> float:
    """Step what the tensor holds of parameters[first:last], by the sum of `count` rows of `parts`."""
    end, penalty, room = min(last, tensor.start + tensor.size), 0.0, BLOCK_ROWS * panel_width()
    for start in range(max(first, tensor.start), end, room):
        length = min(room, end - start)
        for offset in range(0, length, lanes()):
            summed = full(0)
            for part in range(count):
                summed += load_first(parts.data + (part * parts.step + start + offset), length - offset)
            store(block + offset, summed)
        penalty += update(step, tensor, 0, start - tensor.start, Matrix(block, 0), 1, length)
    return penalty


class Optimizer:
    """Settings only. The running means live with the network, so that training can go on later."""

    family: str
    """Optimisers of one family can take over each other's running means."""

    def method(self) -> Method:
        raise NotImplementedError


@dataclass(frozen=True)
class SGD(Optimizer):
    """v ← momentum·v − rate·g, then θ ← θ + v, or θ + momentum·v − rate·g with `nesterov`."""

    family = "sgd"
    momentum: float = 0.0
    nesterov: bool = False

    def __post_init__(self) -> None:
        checks.number("momentum", self.momentum, below=1)

    def method(self) -> Method:
        return Method(code=_NESTEROV if self.nesterov else _MOMENTUM, beta1=self.momentum)


@dataclass(frozen=True)
class Adam(Optimizer):
    """θ ← θ − rate·m̂/(√v̂ + epsilon), as in Kingma and Ba."""

    family = "adam"
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        checks.number("beta1", self.beta1, below=1)
        checks.number("beta2", self.beta2, below=1)
        checks.number("epsilon", self.epsilon, positive=True)

    def method(self) -> Method:
        return Method(code=_ADAM, beta1=self.beta1, beta2=self.beta2, epsilon=self.epsilon)


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam that also multiplies θ by 1 − rate·`decoupled_decay` each step. That is no part of the loss."""

    decoupled_decay: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("decoupled_decay", self.decoupled_decay)

    def method(self) -> Method:
        return super().method().set(decoupled_decay=self.decoupled_decay)


class Collect(Optimizer):
    """Moves nothing, and adds each batch's gradient to the first running mean."""

    family = "collect"

    def method(self) -> Method:
        return Method(code=_COLLECT)


OPTIMIZERS: dict[str, Optimizer] = {
    "sgd": SGD(),
    "momentum": SGD(momentum=0.9),
    "nesterov": SGD(momentum=0.9, nesterov=True),
    "adam": Adam(),
    "adamw": AdamW(),
}


def get(optimizer: str | Optimizer) -> Optimizer:
    return (
        optimizer if isinstance(optimizer, Optimizer) else checks.choose("optimizer", optimizer, OPTIMIZERS)
    )
