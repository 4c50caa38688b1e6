"""Columns of NumPy, pandas and Python objects as Polars series, and what is done with a series.

Here and wherever columns are encoded, a series is only built, cast, gathered and converted. Polars' other
methods may use its thread pool, which hangs in a forked process.
"""

import contextlib
import os
import threading
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

NUMERIC_KINDS = "biuf"
# Up to here, visiting every cell costs less than the calls that would avoid it.
FEW_ROWS = 64
# Text among stored numbers. Each cell has its text, and a stored number also its value.
MIXED = pl.Struct({"text": pl.String, "stored number": pl.Float64})
_NUMBER_TYPES = (int, float, Decimal, np.integer, np.floating)
_TEMPORAL_TYPES = {date: pl.Date(), time: pl.Time(), timedelta: pl.Duration("us")}
_ZONE_SWITCH, _ZONE_LOCK = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR", threading.RLock()


class Distinct(NamedTuple):
    """Cells, and each row's position among them."""

    cells: list[Any]
    positions: NDArray[np.integer[Any]]

    def counts(self) -> Counter[Any]:
        """Each cell with its number of rows."""
        rows = np.bincount(self.positions, minlength=len(self.cells))
        return Counter(dict(zip(self.cells, rows.tolist(), strict=True)))


class Percent(NamedTuple):
    """A workbook's cell that holds 0.5 and shows 50%."""

    fraction: float

    def __str__(self) -> str:
        return f"{100 * self.fraction:.12g}%"

    def __float__(self) -> float:
        return float(self.fraction)


@contextlib.contextmanager
def any_time_zone() -> Iterator[None]:
    """Polars panics on Arrow data in a zone such as +05:30 unless told not to. Only UTC matters here."""
    with _ZONE_LOCK:
        was_set = _ZONE_SWITCH in os.environ
        os.environ.setdefault(_ZONE_SWITCH, "1")
        try:
            yield
        finally:
            if not was_set:
                del os.environ[_ZONE_SWITCH]


def in_utc(series: pl.Series) -> pl.Series:
    """The series, with any time zone that is only an offset replaced."""
    if isinstance(dtype := series.dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        return series.to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
    return series


def is_text(series: pl.Series) -> bool:
    """Whether the cells are text, which may yet spell numbers or dates."""
    return isinstance(series.dtype, pl.String | pl.Categorical | pl.Enum | pl.Null)


def is_numeric(series: pl.Series) -> bool:
    """Whether the cells are stored as quantities."""
    dtype = series.dtype
    return dtype.is_numeric() or isinstance(dtype, pl.Boolean | pl.Duration | pl.Time)


def as_floats(series: pl.Series) -> NDArray[np.float64]:
    """Quantities, with NaN for a gap. Times are in seconds, and dates in seconds since 1970 in UTC."""
    if not series.dtype.is_temporal():
        return series.cast(pl.Float64).to_numpy()
    unit = getattr(series.dtype, "time_unit", "D" if series.dtype == pl.Date else "ns")
    ticks = series.to_physical().cast(pl.Float64).to_numpy()
    if unit == "ns":
        # Nanoseconds have more digits than a float.
        whole = series.to_physical().cast(pl.Duration("ns")).to_numpy().view(np.int64)
        ticks = np.where(np.isnan(ticks), np.nan, whole // 1000)
    return np.asarray(ticks * {"D": 86_400e6, "ms": 1e3}.get(unit, 1) / 1e6)


def without_infinities(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values


def gather(series: pl.Series, rows: ArrayLike) -> pl.Series:
    return series.gather(pl.Series(np.asarray(rows, dtype=np.uint32)))


def as_mixed(text: pl.Series, numbers: pl.Series) -> pl.Series:
    return pl.DataFrame(dict(zip(MIXED.to_schema(), (text, numbers), strict=True))).to_struct()


def shown(series: pl.Series) -> pl.Series:
    """The series, or the text of a mixed one."""
    return series.struct.unnest().to_series() if is_mixed(series) else series


def is_mixed(series: pl.Series) -> bool:
    return isinstance(dtype := series.dtype, pl.Struct) and dtype == MIXED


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
    return series_from_objects(cells.astype(str).tolist() if kind == "S" else cells.tolist())


def series_from_pandas(column: Any) -> pl.Series:
    """One column of a pandas frame."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return series_from_numpy(column.to_numpy())
    if getattr(dtype, "tz", None) is not None:
        return series_from_numpy(column.dt.tz_convert(None).to_numpy())
    if dtype.kind == "f":
        return pl.Series(column.to_numpy(dtype=np.float64, na_value=np.nan))
    if dtype.type in (list, dict):  # Arrow's nested cells, which no kind of column reads.
        return pl.Series(values=[None] * len(column), dtype=pl.List(pl.Null))
    if len(column) <= FEW_ROWS or dtype == np.dtype(object):
        series = series_from_objects(column.tolist())
    else:
        positions, values = column.array.factorize()
        series = gather(series_from_objects([None, *values.tolist()]), positions + 1)
    if dtype.name == "category":
        return shown(series).cast(pl.String).cast(pl.Categorical)
    return series


def series_from_objects(cells: list[Any]) -> pl.Series:
    """One column of Python's objects."""
    if set(map(type, cells)) <= {str, type(None)}:
        return pl.Series(values=cells, dtype=pl.String)
    cells = [None if _is_absent(cell) else cell for cell in cells]
    types = set(map(type, cells)) - {type(None)}
    if types <= {str}:
        return pl.Series(values=cells, dtype=pl.String)
    if types <= {bool, np.bool_}:
        return pl.Series(values=[cell if cell is None else bool(cell) for cell in cells], dtype=pl.Boolean)
    for base, dtype in _TEMPORAL_TYPES.items():
        if all(issubclass(kind, base) and not issubclass(kind, datetime) for kind in types):
            return pl.Series(values=cells, dtype=dtype)
    if all(issubclass(kind, int | np.integer) for kind in types):
        whole = [cell if cell is None else int(cell) for cell in cells]
        if all(cell is None or abs(cell) < 2**63 for cell in whole):
            return pl.Series(values=whole, dtype=pl.Int64)
    if all(issubclass(kind, _NUMBER_TYPES) for kind in types):
        return pl.Series(np.array(cells, dtype=np.float64))
    text = pl.Series(values=[cell if cell is None else str(cell) for cell in cells], dtype=pl.String)
    stored = {kind for kind in types if issubclass(kind, (*_NUMBER_TYPES, Percent))}
    if not stored:
        return text
    return as_mixed(text, pl.Series(np.array([float(c) if type(c) in stored else np.nan for c in cells])))


def _is_absent(cell: object) -> bool:
    if isinstance(cell, float | np.floating | np.datetime64):
        return bool(cell != cell)
    # By name, because pandas is not imported.
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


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
