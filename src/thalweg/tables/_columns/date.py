"""Columns of dates, with or without a time."""

import contextlib
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables._cells import is_blank, tidy
from thalweg.tables._columns import base
from thalweg.tables._columns.base import Column, Floats, Ignored, Learning, why_useless
from thalweg.tables._frames import as_floats, distinct_cells
from thalweg.tables._options import is_day_first
from thalweg.tables.table import Table

DAY = 86_400
_DAYS_FROM_YEAR_1_TO_1970, _DAYS_IN_400_YEARS = 719_162, 146_097
_LONGEST_DATE = 60
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][012]\d:\d\d(?:[-+:Z].*)?)?")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = re.compile(rf"[-. ]*({'|'.join(_MONTHS)})(?:uary|ruary|ch|il|ust|tember|ober|ember|e|y|t)?[-. ]*")
_DAY_AND_TIME = re.compile(r"(.+?)(?:(?:t|,? +)(\d\d?)(:[\d:.]+) ?(am|pm)? ?(?:z|utc|gmt|([-+][\d:]+))?)?")
# A month's name becomes <number>, because `strptime` would read it in the locale's language.
_FORMATS = {
    r"\d{4}([-/.])\d+\1\d+": "%Y %m %d",
    r"\d+\.\d+\.\d{4}|\d\d\.\d\d\.\d\d": "%d %m %Y",
    r"\d+[-/]\d+[-/]\d+": "{order} %Y",
    r"\d+<\d+>\d+": "%d %m %Y",
    r"<\d+>\d+,? \d+": "%m %d %Y",
}


