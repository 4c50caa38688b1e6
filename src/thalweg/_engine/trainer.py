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
from thalweg._engine.optimizer import OptimizerSettings, optimizer_settings
from thalweg._engine.parallel_plan import plan_parallel
from thalweg._engine.precision import Precision
from thalweg._engine.program import PROGRAM
from thalweg._engine.schedule import schedule_settings
from thalweg._engine.step import ALL_ROWS, BATCH_WEIGHT, SLOT, Job
from thalweg._engine.threads import ThreadTuner, started_pool
from thalweg._engine.workspace import Layout
from thalweg._jit.program import NULL
from thalweg._kernels import memory
from thalweg.losses import Loss
from thalweg.losses.base import settings_for
from thalweg.optimizers import Optimizer
from thalweg.schedules import Cosine

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64, ctypes.c_double)


class Progress(NamedTuple):
    """An epoch so far: its batches' mean loss and penalty, each taken before the batch's step."""

    steps: int
    rows: int
    loss: float
    penalty: float


class Trainer:
    """Steps `parameters` in place. Its methods are the only way to the records that kernels read.

    Use it in a `with` block, which ends its threads. It can be used again afterwards.
    With no optimiser and no moments, it only measures the loss. `most_threads` caps what `n_jobs` chooses.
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
        most_threads: int | None = None,
        precision: str | None = None,
        sparse: bool = False,
    ) -> None:
        self._kernels, self._loss = PROGRAM[parameters.dtype], loss
        self._precision = Precision(precision, parameters.dtype)
        self._parameters, self.batch_size = parameters, batch_size
        if not loss.is_compiled:  # It runs in Python, and so on one thread.
            n_jobs = 1
        may_be_data_parallel = optimizer is not None and loss.is_compiled
        plan = plan_parallel(architecture, batch_size, n_jobs, sparse, may_be_data_parallel, most_threads)
        tasks, self._threads, self._steps_per_call = plan.tasks, plan.threads, plan.steps_per_call
        self._tuner = ThreadTuner(plan.trial_steps)
        self._layout = Layout(
            architecture,
            parameters,
            batch_size,
            moments=moments,
            tasks=tasks,
            form=self._precision.form,
            sparse=sparse,
            gathers=True,
            data_parallel=plan.data_parallel,
        )
        self._optimizer = optimizer_settings(optimizer) if optimizer else OptimizerSettings()
        self._counters = memory.allocate((2 * tasks + 1) * SLOT, np.int64)
        self._sums = memory.allocate(tasks * SLOT, np.float64)
        self._job = Job(
            workspace=self._layout.workspace,
            tasks=tasks,
            batch_size=batch_size,
            loss_scale=1 if loss.sums_outputs else 1 / architecture.outputs,
            optimizer=self._optimizer if optimizer else None,
            counters=self._counters,
            sums=self._sums,
        )
        self._pool: ThreadPoolExecutor | None = None
        self._failures: list[BaseException] = []
        if loss.is_compiled:
            self._job.set(loss=settings_for(loss, architecture.outputs, parameters.dtype))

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
        self._job.set(schedule=schedule_settings(schedule, learning_rate, first_step, steps))

    def set_seed(self, seed: int) -> None:
        """Dropout's choices follow from this and the number of the step."""
        self._job.set(seed=seed)

    def set_weight_decay(self, strength: float) -> None:
        """Add `strength`·Σ θ² to each batch's loss."""
        self._job.set(weight_decay=strength)

    def set_decoupled_decay(self, strength: float) -> None:
        """Replace the optimiser's own decoupled decay."""
        self._optimizer.set(decoupled_decay=strength)

    def set_dropout(self, share: float) -> None:
        """Drop this share of the hidden units from each row."""
        for layer in self._layout.layers[1:-1]:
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
        self._layout.tensors[name].set(
            **{field: value for field, value in given.items() if value is not None}
        )

    def set_bounds(self, lower: Array, upper: Array) -> None:
        """Clip each parameter, now and after every update. The bounds are laid out like the parameters."""
        parameters, views = self._parameters, self._layout.architecture.views
        lower, upper = (np.array(bounds, parameters.dtype) for bounds in (lower, upper))
        if not (lower.shape == upper.shape == parameters.shape and (lower <= upper).all()):
            raise ValueError(f"The bounds must be {len(parameters)} pairs, each with lower ≤ upper.")
        np.clip(parameters, lower, upper, out=parameters)
        for tensor, low, high in zip(
            self._layout.tensors.values(), views(lower).values(), views(upper).values(), strict=True
        ):
            is_bounded = np.isfinite(low).any() or np.isfinite(high).any()
            tensor.set(lower=low if is_bounded else None, upper=high)

    def set_momentum(self, share: float) -> None:
        """Replace SGD's momentum or Adam's beta1. Unlike theirs, it may be 1."""
        self._optimizer.set(beta1=share)

    def add_epsilon_before_correction(self) -> None:
        """Add Adam's epsilon to the root of the second moment as it is before the bias correction."""
        self._optimizer.set(epsilon_before_correction=True)

    def sum_outputs(self) -> None:
        """Sum a row's loss over its outputs, even if the loss is defined as their mean."""
        self._job.set(loss_scale=1)

    def divide_by_batch_weight(self) -> None:
        """Divide each batch's summed loss, and the penalty too, by that batch's weight."""
        self._job.set(divides_by=BATCH_WEIGHT)

    def divide_by_all_rows(self) -> None:
        """Divide each batch's summed loss by all the bound rows, so that the gradients add up to one."""
        self._job.set(divides_by=ALL_ROWS)

    def bind(self, examples: Examples, order: Array | None = None) -> None:
        """Train on these examples from now on, in their own order or in `order`, a list of their rows."""
        if order is None:
            order = np.arange(len(examples)) if examples.rows is None else examples.rows.copy()
        self._examples, self.order = examples, order
        if not self._layout.architecture.embedding:  # An embedding's numbers come scaled, beside large codes.
            self._layout.set_rounding(self._precision.suits(examples.x))
        if isinstance(examples.x, SparseRows):
            self._layout.bind_sparse(examples.x)
        else:
            self._job.set(x=examples.x)
        self._job.set(target=examples.target, weights=examples.weights, order=order)
        self._job.set(target_columns=examples.target.shape[1], rows=len(order))
        self.batches = -(-len(order) // self.batch_size)
        if not self._loss.is_compiled:
            self._callback = _CALLBACK(self._custom_scorer())
            self._job.custom_loss = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def shuffle(self, seed: int, epoch: int) -> None:
        rows = self._examples.rows
        self._kernels.shuffle(NULL if rows is None else rows, self.order, len(self.order), seed, epoch)

    def run(self, first_step: int) -> Iterator[Progress]:
        """One pass over the rows, pausing now and then. It ends early on a loss that is not finite."""
        job, done = self._job, 0
        self._sums.fill(0)
        while done < self.batches:
            done += self._call(done, first_step + done)
            if self._failures:
                raise self._failures.pop()
            rows = min(job.rows, done * self.batch_size)
            sums = self._sums.tolist()
            progress = Progress(done, rows, sum(sums[::SLOT]) / rows, sum(sums[1::SLOT]) / rows)
            yield progress
            if not math.isfinite(progress.loss + progress.penalty):
                return

    def _call(self, first_batch: int, first_step: int) -> int:
        """Run some steps, and say how many."""
        train, count = self._kernels.train, min(self._steps_per_call, self.batches - first_batch)
        if not self._pool:
            train(self._job, first_batch, count, first_step, 0, 1)
            return count
        count, began = min(count, self._tuner.steps_left), time.perf_counter()
        threads = 1 if self._tuner.alone else self._threads
        arguments = (self._job, first_batch, count, first_step)
        self._counters.fill(0)
        self._layout.share_between(threads)
        helpers = [self._pool.submit(train, *arguments, thread, threads) for thread in range(1, threads)]
        train(*arguments, 0, threads)
        for helper in helpers:
            helper.result()
        self._tuner.record(count, time.perf_counter() - began)
        return count

    def finish(self, first_step: int = 0) -> Progress:
        """One whole pass over the rows."""
        *_, progress = self.run(first_step)
        return progress

    def _custom_scorer(self) -> Callable[[int, int, int, float], float]:
        # It holds what it needs and not the trainer, so that no cycle keeps the data alive.
        loss, examples, order, failures = self._loss, self._examples, self.order, self._failures
        top = self._layout.architecture.depth
        raw, delta = self._layout.buffers[top, "output"], self._layout.buffers.get((top, "delta"))

        def score(start: int, first: int, rows: int, scale: float) -> float:
            try:
                picked, span = order[start : start + rows], slice(first, first + rows)
                weights: Any = NULL if examples.weights is None else examples.weights[picked]
                return loss.score(
                    raw[span], examples.target[picked], weights, NULL if delta is None else delta[span], scale
                )
            except BaseException as error:  # It cannot unwind through compiled code; NaN stops the steps.
                failures.append(error)
                return math.nan

        return score
