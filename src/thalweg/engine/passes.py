"""The compiled passes: many training steps, or many rows of inference, in one call that allocates nothing."""

import math
from typing import NamedTuple

from thalweg.engine.workspace import Workspace
from thalweg.kernels.jit import Doubles, Floats, Ints, Record, inline, kernel
from thalweg.kernels.matmul import Matrix, rows_from
from thalweg.kernels.program import Program
from thalweg.kernels.random import mix, shuffle
from thalweg.kernels.simd import full, lanes, load_first, no_order, prefetch, total
from thalweg.kernels.system import (
    call_back,
    exchange_if,
    flush_subnormals,
    read_shared,
    relax,
    set_float_mode,
    write_shared,
)
from thalweg.layers import dense
from thalweg.layers.embedding import descend_embedding, draw_curves, embed
from thalweg.layers.inputs import gather, sparse_descend, sparse_forward
from thalweg.layers.units import Layer, descend_units, share
from thalweg.losses import arrays
from thalweg.losses.links import apply_link
from thalweg.losses.scoring import Rule, Targets, score
from thalweg.optimizers import Method, prepare_step
from thalweg.schedules import Course, rate_at

SLOT = 16
"""Eight-byte values from one task's counter to the next: two cache lines, as CPUs fetch them in pairs."""
_SPINS_BEFORE_TAKING_OVER = 50


class Job(Record):
    workspace: Workspace
    tasks: int
    x: Floats
    target: Floats
    target_columns: int
    weights: Floats
    order: Ints
    rows: int
    batch_size: int
    rule: Rule
    custom_loss: int
    """The address of a Python callback that stands in for `rule`, or 0."""
    loss_scale: float
    divisor: float
    """What a batch's summed loss is divided by. At 0 that is its number of rows, and at −1 its weight."""
    weight_decay: float
    method: Method
    """Null to measure the loss and train nothing."""
    course: Course
    seed: int
    counters: Ints
    """Slots of: the phase at which a loss was not finite; then each task's last phase claimed, and done."""
    sums: Doubles
    """A slot for each task: Σ over batches of rows·loss, and of rows·penalty."""


class Batch(NamedTuple):
    start: int
    rows: int
    step: int
    divisor: float


@inline
def _output(layer: Layer, first: int) -> Matrix:
    return Matrix(layer.output + first * layer.step, layer.step)


@kernel
def _forward(
    workspace: Workspace, x: Floats, order: Ints, start: int, first: int, rows: int, task: int, key: int
) -> Matrix:
    """Run the rows of x from `start`, or those that `order` lists from there, into the buffers at `first`."""
    layers, scratch, lowest = workspace.layers, workspace.scratch[task], 1
    source, given = _output(layers[0], first), Matrix(x, workspace.inputs)
    if order:
        listed = order + start
    else:
        listed, given = order, rows_from(given, start, 0)
    if workspace.sparse:
        sparse_forward(layers[1], workspace.sparse, order, start, first, rows, scratch, mix(key, 1))
        source, lowest = _output(layers[1], first), 2
    elif workspace.lookup:
        embed(workspace.lookup, given, listed, rows, source, task)
    elif order:
        gather(given, listed, rows, source)
    else:
        source = given
    for index in range(lowest, workspace.depth + 1):
        dense.forward(layers[index], source, first, rows, scratch, mix(key, index))
        source = _output(layers[index], first)
    return source


@kernel
def _propagate(job: Job, batch: Batch, task: int, outer_mode: int) -> float:
    """The first phase: a task's rows go forward and backward through every layer. Returns their loss."""
    workspace = job.workspace
    first, last = share(batch.rows, task, job.tasks)
    rows, start, top = last - first, batch.start + first, workspace.layers[workspace.depth]
    for row in range(start, start + rows):
        prefetch(job.target + job.order[row] * job.target_columns)
    if workspace.lookup:
        draw_curves(workspace.lookup, workspace.scratch[task], task)
    raw = _forward(workspace, job.x, job.order, start, first, rows, task, mix(job.seed, batch.step))
    scale = job.loss_scale / batch.divisor
    if job.custom_loss:
        set_float_mode(outer_mode)
        summed = call_back(job.custom_loss, start, first, rows, scale)
        flush_subnormals()
    else:
        targets = Targets(job.target, job.target_columns, job.weights, False)
        delta = rows_from(Matrix(top.delta, top.step if job.method else 0), first, 0)
        summed = score(job.rule, raw, rows, top.units, targets, job.order + start, delta, scale)
    for index in range(workspace.depth if job.method else 0, 0 if workspace.lookup else 1, -1):
        dense.backward(
            workspace.layers[index], workspace.layers[index - 1], first, rows, workspace.scratch[task]
        )
    return summed * job.loss_scale / (batch.rows if job.divisor > 0 else batch.divisor)


