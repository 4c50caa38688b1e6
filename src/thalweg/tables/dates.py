"""A column read as moments in time, and the numbers that stand for a moment."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables.cells import means_missing, tidy
from thalweg.tables.distinct import distinct_cells
from thalweg.tables.table import Table

Floats = NDArray[np.float64]

DAY = 86_400
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_GAP = r"(?:[tT]|,? +)"
_FROM_TIME_ON = rf"{_GAP}\d\d?:(?s:.*)"
_TIME = re.compile(
    rf"{_GAP}(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>am|pm)?"
    r" ?(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?"
)
_SPELLINGS = [
    re.compile(day)
    for day in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<first>\d\d?)[-/](?P<next>\d\d?)[-/]" + _YEAR,
        rf"(?P<day>\d\d?)\.?[- ]?{_MONTH}[- ]?{_YEAR}",
        rf"{_MONTH} (?P<day>\d\d?),? {_YEAR}",
    )
]
_ISO_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z")


def _day_of_year(seconds: Floats) -> Floats:
    days = (seconds // DAY).astype("M8[D]")
    return np.asarray((days - days.astype("M8[Y]")) / np.timedelta64(1, "D") + 1)


# Each takes seconds since 1970, which began on a Thursday. Monday is 0.
DATE_PARTS: dict[str, Callable[[Floats], Floats]] = {
    "days since 1970": lambda seconds: seconds / DAY,
    "day of year": _day_of_year,
    "weekday": lambda seconds: (seconds // DAY + 3) % 7,
    "hour": lambda seconds: seconds % DAY / 3600,
}


class Moments(NamedTuple):
    """Seconds since 1970 in UTC, NaN where missing; and the order of 01/02/2024, if any is so written."""

    seconds: Floats
    day_first: bool | None = None


def is_date(series: pl.Series) -> bool:
    """Whether the cells are stored as dates."""
    return isinstance(series.dtype, pl.Date | pl.Datetime)


def looks_like_date(text: str) -> bool:
    """Whether this text is a date in either order of day and month."""
    # Starting afresh at each space of a long run would take quadratic time.
    day = re.sub(rf"(?!(?<= ) ){_FROM_TIME_ON}", "", text)
    is_day = any(_parse_day(day, day_first=order) is not None for order in (True, False))
    return is_day and _parse_time(text[len(day) :]) is not None


def read_dates(table: Table, name: str, day_first: bool | None = None) -> Moments:
    """The column as moments. `day_first` settles the order where the column itself does not."""
    series = table.column(name)
    if is_date(series):
        return Moments(_seconds(series))
    if series.dtype.is_float():
        series = series.fill_nan(None)
    text = series.cast(pl.String)
    # Long ISO columns are read in bulk. Polars would take the 01 of 01-02-03 for a year.
    if len(text) > 1000 and text.str.contains(r"^\d{4}-").all():
        for iso_format in _ISO_FORMATS:
            if text.drop_nulls().head(1).str.to_datetime(iso_format, strict=False).has_nulls():
                continue
            moments = text.str.to_datetime(iso_format, time_unit="us", strict=False)
            if moments.null_count() == text.null_count():
                return Moments(_seconds(moments))
    return _written_dates(table, name, text, day_first)


def _seconds(series: pl.Series) -> Floats:
    return np.asarray(series.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6)


def _written_dates(table: Table, name: str, text: pl.Series, day_first: bool | None) -> Moments:
    # Apart, days and times have far fewer spellings than together.
    times, has_time = np.zeros(1), text.str.contains(":", literal=True).fill_null(False).to_numpy()
    if has_time.any():
        cells, positions = distinct_cells(text.str.extract(_FROM_TIME_ON, 0))
        times = np.array([_parse_time(cell or "") for cell in cells], dtype=np.float64)[positions]
        text = text.str.replace(_FROM_TIME_ON, "")
    cells, positions = distinct_cells(text)
    present = np.array([not means_missing(cell) for cell in cells], dtype=bool)
    readings = {
        order: np.array([_parse_day(cell or "", day_first=order) for cell in cells], dtype=np.float64)
        for order in (True, False)
    }
    failures = {order: present & np.isnan(seconds) for order, seconds in readings.items()}
    order = min(failures, key=lambda order: failures[order].sum())
    faulty = failures[order][positions] | np.isnan(times) | (has_time & ~present[positions])
    table.refuse(name, faulty, "is not a date like the others; write it as 2024-01-31")
    if failures[not order].any():
        return Moments(readings[order][positions] + times, order)
    if day_first is None:
        ambiguous = present & (readings[True] != readings[False])
        problem = "could have the day or the month first; write dates as 2024-01-31"
        table.refuse(name, ambiguous[positions], problem)
    return Moments(readings[bool(day_first)][positions] + times, day_first)


def _parse_day(text: str, *, day_first: bool) -> float | None:
    text = tidy(text).lower().removeprefix('"')  # Its closing quote may have gone with the time.
    match = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if match is None:
        return None
    if "first" in match.re.groupindex:
        day, month = match.group("first", "next") if day_first else match.group("next", "first")
    else:
        day, month = match.group("day", "month")
    year = int(match["year"])
    if len(match["year"]) == 2:
        year += 1900 if year >= 69 else 2000
    month_number = _MONTHS.index(month) + 1 if month in _MONTHS else int(month)
    try:
        return datetime(year, month_number, int(day), tzinfo=UTC).timestamp()
    except ValueError:
        return None


def _parse_time(text: str) -> float | None:
    """Seconds from the day's start in UTC, by the text that follows the day."""
    if not text:
        return 0.0
    match = _TIME.fullmatch(text.rstrip().rstrip('\0"').lower())
    if match is None:
        return None
    hour, minute = int(match["hour"]), int(match["minute"])
    if match["half"]:
        hour = hour % 12 + (12 if match["half"] == "pm" else 0)
    if hour > 23 or minute > 59:
        return None
    return 3600 * hour + 60 * minute + float(match["second"] or 0) - _offset_seconds(match["zone"] or "")


def _offset_seconds(zone: str) -> int:
    if not zone.startswith(("+", "-")):
        return 0
    seconds = int(zone[1:3]) * 3600 + int(zone[3:].lstrip(":") or 0) * 60
    return -seconds if zone.startswith("-") else seconds
