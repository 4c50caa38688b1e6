"""The loss and its gradient over a whole set of examples, by the same compiled steps that train."""

import math
from collections.abc import Callable

import numpy as np

from thalweg import schedules
from thalweg._base.checks import FLOAT64, Array
from thalweg._engine.data import Examples, SparseRows
from thalweg._engine.optimizer import Accumulate
from thalweg._engine.predictor import Predictor
from thalweg._engine.state import State
from thalweg._engine.trainer import Trainer
from thalweg._engine.workspace import rows_that_fit
from thalweg._jit.program import NULL
from thalweg.losses import Loss

_BATCH_ROWS = 240
_PRODUCTS_TO_START_THREADS = 2**25
_WILD = 1000  # Times the usual size of a target.


def _jobs_for_one_pass(state: State, examples: Examples, n_jobs: int | None) -> int | None:
    """A single small measurement does not repay starting threads."""
    is_small = len(examples) * state.architecture.products < _PRODUCTS_TO_START_THREADS
    return 1 if n_jobs is None and is_small else n_jobs


def _prepare(
    state: State, loss: Loss, examples: Examples, n_jobs: int | None, gradient: Array | None
) -> Trainer:
    sparse = isinstance(examples.x, SparseRows)
    trainer = Trainer(
        state.architecture,
        state.parameters,
        None if gradient is None else (gradient, gradient),
        loss,
        None if gradient is None else Accumulate(),
        rows_that_fit(state.architecture, min(len(examples), _BATCH_ROWS), copies_inputs=not sparse),
        n_jobs=n_jobs,
        sparse=sparse,
    )
    trainer.bind(examples)
    return trainer


class LossMeter:
    """Call it for the task loss at the parameters as they are then."""

    def __init__(self, state: State, loss: Loss, examples: Examples, n_jobs: int | None) -> None:
        self._trainer = _prepare(state, loss, examples, _jobs_for_one_pass(state, examples, n_jobs), None)

    def __call__(self) -> float:
        with self._trainer:
            return self._trainer.finish().loss


def validation_meter(state: State, loss: Loss, examples: Examples, n_jobs: int | None) -> Callable[[], float]:
    """A `LossMeter`, unless a robust loss has wild targets, whose errors would drown the rest in float32."""
    rows = slice(None) if examples.rows is None else examples.rows
    sizes = np.abs(np.nan_to_num(examples.target[rows])) if loss.is_robust else None
    if sizes is None or sizes.max() / _WILD <= max(1, np.median(sizes)):
        return LossMeter(state, loss, examples, n_jobs)
    predictor = Predictor(state.architecture, state.parameters, "identity")
    target = examples.target[rows].astype(FLOAT64)
    weights = NULL if examples.weights is None else examples.weights[rows].astype(FLOAT64)

    def measure() -> float:
        try:
            raw = predictor.many(examples.x, n_jobs)[rows]
        except OverflowError:
            return math.nan
        return loss.score(raw.astype(FLOAT64), target, weights, NULL, 1) / target.size

    return measure


class GradientMeter:
    """Call it for the task loss plus `weight_decay`·Σ θ², and the flat gradient of that.

    It has threads only within `with meter.trainer`, so that many readings start them once.
    """

    def __init__(
        self, state: State, loss: Loss, examples: Examples, n_jobs: int | None, weight_decay: float
    ) -> None:
        self._gradient = state.architecture.allocate(state.parameters.dtype)
        self.trainer = trainer = _prepare(state, loss, examples, n_jobs, self._gradient)
        # Each batch adds its share of both terms.
        trainer.divide_by_all_rows()
        trainer.set_weight_decay(weight_decay / trainer.batches)
        trainer.set_schedule(schedules.get("constant"), 0, 0, trainer.batches)

    def __call__(self) -> tuple[float, Array]:
        self._gradient.fill(0)
        progress = self.trainer.finish()
        return progress.loss + progress.penalty * self.trainer.batches, self._gradient.copy()


def measure_gradient(
    state: State, loss: Loss, examples: Examples, n_jobs: int | None, weight_decay: float
) -> tuple[float, Array]:
    """What a `GradientMeter` reads, once."""
    meter = GradientMeter(state, loss, examples, _jobs_for_one_pass(state, examples, n_jobs), weight_decay)
    with meter.trainer:
        return meter()