@kernel
def _descend(job: Job, batch: Batch, task: int) -> float:
    """The second phase: a task's part of the parameters takes its step. Returns their penalty."""
    if not job.method:
        return 0.0
    workspace, order, penalty = job.workspace, job.order + batch.start, 0.0
    weight_decay = job.weight_decay / batch.divisor if job.divisor < 0 else job.weight_decay
    step = prepare_step(job.method, rate_at(job.course, batch.step), batch.step + 1, weight_decay)
    scratch = workspace.scratch[task]
    for index in range(1, workspace.depth + 1):
        layer = workspace.layers[index]
        first, last = share(layer.inputs, task, job.tasks)
        if index == 1 and workspace.sparse:
            penalty += sparse_descend(step, layer, workspace.sparse, order, batch.rows, first, last)
        else:
            source, delta = _output(workspace.layers[index - 1], 0), Matrix(layer.delta, layer.step)
            penalty += dense.descend(
                step, layer.weights, source, delta, batch.rows, first, last, layer.paired != 0, scratch
            )
        penalty += descend_units(step, layer, batch.rows, scratch, task, job.tasks)
    if workspace.lookup and task == 0:
        x = Matrix(job.x, workspace.inputs)
        penalty += descend_embedding(
            step, workspace.lookup, x, order, batch.rows, workspace.layers[0], scratch
        )
    return penalty


@inline
def _batch(job: Job, index: int, step: int) -> Batch:
    start = index * job.batch_size
    rows = min(job.batch_size, job.rows - start)
    divisor = job.divisor if job.divisor > 0 else float(rows)
    if job.divisor < 0 and job.weights:
        divisor = 0.0
        for row in range(start, start + rows):
            divisor += job.weights[job.order[row]]
    return Batch(start, rows, step, divisor)


@kernel
def train(job: Job, first_batch: int, batches: int, first_step: int, thread: int, alone: bool) -> None:
    """Run steps, as one of up to `job.tasks` threads that are all given the same batches.

    No sum is split between tasks, so the weights do not depend on their number or on who runs which.
    A thread does its own task and then any that nobody has begun, so a late thread holds up nothing.
    """
    outer_mode, failed = flush_subnormals(), job.counters
    for phase in range(1, 2 * batches + 1):
        done_before = (phase - 1) // 2
        batch = _batch(job, first_batch + done_before, first_step + done_before)
        for turn in range(job.tasks):
            task = (thread + turn) % job.tasks
            claimed, done = job.counters + (2 * task + 1) * SLOT, job.counters + (2 * task + 2) * SLOT
            spins = 0 if turn and not alone else _SPINS_BEFORE_TAKING_OVER
            while read_shared(done) < phase:
                if spins == _SPINS_BEFORE_TAKING_OVER and exchange_if(claimed, phase - 1, phase):
                    value = (
                        _propagate(job, batch, task, outer_mode) if phase % 2 else _descend(job, batch, task)
                    )
                    job.sums[task * SLOT + 1 - phase % 2] += value * batch.rows
                    if not math.isfinite(value):
                        write_shared(failed, phase)
                    write_shared(done, phase)
                else:
                    relax(spins)
                spins += 1
        if 0 < read_shared(failed) <= phase:
            break
    set_float_mode(outer_mode)


@kernel
def all_finite(values: Floats, count: int) -> bool:
    poison = full(0)
    for index in range(0, count, lanes()):
        value = load_first(values + index, count - index)
        poison += value - value
    return total(poison) == 0


class Inference(Record):
    workspace: Workspace
    rows_at_once: int
    link: int


@kernel
def infer(inference: Inference, x: Floats, prediction: Floats, count: int) -> bool:
    """Predict `count` rows. False if an input or a raw output is not finite."""
    workspace, outer_mode, finite = inference.workspace, flush_subnormals(), True
    outputs = workspace.layers[workspace.depth].units
    if workspace.lookup:
        draw_curves(workspace.lookup, workspace.scratch[0], 0)
    for start in range(0, count, inference.rows_at_once):
        rows = min(inference.rows_at_once, count - start)
        if not workspace.sparse:
            finite &= all_finite(x + start * workspace.inputs, rows * workspace.inputs)
        raw = _forward(workspace, x, no_order(), start, 0, rows, 0, 0)
        finite &= apply_link(
            inference.link, raw, Matrix(prediction + start * outputs, outputs), rows, outputs
        )
    set_float_mode(outer_mode)
    return finite


PROGRAM = Program("engine", train, infer, shuffle, all_finite, companion=arrays.PROGRAM)
