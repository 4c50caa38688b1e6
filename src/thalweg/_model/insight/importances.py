"""How much a model's loss rises when columns are shuffled among the rows."""

from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from thalweg._base.checks import Array
from thalweg.tables.schema import Encoded, Schema
from thalweg.tables.table import Table

MOST_MEASURED = 64
_GROUPS = 32
_REPEATS = 2
_LEAST_ROWS, _MOST_ROWS = 100, 2000
_VALUES_A_PASS = 500_000


def permutation_importances(
    schema: Schema, table: Table, loss: Callable[[Encoded], float], repeats: int, seed: int
) -> dict[str, float]:
    """Every column's rise on every row, largest first. That of an ignored column is 0."""
    shuffler = _Shuffler(schema, schema.encode(table), loss, np.random.default_rng(seed))
    ignored = {column.name: 0.0 for column in schema.columns}
    return _largest_first(ignored | shuffler.each(shuffler.places, repeats))


def main_importances(
    schema: Schema,
    table: Table,
    rows: Array,
    loss: Callable[[Encoded, Array], float],
    outputs: int,
    seed: int,
) -> dict[str, float]:
    """The rises of up to `MOST_MEASURED` columns that matter most, at a bounded cost, largest first.

    `loss` is given a sample of the table's `rows`, encoded, and the sample's positions within `rows`.
    """
    rng = np.random.default_rng(seed)
    count = np.clip(_VALUES_A_PASS // (len(schema.used) + outputs), _LEAST_ROWS, _MOST_ROWS)
    sample = rng.permutation(len(rows))[:count]
    encoded = schema.encode(table.take(rows[sample]))
    shuffler = _Shuffler(schema, encoded, lambda shuffled: loss(shuffled, sample), rng)
    names = list(shuffler.places)
    while len(names) > MOST_MEASURED:
        # Each round halves the columns. Its groups are new, so that an idle column cannot ride along far.
        dealt = [names[index] for index in rng.permutation(len(names))]
        groups = sorted((dealt[first::_GROUPS] for first in range(_GROUPS)), key=shuffler.rise, reverse=True)
        names = [name for group in groups for name in group][: max(len(names) // 2, MOST_MEASURED)]
    return _largest_first(shuffler.each(names, _REPEATS))


def encoded_places(schema: Schema) -> dict[str, tuple[str, slice]]:
    """For each column in use, the part of `Encoded` that it fills, and its columns there."""
    places, filled = {}, Counter[str]()
    for column in schema.used:
        part, width = str(column.fills), len(column.encoded_names)
        places[column.name] = part, slice(filled[part], filled[part] + width)
        filled[part] += width
    return places


class _Shuffler:
    def __init__(
        self, schema: Schema, encoded: Encoded, loss: Callable[[Encoded], float], rng: np.random.Generator
    ) -> None:
        self.places = encoded_places(schema)
        self._encoded, self._loss, self._rng = encoded, loss, rng
        self._intact = loss(encoded)

    def each(self, names: Iterable[str], repeats: int) -> dict[str, float]:
        return {name: float(np.mean([self.rise([name]) for _ in range(repeats)])) for name in names}

    def rise(self, names: Iterable[str]) -> float:
        """With these columns shuffled together. The parts of one date stay in one row."""
        order = self._rng.permutation(len(self._encoded.numbers))
        parts: dict[str, Array] = {}
        for part, columns in (self.places[name] for name in names):
            if part not in parts:  # Encoded numbers may be the user's own array.
                parts[part] = getattr(self._encoded, part).copy("K")
            parts[part][:, columns] = parts[part][order, columns]
        return self._loss(self._encoded._replace(**parts)) - self._intact


def _largest_first(rises: dict[str, float]) -> dict[str, float]:
    return dict(sorted(rises.items(), key=lambda item: -item[1]))
