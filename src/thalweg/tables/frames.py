"""Columns of NumPy, pandas and Python objects as Polars series, with no need for pyarrow."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

NUMERIC_KINDS = "biuf"
# Up to here, visiting every cell costs less than the calls that would avoid it.
FEW_ROWS = 64
_MANY_ROWS = 20_000
_NUMBER_TYPES = (int, float, Decimal, np.integer, np.floating)


class Distinct(NamedTuple):
    """Cells, and each row's position among them, so that work on text is done once per spelling."""

    cells: list[Any]
    positions: NDArray[np.integer[Any]]

    def counted(self) -> Iterator[tuple[Any, int]]:
        """Each cell with its number of rows."""
        return zip(self.cells, np.bincount(self.positions).tolist(), strict=True)


def cast_in_parallel(series: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Cast, with null where that fails. `Series.cast` keeps to one thread, but starts sooner."""
    if len(series) < _MANY_ROWS:
        return series.cast(dtype, strict=False)
    query = series.to_frame().lazy().select(pl.all().cast(dtype, strict=False))
    return query.collect(engine="streaming").to_series()


def series_from_numpy(cells: NDArray[Any]) -> pl.Series:
    """One column of an array of any type."""
    kind = cells.dtype.kind
    if kind == "c":
        raise ValueError("Complex data not supported: give the real and imaginary parts a column each")
    if kind == "f":
        return pl.Series(cells.astype(np.float32 if cells.itemsize <= 4 else np.float64, copy=False))
    if kind in NUMERIC_KINDS:
        return pl.Series(cells.astype(cells.dtype.newbyteorder("="), copy=False))
    if kind in "Mm":
        return pl.Series(cells.astype(f"{kind}8[us]"))
    return _series_from_objects(cells.astype(str).tolist() if kind == "S" else cells.tolist())


def series_from_pandas(column: Any) -> pl.Series:
    """One column of a pandas frame."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return series_from_numpy(column.to_numpy())
    if getattr(dtype, "tz", None) is not None:
        return series_from_numpy(column.dt.tz_convert(None).to_numpy())
    if dtype.kind == "f":
        return pl.Series(column.to_numpy(dtype=np.float64, na_value=np.nan))
    if len(column) <= FEW_ROWS or dtype == np.dtype(object):
        series = _series_from_objects(column.tolist())
    else:
        positions, values = column.array.factorize()
        series = _series_from_objects([*values.tolist(), None]).gather(positions)
    if dtype.name == "category":
        return series.cast(pl.String).cast(pl.Categorical)
    return series


def _series_from_objects(cells: list[Any]) -> pl.Series:
    types = set(map(type, cells))
    if types <= {str, type(None)}:
        return pl.Series(values=cells, dtype=pl.String)
    cells = [None if _is_absent(cell) else cell for cell in cells]
    types = set(map(type, cells)) - {type(None)}
    if types and types <= {bool, np.bool_}:
        return pl.Series(values=[cell if cell is None else bool(cell) for cell in cells], dtype=pl.Boolean)
    if types == {date}:
        return pl.Series(values=cells, dtype=pl.Date)
    if types and all(issubclass(kind, int | np.integer) for kind in types):
        whole = [cell if cell is None else int(cell) for cell in cells]
        if all(cell is None or abs(cell) < 2**63 for cell in whole):
            return pl.Series(values=whole, dtype=pl.Int64)
    if types and all(issubclass(kind, _NUMBER_TYPES) for kind in types):
        return pl.Series(np.array(cells, dtype=np.float64))
    return pl.Series(values=[cell if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _is_absent(cell: object) -> bool:
    if isinstance(cell, float | np.floating | np.datetime64):
        return bool(cell != cell)
    # By name, because pandas is not imported.
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def distinct_cells(series: pl.Series) -> Distinct:
    """The series with each spelling listed once. A short series comes back whole, repeats included."""
    if len(series) <= FEW_ROWS:
        return Distinct(series.to_list(), np.arange(len(series)))
    if series.dtype != pl.String:
        values = series.drop_nulls().unique().sort()
        positions = series.rank("dense") - 1
    else:
        # A dictionary of its own numbers the cells from 0, whatever else the process has read.
        dictionary = pl.Categories.random()
        coded = cast_in_parallel(series, pl.Categorical(dictionary))
        values, positions = dictionary.to_series(), coded.to_physical()
    if series.has_nulls():
        return Distinct([*values.to_list(), None], positions.fill_null(len(values)).to_numpy())
    return Distinct(values.to_list(), positions.to_numpy())
