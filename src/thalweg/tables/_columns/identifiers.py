"""Whole numbers that only label rows or places, and measure nothing."""

import re

import numpy as np
import polars as pl

from thalweg.tables._columns.base import IDENTIFIER_ROWS, Floats
from thalweg.tables._frames import as_floats, is_text
from thalweg.tables.table import LINES_A_FILE, Table

_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|index|idx|row[\W_]?(names?|number|num|id)?|unnamed: 0"
    r"|(s|sl|sr|serial)?[\W_]*no\.?|#|)"
    r"|.*[a-z](Id|ID)"
)
_TIME_NAME = re.compile(
    r"(.*[\W_])?(t|yr|age|date|time(s|stamp|step)?|trend|(year|quarter|month|week|day|hour|minute|second|period|step"
    r"|epoch|season)s?)([\W_].*)?",
    re.IGNORECASE,
)
_POSTCODE_NAME = re.compile(
    r"(.*[\W_])?(zip|post(al)?(?=.?code)|postal|plz|fips|pin(?=.?code))[\W_]?(code|5)?", re.IGNORECASE
)
_PADDED_CODE = re.compile(r"\d{5,}")
# Shorter runs that start far from 1, such as 20 to 60 degrees, are often measurements.
_ROWS_OF_ANY_COUNTER = 200
_STEADY_SHARE = 0.8


def why_only_a_label(table: Table, name: str) -> str:
    """The reason to ignore a column of numbers that name their rows, or nothing."""
    series, is_time = table.column(name), _TIME_NAME.fullmatch(_spaced(name))
    if name.startswith("__index_level_") or (
        name in table.index and series.dtype.is_integer() and not is_time
    ):
        return "stored index"
    # Whoever builds a bare array has chosen its columns.
    if len(table) < IDENTIFIER_ROWS or is_time or not (table.has_names or table.source):
        return ""
    if not _are_whole(_bare_numbers(table.column(name).head(IDENTIFIER_ROWS))):
        return ""
    values = _bare_numbers(series)
    if not _are_whole(values):
        return ""
    # Distinct whole numbers may be years or prices, so the name has to say so too.
    if _IDENTIFIER_NAME.fullmatch(name.strip()) and len(np.unique(values)) == len(values):
        return "identifier"
    return "row counter" if _counts_rows(values, table) else ""


def are_postcodes(table: Table, name: str) -> bool:
    """By the name, or by zeros that pad five digits or more."""
    head = table.column(name).head(1000)
    if _POSTCODE_NAME.fullmatch(_spaced(name)):
        values = _bare_numbers(head)
        return _are_whole(values[~np.isnan(values)]) and bool((values >= 100).any())
    if not is_text(head) or not any(
        cell.startswith("0") for cell in head.to_list() if cell and cell[-1].isdigit()
    ):
        return False
    cells = [cell.strip() for cell in head.to_list() if cell]
    return all(map(_PADDED_CODE.fullmatch, cells)) and len(set(map(len, cells))) == 1


def _counts_rows(values: Floats, table: Table) -> bool:
    """Whether the values rise by one a row. They may skip removed rows, and restart in each file."""
    order = np.argsort(table.lines, kind="stable")
    values, lines = values[order], table.lines[order]
    within_file = np.diff(lines // LINES_A_FILE) == 0
    steps, gaps = np.diff(values)[within_file], np.diff(lines)[within_file]
    is_steady = (steps > 0).all() and np.count_nonzero((steps == 1) | (steps == gaps)) > _STEADY_SHARE * len(
        values
    )
    return bool(
        is_steady and (0 <= values[0] <= lines[0] % LINES_A_FILE + 1 or len(values) >= _ROWS_OF_ANY_COUNTER)
    )


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.strip())


def _bare_numbers(series: pl.Series) -> Floats:
    if series.dtype == pl.String:
        return series.cast(pl.Float64, strict=False).to_numpy()
    return as_floats(series) if series.dtype.is_numeric() else np.full(len(series), np.nan)


def _are_whole(values: Floats) -> bool:
    return bool((np.isfinite(values) & (values == np.round(values))).all())
