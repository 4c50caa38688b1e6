"""What `Model.raw` does, as ONNX nodes."""

import numpy as np

from thalweg._kernels.features import FINGERPRINT_STEPS, MOST_FINGERPRINT_STEPS
from thalweg._model.encoding.bags import PRINT_FACTORS, PRINT_MODULUS, PRINT_STEPS
from thalweg._model.encoding.inputs import TableInputs
from thalweg._model.encoding.trend import Trend
from thalweg._model.fitted import Model
from thalweg._model.members.committee import Committee
from thalweg._model.members.member import BLANK
from thalweg._model.task import Task
from thalweg.export import networks, outputs
from thalweg.export.graph import Graph, Value, side_by_side
from thalweg.export.inputs import Bag, Cells, image_features, place_in, table_cells, table_features


def model_raw(graph: Graph, model: Model) -> Value:
    inputs, task = model.inputs, model.task
    if not isinstance(inputs, TableInputs):
        return _committee_raw(model.committee, image_features(graph, inputs), task)
    cells = within = table_cells(graph, inputs)
    beyond = None
    if model.trend:
        within, beyond = _split_by_trend(model.trend, cells)
    x = table_features(within, inputs)
    raw = _committee_raw(model.committee, x, task)
    if model.new_groups:
        is_new = cells.codes[model.new_groups.category].apply("Equal", 0, gives=bool)
        raw = raw.replace(is_new, _committee_raw(model.new_groups.committee, x, task))
    if beyond is not None:
        raw = raw + beyond
    if model.recall:
        place = place_in(model.recall.fingerprints, _fingerprints(cells, inputs))
        remembered = place.pick(np.r_[model.recall.raws[:1], model.recall.raws], np.float32)
        raw = raw.replace(place >= 1, remembered.reshape_rows(task.outputs).cast(np.float64))
    return raw


def _committee_raw(committee: Committee, x: Value, task: Task) -> Value:
    raw, members = x.graph.constant(committee.offset, np.float64), []
    for network in committee.networks:
        architecture = network.architecture
        columns = np.arange(architecture.inputs) if network.columns is None else network.columns
        own = x.columns(columns) * (columns != BLANK) if BLANK in columns else x.columns(columns)
        members.append(networks.raw(architecture, architecture.views(network.state.parameters), own))
        raw = raw + members[-1].cast(np.float64) * network.weight
    return outputs.pool(raw, members, committee.weights / committee.weights.sum(), task.loss, task.outputs)


def _split_by_trend(trend: Trend, cells: Cells) -> tuple[Cells, Value]:
    numbers, below, above = list(cells.numbers), [], []
    for number, least, most in zip(trend.numbers.tolist(), trend.least, trend.most, strict=True):
        given = numbers[number]
        is_missing = given.apply("IsNaN", gives=bool)
        filled = given.replace(is_missing, least)
        numbers[number] = filled.clip(least, most).replace(is_missing, given)
        below.append((filled - least).clip(least - most, 0))
        above.append((filled - most).clip(0, most - least))
    return cells._replace(numbers=numbers), side_by_side(below + above).apply(
        "MatMul", np.vstack(list(trend.slopes))
    )


def _bag_print(bag: Bag) -> Value:
    """What `bag_prints` gives."""
    graph = bag.codes.graph
    steps = (bag.values.apply("Abs").apply("Min", PRINT_MODULUS) * PRINT_STEPS).apply("Round").cast(np.int64)
    signed = steps * 2 + bag.values.apply("Less", 0, gives=bool).cast(np.int64)
    mixed = (bag.codes * PRINT_FACTORS[0] + signed * PRINT_FACTORS[1]).apply("Mod", PRINT_MODULUS)
    # A runtime may round large whole numbers in ReduceSum.
    return (mixed * mixed).apply("CumSum", graph.constant(1, np.int64)).columns([-1])


def _fingerprints(cells: Cells, inputs: TableInputs) -> Value:
    features, parts = inputs.features, [*cells.codes, *map(_bag_print, cells.bags)]
    if cells.numbers:
        numbers = side_by_side(cells.numbers)
        steps = ((numbers - features.medians) / features.spreads * FINGERPRINT_STEPS).apply("Round")
        steps = steps.clip(-MOST_FINGERPRINT_STEPS, MOST_FINGERPRINT_STEPS)
        parts.insert(
            0, steps.replace(numbers.apply("IsNaN", gives=bool), MOST_FINGERPRINT_STEPS + 1).cast(np.int64)
        )
    return side_by_side(parts).apply("MatMul", inputs.fingerprint_multipliers[:, None])
