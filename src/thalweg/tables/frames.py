"""Columns of NumPy, pandas and Python objects as Polars series, with no need for pyarrow."""

from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

NUMERIC_KINDS = "biuf"
# Up to here, visiting every cell costs less than the calls that would avoid it.
FEW_ROWS = 64
_NUMBER_TYPES = (int, float, Decimal, np.integer, np.floating)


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
