"""What in the training rows would make a good score a false one: fill values, and columns that leak."""

from collections.abc import Iterator, Sequence

import numpy as np

from thalweg._base.checks import Array
from thalweg.tables.schema import Encoded, Schema

_LEAST_FILLS, _LEAST_FILL_SHARE = 3, 0.002
_LEAST_DISTINCT_VALUES = 10
_SAMPLE_ROWS = 5000
_LEAST_ROWS, _LEAST_MISTAKES = 50, 15
_MOST_UNEXPLAINED = 0.002


def fill_values(target: Array, names: Sequence[str]) -> Iterator[str]:
    """A repeated value at either end, further from all the others than they are from each other."""
    for place, column in enumerate(target.T):
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if len(values) <= _LEAST_DISTINCT_VALUES:
            continue
        for end, neighbour, rest in [(0, 1, values[1:]), (-1, -2, values[:-1])]:
            is_common = counts[end] >= max(_LEAST_FILLS, _LEAST_FILL_SHARE * len(column))
            low, high = np.quantile(rest, [0.01, 0.99])
            if is_common and values[end] and abs(values[end] - values[neighbour]) > high - low:
                called = f"The target {names[place]!r}" if names else "The target"
                yield (
                    f"{called} is {values[end]:g} in {counts[end]:,} of {len(column):,} rows, and otherwise "
                    f"from {rest[0]:.4g} to {rest[-1]:.4g}. It is learned as a real value. "
                    "If it stands for none, drop those rows, or empty those cells in the file."
                )


def leaks(
    schema: Schema, encoded: Encoded, target: Array, classifies: bool, rng: np.random.Generator
) -> Iterator[str]:
    """Columns in whose order each row's target is that of the row before."""
    names = [*schema.number_sources, *schema.category_names]
    if len(set(names)) < 2 or len(target) < _LEAST_ROWS or target.shape[1] > 1:
        return
    rows = rng.permutation(len(target))[
        :_SAMPLE_ROWS
    ]  # Shuffled, so that ties say nothing of the file's order.
    y = target[rows, 0]
    if not classifies:
        y = np.unique(y, return_inverse=True)[1] / len(y)  # Ranks, so that a long tail decides nothing.
    for name, column in zip(names, (*encoded.numbers.T, *encoded.codes.T), strict=True):
        values = column[rows]
        order = np.argsort(values, kind="stable")
        changes, by_chance = np.diff(y[order]), np.diff(y)
        if classifies:
            # Some changes of class are unavoidable.
            unexplained = np.count_nonzero(changes) - (len(np.unique(y)) - 1)
            is_leak = np.count_nonzero(by_chance) >= _LEAST_MISTAKES * max(1, len(np.unique(y)) - 1)
            is_leak &= unexplained <= _MOST_UNEXPLAINED * np.count_nonzero(by_chance)
        else:
            is_leak = changes @ changes < _MOST_UNEXPLAINED * (by_chance @ by_chance)
        if is_leak:
            yield (
                f"Column {name!r} alone gives the target. If it is not known at the time of predicting, "
                "leave it out."
            )
