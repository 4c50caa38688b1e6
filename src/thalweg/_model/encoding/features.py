"""From a table's numbers and category codes to the rows that an `Embedding` takes."""

import dataclasses
import functools
from typing import Self

import numpy as np

from thalweg._base.checks import FLOAT32, FLOAT64, Array, for_kernel
from thalweg._kernels.features import BREAKS, Scales, kernels, strided

MOST_ONE_HOT_LEVELS = 12
_SAMPLE_ROWS = 50_000  # Quantiles gain nothing from more.
_RANK_SHARE = 0.7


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
                breaks.append(values[np.linspace(0, len(values) - 1, BREAKS).round().astype(int)])
                places.append(_places(values, breaks[-1]))
        return cls(
            np.array(medians, float),
            np.array(spreads, float),
            np.array(flagged, np.int64),
            np.array(curved, np.int64),
            np.array(breaks, float).reshape(-1, BREAKS),
            np.array(places, float).reshape(-1, BREAKS),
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
            and self.breaks.shape == self.places.shape == (len(self.curved), BREAKS)
            and self.level_counts.shape == (len(level_counts),)
            and indices.ndim == 1
            and indices.dtype == self.level_counts.dtype == np.int64
            and ((indices >= 0) & (indices < numbers)).all()
            and ((self.level_counts > 0) & (self.level_counts <= level_counts)).all()
        ):
            raise ValueError("the column statistics do not fit the columns")

    def transform(self, numbers: Array, codes: Array, spare: int = 0) -> Array:
        """The rows' features, and then `spare` columns for the caller to fill."""
        x = np.empty((len(numbers), self.width + spare), FLOAT32)
        kernels().make_features(
            self.scales,
            *strided(numbers, FLOAT64, len(self.medians)),
            *strided(codes, np.int32, len(self.level_counts)),
            min(len(numbers), len(codes)),
            x,
            x.shape[1],
        )
        return x

    @functools.cached_property
    def scales(self) -> Scales:
        categories, codes = self.one_hot
        reals = {name: getattr(self, name) for name in ("medians", "spreads", "breaks", "places")}
        wholes = {
            name: getattr(self, name)
            for name in ("flagged", "curved", "embedded", "level_counts", "straight")
        }
        wholes |= {"level_categories": categories, "level_codes": codes}
        return Scales(
            numbers=len(self.medians),
            flags=len(self.flagged),
            levels=len(codes),
            direct=self.direct,
            curves=len(self.curved),
            vectors=len(self.embedded),
            lines=len(self.straight),
            **{name: for_kernel(array, FLOAT64) for name, array in reals.items()},
            **{name: for_kernel(array, np.dtype(np.int64)) for name, array in wholes.items()},
        )

    def __getstate__(self) -> dict[str, Array]:
        """Without `scales`, whose addresses mean nothing to a copy."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


def _sorted_sample(values: Array, rng: np.random.Generator) -> Array:
    if len(values) > _SAMPLE_ROWS:
        values = np.r_[values.min(), values.max(), rng.choice(values, _SAMPLE_ROWS)]
    return np.sort(values) if len(values) else np.zeros(1)


def _places(values: Array, breaks: Array) -> Array:
    """Rank alone would squeeze a long tail into one step, and distance alone would waste the steps on it."""
    ranks = np.searchsorted(values, breaks, "left") + np.searchsorted(values, breaks, "right")
    by_rank, by_distance = ((each - each[0]) / (each[-1] - each[0]) for each in (ranks, breaks / 2))
    return np.asarray(_RANK_SHARE * by_rank + (1 - _RANK_SHARE) * by_distance)
