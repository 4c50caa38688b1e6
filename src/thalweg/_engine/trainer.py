"""Drives the compiled steps over an epoch's rows, on one thread or several."""

import ctypes
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import numpy as np

from thalweg._base.checks import Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.data import Examples, SparseRows
from thalweg._engine.parallel_plan import divide
from thalweg._engine.precision import Precision
from thalweg._engine.program import PROGRAM
from thalweg._engine.step import SLOT, Job
from thalweg._engine.threads import Pace, started_pool
from thalweg._engine.workspace import Layout
from thalweg._jit.program import NULL
from thalweg._kernels import memory
from thalweg.losses import Custom, Loss
from thalweg.losses.base import settings_for
from thalweg.optimizers import Method, Optimizer
from thalweg.schedules import Cosine

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64, ctypes.c_double)


class Progress(NamedTuple):
    """An epoch so far: its batches' mean loss and penalty, each taken before the batch's step."""

    steps: int
    rows: int
    loss: float
    penalty: float


class Trainer:
    """Steps `parameters` in place. The settings are in `job`, `method` and `layout.tensors`.

    Use it in a `with` block, which ends its threads. It can be used again afterwards.
    With no optimiser and no moments, it only measures the loss.
    """

    def __init__(
        self,
        architecture: Architecture,
        parameters: Array,
        moments: tuple[Array, Array] | None,
        loss: Loss,
        optimizer: Optimizer | None,
        batch_size: int,
        *,
        n_jobs: int | None = 1,
        precision: str | None = None,
        bfloat16: bool = False,
        sparse: bool = False,
    ) -> None:
        self._kernels, self._loss = PROGRAM[parameters.dtype], loss
        self.batch_size = batch_size
        # Parts are only a cost to one thread, which a custom loss always has. A loss alone has no gradient.
        may_part = optimizer is not None and not isinstance(loss, Custom)
        n_jobs = 1 if isinstance(loss, Custom) else n_jobs
        division = divide(architecture, batch_size, n_jobs, sparse, may_part)
        tasks, self._threads, self._steps_per_call = division.tasks, division.threads, division.steps_per_call
        self._pace = Pace(division.trial_steps)
        self.layout = Layout(
            architecture,
            parameters,
            batch_size,
            moments=moments,
            tasks=tasks,
            paired=bfloat16 or Precision(precision, parameters.dtype).arithmetic == "bfloat16",
            sparse=sparse,
            gathers=True,
            parts=division.parts,
        )
        self.method = optimizer.method() if optimizer else Method()
        self._counters = memory.allocate((2 * tasks + 1) * SLOT, np.int64)
        self._sums = memory.allocate(tasks * SLOT, np.float64)
        self.job = Job(
            workspace=self.layout.workspace,
            tasks=tasks,
            batch_size=batch_size,
            loss_scale=1 if loss.sums_outputs else 1 / architecture.outputs,
            method=self.method if optimizer else None,
            counters=self._counters,
            sums=self._sums,
        )
        self._pool: ThreadPoolExecutor | None = None
        self._failures: list[BaseException] = []
        if not isinstance(loss, Custom):
            self.job.set(rule=settings_for(loss, architecture.outputs, parameters.dtype))

    def __enter__(self) -> Self:
        if self._threads > 1:
            self._pool = started_pool(self._threads - 1)
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown()
        self._pool = None

    def set_schedule(self, schedule: Cosine, learning_rate: float, first_step: int, steps: int) -> None:
        """Spread the schedule over `steps` steps from `first_step`, with `learning_rate` as its peak."""
        self.job.set(course=schedule.course(learning_rate, first_step, steps))

    def set_seed(self, seed: int) -> None:
        """Dropout's choices follow from this and the number of the step."""
        self.job.set(seed=seed)

    def set_weight_decay(self, strength: float) -> None:
        """Add `strength`·Σ θ² to each batch's loss."""
        self.job.set(weight_decay=strength)

    def set_decoupled_decay(self, strength: float) -> None:
        """Replace the optimiser's own decoupled decay."""
        self.method.set(decoupled_decay=strength)

    def set_dropout(self, share: float) -> None:
        """Drop this share of the hidden units from each row."""
        for layer in self.layout.layers[1:-1]:
            layer.dropout = share

    def set_multipliers(
        self,
        name: str,
        *,
        rate: float | None = None,
        decoupled_decay: float | None = None,
        weight_decay: float | None = None,
    ) -> None:
        """Scale the network's settings for one parameter array. Each starts at 1, and None leaves it."""
        given = {"rate": rate, "decoupled_decay": decoupled_decay, "weight_decay": weight_decay}
        self.layout.tensors[name].set(**{field: value for field, value in given.items() if value is not None})

    def bind(self, examples: Examples, order: Array | None = None) -> None:
        """Train on these examples from now on, in their own order or in `order`, a list of their rows."""
        if order is None:
            order = np.arange(len(examples)) if examples.rows is None else examples.rows.copy()
        self._examples, self.order = examples, order
        if isinstance(examples.x, SparseRows):
            self.layout.bind_sparse(examples.x)
        else:
            self.job.set(x=examples.x)
        self.job.set(target=examples.target, weights=examples.weights, order=order)
        self.job.target_columns, self.job.rows = examples.target.shape[1], len(order)
        self.batches = -(-len(order) // self.job.batch_size)
        if isinstance(self._loss, Custom):
            self._callback = _CALLBACK(self._custom_scorer())
            self.job.custom_loss = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def shuffle(self, seed: int, epoch: int) -> None:
        rows = self._examples.rows
        self._kernels.shuffle(NULL if rows is None else rows, self.order, len(self.order), seed, epoch)

    def run(self, first_step: int) -> Iterator[Progress]:
        """One pass over the rows, pausing now and then. It ends early on a loss that is not finite."""
        job, done = self.job, 0
        self._sums.fill(0)
        while done < self.batches:
            done += self._call(done, first_step + done)
            if self._failures:
                raise self._failures.pop()
            rows, sums = min(job.rows, done * job.batch_size), self._sums.tolist()
            progress = Progress(done, rows, sum(sums[::SLOT]) / rows, sum(sums[1::SLOT]) / rows)
            yield progress
            if not math.isfinite(progress.loss + progress.penalty):
                return

    def _call(self, first_batch: int, first_step: int) -> int:
        """Run some steps, and say how many."""
        train, count = self._kernels.train, min(self._steps_per_call, self.batches - first_batch)
        if not self._pool:
            train(self.job, first_batch, count, first_step, 0, 1)
            return count
        count, began = min(count, self._pace.steps_left), time.perf_counter()
        threads = 1 if self._pace.alone else self._threads
        arguments = (self.job, first_batch, count, first_step)
        self._counters.fill(0)
        self.layout.share_between(threads)
        helpers = [self._pool.submit(train, *arguments, thread, threads) for thread in range(1, threads)]
        train(*arguments, 0, threads)
        for helper in helpers:
            helper.result()
        self._pace.record(count, time.perf_counter() - began)
        return count

    def finish(self, first_step: int = 0) -> Progress:
        """One whole pass over the rows."""
        *_, progress = self.run(first_step)
        return progress

    def _custom_scorer(self) -> Callable[[int, int, int, float], float]:
        # It holds the parts it needs and not the trainer, so that no cycle keeps the data alive.
        loss, examples, order, failures = self._loss, self._examples, self.order, self._failures
        top = self.layout.architecture.depth
        raw, delta = self.layout.buffers[top, "output"], self.layout.buffers.get((top, "delta"))

        def score(start: int, first: int, rows: int, scale: float) -> float:
            try:
                picked, part = order[start : start + rows], slice(first, first + rows)
                weights: Any = NULL if examples.weights is None else examples.weights[picked]
                return loss.score(
                    raw[part], examples.target[picked], weights, NULL if delta is None else delta[part], scale
                )
            except BaseException as error:  # It cannot unwind through compiled code; NaN stops the steps.
                failures.append(error)
                return math.nan

        return score
