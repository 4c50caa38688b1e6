"""The compiled engine: many training steps in one call that allocates nothing, shared between threads."""

from thalweg._engine.layers.units import share
from thalweg._engine.passes import all_finite, infer, pull_back
from thalweg._engine.step import SLOT, Batch, Job, batch_at, propagate, update_parameters
from thalweg._jit.language import inline, kernel
from thalweg._jit.program import Program
from thalweg._kernels.random import shuffle, shuffle_by_words
from thalweg._kernels.system import (
    exchange_if,
    flush_subnormals,
    read_shared,
    relax,
    set_float_mode,
    write_shared,
)
from thalweg.losses import arrays

_SPINS_BEFORE_TAKING_OVER = 50


@inline
def _step_alone(job: Job, batch: Batch, outer_mode: int) -> bool:
    # Joined tasks pack the weights once between them.
    joined = 1 if job.workspace.partial_gradients else job.tasks
    for task in range(0, job.tasks, joined):
        if not propagate(job, batch, task, joined, outer_mode):
            return False
    finite = True
    for task in range(job.tasks):
        finite &= update_parameters(job, batch, task)
    return finite


@inline
def _share_phase(job: Job, batch: Batch, phase: int, thread: int, threads: int, outer_mode: int) -> bool:
    """A thread does its own tasks and then any that nobody has begun, so a late thread holds up nothing."""
    first, last = share(job.tasks, thread, threads)
    failed = job.counters
    for turn in range(first, first + job.tasks):
        task = turn % job.tasks
        claimed, done = job.counters + (2 * task + 1) * SLOT, job.counters + (2 * task + 2) * SLOT
        spins = _SPINS_BEFORE_TAKING_OVER if turn < last else 0
        while read_shared(done) < phase:
            if spins == _SPINS_BEFORE_TAKING_OVER and exchange_if(claimed, phase - 1, phase):
                if phase % 2:
                    finite = propagate(job, batch, task, 1, outer_mode)
                else:
                    finite = update_parameters(job, batch, task)
                if not finite:
                    write_shared(failed, phase)
                write_shared(done, phase)
            else:
                relax(spins)
            spins += 1
    return not 0 < read_shared(failed) <= phase


@kernel
def train(job: Job, first_batch: int, batches: int, first_step: int, thread: int, threads: int) -> None:
    """Run steps until a loss is not finite, as one of `threads` that are all given the same batches."""
    outer_mode, finite = flush_subnormals(), True
    for done in range(batches):
        batch = batch_at(job, first_batch + done, first_step + done)
        if threads == 1:
            finite = _step_alone(job, batch, outer_mode)
        else:
            for phase in range(2 * done + 1, 2 * done + 3):
                finite = finite and _share_phase(job, batch, phase, thread, threads, outer_mode)
        if not finite:
            break
    set_float_mode(outer_mode)


PROGRAM = Program(
    "engine", train, infer, pull_back, shuffle, shuffle_by_words, all_finite, companion=arrays.PROGRAM
)
