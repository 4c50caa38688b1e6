"""What the training rows were like, from which rows can be made up. It holds none of them."""

import dataclasses
from typing import Self

import numpy as np
import scipy.special

from thalweg._base.checks import Array
from thalweg._model.encoding.inputs import TableInputs, take_encoded
from thalweg.tables.schema import Encoded

_QUANTILES = 64
_MIDDLES = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
_MOST_ROWS, _MOST_CELLS = 20_000, 2**21
_ROWS_FOR_FACTORS, _MOST_CELLS_FOR_FACTORS, _MOST_FACTORS = 1000, 2**18, 16


@dataclasses.dataclass(frozen=True, eq=False)
class Population:
    """Each column's own distribution, tied to the others' by a few common factors (a Gaussian copula)."""

    rows: int
    quantiles: Array
    """A row for each number. Gaps sort last."""
    level_shares: list[Array]
    """For each category, the share of each code."""
    loadings: Array
    """A row for each factor, and a column for each number and then each category."""

    @classmethod
    def learn(cls, encoded: Encoded, rows: int) -> Self:
        """From a sample, or the whole, of so many `rows`."""
        width = max(1, encoded.numbers.shape[1] + encoded.codes.shape[1])
        sample = _thinned(encoded, min(_MOST_ROWS, _MOST_CELLS // width))
        ordered = np.sort(sample.numbers, axis=0)
        quantiles = np.ascontiguousarray(ordered[(_MIDDLES * len(ordered)).astype(int)].T)
        shares = [(np.bincount(codes) / len(codes)).astype(np.float32) for codes in encoded.codes.T]
        few = _thinned(sample, min(_ROWS_FOR_FACTORS, _MOST_CELLS_FOR_FACTORS // width))
        return cls(rows, quantiles, shares, _loadings(np.hstack([few.numbers, few.codes])))

    @classmethod
    def guess(cls, inputs: TableInputs, rows: int) -> Self:
        """For a file of format 1, which has quantiles of most numbers, and levels in order of frequency."""
        features = inputs.features
        quantiles = np.repeat(features.medians[:, None], _QUANTILES, axis=1)
        quantiles[features.curved] = features.breaks[:, 1:-1][
            :, (_MIDDLES * (features.breaks.shape[1] - 2)).astype(int)
        ]
        gaps = {column.name: column.missing or 0 for column in inputs.schema.columns}
        for number in features.flagged:
            present = _QUANTILES - round(
                _QUANTILES * min(0.9, gaps[inputs.schema.number_sources[number]] / rows)
            )
            values = quantiles[number, np.linspace(0, _QUANTILES - 1, present).round().astype(int)]
            quantiles[number] = np.r_[values, np.full(_QUANTILES - present, np.nan)]
        by_rank = [
            np.r_[0 if count > 1 else 1, np.arange(1, count) ** -0.5] for count in features.level_counts
        ]
        shares = [each / each.sum() for each in by_rank]
        return cls(rows, quantiles, shares, np.zeros((1, len(quantiles) + len(shares))))

    def check(self, numbers: int, level_counts: list[int]) -> None:
        """Refuse one from a file unless it fits a table of these columns."""
        if not (
            self.rows > 0
            and self.quantiles.shape == (numbers, _QUANTILES)
            and self.loadings.shape[1:] == (numbers + len(level_counts),)
            and all(
                shares.ndim == 1 and 0 < len(shares) <= count
                for shares, count in zip(self.level_shares, level_counts, strict=True)
            )
        ):
            raise ValueError("the description of the training rows does not fit the columns")

    def make_up(self, inputs: TableInputs, count: int, rng: np.random.Generator) -> Encoded:
        """Rows in which each column's values are spread evenly over its distribution. Texts are empty."""
        own = np.sqrt(np.maximum(1 - np.square(self.loadings).sum(axis=0), 1e-3))
        scores = rng.standard_normal((count, len(self.loadings))) @ self.loadings
        scores += own * rng.standard_normal(scores.shape)
        shares = (scores.argsort(axis=0).argsort(axis=0) + 0.5) / count
        of_numbers, of_categories = np.split(shares, [len(self.quantiles)], axis=1)
        numbers = np.take_along_axis(self.quantiles.T, (of_numbers * _QUANTILES).astype(int), axis=0)
        codes = np.empty(of_categories.shape, np.int32)
        for category, level_shares in enumerate(self.level_shares):
            ends = np.cumsum(level_shares, dtype=float)[:-1]
            codes[:, category] = np.searchsorted(ends, of_categories[:, category], "right")
        empty = np.array(["" if each.kind == "text" else b"" for each in inputs.schema.bag_columns], object)
        return Encoded(numbers, codes, np.tile(empty, (count, 1)))


def _thinned(encoded: Encoded, most: int) -> Encoded:
    """At random, as a stride might fall in step with a column."""
    rows, most = len(encoded.numbers), max(2, most)
    if rows <= most:
        return encoded
    return take_encoded(encoded, np.sort(np.random.default_rng(0).choice(rows, most, replace=False)))


def _loadings(cells: Array) -> Array:
    """The main components of the columns' normal scores, where they are stronger than chance."""
    rows, columns = cells.shape
    order = np.sort(cells, axis=0)
    ranks = np.empty(cells.shape)
    for column in range(columns):
        ends = (np.searchsorted(order[:, column], cells[:, column], side) for side in ("left", "right"))
        ranks[:, column] = sum(ends) / 2
    scores = scipy.special.ndtri(ranks / rows)
    scores -= scores.mean(axis=0)
    scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-9)
    _, sizes, axes = np.linalg.svd(scores, full_matrices=False)
    variances = np.maximum(sizes[:_MOST_FACTORS] ** 2 - columns / rows, 0)
    return np.asarray(np.sqrt(variances)[:, None] * axes[:_MOST_FACTORS], np.float32)
