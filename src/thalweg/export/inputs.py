"""The encoding of a table's columns, or of images, as ONNX nodes."""

from collections.abc import Callable

import numpy as np

from thalweg._base.checks import Array
from thalweg._model.features import FAR, SOFT_LIMIT, Features
from thalweg._model.inputs import ImageInputs, TableInputs
from thalweg.export.graph import Graph, Value, side_by_side
from thalweg.tables.cells import BOOLEANS
from thalweg.tables.column import UNSEEN, Column
from thalweg.tables.dates import DAY
from thalweg.tables.distinct import Distinct

_MISSING_SPELLINGS = ("", "NA", "N/A", "<NA>", "nan", "NaN", "None", "null", "NULL")
# The calendar repeats every 400 years.
_NEW_YEARS = np.arange(401).astype("M8[Y]").astype("M8[D]").astype(float)


def _span(values: Value, edges: Array) -> Value:
    """A binary search of each column of `values` in its row of rising `edges`.

    The result is a place in the flattened `edges[:, :-1]`: the last that is not above the value, or the
    row's first. Comparing with every edge at once would take that many times the memory.
    """
    columns, spans = len(edges), edges.shape[1] - 1
    starts, first = values.graph.constant(edges[:, :-1].ravel(), values.dtype), np.arange(columns) * spans
    span = values.graph.constant(first, np.int64)
    for power in reversed(range(spans.bit_length())):
        further = (span + 2**power).apply("Min", first + spans - 1)
        span = span.replace(values >= starts.apply("Gather", further), further)
    return span


def _day_of_year(seconds: Value) -> Value:
    day = seconds // DAY % int(_NEW_YEARS[-1])
    return day - _span(day, _NEW_YEARS[None]).pick(_NEW_YEARS, day.dtype) + 1


DATE_PARTS: dict[str, Callable[[Value], Value]] = {
    "days since 1970": lambda seconds: seconds / DAY,
    "day of year": _day_of_year,
    "weekday": lambda seconds: (seconds // DAY + 3) % 7,
    "hour": lambda seconds: seconds % DAY / 3600,
}


def image_features(graph: Graph, inputs: ImageInputs) -> Value:
    return (graph.input("x", np.float32, inputs.shape).apply("Flatten") - inputs.centre) / inputs.scale


def table_features(graph: Graph, inputs: TableInputs) -> Value:
    """What `TableInputs.transform` gives, from one input for each column in use."""
    features, used = inputs.features, [column for column in inputs.schema.columns if column.kind != "ignore"]
    if not used:
        raise ValueError("This model uses none of its columns, so an ONNX file would have no input.")
    # Numbers are float64 until they are centred: float32 would lose small changes in a large value.
    given = [graph.input(column.name, object if column.kind == "category" else np.float64) for column in used]
    numbers, codes, level_counts = [], [], iter(features.level_counts.tolist())
    for column, cells in zip(used, (value.reshape_rows(1) for value in given), strict=True):
        if column.kind == "category":
            codes.append(cells.encode_strings(_codes(column, next(level_counts)), UNSEEN))
        else:
            numbers += [DATE_PARTS[part](cells) for part in column.parts] or [cells]

    direct, rest = _from_numbers(features, side_by_side(numbers)) if numbers else ([], [])
    categories, levels = features.one_hot
    if len(categories):
        direct.append(side_by_side(codes).columns(categories).apply("Equal", levels, gives=bool))
    rest += [codes[category] for category in features.embedded]
    return side_by_side([part.cast(np.float32) for part in (direct or [codes[0] * 0]) + rest])


def _codes(column: Column, level_count: int) -> dict[str, int]:
    """The levels that were learned, and the ways that programs print them. A graph cannot tidy text."""
    spellings = [*column.levels, *_MISSING_SPELLINGS]
    spellings += [f"{level}.0" for level in column.levels if level.removeprefix("-").isdecimal()]
    spellings += [respell(word) for word in BOOLEANS for respell in (str.title, str.upper)]
    codes = column.encode_levels(Distinct(list(spellings), np.arange(len(spellings)))).tolist()
    learned = {text: code for text, code in zip(spellings, codes, strict=True) if UNSEEN < code < level_count}
    return learned or {"": UNSEEN}


def _from_numbers(features: Features, numbers: Value) -> tuple[list[Value], list[Value]]:
    """The direct features, and the positions."""
    missing = numbers.apply("IsNaN", gives=bool)
    numbers = numbers.replace(missing, features.medians)
    scaled = ((numbers - features.medians) / features.spreads).clip(-FAR, FAR)
    direct = [scaled / (scaled * scaled / SOFT_LIMIT**2 + 1).apply("Sqrt")]
    if len(features.flagged):
        direct.append(missing.columns(features.flagged))
    if not len(features.curved):
        return direct, []
    curved, breaks, places = numbers.columns(features.curved), features.breaks, features.places
    span, gaps = _span(curved, breaks), np.diff(breaks)
    start, gap, place, rise = (
        span.pick(table.ravel(), np.float64)
        for table in (breaks[:, :-1], np.where(gaps > 0, gaps, 1), places[:, :-1], np.diff(places))
    )
    return direct, [place + ((curved - start) / gap).clip(0, 1) * rise]
