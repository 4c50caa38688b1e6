"""The spellings in a column, so that work on text is done once for each."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables._frames import FEW_ROWS


class Distinct(NamedTuple):
    """Cells, and each row's position among them."""

    cells: list[Any]
    positions: NDArray[np.integer[Any]]

    def counts(self) -> Counter[Any]:
        """Each cell with its number of rows."""
        rows = np.bincount(self.positions, minlength=len(self.cells))
        return Counter(dict(zip(self.cells, rows.tolist(), strict=True)))


def distinct_cells(series: pl.Series) -> Distinct:
    """The series with each spelling listed once."""
    is_codable = series.dtype.is_integer() or isinstance(series.dtype, pl.String | pl.Categorical | pl.Enum)
    if len(series) <= FEW_ROWS or not is_codable:
        seen: dict[Any, int] = {}
        places = [seen.setdefault(cell if cell == cell else None, len(seen)) for cell in series.to_list()]
        return Distinct(list(seen), np.array(places, dtype=np.intp))
    # A dictionary of its own numbers the cells from 0, whatever else the process has read.
    dictionary = pl.Categories.random()
    coded = series.cast(pl.String).cast(pl.Categorical(dictionary))
    cells, positions = dictionary.to_series().to_list(), coded.to_physical().to_numpy()
    if series.has_nulls():
        return Distinct([*cells, None], np.nan_to_num(positions, nan=len(cells)).astype(np.uint32))
    return Distinct(cells, positions)
