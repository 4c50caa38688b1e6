"""Dividing rows between training and validation."""

import numpy as np

from thalweg._base.checks import Array


def _dealing_order(rows: int, strata: Array | None, rng: np.random.Generator) -> Array:
    """Rows in random order, with each stratum together, so that every n-th row is a fair sample."""
    order = rng.permutation(rows)
    return order if strata is None else order[np.argsort(strata[order], kind="stable")]


def hold_out(
    rows: int, fraction: float, rng: np.random.Generator, classes: Array | None = None
) -> tuple[Array, Array]:
    """Training rows and held-out rows, in order. Every class keeps a row for training."""
    order = _dealing_order(rows, classes, rng)
    may_leave = (
        np.arange(rows) > 0 if classes is None else np.r_[False, classes[order[1:]] == classes[order[:-1]]]
    )
    candidates = order[may_leave]
    if not len(candidates):
        reason = "there is only one" if rows == 1 else f"each of the {rows} classes has only one"
        raise ValueError(f"Too few rows to hold any out for validation: {reason}.")
    count = min(len(candidates), max(1, round(rows * fraction)))
    held = np.zeros(rows, bool)
    held[candidates[((np.arange(count) + 0.5) * len(candidates) / count).astype(int)]] = True
    return np.flatnonzero(~held), np.flatnonzero(held)


def folds(rows: int, count: int, rng: np.random.Generator, strata: Array | None = None) -> Array:
    """Each row's fold, from 0 to `count` − 1, with the strata spread evenly."""
    fold = np.empty(rows, np.int64)
    fold[_dealing_order(rows, strata, rng)] = np.arange(rows) % count
    return fold
