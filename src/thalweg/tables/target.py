"""The column to be predicted: as values, as labels, and which of the two it is."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from thalweg.tables._cells import BOOLEANS, is_blank, is_error, level_key, loose_key, parse_amount, tidy
from thalweg.tables._columns.category import Category
from thalweg.tables._columns.date import Date
from thalweg.tables._columns.number import Number, read_complete, read_numbers
from thalweg.tables._columns.written import is_plain
from thalweg.tables._frames import distinct_cells, is_text, series_from_numpy, shown
from thalweg.tables.table import Table, quoted

__all__ = [
    "guess_task",
    "label_notices",
    "match_labels",
    "missing_targets",
    "read_labels",
    "read_target",
    "read_values",
    "read_weights",
]

_MOST_NUMBERED_CLASSES = 10
_MOST_CONSECUTIVE_CLASSES = 20
_MISSING_TARGET = "is a missing target; fill it in or remove the row"
_LEADING_ZERO = re.compile(r"0\d+")
_ABBREVIATION = re.compile(r"[A-Z]{2,3}")
# A spelling with under this share of a class's rows is a slip, and not a class of its own.
_SLIP_SHARE = 0.25


def read_values(table: Table, name: str) -> NDArray[np.float64]:
    """Read a target of numbers.

    Parameters
    ----------
    table : Table
        The rows.
    name : str
        The column. A missing cell or a word in it raises ValueError.

    Returns
    -------
    ndarray of float64
        Finite values.

    Examples
    --------
    >>> from thalweg.tables import as_table, read_values
    >>> read_values(as_table([{"price": "$1,200.50"}]), "price").tolist()
    [1200.5]
    """
    return read_complete(table, table.find(name), _MISSING_TARGET).copy()


def read_weights(table: Table, name: str, *, is_whole: bool = True) -> NDArray[np.float64]:
    """Read the weights of rows.

    Parameters
    ----------
    table : Table
        The rows.
    name : str
        The column.
    is_whole : bool, default=True
        Whether the table is all the data, so that its weights may not all be 0.

    Returns
    -------
    ndarray of float64
        Finite weights, none negative.

    Examples
    --------
    >>> from thalweg.tables import as_table, read_weights
    >>> read_weights(as_table([{"w": "2"}, {"w": "0"}]), "w").tolist()
    [2.0, 0.0]
    """
    name = table.find(name)
    weights = read_complete(table, name, "is a missing weight; fill it in, or write 0")
    table.refuse(name, weights < 0, "is negative, which a weight cannot be")
    if is_whole and not weights.any():
        raise ValueError(f"every weight in column {name!r} of {table.title} is 0")
    return weights.copy()


def missing_targets(table: Table, name: str) -> NDArray[np.bool_]:
    """Find the rows that have no target.

    Parameters
    ----------
    table : Table
        The rows.
    name : str
        The column.

    Returns
    -------
    ndarray of bool
        ``NA`` is a gap among numbers. Among words it is a label, unless it is rare and they are not
        abbreviations.

    Examples
    --------
    >>> from thalweg.tables import as_table, missing_targets
    >>> missing_targets(as_table([{"y": "1.5"}, {"y": "NA"}]), "y").tolist()
    [False, True]
    """
    name = table.find(name)
    series = table.column(name)
    if series.dtype.is_float():
        return np.asarray(~np.isfinite(series.to_numpy()))
    if not is_text(series):
        return series.is_null().to_numpy()
    if np.isfinite(series.cast(pl.String).cast(pl.Float64, strict=False).to_numpy()).all():
        return np.zeros(len(series), dtype=bool)
    cells, positions = table.distinct(name)
    blank = {cell for cell in cells if is_blank(cell)}
    gaps = _gaps(table.counts(name), blank) if blank else blank
    return np.array([cell in gaps for cell in cells], dtype=bool).take(positions)


def read_labels(table: Table, name: str) -> NDArray[Any]:
    """Read a target of classes.

    Parameters
    ----------
    table : Table
        The rows.
    name : str
        The column. A missing cell in it raises ValueError.

    Returns
    -------
    ndarray
        Text as written, or stored numbers and booleans in their own type. Spellings of one class, such as
        1 and 1.0 or a rare ``LARGE`` among ``large``, become one.

    Examples
    --------
    >>> from thalweg.tables import as_table, read_labels
    >>> read_labels(as_table([{"y": "1.0"}, {"y": "1"}, {"y": "007"}]), "y").tolist()
    ['1', '1', '007']
    """
    name = table.find(name)
    series = table.column(name)
    if table.is_nested(name):
        raise ValueError(f"column {name!r} holds {series.dtype} cells, which cannot be labels")
    table.refuse(name, missing_targets(table, name), _MISSING_TARGET)
    if series.dtype.is_integer() or series.dtype.is_float() or series.dtype == pl.Boolean:
        return series.to_numpy(writable=True)
    cells, positions = table.distinct(name)
    classes = _classes(table, name)
    # Objects, because one long label would widen every row of an array of strings.
    return np.array([classes[level_key(cell)] for cell in cells], dtype=object).take(positions)


def label_notices(table: Table, name: str) -> tuple[str, ...]:
    """Say which spellings `read_labels` takes for another class's.

    Parameters
    ----------
    table : Table
        The rows.
    name : str
        The column.

    Returns
    -------
    tuple of str
        One sentence, or none.

    Examples
    --------
    >>> from thalweg.tables import as_table, label_notices
    >>> label_notices(as_table([{"y": "big"}] * 9 + [{"y": "BIG"}]), "y")
    ("In column 'y', read 'BIG' as 'big'.",)
    """
    name = table.find(name)
    classes = _classes(table, name) if is_text(table.column(name)) else {}
    slips = [f"{key[:40]!r} as {label[:40]!r}" for key, label in classes.items() if key != level_key(label)]
    return (f"In column {name!r}, read {', '.join(slips[:5])}{', ...' * (len(slips) > 5)}.",) if slips else ()


def read_target(answers: Table, classifies: bool) -> NDArray[Any]:
    """Read a table of target columns.

    Parameters
    ----------
    answers : Table
        The target columns alone.
    classifies : bool
        Whether the columns hold labels.

    Returns
    -------
    ndarray
        Labels or values for one column, and a matrix for several, with NaN or among words None for a gap.

    Examples
    --------
    >>> from thalweg.tables import as_table, read_target
    >>> read_target(as_table([["1", "2"]]), classifies=False).tolist()
    [[1.0, 2.0]]
    """
    first, *others = answers.names
    if others:
        are_words = classifies and not all(Number.claims(answers, name) for name in answers.names)
        read = _labels_or_none if are_words else read_numbers
        return np.column_stack([read(answers, name) for name in answers.names])
    return (read_labels if classifies else read_values)(answers, first)


def match_labels(
    labels: ArrayLike,
    classes: Iterable[Any],
    *,
    locate: Callable[[int], str] | None = None,
    allow_new: bool = False,
) -> NDArray[np.intp]:
    """Find each label among the classes, as a category's levels are found.

    Parameters
    ----------
    labels : array-like
        The labels. ``1`` matches ``1.0`` and ``TRUE``, and ``Cat.`` matches ``cat``.
    classes : iterable
        The classes.
    locate : callable, optional
        Names a row in the error. Pass ``table.locate`` for line numbers.
    allow_new : bool, default=False
        Give -1 for a label that is no class, in place of raising ValueError.

    Returns
    -------
    ndarray of int
        The position of each label in `classes`.

    Examples
    --------
    >>> from thalweg.tables import match_labels
    >>> match_labels(["dog.", "cow"], ["cat", "dog"], allow_new=True).tolist()
    [1, -1]
    """
    keys = [level_key(label) for label in classes]
    known = {key: position for position, key in enumerate(keys)}
    for word, number in BOOLEANS.items():
        # True == 1 in Python, so users expect either to find the other.
        digit = level_key(number)
        if (word in known) != (digit in known):
            known[word] = known[digit] = known[word if word in known else digit]
    array = np.array(labels, dtype=object) if isinstance(labels, list | tuple) else np.asarray(labels)
    cells, positions = distinct_cells(shown(series_from_numpy(array.reshape(-1))))
    codes = Category("", levels=tuple(known)).codes_of(cells)
    codes[[is_blank(key) and key not in known for key in map(level_key, cells)]] = 0
    found = np.array([-1, *known.values()], dtype=np.intp)[codes].take(positions)
    if not allow_new and (found < 0).any():
        row = int(found.argmin())
        label = array.reshape(-1)[row : row + 1].tolist()[0]
        place = locate(row) if locate else f"row {row}"
        raise ValueError(f"{place}: the label {label!r} is not one of the classes {quoted(keys)}")
    return found


def guess_task(table: Table, name: str) -> Literal["classes", "values"]:
    """Tell a target of classes from one of values.

    Parameters
    ----------
    table : Table
        The rows.
    name : str
        The column.

    Returns
    -------
    {"classes", "values"}
        Classes for words, booleans, codes such as 007, or a few repeated whole numbers.

    Examples
    --------
    >>> from thalweg.tables import as_table, guess_task
    >>> guess_task(as_table([{"y": 0.5}, {"y": 1.5}]), "y")
    'values'
    """
    name = table.find(name)
    if not Number.claims(table, name):
        if Date.claims(table, name):
            raise ValueError(f"column {name!r} holds dates; to predict them, turn them into a number of days")
        return "classes"
    try:
        values = read_numbers(table, name)
    except ValueError as error:
        advice = "The column looks numeric: correct the cell, or set the task to classes"
        raise ValueError(f"{error}. {advice}") from error
    present = values[~np.isnan(values)]
    levels = np.unique(present)
    if (levels != np.round(levels)).any():
        return "values"
    is_written = is_text(table.column(name)) and is_plain(table, name)
    if is_written and any(_LEADING_ZERO.fullmatch(cell or "") for cell in table.distinct(name).cells):
        return "classes"
    is_numbering = len(levels) > 0 and levels[0] in (0, 1) and levels[-1] - levels[0] == len(levels) - 1
    most = _MOST_CONSECUTIVE_CLASSES if is_numbering else _MOST_NUMBERED_CLASSES
    return "classes" if len(levels) <= max(2, min(most, len(present) // 2)) else "values"


def _labels_or_none(table: Table, name: str) -> NDArray[Any]:
    labels, known = np.full(len(table), None), ~missing_targets(table, name)
    rows = replace(table.only([name]).take(known), whole_counts={name: table.counts(name)})
    labels[known] = read_labels(rows, name)
    return labels


def _gaps(counts: Counter[Any], blank: set[Any]) -> set[Any]:
    """Which of these spellings of nothing are no label either."""
    labels = {tidy(cell): rows for cell, rows in counts.items() if not is_blank(cell)}
    if labels and all(parse_amount(label) and not _LEADING_ZERO.fullmatch(label) for label in labels):
        return blank
    classes = len(set(map(loose_key, labels))) or 1
    rare = _SLIP_SHARE * sum(labels.values()) / classes

    def is_label(cell: str) -> bool:
        is_word = cell.strip().lower() in ("none", "missing")
        is_abbreviation = cell.strip() == "NA" and all(map(_ABBREVIATION.fullmatch, labels))
        return counts[cell] >= rare or (counts[cell] > 0 and (is_word or is_abbreviation))

    return {cell for cell in blank if not tidy(cell or "") or is_error(cell) or not is_label(cell)}


def _classes(table: Table, name: str) -> dict[str, str]:
    """For each level, the label of its class."""
    counts = table.counts(name)
    rows: Counter[str] = Counter()
    shortest: dict[str, str] = {}
    cells = {*counts, *table.distinct(name).cells} - {None}
    for cell in sorted(cells, key=lambda cell: (len(tidy(str(cell))), str(cell))):
        shortest.setdefault(level_key(cell), tidy(str(cell)))
        rows[level_key(cell)] += counts[cell]
    commonest: dict[str, str] = {}
    classes = {}
    for level, count in rows.most_common():
        usual = commonest.setdefault(loose_key(level), level)
        classes[level] = shortest[usual if 0 < count < _SLIP_SHARE * rows[usual] else level]
    return classes
