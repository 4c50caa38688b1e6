"""The encoding of a table's columns, or of images, as ONNX nodes."""

from typing import NamedTuple

import numpy as np

from thalweg._base.checks import Array
from thalweg._kernels.features import FAR, SOFT_LIMIT, STRAIGHT_LIMIT
from thalweg._kernels.terms import GROUP_BITS
from thalweg._model.encoding.features import Features
from thalweg._model.encoding.inputs import ImageInputs, TableInputs
from thalweg._model.encoding.statistics import Statistics
from thalweg._model.encoding.terms import LEAST_NORM, MOST_SCALED_VALUE, Terms
from thalweg.export.graph import Graph, Value, side_by_side
from thalweg.tables._columns.category import UNSEEN


class Bag(NamedTuple):
    """As `Bags.padded` gives them."""

    codes: Value
    values: Value


def bag_names(column: str) -> tuple[str, str]:
    return f"{column}.codes", f"{column}.values"


class Cells(NamedTuple):
    """An `Encoded` table, with a matrix of one column for each of its columns."""

    numbers: list[Value]
    codes: list[Value]
    bags: list[Bag]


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


def place_in(known: Array, values: Value) -> Value:
    """As the function of that name for arrays."""
    span = _span(values, np.r_[known, known[-1]][None])
    return (span + 1) * span.pick(known, values.dtype).apply("Equal", values, gives=bool).cast(np.int64)


def image_features(graph: Graph, inputs: ImageInputs) -> Value:
    return (graph.input("x", np.float32, inputs.shape).apply("Flatten") - inputs.centre) / inputs.scale


def table_cells(graph: Graph, inputs: TableInputs) -> Cells:
    """What `TableInputs.encode` gives, from one input for each column in use."""
    features, used = inputs.features, inputs.schema.used
    if not used:
        raise ValueError("This model uses none of its columns, so an ONNX file would have no input.")
    # Numbers are float64 until they are centred: float32 would lose small changes in a large value.
    plain = [column for column in used if column.fills != "bags"]
    given = [graph.input(column.name, column.onnx_type) for column in plain]
    bags = []
    for column in inputs.schema.bag_columns:
        (codes, values), terms = bag_names(column.name), [f"{column.name}.terms"]
        bags.append(Bag(graph.input(codes, np.int64, terms), graph.input(values, np.float32, terms)))
    parts: dict[str | None, list[Value]] = {"numbers": [], "codes": []}
    for column, cells in zip(plain, given, strict=True):
        parts[column.fills] += column.export(cells.reshape_rows(1))
    # The first format of model files also lists levels that were too rare to learn.
    pairs = zip(parts["codes"], features.level_counts.tolist(), strict=True)
    return Cells(parts["numbers"], [code.replace(code >= count, UNSEEN) for code, count in pairs], bags)


def table_features(cells: Cells, inputs: TableInputs) -> Value:
    """What `TableInputs.features_of` gives."""
    features, codes = inputs.features, cells.codes
    direct, positions, straight = (
        _from_numbers(features, side_by_side(cells.numbers)) if cells.numbers else ([], [], [])
    )
    categories, levels = features.one_hot
    if len(categories):
        direct.append(side_by_side(codes).columns(categories).apply("Equal", levels, gives=bool))
    embedded = [codes[category] for category in features.embedded]
    learned = [_terms(inputs.terms, cells.bags)] if inputs.terms else []
    learned += [_statistics(inputs.statistics, cells)] if inputs.statistics else []
    parts = (direct or [(codes or learned)[0].columns([0]) * 0]) + positions + embedded + straight + learned
    return side_by_side([part.cast(np.float32) for part in parts])


def _terms(terms: Terms, bags: list[Bag]) -> Value:
    """What `Terms.transform` gives."""
    shares, sizes = [], []
    for vocabulary, weights, (codes, given) in zip(
        terms.vocabularies, terms.weights_by_column, bags, strict=True
    ):
        is_used = given.apply("Sign").apply("Abs")
        place = (place_in(vocabulary.codes, codes) - 1).apply("Max", 0)
        values = place.pick(vocabulary.scales, np.float32)
        if vocabulary.is_text:
            values = values * (given.apply("Max", 1).apply("Log") + 1) * is_used
            words = values.replace(codes >= 2**GROUP_BITS, 0)
            values = _of_length_1(words) + _of_length_1(values - words)
        else:
            values = (values * given).clip(-MOST_SCALED_VALUE, MOST_SCALED_VALUE)
        across = values.apply("Unsqueeze", values.graph.constant([2], np.int64))
        shares.append(_row_sums(across * place.pick(weights, np.float32)).apply("Flatten"))
        sizes.append((_row_sums(is_used).clip(*vocabulary.sizes) + 1).apply("Log") / 2 - 2)
    return side_by_side(shares + sizes)


def _row_sums(matrix: Value) -> Value:
    return matrix.apply("ReduceSum", matrix.graph.constant([1], np.int64))


def _of_length_1(values: Value) -> Value:
    return values / _row_sums(values * values).apply("Sqrt").apply("Max", LEAST_NORM)


def _statistics(statistics: Statistics, cells: Cells) -> Value:
    keys = statistics.keys
    codes = [
        cells.codes[factor.index].apply("Min", factor.size - 1)
        if factor.values is None
        else place_in(factor.values, cells.numbers[factor.index])
        for factor in keys.factors
    ]
    places = [codes[index] for index in keys.singles]
    for pair in keys.pairs:
        places.append(
            place_in(pair.cells, codes[pair.first] * keys.factors[pair.second].size + codes[pair.second])
        )
    entries = side_by_side(places) + np.cumsum([0, *keys.sizes[:-1]])
    return entries.pick(statistics.table, np.float32).reshape_rows(statistics.width)


def _from_numbers(features: Features, numbers: Value) -> tuple[list[Value], list[Value], list[Value]]:
    """The direct features, the positions and the straight features."""
    missing = numbers.apply("IsNaN", gives=bool)
    numbers = numbers.replace(missing, features.medians)
    scaled = ((numbers - features.medians) / features.spreads).clip(-FAR, FAR)
    direct = [scaled / (scaled * scaled / SOFT_LIMIT**2 + 1).apply("Sqrt")]
    if len(features.flagged):
        direct.append(missing.columns(features.flagged))
    straight = []
    if len(features.straight):
        straight.append(scaled.columns(features.straight).clip(-STRAIGHT_LIMIT, STRAIGHT_LIMIT))
    if not len(features.curved):
        return direct, [], straight
    curved, breaks, places = numbers.columns(features.curved), features.breaks, features.places
    span, gaps = _span(curved, breaks), np.diff(breaks)
    start, gap, place, rise = (
        span.pick(table.ravel(), np.float64)
        for table in (breaks[:, :-1], np.where(gaps > 0, gaps, 1), places[:, :-1], np.diff(places))
    )
    return direct, [place + ((curved - start) / gap).clip(0, 1) * rise], straight
