"""The two phases of a training step, each cut into tasks."""

import math
from typing import NamedTuple

from thalweg._engine.layers import dense
from thalweg._engine.layers.inputs import clear, update_sparse_weights
from thalweg._engine.layers.lookup import EmbeddedBatch, evaluate_curves, update_embedding
from thalweg._engine.layers.units import Scratch, delta_of, output_of, share, update_units
from thalweg._engine.optimizer import OptimizerSettings, Update, apply_partial_gradients, prepare_update
from thalweg._engine.passes import backward, forward
from thalweg._engine.schedule import ScheduleSettings, rate_at
from thalweg._engine.workspace import Workspace
from thalweg._jit.language import Doubles, Floats, Ints, Record, inline, kernel
from thalweg._jit.simd import line_floats, no_order, null, prefetch
from thalweg._kernels.matmul import Matrix, row_of
from thalweg._kernels.random import mix
from thalweg._kernels.system import call_back, flush_subnormals, set_float_mode
from thalweg.losses.scoring import LossSettings, Targets, score

SLOT = 16
"""Eight-byte values from one task's counter to the next: two cache lines, as CPUs fetch them in pairs."""
BATCH_ROWS, BATCH_WEIGHT, ALL_ROWS = range(3)
"""What a batch's summed loss can be divided by."""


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
    loss: LossSettings
    custom_loss: int
    """The address of a Python callback that stands in for `loss`, or 0."""
    loss_scale: float
    divides_by: int
    """`BATCH_ROWS`; `BATCH_WEIGHT`, which divides the penalty too; or `ALL_ROWS`, for one whole gradient."""
    weight_decay: float
    optimizer: OptimizerSettings
    """Null to measure the loss and train nothing."""
    schedule: ScheduleSettings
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
    divisor = float(job.rows if job.divides_by == ALL_ROWS else rows)
    if job.divides_by == BATCH_WEIGHT and job.weights:
        divisor = 0.0
        for row in range(start, start + rows):
            divisor += job.weights[job.order[row]]
    return Batch(start, rows, step, divisor)


@inline
def _score_one_output(
    job: Job, raw: Matrix, delta: Matrix, order: Ints, rows: int, scale: float, buffer: Floats
) -> float:
    """The rows are laid side by side in `buffer`, 3·rows floats, so that they fill the vectors."""
    values = buffer + rows
    weights = buffer + 2 * rows if job.weights else null()
    for row in range(rows):
        buffer[row] = row_of(raw, row)[0]
        values[row] = job.target[order[row]]
        if weights:
            weights[row] = job.weights[order[row]]
    targets = Targets(values, rows, weights, bool(weights))
    line = Matrix(buffer, 0)
    summed = score(job.loss, line, 1, rows, targets, no_order(), line if delta.data else delta, scale)
    if delta.data:
        for row in range(rows):
            row_of(delta, row)[0] = buffer[row]
    return summed


@inline
def _score(job: Job, batch: Batch, first: int, rows: int, scratch: Scratch, outer_mode: int) -> float:
    top, start = job.workspace.layers[job.workspace.depth], batch.start + first
    scale = job.loss_scale / batch.divisor
    raw = output_of(top, first)
    delta = delta_of(top, first) if job.optimizer else Matrix(null(), 0)
    if job.custom_loss:
        set_float_mode(outer_mode)
        summed = call_back(job.custom_loss, start, first, rows, scale)
        flush_subnormals()
    elif top.units == 1 and not job.loss.setting_by_column:
        summed = _score_one_output(job, raw, delta, job.order + start, rows, scale, scratch.panel)
    else:
        targets = Targets(job.target, job.target_columns, job.weights, False)
        summed = score(job.loss, raw, rows, top.units, targets, job.order + start, delta, scale)
    return summed * job.loss_scale / (batch.rows if job.divides_by == ALL_ROWS else batch.divisor)


