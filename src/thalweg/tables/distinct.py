"""The spellings in a column, so that work on text is done once for each."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables.frames import FEW_ROWS

_FEW_CELLS = 24  # A pass over the column for each still costs less than a lookup for every row.
_SAMPLE_ROWS = 2000
_MANY_ROWS = 50_000


class Distinct(NamedTuple):
    """Cells, and each row's position among them."""

    cells: list[Any]
    positions: NDArray[np.integer[Any]]

    def counted(self) -> Iterator[tuple[Any, int]]:
        """Each cell with its number of rows."""
        if len(self.cells) <= _FEW_CELLS:
            counts = [int(np.count_nonzero(self.positions == at)) for at in range(len(self.cells))]
        else:
            counts = np.bincount(self.positions).tolist()
        return zip(self.cells, counts, strict=True)


def distinct_cells(series: pl.Series) -> Distinct:
    """The series with each spelling listed once. A short series comes back whole, repeats included."""
    if len(series) <= FEW_ROWS:
        return Distinct(series.to_list(), np.arange(len(series)))
    if series.dtype != pl.String:
        values = series.drop_nulls().unique().sort()
        positions = series.rank("dense") - 1
    elif len(series) >= _MANY_ROWS and (few := _few_cells(series)):
        return few
    else:
        # A dictionary of its own numbers the cells from 0, whatever else the process has read.
        dictionary = pl.Categories.random()
        coded = series.cast(pl.Categorical(dictionary))
        values, positions = dictionary.to_series(), coded.to_physical()
    if series.has_nulls():
        return Distinct([*values.to_list(), None], positions.fill_null(len(values)).to_numpy())
    return Distinct(values.to_list(), positions.to_numpy())


def varied_sample(series: pl.Series) -> pl.Series | None:
    """Rows from all over a long column, if most differ. Judging every spelling would then take seconds."""
    if len(series) < _MANY_ROWS:
        return None
    sample = series.sample(_SAMPLE_ROWS, seed=0)
    return sample if 2 * sample.n_unique() > len(sample) else None


def _few_cells(series: pl.Series) -> Distinct | None:
    """None if there are more than a few. Cells count as equal if their 64-bit hashes are."""
    cells: list[Any] = []
    positions, unmatched = np.zeros(len(series), np.uint8), np.ones(len(series), bool)
    rows, hashes = np.arange(_SAMPLE_ROWS), None
    while len(rows):
        firsts = rows[series.gather(rows).arg_unique().to_numpy()]
        if len(cells) + len(firsts) > _FEW_CELLS:
            return None
        hashes = series.hash().to_numpy() if hashes is None else hashes
        for row in firsts.tolist():
            unmatched &= hashes != hashes[row]
            positions += unmatched.view(np.uint8)
            cells.append(series[row])
        rows = np.flatnonzero(unmatched)[:_SAMPLE_ROWS]
    return Distinct(cells, positions)
