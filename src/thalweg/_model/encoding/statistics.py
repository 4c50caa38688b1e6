"""Target statistics: for an exact value of a column or of a pair, the mean target and the count of its rows.

Trees find that a repeated amount or an ID means something of its own; smooth networks need it shown to them.
A training row never sees its own target: it gets the statistics of the other parts of the member's rows.
"""

import dataclasses
import itertools
from typing import Self

import numpy as np

from thalweg._base.checks import FLOAT64, Array, for_kernel
from thalweg._kernels.features import kernels
from thalweg._model.encoding.features import MOST_ONE_HOT_LEVELS
from thalweg._model.validation.folds import Ties
from thalweg.tables.schema import Encoded

MOST_SIGNALS = 10
_PRIOR_ROWS = 3.0
_PARTS = 20
_LEAST_ROWS, _MOST_ROWS_TO_CHOOSE = 200, 30_000
_SMOOTH_BINS = 16
_LEAST_EVIDENCE = 4.0  # In standard errors, as many columns and pairs are tried.
_MOST_FACTORS, _MOST_FACTORS_PAIRED, _MOST_FEATURES = 200, 12, 96
_LEVELS_OF_AN_ID = 50
_LEAST_CELLS_A_PAIR = 100  # Networks learn smaller grids by themselves.
_MOST_ENTRIES = 2**21
_INT64 = np.dtype(np.int64)


def place_in(known: Array, values: Array) -> Array:
    """Each value's position among the sorted `known` ones, counted from 1, or 0 if it is not there."""
    are_floats = "f" in (known.dtype.kind, values.dtype.kind)
    known, values = (for_kernel(each, FLOAT64 if are_floats else _INT64) for each in (known, values))
    places = np.zeros(values.shape, np.int64)
    if known.size:
        kernels().find_places(known, known.size, values, values.size, are_floats, places)
    return places


def _distinct(values: Array) -> Array:
    """`np.unique` hashes whole numbers, which takes many times as long as sorting them."""
    ordered = np.sort(values)
    return np.asarray(ordered[np.append(True, ordered[1:] != ordered[:-1])])


def _renumbered(values: Array) -> Array:
    """Each value's rank among the distinct ones, counted from 0."""
    return place_in(_distinct(values), values) - 1


@dataclasses.dataclass(frozen=True, eq=False)
class Factor:
    """A column as codes: a category's own, or for a number its place among the values that repeat."""

    index: int
    size: int
    values: Array | None = None

    def codes(self, encoded: Encoded) -> Array:
        if self.values is None:
            return np.minimum(encoded.codes[:, self.index], self.size - 1).astype(np.int64)
        return place_in(self.values, encoded.numbers[:, self.index])


@dataclasses.dataclass(frozen=True, eq=False)
class Pair:
    first: int
    second: int
    cells: Array
    """The combinations of the two factors' codes that occur."""


@dataclasses.dataclass(frozen=True, eq=False)
class Keys:
    """Which factors, and pairs of them, have statistics."""

    factors: list[Factor]
    singles: list[int]
    pairs: list[Pair]

    @property
    def sizes(self) -> list[int]:
        return [self.factors[index].size for index in self.singles] + [
            len(pair.cells) + 1 for pair in self.pairs
        ]

    def entries(self, encoded: Encoded) -> Array:
        """For each key and row, its place in one table of all the keys' values."""
        codes = [factor.codes(encoded) for factor in self.factors]
        places = [codes[index] for index in self.singles]
        for pair in self.pairs:
            places.append(
                place_in(pair.cells, codes[pair.first] * self.factors[pair.second].size + codes[pair.second])
            )
        return np.asarray(np.array(places) + np.cumsum([0, *self.sizes[:-1]])[:, None])


@dataclasses.dataclass(frozen=True, eq=False)
class Statistics:
    keys: Keys
    table: Array
    """For each entry: its shrunken mean of each signal, and the logarithm of its count."""

    def __post_init__(self) -> None:
        if self.table.ndim != 2 or len(self.table) != sum(self.keys.sizes):
            raise ValueError("the target statistics do not fit their keys")

    @property
    def width(self) -> int:
        return len(self.keys.sizes) * int(self.table.shape[1])

    def transform(self, encoded: Encoded) -> Array:
        return _look_up(self.table, self.keys.entries(encoded))


def _look_up(table: Array, entries: Array) -> Array:
    return table.take(entries.T, axis=0).reshape(entries.shape[1], len(entries) * table.shape[1])


class StatisticsLearner:
    """`signal` is the target as a few columns with mean 0 and variance 1."""

    def __init__(self, keys: Keys, encoded: Encoded, signal: Array, weights: Array | None) -> None:
        self._keys, self._entries, self._size = keys, keys.entries(encoded), sum(keys.sizes)
        self._summands = np.c_[signal, np.ones(len(signal))] * (1 if weights is None else weights[:, None])
        self.width = len(keys.sizes) * self._summands.shape[1]

    @classmethod
    def choose(
        cls, encoded: Encoded, signal: Array, weights: Array | None, rows: Array, barred: set[int | None]
    ) -> Self | None:
        """With the keys that these distinct `rows` give evidence for. `barred` numbers get none."""
        if len(rows) < _LEAST_ROWS:
            return None
        keys = _choose_keys(encoded, signal, rows, barred)
        return cls(keys, encoded, signal, weights) if keys.sizes else None

    def fitted(self, rows: Array) -> Statistics:
        return Statistics(self._keys, _table(self._sums(rows)))

    def cross_fitted(self, rows: Array, ties: Ties) -> Array:
        """Features of every row, learned from `rows` alone. Those are left out of their own, by parts."""
        sums = self._sums(rows)
        table = _table(sums)
        features = _look_up(table, self._entries)
        part_of_row = _renumbered(ties.units[rows]) % _PARTS
        for part in range(_PARTS):
            own = rows[part_of_row == part]
            entries = self._entries[:, own]
            is_met = np.zeros(self._size, bool)  # Pairs of IDs have far more entries than one part meets.
            is_met[entries] = True
            met = np.flatnonzero(is_met)
            table[met] = _table(sums[met] - self._sums(own)[met])
            features[own] = _look_up(table, entries)
        return features

    def _sums(self, rows: Array) -> Array:
        entries, count = self._entries[:, rows].ravel(), len(self._entries)
        return np.column_stack(
            [np.bincount(entries, np.tile(column, count), self._size) for column in self._summands[rows].T]
        )


