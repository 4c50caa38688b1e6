"""The fitted linear model of a table's texts, or of a wide sparse matrix, whose outputs the networks read."""

import dataclasses
import functools
from typing import Self

import numpy as np
import scipy.sparse

from thalweg._base.checks import FLOAT32, Array
from thalweg._kernels.terms import GROUP_BITS
from thalweg._model.encoding.bags import CODES, Bags, runs_of

LEAST_NORM = 1e-6
MOST_SCALED_VALUE = 1e3
_LEAST_ROWS_A_TERM = 2


@dataclasses.dataclass(frozen=True, eq=False)
class Vocabulary:
    """The terms of one column that have weights. The first entry stands for all others."""

    codes: Array
    """Rising, from -1."""
    scales: Array
    """The inverse document frequency; for a sparse matrix, over the column's usual size."""
    is_text: bool
    sizes: tuple[int, int]
    """The fewest and the most terms of a training row. The networks know nothing beyond those."""

    def __post_init__(self) -> None:
        codes = self.codes
        is_shaped = codes.ndim == 1 and codes.shape == self.scales.shape and codes.dtype == np.int32
        if not (
            is_shaped and codes[:1].tolist() == [-1] and (np.diff(codes) > 0).all() and codes[-1] < CODES
        ):
            raise ValueError("the terms do not fit their scales")

    @classmethod
    def learn(cls, cells: Array, is_text: bool, most: int) -> Self:
        """Of the `most` commonest terms. One that a single row has teaches nothing, and might betray it."""
        rows, squares, sizes = np.zeros(CODES, np.int64), np.zeros(CODES), np.empty(len(cells), np.int64)
        for run, [bags] in runs_of(cells[:, None]):
            sizes[run] = np.diff(bags.starts)
            np.add.at(rows, bags.codes, 1)
            if not is_text:
                np.add.at(squares, bags.codes, np.square(bags.values, dtype=float))
        codes = np.flatnonzero(rows >= _LEAST_ROWS_A_TERM)
        codes = np.sort(codes[np.argsort(-rows[codes], kind="stable")[:most]])
        scales = 1 + np.log((1 + len(cells)) / (1 + np.r_[1, rows[codes]]))
        if not is_text:
            # Rows keep their lengths, so that a linear truth stays linear. Their mean square becomes 1.
            scales /= np.sqrt(rows[codes] @ np.square(scales[1:]) / len(cells)) or 1
            scales *= np.r_[0, (squares[codes] / rows[codes]).clip(min=1e-60) ** -0.5]
        return cls(
            np.r_[-1, codes].astype(np.int32),
            scales.astype(FLOAT32),
            is_text,
            (int(sizes.min()), int(sizes.max())),
        )

    def __getstate__(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @functools.cached_property
    def _places(self) -> Array:
        places = np.zeros(CODES, np.int32)
        places[self.codes[1:]] = np.arange(1, len(self.codes))
        return places

    def matrix(self, bags: Bags) -> scipy.sparse.csr_array:
        """TF-IDF weights. A text's words have length 1, as have its letter groups."""
        places = self._places.take(bags.codes)
        values = self.scales.take(places)
        if self.is_text:
            values *= 1 + np.log(bags.values)
            squares, is_group = np.square(values), bags.codes >= 2**GROUP_BITS
            of_words, of_groups = (
                bags.spread(np.sqrt(bags.sums(squares * is_own)).clip(min=LEAST_NORM))
                for is_own in (~is_group, is_group)
            )
            values /= np.where(is_group, of_groups, of_words)
        else:
            with np.errstate(over="ignore"):
                values = (values * bags.values).clip(-MOST_SCALED_VALUE, MOST_SCALED_VALUE)
        starts = bags.starts.astype(scipy.sparse.get_index_dtype(maxval=len(places)))
        return scipy.sparse.csr_array((values, places, starts), (len(starts) - 1, len(self.codes)))


def sizes_of(vocabularies: list[Vocabulary], bags: list[Bags]) -> Array:
    """For each row and column, a feature from the number of distinct terms."""
    pairs = zip(vocabularies, bags, strict=True)
    sizes = np.column_stack([np.diff(own.starts).clip(*vocabulary.sizes) for vocabulary, own in pairs])
    return np.asarray(np.log1p(sizes) / 2 - 2, FLOAT32)


@dataclasses.dataclass(frozen=True, eq=False)
class Terms:
    """A row of features is each column's share of the linear model's outputs, and then each one's size.

    The shares are kept apart so that the networks can pass over a column that tells nothing.
    """

    vocabularies: list[Vocabulary]
    weights: Array
    """A row for each entry of each vocabulary."""

    def __post_init__(self) -> None:
        if self.weights.ndim != 2 or len(self.weights) != sum(len(each.codes) for each in self.vocabularies):
            raise ValueError("the terms do not fit their weights")

    @property
    def outputs(self) -> int:
        return int(self.weights.shape[1])

    @property
    def width(self) -> int:
        return (self.outputs + 1) * len(self.vocabularies)

    @property
    def weights_by_column(self) -> list[Array]:
        return np.split(
            self.weights, np.cumsum([len(each.codes) for each in self.vocabularies[:-1]], dtype=int)
        )

    def transform(self, cells: Array) -> Array:
        x = np.empty((len(cells), self.width), FLOAT32)
        for rows, bags in runs_of(cells):
            columns = zip(self.vocabularies, bags, self.weights_by_column, strict=True)
            shares = [vocabulary.matrix(own) @ weights for vocabulary, own, weights in columns]
            x[rows] = np.hstack([*shares, sizes_of(self.vocabularies, bags)])
        return x
