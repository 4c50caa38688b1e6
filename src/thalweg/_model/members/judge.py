"""A member's validation, and outputs for its held-out rows that their own targets did not choose."""

import dataclasses
import math

import numpy as np

from thalweg._base.checks import Array
from thalweg._engine.predictor import Predictor
from thalweg._engine.state import State
from thalweg._jit.program import NULL
from thalweg.losses import Loss


@dataclasses.dataclass(eq=False)
class Verdict:
    raw: Array
    """For each half of the rows, from the epoch that was best on the other half."""
    lowest: list[float]
    """The loss of each half at its best epoch."""


class Judge:
    """Call it with the weights after each epoch, for their loss on the held-out rows."""

    def __init__(
        self, loss: Loss, x: Array, target: Array, weights: Array | None, halves: Array, outputs: int
    ) -> None:
        self._loss, self._x = loss, x
        self._predictor: Predictor | None = None
        self._halves = [rows for half in (False, True) if len(rows := np.flatnonzero(halves == half))]
        # In float64, as one wild target would drown the others' errors in float32.
        self._targets = [loss.shape_target(target[rows], outputs).astype(float) for rows in self._halves]
        self._weights = [NULL if weights is None else weights[rows].astype(float) for rows in self._halves]
        total_weight = len(x) if weights is None else float(weights.sum())
        self._divisor = total_weight * (1 if loss.sums_outputs else outputs)
        self.verdict = Verdict(np.zeros((len(x), outputs), np.float32), [math.inf] * len(self._halves))

    def __call__(self, state: State) -> float:
        predictor = self._predictor or Predictor(state.architecture, state.parameters, "identity")
        self._predictor = predictor
        try:
            raw = predictor.many(self._x)
        except OverflowError:
            return math.nan
        total = 0.0
        for half, (rows, target, weights) in enumerate(
            zip(self._halves, self._targets, self._weights, strict=True)
        ):
            summed = self._loss.score(raw[rows].astype(float), target, weights, NULL, 1)
            if summed < self.verdict.lowest[half]:
                other = self._halves[half - 1]
                self.verdict.lowest[half], self.verdict.raw[other] = summed, raw[other]
            total += summed
        return total / self._divisor
