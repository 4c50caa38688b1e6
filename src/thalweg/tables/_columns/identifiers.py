"""Whole numbers that only label rows, people or places, and measure nothing."""

import re

import numpy as np
import polars as pl

from thalweg.tables._columns.base import IDENTIFIER_ROWS, Floats
from thalweg.tables._frames import is_text
from thalweg.tables.table import LINES_A_FILE, Table

# Each is matched against a name's words, in lower case and parted by spaces.
_ROW_NAME = re.compile(
    r"(.* )?(id|uuid)|index|idx|row ?(names?|number|num|id)?|unnamed 0|(s|sl|sr|serial)? ?no|"
)
_GROUP_NAME = re.compile(r"(.* )?(id|uuid|patient|subject|participant|person|user|customer|client)")
_POSTCODE_NAME = re.compile(r"(.* )?((zip|postal|plz|fips) ?(code|5)?|(post|pin) ?code)")
_TIME_WORD = re.compile(
    r"\b(t|yr|age|trend|(date|time|timestamp|year|quarter|month|week|day|hour|minute|second|period|step|epoch)s?)\b"
)
# Shorter runs that start far from 1, such as 20 to 60 degrees, are often measurements.
_ROWS_OF_ANY_COUNTER = 200
_STEADY_SHARE = 0.8


def why_only_a_label(table: Table, name: str) -> str:
    """The reason to ignore a column of numbers that name their rows, or nothing."""
    series, is_time = table.column(name), _TIME_WORD.search(_words(name))
    is_numbered_index = name in table.index and series.dtype.is_integer() and not is_time
    if is_numbered_index or name.startswith("__index_level_"):
        return "stored index"
    # Whoever builds a bare array has chosen its columns.
    if len(table) < IDENTIFIER_ROWS or not (table.has_names or table.source):
        return ""
    if not (_are_whole(_numbers(series.head(IDENTIFIER_ROWS))) and _are_whole(values := _numbers(series))):
        return ""
    # Distinct whole numbers may be years or prices, so the name has to say so too.
    if _ROW_NAME.fullmatch(_words(name)) and len(np.unique(values)) == len(values):
        return "identifier"
    return "row counter" if not is_time and _counts_rows(values, table) else ""


def is_named_as_group(name: str) -> bool:
    return _GROUP_NAME.fullmatch(_words(name)) is not None


def are_codes(table: Table, name: str) -> bool:
    """Postcodes, repeated numbers of patients and the like, and five or more digits padded with zeros."""
    head = table.column(name).head(1000)
    if _POSTCODE_NAME.fullmatch(_words(name)) or is_named_as_group(name):
        values = _numbers(head)
        if not _are_whole(values := values[~np.isnan(values)]) or not len(values):
            return False
        if not is_named_as_group(name):
            return bool(values.max() >= 100)
        return IDENTIFIER_ROWS <= len(table.counts(name)) <= table.counts(name).total() / 2
    cells = [cell for cell in head.to_list() if cell] if is_text(head) else []
    is_one_width = len(set(map(len, cells))) == 1 and all(map(str.isdecimal, cells))
    return is_one_width and len(cells[0]) >= 5 and min(cells).startswith("0")


def _counts_rows(values: Floats, table: Table) -> bool:
    """Whether the values rise by one a row. They may skip removed rows, and restart in each file."""
    order = np.argsort(table.lines, kind="stable")
    values, lines = values[order], table.lines[order]
    within_file = np.diff(lines // LINES_A_FILE) == 0
    steps, gaps = np.diff(values)[within_file], np.diff(lines)[within_file]
    steady_share = np.count_nonzero((steps == 1) | (steps == gaps)) / len(values)
    is_from_start = 0 <= values[0] <= lines[0] % LINES_A_FILE + 1 or len(values) >= _ROWS_OF_ANY_COUNTER
    return bool((steps > 0).all() and steady_share > _STEADY_SHARE and is_from_start)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _numbers(series: pl.Series) -> Floats:
    is_castable = series.dtype == pl.String or series.dtype.is_numeric()
    return series.cast(pl.Float64, strict=False).to_numpy() if is_castable else np.full(len(series), np.nan)


def _are_whole(values: Floats) -> bool:
    return bool((np.isfinite(values) & (values == np.round(values))).all())