def _day_of_year(seconds: Any) -> Any:
    day = (seconds // DAY + _DAYS_FROM_YEAR_1_TO_1970) % _DAYS_IN_400_YEARS
    years = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    return day - (years * 365 + years // 4 - years // 100) + 1


# Each takes seconds since 1970, which began on a Thursday, as an array or as a value in an ONNX graph.
DATE_PARTS: dict[str, Callable[[Any], Any]] = {
    "days since 1970": lambda seconds: seconds / DAY,
    "day of year": _day_of_year,
    "weekday": lambda seconds: (seconds // DAY + 3) % 7,
    "hour": lambda seconds: seconds % DAY / 3600,
}


class _Readings(NamedTuple):
    """Each row's seconds since 1970 in UTC under either order, NaN where it has none."""

    day_first: Floats
    month_first: Floats
    strays: NDArray[np.bool_]

    def proven_order(self) -> bool | None:
        """The order under which more of the rows are dates."""
        lead = np.isnan(self.month_first).sum() - np.isnan(self.day_first).sum()
        return bool(lead > 0) if lead else None

    def doubtful(self) -> NDArray[np.bool_]:
        return np.abs(self.day_first - self.month_first) > 0


@dataclass(frozen=True)
class Date(Column):
    """Moments in time, each of which becomes up to four numbers."""

    parts: tuple[str, ...] = ("days since 1970",)
    day_first: bool | None = None
    """How training wrote 01/02/2024, if it had such dates."""
    has_strays: bool = False
    """Training had words among the dates, so words count as missing and are not refused."""

    kind = "date"

    def __post_init__(self) -> None:
        if not self.parts or not set(self.parts) <= DATE_PARTS.keys():
            raise ValueError(f"a date's parts must be among {', '.join(DATE_PARTS)}")

    @property
    def encoded_names(self) -> tuple[str, ...]:
        return tuple(f"{self.name} ({part})" for part in self.parts)

    @property
    def _summary(self) -> str:
        return {None: "date", True: "date, day first", False: "date, month first"}[self.day_first]

    @classmethod
    def claims(cls, table: Table, name: str) -> bool:
        series = table.column(name)
        if series.dtype != pl.String:
            return isinstance(series.dtype, pl.Date | pl.Datetime)
        sample = base.common_spellings(table, name).most_common(200)
        return 2 * sum(rows for cell, rows in sample if is_date(cell)) > sum(rows for _, rows in sample)

    @classmethod
    def learn(cls, table: Table, name: str, learning: Learning) -> Column:
        readings = _readings(table, name)
        day_first = readings.proven_order()
        if day_first is None:
            day_first = learning.day_first
        if day_first is None and (day_first := _first_of_month_order(readings)) is not None:
            learning.notices.append(f"Read the dates in column {name!r} as the first of each month.")
        column = cls(name, day_first=day_first, has_strays=bool(readings.strays.any()))
        seconds = column.seconds(table, name)
        present = seconds[~np.isnan(seconds)]
        if column.has_strays and not len(present):
            table.refuse(name, readings.strays, "is not a date; write it as 2024-01-31")
        if not learning.is_asked and (reason := why_useless(seconds)):
            return Ignored(name, reason=reason)
        learning.tell(table, name, {"missing": readings.strays})
        varying = tuple(part for part, compute in DATE_PARTS.items() if not why_useless(compute(present)))
        return replace(column, missing=len(seconds) - len(present), parts=varying or column.parts)

    @classmethod
    def telling_rows(cls, table: Table, name: str) -> list[int]:
        day_first, month_first, strays = _readings(table, name)
        proofs = np.isnan(day_first) > np.isnan(month_first), np.isnan(day_first) < np.isnan(month_first)
        return base.extreme_rows(np.fmin(day_first, month_first), strays, *proofs)

    def seconds(self, table: Table, name: str) -> Floats:
        """Seconds since 1970 in UTC, NaN where missing."""
        readings = _readings(table, name)
        if not self.has_strays:
            table.refuse(name, readings.strays, "is not a date like the others; write it as 2024-01-31")
        if readings.day_first is readings.month_first:
            return readings.day_first
        orders = (is_day_first(table.options.date_order), self.day_first, readings.proven_order())
        day_first = next((order for order in orders if order is not None), None)
        if day_first is None:
            remedy = "write it as 2024-01-31, or say which with --date-order, or in Python with date_order"
            table.refuse(name, readings.doubtful(), f"could have the day or the month first; {remedy}")
        seconds, other = readings[:2] if day_first else readings[1::-1]
        first = "day" if day_first else "month"
        problem = f"does not have the {first} first, as this column is read; write dates as 2024-01-31"
        table.refuse(name, np.isnan(seconds) & ~np.isnan(other), problem)
        return seconds

    def encode(self, table: Table, name: str) -> list[NDArray[Any]]:
        return self.export(self.seconds(table, name))

    def export(self, cells: Any) -> list[Any]:
        return [DATE_PARTS[part](cells) for part in self.parts]


def is_date(text: str) -> bool:
    """Whether this text is a date in either order of day and month."""
    return not np.isnan(_parse(text)).all()


def _readings(table: Table, name: str) -> _Readings:
    series = table.column(name)
    if isinstance(series.dtype, pl.Date | pl.Datetime):
        seconds = as_floats(series)
        return _Readings(seconds, seconds, np.zeros(len(seconds), dtype=bool))

    def parse() -> _Readings:
        cells, positions = distinct_cells(series.cast(pl.String))
        both = np.array([_parse(cell or "") for cell in cells]).reshape(-1, 2).T
        strays = np.isnan(both).all(axis=0)
        strays[strays] = [not is_blank(cells[at]) for at in np.flatnonzero(strays)]
        return _Readings(both[0][positions], both[1][positions], strays[positions])

    return table.remembered(("dates", name), parse)


def _first_of_month_order(readings: _Readings) -> bool | None:
    """Dates such as 2/1/2015, always with a 1, are months rather than the first days of January."""
    for day_first, seconds in ((True, readings.day_first), (False, readings.month_first)):
        days = (seconds[~np.isnan(seconds)] // DAY).astype("M8[D]")
        if readings.doubtful().any() and (days == days.astype("M8[M]")).all():
            return day_first
    return None


def _parse(text: str) -> tuple[float, float]:
    """Seconds with the day first, and with the month first."""
    with contextlib.suppress(ValueError):
        if _ISO.fullmatch(text):
            moment = datetime.fromisoformat(text)
            seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
            return seconds, seconds
        text = tidy(text).lower()
        if len(text) <= _LONGEST_DATE and (match := _DAY_AND_TIME.fullmatch(text)):
            day, hour, rest, half, zone = match.groups()
            clock = _parse_time(int(hour), rest, half, zone) if hour else 0.0
            return _parse_day(day, "%d %m") + clock, _parse_day(day, "%m %d") + clock
    return np.nan, np.nan


@functools.lru_cache(maxsize=2**15)
def _parse_day(text: str, order: str) -> float:
    text = _MONTH.sub(lambda month: f"<{_MONTHS.index(month[1]) + 1}>", text)
    for shape, layout in _FORMATS.items():
        if re.fullmatch(shape, text):
            numbers = re.findall(r"\d+", text)
            if layout.endswith("%Y") and len(numbers[-1]) == 2:
                layout = layout.replace("%Y", "%y")
            with contextlib.suppress(ValueError):
                day = datetime.strptime(" ".join(numbers), layout.format(order=order))
                return day.replace(tzinfo=UTC).timestamp()
            break
    return np.nan


def _parse_time(hour: int, rest: str, half: str | None, zone: str | None) -> float:
    """Seconds from the day's start in UTC."""
    if half:
        hour = hour % 12 + (12 if half == "pm" else 0)
    clock = time.fromisoformat(f"{hour:02}{rest}{zone or 'Z'}")
    return datetime.combine(datetime(1970, 1, 1), clock).timestamp()
