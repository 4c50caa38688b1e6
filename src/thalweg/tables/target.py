"""The column to be predicted: as values, as labels, and which of the two it is."""

import re
from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from thalweg.tables.cells import BOOLEANS, level_key, means_missing, parse_amount, tidy
from thalweg.tables.distinct import distinct_cells
from thalweg.tables.frames import series_from_numpy
from thalweg.tables.guess import guess_kind, unit_of
from thalweg.tables.numbers import is_text, plain_numbers, read_complete, read_numbers
from thalweg.tables.table import Table, quoted

_MOST_NUMBERED_CLASSES = 10
_MOST_CONSECUTIVE_CLASSES = 20
_MISSING_TARGET = "is a missing target; fill it in or remove the row"
_MIXED_ADVICE = ", but the column looks numeric. Correct the cell, or set the task to classes"
_LEADING_ZERO = re.compile(r"0\d+")


def read_values(table: Table, name: str) -> NDArray[np.float64]:
    """The column as finite floats."""
    name = table.find(name)
    return read_complete(table, name, _MISSING_TARGET, unit_of(table, name)).copy()


def read_weights(table: Table, name: str, *, is_whole: bool = True) -> NDArray[np.float64]:
    """The column as weights of rows: finite, none negative, and not all 0 if the table is all the data."""
    name = table.find(name)
    weights = read_complete(table, name, "is a missing weight; fill it in, or write 0", unit_of(table, name))
    table.refuse(name, weights < 0, "is negative, which a weight cannot be")
    if is_whole and not weights.any():
        raise ValueError(f"every weight in column {name!r} of {table.title} is 0")
    return weights.copy()


def missing_targets(table: Table, name: str) -> NDArray[np.bool_]:
    """Which rows have no target. NA is a label among words and codes, but a gap among numbers."""
    name = table.find(name)
    series = table.stored(name)
    if series.dtype.is_float():
        return np.asarray(np.isnan(series.to_numpy()))
    if not is_text(series):
        return series.is_null().to_numpy()
    numbers = plain_numbers(table, name)
    if numbers is not None and not (gaps := np.isnan(numbers)).any():
        return np.asarray(gaps)
    cells, positions = table.distinct(name)
    texts = [tidy(cell or "") for cell in cells]
    present = [text for text in texts if not means_missing(text)]
    is_numbers = bool(present) and all(parse_amount(text) and not _is_code(text) for text in present)
    return np.array([means_missing(text) if is_numbers else not text for text in texts], bool).take(positions)


def read_labels(table: Table, name: str) -> NDArray[Any]:
    """The column as class labels: text as written, stored numbers and booleans in their own type.

    Spellings of one class, such as 1 and 1.0, all become the shortest of them.
    """
    name = table.find(name)
    series = table.column(name)
    if series.dtype.is_nested():
        raise ValueError(f"column {name!r} holds {series.dtype} cells, which cannot be labels")
    if series.dtype.is_integer() or series.dtype.is_float() or series.dtype == pl.Boolean:
        read_values(table, name)
        return series.to_numpy(writable=True)

    cells, positions = distinct_cells(series.cast(pl.String))
    texts = [tidy(cell or "") for cell in cells]
    table.refuse(name, missing_targets(table, name), _MISSING_TARGET)
    spellings: dict[str, str] = {}
    for text in sorted(texts, key=lambda text: (len(text), text)):
        spellings.setdefault(level_key(text), text)
    return np.array([spellings[level_key(text)] for text in texts], dtype=str).take(positions)


def read_target(answers: Table, classifies: bool) -> NDArray[Any]:
    """A table of one target column as labels or values, or of several as a matrix."""
    first, *others = answers.names
    if others:
        return np.column_stack([read_values(answers, name) for name in answers.names])
    return (read_labels if classifies else read_values)(answers, first)


def match_labels(
    labels: ArrayLike, classes: Iterable[Any], *, locate: Callable[[int], str] = "row {}".format
) -> NDArray[np.intp]:
    """The position of each label in `classes`. Pass `table.locate` for line numbers in the error."""
    keys = [level_key(label) for label in classes]
    known = {key: position for position, key in enumerate(keys)}
    for word, number in BOOLEANS.items():
        # True == 1 in Python, so users expect either to find the other.
        digit = level_key(number)
        if (word in known) != (digit in known):
            known[word] = known[digit] = known[word if word in known else digit]
    cells, positions = distinct_cells(series_from_numpy(np.asarray(labels).reshape(-1)))
    found = np.array([known.get(level_key(cell), -1) for cell in cells], dtype=np.intp).take(positions)
    if (found < 0).any():
        row = int(found.argmin())
        label = cells[positions[row]]
        raise ValueError(f"{locate(row)}: the label {label!r} is not one of the classes {quoted(keys)}")
    return found


def guess_task(table: Table, name: str) -> Literal["classes", "values"]:
    """Classes for words, booleans, codes such as 007, or a few repeated whole numbers; otherwise values."""
    name = table.find(name)
    kind, unit = guess_kind(table, name)
    if kind == "date":
        raise ValueError(f"column {name!r} holds dates; to predict them, turn them into a number of days")
    series = table.column(name)
    if kind == "category" or (is_text(series) and _is_codes(series.cast(pl.String))):
        return "classes"
    values = read_numbers(table, name, unit, _MIXED_ADVICE)
    present = values[~np.isnan(values)]
    levels = np.unique(present)
    if (levels != np.round(levels)).any():
        return "values"
    is_numbering = len(levels) > 0 and levels[0] in (0, 1) and levels[-1] - levels[0] == len(levels) - 1
    most = _MOST_CONSECUTIVE_CLASSES if is_numbering else _MOST_NUMBERED_CLASSES
    return "classes" if len(levels) <= max(2, min(most, len(present) // 2)) else "values"


def _is_code(text: str) -> bool:
    return _LEADING_ZERO.fullmatch(text) is not None


def _is_codes(series: pl.Series) -> bool:
    return series.str.contains(f"^{_LEADING_ZERO.pattern}$").any()
