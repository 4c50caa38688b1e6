"""Remembering training rows where they recur with the same target.

The networks are judged with copies held out together, so they learn nothing by heart. This gives back what
that would have gained, to a row that is an exact copy and to no other.
"""

import dataclasses
from collections.abc import Callable

import numpy as np

from thalweg._base.checks import Array
from thalweg._model.encoding.statistics import place_in
from thalweg.losses import Loss

_PRIOR_ROWS = 4.0 ** np.arange(-3, 3)
_LEAST_ROWS = 20
_LEAST_GAIN = 0.1
_MOST_VALUES = 2**22


@dataclasses.dataclass(frozen=True, eq=False)
class Recall:
    fingerprints: Array
    raws: Array

    def __post_init__(self) -> None:
        if self.raws.ndim != 2 or self.fingerprints.shape != (len(self.raws),) or not self.raws.size:
            raise ValueError("the remembered rows do not fit their outputs")

    def apply(self, fingerprints: Array, raw: Array) -> None:
        place = place_in(self.fingerprints, fingerprints)
        raw[place > 0] = self.raws[place[place > 0] - 1]


def learn_recall(
    loss: Loss,
    fingerprints: Array,
    target: Array,
    weights: Array | None,
    held: tuple[Array, Array],
    raw_of_rows: Callable[[Array], Array],
) -> Recall | None:
    """`held` is rows and their held-out raw outputs. None unless a row's copies predict it clearly better."""
    (rows, held_raw), weights = held, np.ones(len(target)) if weights is None else weights
    outputs = held_raw.shape[1]
    if not loss.finds_mean or len(target) * outputs > _MOST_VALUES or np.isnan(target).any():
        return None
    distinct, first, copy_of = np.unique(fingerprints, return_index=True, return_inverse=True)
    repeated = np.bincount(copy_of)[copy_of[rows]] > 1
    if repeated.sum() < _LEAST_ROWS:
        return None
    truth = (target if target.shape[1] == outputs else target == np.arange(outputs)) * weights[:, None]
    sums = np.column_stack([np.bincount(copy_of, column) for column in truth.T])
    counts = np.bincount(copy_of, weights)[:, None]
    rows, held_raw = rows[repeated], held_raw[repeated].astype(float)

    def mixed(sums: Array, counts: Array, raw: Array, prior_rows: float) -> Array:
        return loss.unlink(
            np.maximum(sums + prior_rows * loss.predict(raw), loss.target_bounds[0]) / (counts + prior_rows)
        )

    def error(raw: Array) -> float:
        return loss.value(raw, target[rows], sample_weight=weights[rows])

    of_others = sums[copy_of[rows]] - truth[rows], counts[copy_of[rows]] - weights[rows, None]
    errors = [error(mixed(*of_others, held_raw, prior_rows)) for prior_rows in _PRIOR_ROWS]
    if not min(errors) < (1 - _LEAST_GAIN) * error(held_raw):
        return None
    raws = mixed(sums, counts, raw_of_rows(first), _PRIOR_ROWS[np.argmin(errors)])
    return Recall(distinct, raws.astype(np.float32))
