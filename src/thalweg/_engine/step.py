"""The two phases of a training step, each cut into tasks."""

import math
from typing import NamedTuple

from thalweg._engine.forward import forward
from thalweg._engine.layers import dense
from thalweg._engine.layers.embedding import descend_embedding, draw_curves
from thalweg._engine.layers.inputs import clear, sparse_descend
from thalweg._engine.layers.units import Scratch, delta_of, descend_units, output_of, share
from thalweg._engine.workspace import Workspace
from thalweg._jit.language import Doubles, Floats, Ints, Record, inline, kernel
from thalweg._jit.simd import line_floats, no_order, null, prefetch
from thalweg._kernels.matmul import Matrix
from thalweg._kernels.random import mix
from thalweg._kernels.system import call_back, flush_subnormals, set_float_mode
from thalweg.losses.scoring import LossSettings, Targets, score
from thalweg.optimizers import Method, Step, prepare_step, update_by_parts
from thalweg.schedules import Course, rate_at

SLOT = 16
"""Eight-byte values from one task's counter to the next: two cache lines, as CPUs fetch them in pairs."""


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
    rule: LossSettings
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
def batch_at(job: Job, index: int, step: int) -> Batch:
    start = index * job.batch_size
    rows = min(job.batch_size, job.rows - start)
    divisor = job.divisor if job.divisor > 0 else float(rows)
    if job.divisor < 0 and job.weights:
        divisor = 0.0
        for row in range(start, start + rows):
            divisor += job.weights[job.order[row]]
    return Batch(start, rows, step, divisor)


@inline
def _score_one_output(
    job: Job, raw: Matrix, delta: Matrix, order: Ints, rows: int, scale: float, room: Floats
) -> float:
    """The rows are laid side by side in `room`, 3·rows floats, so that they fill the vectors."""
    values, weights = room + rows, room + 2 * rows if job.weights else null()
    for row in range(rows):
        room[row], values[row] = raw.data[row * raw.step], job.target[order[row]]
        if weights:
            weights[row] = job.weights[order[row]]
    along, line = Targets(values, rows, weights, bool(weights)), Matrix(room, 0)
    summed = score(job.rule, line, 1, rows, along, no_order(), line if delta.data else delta, scale)
    for row in range(rows if delta.data else 0):
        delta.data[row * delta.step] = room[row]
    return summed


@inline
def _score(job: Job, batch: Batch, first: int, rows: int, scratch: Scratch, outer_mode: int) -> float:
    top, start = job.workspace.layers[job.workspace.depth], batch.start + first
    scale = job.loss_scale / batch.divisor
    raw, delta = output_of(top, first), delta_of(top, first) if job.method else Matrix(null(), 0)
    if job.custom_loss:
        set_float_mode(outer_mode)
        summed = call_back(job.custom_loss, start, first, rows, scale)
        flush_subnormals()
    elif top.units == 1 and not job.rule.setting_by_column:
        summed = _score_one_output(job, raw, delta, job.order + start, rows, scale, scratch.panel)
    else:
        targets = Targets(job.target, job.target_columns, job.weights, False)
        summed = score(job.rule, raw, rows, top.units, targets, job.order + start, delta, scale)
    return summed * job.loss_scale / (batch.rows if job.divisor > 0 else batch.divisor)


@kernel
def _descend_layers(
    job: Job, step: Step, order: Ints, first_row: int, rows: int, scratch: Scratch, task: int, tasks: int
) -> float:
    """Take the gradient of some rows for a task's share of the parameters. Returns their penalty."""
    workspace, penalty = job.workspace, 0.0
    for index in range(1, workspace.depth + 1):
        layer = workspace.layers[index]
        first, last = share(layer.inputs, task, tasks)
        if index == 1 and workspace.sparse:
            penalty += sparse_descend(step, layer, workspace.sparse, order, rows, first, last)
        else:
            source, delta = output_of(workspace.layers[index - 1], first_row), delta_of(layer, first_row)
            penalty += dense.descend(
                step, layer.weights, source, delta, rows, first, last, layer.paired != 0, scratch
            )
        penalty += descend_units(step, layer, first_row, rows, scratch, task, tasks)
    if workspace.lookup and task == 0:
        x = Matrix(job.x, workspace.inputs)
        penalty += descend_embedding(step, workspace.lookup, x, order, rows, workspace.layers[0], scratch)
    return penalty


@inline
def _descend_by_parts(job: Job, step: Step, scratch: Scratch, task: int) -> float:
    """Step a task's share of the parameters, in whole cache lines. Returns their penalty."""
    workspace, penalty = job.workspace, 0.0
    parts = Matrix(workspace.parts, workspace.part_step)
    first, last = share(parts.step // line_floats(), task, job.tasks)
    first, last = first * line_floats(), last * line_floats()
    for index in range(1, workspace.depth + 1):
        layer = workspace.layers[index]
        for tensor in (layer.weights, layer.biases, layer.blends):
            if tensor:
                penalty += update_by_parts(step, tensor, parts, job.tasks, first, last, scratch.block)
    return penalty


@kernel
def propagate(job: Job, batch: Batch, task: int, count: int, outer_mode: int) -> bool:
    """The first phase: the rows of `count` tasks go forward and backward. False if a loss is not finite."""
    workspace, scratch, finite = job.workspace, job.workspace.scratch[task], True
    first = share(batch.rows, task, job.tasks)[0]
    rows, start = share(batch.rows, task + count - 1, job.tasks)[1] - first, batch.start + first
    for row in range(start, start + rows):
        prefetch(job.target + job.order[row] * job.target_columns)
    if workspace.lookup:
        draw_curves(workspace.lookup, scratch, task)
    forward(workspace, job.x, job.order, start, first, rows, task, mix(job.seed, batch.step))
    for each in range(task, task + count):  # Apart, so that the sums round alike however tasks are joined.
        begin, end = share(batch.rows, each, job.tasks)
        loss = _score(job, batch, begin, end - begin, scratch, outer_mode)
        job.sums[each * SLOT] += loss * batch.rows
        finite &= math.isfinite(loss)
    if not job.method:
        return finite
    for index in range(workspace.depth, 0 if workspace.lookup else 1, -1):
        dense.backward(workspace.layers[index], workspace.layers[index - 1], first, rows, scratch)
    if workspace.parts:
        part = workspace.parts + task * workspace.part_step
        if rows:
            keep = Step(job.method, 0.0, 0.0, 0.0, 0.0, part)
            _descend_layers(job, keep, job.order + start, first, rows, scratch, 0, 1)
        else:  # A last batch can have fewer rows than there are tasks.
            clear(part, workspace.part_step)
    return finite


@kernel
def descend(job: Job, batch: Batch, task: int) -> bool:
    """The second phase: a task's share of the parameters steps. False if their penalty is not finite."""
    if not job.method:
        return True
    workspace, scratch = job.workspace, job.workspace.scratch[task]
    weight_decay = job.weight_decay / batch.divisor if job.divisor < 0 else job.weight_decay
    step = prepare_step(job.method, rate_at(job.course, batch.step), batch.step + 1, weight_decay)
    if workspace.parts:
        penalty = _descend_by_parts(job, step, scratch, task)
    else:
        penalty = _descend_layers(job, step, job.order + batch.start, 0, batch.rows, scratch, task, job.tasks)
    job.sums[task * SLOT + 1] += penalty * batch.rows
    return math.isfinite(penalty)