@kernel
def _update_layers(
    job: Job, update: Update, order: Ints, first_row: int, rows: int, scratch: Scratch, task: int, tasks: int
) -> float:
    """Take the gradient of some rows for a task's share of the parameters. Returns their penalty."""
    workspace, penalty = job.workspace, 0.0
    for index in range(1, workspace.depth + 1):
        layer = workspace.layers[index]
        first, last = share(layer.inputs, task, tasks)
        if index == 1 and workspace.sparse:
            penalty += update_sparse_weights(update, layer, workspace.sparse, order, rows, first, last)
        else:
            source, delta = output_of(workspace.layers[index - 1], first_row), delta_of(layer, first_row)
            penalty += dense.update_weights(
                update, layer.weights, source, delta, rows, first, last, layer.form, scratch
            )
        penalty += update_units(update, layer, first_row, rows, scratch, task, tasks)
    if workspace.embedding:
        batch = EmbeddedBatch(Matrix(job.x, workspace.inputs), order, rows, delta_of(workspace.layers[0], 0))
        penalty += update_embedding(update, workspace.embedding, batch, scratch, task, tasks)
    return penalty


@inline
def _update_from_partials(job: Job, update: Update, scratch: Scratch, task: int) -> float:
    """Update a task's share of the parameters, in whole cache lines. Returns their penalty."""
    workspace, penalty = job.workspace, 0.0
    partials = Matrix(workspace.partial_gradients, workspace.partial_stride)
    first, last = share(workspace.partial_stride // line_floats(), task, job.tasks)
    first, last = first * line_floats(), last * line_floats()
    for index in range(1, workspace.depth + 1):
        layer = workspace.layers[index]
        for tensor in (layer.weights, layer.biases, layer.blends):
            if tensor:
                penalty += apply_partial_gradients(
                    update, tensor, partials, job.tasks, first, last, scratch.block
                )
    return penalty


@kernel
def propagate(job: Job, batch: Batch, task: int, count: int, outer_mode: int) -> bool:
    """The first phase: the rows of `count` tasks go forward and backward. False if a loss is not finite."""
    workspace, scratch, finite = job.workspace, job.workspace.scratch[task], True
    first = share(batch.rows, task, job.tasks)[0]
    rows = share(batch.rows, task + count - 1, job.tasks)[1] - first
    start = batch.start + first
    for row in range(start, start + rows):
        prefetch(job.target + job.order[row] * job.target_columns)
    if workspace.embedding:
        evaluate_curves(workspace.embedding, scratch, task)
    forward(workspace, job.x, job.order, start, first, rows, task, mix(job.seed, batch.step))
    for each in range(task, task + count):  # Apart, so that the sums round alike however tasks are joined.
        begin, end = share(batch.rows, each, job.tasks)
        loss = _score(job, batch, begin, end - begin, scratch, outer_mode)
        job.sums[each * SLOT] += loss * batch.rows
        finite &= math.isfinite(loss)
    if not job.optimizer:
        return finite
    backward(workspace, first, rows, scratch)
    if workspace.partial_gradients:
        partial = workspace.partial_gradients + task * workspace.partial_stride
        if rows:
            stored = Update(job.optimizer, 0.0, 0.0, 0.0, 0.0, partial)
            _update_layers(job, stored, job.order + start, first, rows, scratch, 0, 1)
        else:  # A last batch can have fewer rows than there are tasks.
            clear(partial, workspace.partial_stride)
    return finite


@kernel
def update_parameters(job: Job, batch: Batch, task: int) -> bool:
    """The second phase: a task's share of the parameters steps. False if their penalty is not finite."""
    if not job.optimizer:
        return True
    workspace, scratch = job.workspace, job.workspace.scratch[task]
    weight_decay = job.weight_decay / batch.divisor if job.divides_by == BATCH_WEIGHT else job.weight_decay
    update = prepare_update(job.optimizer, rate_at(job.schedule, batch.step), batch.step + 1, weight_decay)
    if workspace.partial_gradients:
        penalty = _update_from_partials(job, update, scratch, task)
    else:
        penalty = _update_layers(
            job, update, job.order + batch.start, 0, batch.rows, scratch, task, job.tasks
        )
    job.sums[task * SLOT + 1] += penalty * batch.rows
    return math.isfinite(penalty)
