"""Noticing new rows that are unlike the training rows: far outside them, newly empty, or wholly unseen."""

import dataclasses
import math
import warnings
from collections.abc import Collection, Iterator
from typing import Self

import numpy as np

from thalweg._base.checks import FLOAT64, Array, for_kernel
from thalweg._kernels.features import kernels, strided
from thalweg.tables._cells import means_missing
from thalweg.tables.schema import Encoded, Schema

_SAMPLE_ROWS, _SAMPLE_CELLS = 20_000, 2**22
_TAIL = 0.005
_MARGIN = 0.25  # Of the central range, on either side of it.
_FAR = 3.0  # Ranges beyond the training values, for one row alone to be remarked on.
_LIGHT_TAILED = 2.0  # The whole range over the central one.
_LEAST_ROWS_TO_KNOW_A_RANGE = 30
_LEAST_SHARE = 0.9
_LEAST_SURPRISE = math.log(1e6)
_CHANCE_OUTSIDE = 0.02


@dataclasses.dataclass(frozen=True, eq=False)
class Expectations:
    """For each number and then each category, what ordinary rows are like."""

    usual: Array
    """The range in which nearly all values lay, widened. Like `possible`, a row for each end."""
    possible: Array
    empty_shares: Array
    unseen_shares: Array
    empty_codes: Array

    @classmethod
    def learn(cls, schema: Schema, encoded: Encoded, exempt: Collection[str | None]) -> Self:
        """The `exempt` columns, such as time, are expected to take new values."""
        most = min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(1, encoded.numbers.shape[1]))
        sample = np.sort(encoded.numbers[:: len(encoded.numbers) // most + 1], axis=0)
        last = np.maximum(np.sum(~np.isnan(sample), axis=0) - 1, 0)
        low, high = (
            np.take_along_axis(sample, np.round(share * last).astype(int)[None], 0)[0]
            for share in (_TAIL, 1 - _TAIL)
        )
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A column may be all gaps.
            least, greatest = np.fmin.reduce(encoded.numbers), np.fmax.reduce(encoded.numbers)
            whole, central, sides = greatest - least, high - low, np.array([[-1], [1]])
            usual = np.where(
                central > 0, [low, high] + sides * _MARGIN * central, [least, greatest] + sides * whole
            )
            possible = [least, greatest] + sides * _FAR * np.where(
                whole <= _LIGHT_TAILED * central, whole, np.inf
            )
        moving = {*exempt, *(column.name for column in schema.columns if column.kind == "date")}
        is_free = np.array([name in moving for name in schema.number_sources], bool) | (whole == 0)
        is_free |= last < _LEAST_ROWS_TO_KNOW_A_RANGE
        usual[:, is_free] = possible[:, is_free] = sides * np.inf
        levels = {column.name: getattr(column, "levels", ()) for column in schema.columns}
        empty_codes = np.array([_empty_code(levels[name]) for name in schema.category_names], np.int64)
        rows = len(encoded.numbers)
        empty = np.r_[
            np.isnan(encoded.numbers).sum(axis=0),
            (encoded.codes == empty_codes).sum(axis=0),
            _empty_bags(encoded),
        ]
        # Levels seen once tell how often new ones come (Good and Turing).
        rare = [np.sum(codes == 0) + np.sum(np.bincount(codes)[1:] == 1) for codes in encoded.codes.T]
        unseen = np.where(
            [name in exempt for name in schema.category_names], 1, (np.array(rare) + 1) / (rows + 2)
        )
        return cls(usual, possible, (empty + 1) / (rows + 2), unseen, empty_codes)

    def surprises(self, schema: Schema, encoded: Encoded) -> Iterator[tuple[str, str]]:
        """Each column that is unlike training, and a sentence on it."""
        for place, count, state in self._oddities(encoded):
            name = [
                *schema.number_sources,
                *schema.category_names,
                *(each.name for each in schema.bag_columns),
            ][place]
            yield name, f"In {count:,} of {len(encoded.numbers):,} rows, column {name!r} {state}"

    def _oddities(self, encoded: Encoded) -> Iterator[tuple[int, int, str]]:
        numbers, rows = encoded.numbers, len(encoded.numbers)
        columns = numbers.shape[1]
        outside, gaps = counts = np.zeros((2, columns), np.int64)
        usual = for_kernel(self.usual.reshape(2, columns), FLOAT64)
        kernels().count_unusual(*strided(numbers, FLOAT64, columns), rows, columns, usual, counts)
        for place in np.flatnonzero(2 * outside >= max(1, rows)).tolist():
            values, (least, most) = numbers[:, place], self.possible[:, place]
            is_far = 2 * np.sum((values < least) | (values > most)) >= rows
            if is_far or _is_surprising(outside[place], rows, _CHANCE_OUTSIDE):
                low, high = self.usual[:, place]
                margin = (high - low) * _MARGIN / (1 + 2 * _MARGIN)
                yield (
                    place,
                    outside[place],
                    (
                        f"is far outside its training range: its median is {np.nanmedian(values):.4g}, and "
                        f"training had about {low + margin:.3g} to {high - margin:.3g}. Has its unit changed?"
                    ),
                )
        if rows < 2:
            return
        empty = np.r_[gaps, (encoded.codes == self.empty_codes).sum(axis=0), _empty_bags(encoded)]
        for place in np.flatnonzero(empty >= _LEAST_SHARE * rows).tolist():
            if _is_surprising(empty[place], rows, self.empty_shares[place]):
                yield place, empty[place], "is empty, unlike in training."
        unseen = (encoded.codes == 0).sum(axis=0)
        for place in np.flatnonzero(unseen >= _LEAST_SHARE * rows).tolist():
            if _is_surprising(unseen[place], rows, self.unseen_shares[place]):
                yield numbers.shape[1] + place, unseen[place], "is empty or has levels that training did not."


def _empty_bags(encoded: Encoded) -> Array:
    return np.asarray(np.sum(~encoded.bags.astype(bool), axis=0))


def _empty_code(levels: tuple[str, ...]) -> int:
    """The code that an empty cell gets, or one that no cell has."""
    if "" in levels:
        return levels.index("") + 1
    return next((code for code, level in enumerate(levels, 1) if means_missing(level)), -1)


def _is_surprising(count: int, rows: int, chance: float) -> bool:
    """Whether so many rows would hardly ever do what each does with that chance, by Chernoff's bound."""
    share = count / rows
    if chance > share / 2:
        return False
    rest = (1 - share) * math.log((1 - share) / (1 - chance)) if share < 1 else 0
    return rows * (share * math.log(share / chance) + rest) > _LEAST_SURPRISE