def _table(sums: Array) -> Array:
    counts = np.maximum(sums[:, -1:], 0)
    # A rare class's signal is large in its few rows, and would drown the other features.
    means = np.arcsinh(2 * sums[:, :-1] / (counts + _PRIOR_ROWS))
    return np.hstack([means, np.log1p(counts) / 2 - 1]).astype(np.float32)


def _means_of_others(codes: Array, signal: Array) -> Array:
    """For each row, the shrunken mean signal of the other rows that have its code. Codes are small."""
    sums = np.column_stack([np.bincount(codes, column) for column in signal.T])
    return np.asarray(
        (sums.take(codes, axis=0) - signal) / (np.bincount(codes) + (_PRIOR_ROWS - 1))[codes, None]
    )


def _evidence(codes: Array, residuals: Array) -> float:
    """In standard errors, how far rows with the same code have like residuals."""
    products = (_means_of_others(codes, residuals) * residuals).sum(axis=1)
    return float(products.sum() / (np.sqrt(2 * np.square(products).sum()) or np.inf))


def _residuals(signal: Array, *predictors: Array) -> Array:
    basis = np.hstack([*predictors, np.ones((len(signal), 1))])
    return np.asarray(signal - basis @ np.linalg.lstsq(basis.T @ basis, basis.T @ signal)[0])


def _factors(encoded: Encoded, rows: Array, barred: set[int | None]) -> list[Factor]:
    """A value must repeat among distinct rows: one that only copies repeat would mark the copied class."""
    factors = [Factor(index, int(codes.max()) + 2) for index, codes in enumerate(encoded.codes.T)]
    for index, column in enumerate(encoded.numbers[rows, :_MOST_FACTORS].T):
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if index not in barred and counts[counts > 1].sum() > len(column) / 5:
            factors.append(Factor(index, int(np.sum(counts > 1)) + 1, values[counts > 1]))
    return factors[:_MOST_FACTORS]


def _choose_keys(encoded: Encoded, signal: Array, rows: Array, barred: set[int | None]) -> Keys:
    factors = _factors(encoded, rows, barred)
    rows = rows[:: len(rows) // _MOST_ROWS_TO_CHOOSE + 1]
    signal = signal[rows]
    every = [factor.codes(encoded) for factor in factors]
    codes = [each[rows] for each in every]
    means = [_means_of_others(each, signal) for each in codes]
    evidence: dict[tuple[int, ...], float] = {}
    for index, factor in enumerate(factors):
        if factor.size <= MOST_ONE_HOT_LEVELS + 2:
            continue
        residuals = signal
        if factor.values is not None:  # Only what a smooth curve would miss counts.
            values = np.nan_to_num(encoded.numbers[rows, factor.index], nan=np.inf)
            edges = np.quantile(factor.values, np.linspace(0, 1, _SMOOTH_BINS + 1)[1:-1])
            distinct = _distinct(values)
            place = place_in(distinct, values) - 1
            counts, bins = np.bincount(place), np.searchsorted(edges, distinct)[place]
            ranks = (np.cumsum(counts) - counts)[place, None] / len(values)
            residuals = _residuals(signal, _means_of_others(bins, signal), ranks)
        evidence[index,] = _evidence(codes[index], residuals)
    strongest = sorted(range(len(factors)), key=lambda index: -_evidence(codes[index], signal))
    levels = [np.count_nonzero(np.bincount(each)) for each in codes]
    for first, second in itertools.combinations(sorted(strongest[:_MOST_FACTORS_PAIRED]), 2):
        if levels[first] * levels[second] < _LEAST_CELLS_A_PAIR:
            continue
        cells = _renumbered(codes[first] * factors[second].size + codes[second])
        if cells.max() + 1 >= max(_LEAST_CELLS_A_PAIR, 1.1 * max(levels[first], levels[second])):
            evidence[first, second] = _evidence(cells, _residuals(signal, means[first], means[second]))
    # How common an ID is, or a pair of them, often tells something even where its mean target does not.
    identifiers = {
        index for index, each in enumerate(factors) if each.values is None and each.size > _LEVELS_OF_AN_ID
    }
    worthy = [key for key in evidence if evidence[key] > _LEAST_EVIDENCE or identifiers.issuperset(key)]
    ranked = sorted(worthy, key=lambda key: (len(key), -evidence[key]))
    chosen = ranked[: _MOST_FEATURES // (signal.shape[1] + 1)]
    used = sorted({index for key in chosen for index in key})
    pairs, entries = [], 0
    for first, second in (key for key in chosen if len(key) == 2):
        cells = _distinct(every[first] * factors[second].size + every[second])
        if (entries := entries + len(cells)) <= _MOST_ENTRIES:
            pairs.append(Pair(used.index(first), used.index(second), cells))
    return Keys(
        [factors[index] for index in used], [used.index(key[0]) for key in chosen if len(key) == 1], pairs
    )
