"""From a table's numbers and category codes to the rows that an `Embedding` takes."""

import dataclasses
import functools
from typing import Self

import numpy as np

from thalweg._base.checks import Array

MOST_ONE_HOT_LEVELS = 12
_SAMPLE_ROWS = 50_000  # Quantiles gain nothing from more.
_BREAKS = 33
_RANK_SHARE = 0.7
SOFT_LIMIT = 3.0
STRAIGHT_LIMIT = 6.0
FAR = 1e9  # Beyond this the soft limit is flat, and squares might overflow.
_VALUES_AT_ONCE, _LEAST_ROWS_AT_ONCE = 2**16, 64


@dataclasses.dataclass(frozen=True, eq=False)
class Features:
    """Statistics of the training rows. A row of features is, in this order:

    1. each number, less its median, over its interquartile range, and bent softly to lie within ±3;
    2. a flag for each number that was ever missing (a missing number counts as the median);
    3. a flag for each level of the categories with few levels;
    4. the position from 0 to 1, mostly by rank, of each number that has more than two values;
    5. the code of each category with many levels;
    6. some of the numbers again, scaled alike but not bent, and cut off at ±6.
    """

    medians: Array
    spreads: Array
    flagged: Array
    curved: Array
    breaks: Array
    """For each curved number, rising values; `places` has their positions."""
    places: Array
    level_counts: Array
    """Codes from here up are too rare to learn from, and count as unseen."""
    straight: Array = dataclasses.field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def learn(cls, numbers: Array, level_counts: list[int], rng: np.random.Generator) -> Self:
        medians, spreads, flagged, curved, breaks, places = [], [], [], [], [], []
        for index, column in enumerate(numbers.T):
            present = column[~np.isnan(column)]
            if len(present) < len(column):
                flagged.append(index)
            values = _sorted_sample(present, rng)
            low, median, high = values[np.round(np.array([0.25, 0.5, 0.75]) * (len(values) - 1)).astype(int)]
            medians.append(median)
            spreads.append(high - low or values[-1] / 2 - values[0] / 2 or 1.0)
            if np.count_nonzero(np.diff(values)) > 1:
                curved.append(index)
                breaks.append(values[np.linspace(0, len(values) - 1, _BREAKS).round().astype(int)])
                places.append(_places(values, breaks[-1]))
        return cls(
            np.array(medians, float),
            np.array(spreads, float),
            np.array(flagged, np.int64),
            np.array(curved, np.int64),
            np.array(breaks, float).reshape(-1, _BREAKS),
            np.array(places, float).reshape(-1, _BREAKS),
            np.array(level_counts, np.int64),
        )

    @functools.cached_property
    def one_hot(self) -> tuple[Array, Array]:
        """The category and the code of each level's flag."""
        pairs = [
            (index, code)
            for index, count in enumerate(self.level_counts)
            if count <= MOST_ONE_HOT_LEVELS + 1
            for code in range(1, count)
        ]
        categories, codes = np.array(pairs, np.int64).reshape(-1, 2).T
        return categories, codes

    @functools.cached_property
    def embedded(self) -> Array:
        return np.flatnonzero(self.level_counts > MOST_ONE_HOT_LEVELS + 1)

    @property
    def direct(self) -> int:
        """How many features come before the positions. With no usable column, there is one, always 0."""
        return max(1, len(self.medians) + len(self.flagged) + len(self.one_hot[0]))

    @property
    def width(self) -> int:
        return self.direct + len(self.curved) + len(self.embedded) + len(self.straight)

    @functools.cached_property
    def sources(self) -> Array:
        """For each feature, its place among the numbers followed by the categories; −1 if it has none."""
        numbers = len(self.medians)
        direct = np.r_[np.arange(numbers), self.flagged, numbers + self.one_hot[0]]
        return np.concatenate(
            [direct if len(direct) else [-1], self.curved, numbers + self.embedded, self.straight],
            dtype=np.int64,
        )

    def check(self, numbers: int, level_counts: list[int]) -> None:
        """Refuse statistics from a file unless they fit a table of these columns."""
        indices = np.r_[self.flagged, self.curved, self.straight]
        if not (
            self.medians.shape == self.spreads.shape == (numbers,)
            and self.breaks.shape == self.places.shape == (len(self.curved), _BREAKS)
            and self.level_counts.shape == (len(level_counts),)
            and indices.dtype == self.level_counts.dtype == np.int64
            and ((indices >= 0) & (indices < numbers)).all()
            and ((self.level_counts > 0) & (self.level_counts <= level_counts)).all()
        ):
            raise ValueError("the column statistics do not fit the columns")

    def transform(self, numbers: Array, codes: Array) -> Array:
        x = np.empty((len(numbers), self.width), np.float32)
        size = max(_LEAST_ROWS_AT_ONCE, _VALUES_AT_ONCE // self.width)
        for start in range(0, len(x), size):
            rows = slice(start, start + size)
            x[rows] = self._by_column(numbers[rows].T, codes[rows].T).T
        return x

    def _by_column(self, numbers: Array, codes: Array) -> Array:
        """Each array here has a row for each column, as encoded tables lie in memory."""
        x = np.zeros((self.width, numbers.shape[1]), np.float32)
        missing, medians = np.isnan(numbers), self.medians[:, None]
        numbers = np.where(missing, medians, numbers)
        with np.errstate(over="ignore"):
            scaled = np.clip((numbers - medians) / self.spreads[:, None], -FAR, FAR).astype(np.float32)
        categories, levels = self.one_hot
        direct = [
            scaled / np.sqrt(1 + np.square(scaled / SOFT_LIMIT)),
            missing[self.flagged],
            codes[categories] == levels[:, None],
        ]
        np.concatenate(direct, out=x[: sum(map(len, direct))])
        codes_start, straight_start = self.direct + len(self.curved), self.width - len(self.straight)
        x[self.direct : codes_start] = self._positions(numbers[self.curved])
        many = codes[self.embedded]
        x[codes_start:straight_start] = np.where(many < self.level_counts[self.embedded, None], many, 0)
        x[straight_start:] = scaled[self.straight].clip(-STRAIGHT_LIMIT, STRAIGHT_LIMIT)
        return x

    def _positions(self, values: Array) -> Array:
        """`np.interp` for every column at once. Counting breaks beats a search's random branches."""
        piece = (values[:, None] >= self.breaks[:, 1:-1, None]).view(np.uint8).sum(axis=1, dtype=np.uint8)
        start = piece + _BREAKS * np.arange(len(values))[:, None]
        low, high, place = self.breaks.take(start), self.breaks.take(start + 1), self.places.take(start)
        with np.errstate(all="ignore"):
            share = np.fmin(np.fmax((values - low) / (high - low), 0), 1)  # These also settle 0/0.
        return np.asarray(place + share * (self.places.take(start + 1) - place))


def _sorted_sample(values: Array, rng: np.random.Generator) -> Array:
    if len(values) > _SAMPLE_ROWS:
        values = np.r_[values.min(), values.max(), rng.choice(values, _SAMPLE_ROWS)]
    return np.sort(values) if len(values) else np.zeros(1)


def _places(values: Array, breaks: Array) -> Array:
    """Rank alone would squeeze a long tail into one step, and distance alone would waste the steps on it."""
    ranks = np.searchsorted(values, breaks, "left") + np.searchsorted(values, breaks, "right")
    by_rank, by_distance = ((each - each[0]) / (each[-1] - each[0]) for each in (ranks, breaks / 2))
    return np.asarray(_RANK_SHARE * by_rank + (1 - _RANK_SHARE) * by_distance)
