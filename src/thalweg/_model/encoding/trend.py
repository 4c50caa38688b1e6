"""Carrying a trend beyond the training range, where the networks' own curves go flat."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from thalweg._base.checks import Array
from thalweg._kernels.features import kernels
from thalweg._model.encoding.inputs import take_encoded
from thalweg.tables.schema import Encoded

_BACKGROUND_ROWS = 24
_MOST_COLUMNS = 32
_MOST_ROWS = 20_000
_STOPS = np.array([0, 0.1, 0.25, 0.5, 0.75, 0.9, 1])
"""Where, across a column's range, the model's outputs are read."""
_WILD_SHARE = 0.002


@dataclasses.dataclass(frozen=True, eq=False)
class Trend:
    """Beyond either end of a number's range, raw outputs go on in a straight line for one more range."""

    numbers: Array
    least: Array
    most: Array
    slopes: Array
    """Of shape (2, numbers, outputs): below the range, and above it."""

    def __post_init__(self) -> None:
        shapes = {self.numbers.shape, self.least.shape, self.most.shape, self.slopes.shape[1:2]}
        if len(shapes) > 1 or self.slopes.ndim != 3 or len(self.slopes) != 2:
            raise ValueError("the trend does not fit its columns")

    @functools.cached_property
    def _lines(self) -> list[tuple[int, float, float, Array]]:
        slopes = np.array(self.slopes.swapaxes(0, 1), float, order="C")
        return list(zip(self.numbers.tolist(), self.least.tolist(), self.most.tolist(), slopes, strict=True))

    def split(self, encoded: Encoded) -> tuple[Encoded, Array]:
        """The rows with their numbers held within range, and what to add to their raw outputs."""
        numbers, outputs = np.array(encoded.numbers, float), self.slopes.shape[2]
        beyond, step = np.zeros((len(numbers), outputs)), numbers.strides[0] // numbers.itemsize
        hold_within = kernels().hold_within
        for number, least, most, slopes in self._lines:
            hold_within(numbers[:, number], step, len(numbers), least, most, slopes, outputs, beyond)
        return encoded._replace(numbers=numbers), beyond


def learn_trend(
    raw_of: Callable[[Encoded], Array],
    encoded: Encoded,
    numbers: Array,
    signal: Array,
    rng: np.random.Generator,
) -> Trend | None:
    """From the model's own slope towards each end of these `numbers`, averaged over some training rows."""
    if len(numbers) > _MOST_COLUMNS:
        some = slice(None, None, len(signal) // _MOST_ROWS + 1)
        values = encoded.numbers[some, numbers]
        values = np.nan_to_num(values - np.nanmedian(encoded.numbers[:, numbers], axis=0))
        with np.errstate(all="ignore"):
            relevance = np.nan_to_num(
                np.abs(values.T @ signal[some]).sum(axis=1) / np.linalg.norm(values, axis=0)
            )
        numbers = np.sort(numbers[np.argsort(-relevance)[:_MOST_COLUMNS]])
    if not len(numbers):
        return None
    least, most = np.transpose([_ordinary_range(encoded.numbers[:, number]) for number in numbers])
    background = rng.permutation(len(signal))[:_BACKGROUND_ROWS]
    probes = take_encoded(encoded, np.tile(background, len(numbers) * len(_STOPS)))
    values = np.array(probes.numbers).reshape(len(numbers), len(_STOPS), len(background), -1)
    for place, number in enumerate(numbers):
        values[place, :, :, number] = (least[place] * (1 - _STOPS) + most[place] * _STOPS)[:, None]
    raw = raw_of(probes._replace(numbers=values.reshape(len(probes.numbers), -1)))
    curves = raw.reshape(*values.shape[:3], -1).mean(axis=2)

    def slope(first: int, last: int) -> Array:
        return np.asarray(
            (curves[:, last] - curves[:, first]) / ((_STOPS[last] - _STOPS[first]) * (most - least))[:, None]
        )

    slopes = np.array([_agreed(slope(0, 2), slope(1, 3)), _agreed(slope(4, 6), slope(3, 5))])
    kept = np.isfinite(slopes).all(axis=(0, 2)) & slopes.any(axis=(0, 2))
    return Trend(numbers[kept], least[kept], most[kept], slopes[:, kept]) if kept.any() else None


def _ordinary_range(values: Array) -> tuple[float, float]:
    """The least and the greatest value, but for a stray few that lie far outside the rest."""
    values = np.sort(values[~np.isnan(values)])
    stray = min(1 + int(_WILD_SHARE * len(values)), len(values) // 10)
    low, high = values[stray], values[-1 - stray]
    ordinary = values[np.abs(values / 2 - low / 4 - high / 4) <= high - low] if low < high else values
    return float(ordinary[0]), float(ordinary[-1])


def _agreed(outer: Array, inner: Array) -> Array:
    """The gentler of two slopes, or 0 where they differ in sign: a bend or a wiggle is not carried on."""
    return np.asarray(
        np.where(
            np.sign(outer) == np.sign(inner), np.sign(outer) * np.minimum(np.abs(outer), np.abs(inner)), 0
        )
    )
