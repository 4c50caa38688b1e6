"""From raw outputs to what `infer` and `predict` give, as ONNX nodes."""

import json
from collections.abc import Callable, Sequence

import numpy as np

from thalweg import losses
from thalweg._base.checks import Array
from thalweg._model.task import Classes, ClassesByTarget, Task, Values
from thalweg.export.graph import Value, side_by_side

NAMES = PREDICTION, PROBABILITIES, QUANTILES, STD = "prediction", "probabilities", "quantiles", "std"
LINKS: dict[str, Callable[[Value], Value]] = {
    "identity": lambda raw: raw,
    # ONNX Runtime's Sigmoid rounds small probabilities to 0.
    "logistic": lambda raw: (raw.apply("Neg").apply("Exp") + 1).apply("Reciprocal"),
    "exp": lambda raw: raw.apply("Exp"),
    "softmax": lambda raw: raw.apply("Softmax"),
}


def add_inference(raw: Value, loss: losses.Loss, outputs: int) -> None:
    raw.graph.output(PREDICTION, _predict(raw, loss, outputs), [outputs])


def add_predictions(raw: Value, task: Task) -> None:
    if isinstance(task, ClassesByTarget):
        _add_classes_by_target(raw, task)
    elif isinstance(task, Classes):
        _add_classes(raw, task)
    else:
        _add_values(raw, task)


def pool(raw: Value, member_raws: Sequence[Value], shares: Array, loss: losses.Loss, outputs: int) -> Value:
    """What `loss.pool` makes of the weighted sum of the members' raw outputs."""
    if not loss.pools_members:
        return raw
    member_raws = [member.cast(raw.dtype) for member in member_raws]
    centre = _weighted_sum(member_raws, shares)
    deviations = [member - centre for member in member_raws]
    variances = _weighted_sum([deviation * deviation for deviation in deviations], shares)
    of_means = variances.columns(np.arange(outputs) // 2 * 2)
    between, within = of_means.apply("Max", np.finfo(raw.dtype).tiny).apply("Log"), raw * 2
    larger = between.apply("Max", within)  # Taken out of the sum, so that nothing overflows.
    summed = (between - larger).apply("Exp") + (within - larger).apply("Exp")
    return _with_spreads(raw, (summed.apply("Log") + larger) / 2, outputs)


def _weighted_sum(values: Sequence[Value], shares: Array) -> Value:
    terms: list[Value] = [value * share for value, share in zip(values, shares, strict=True)]
    return sum(terms[1:], terms[0])


def _with_spreads(means: Value, spreads: Value, outputs: int) -> Value:
    """The even columns of `means`, and the odd ones of `spreads`."""
    columns = np.arange(outputs)
    return side_by_side([means, spreads]).columns(columns + outputs * (columns % 2))


def _predict(raw: Value, loss: losses.Loss, outputs: int) -> Value:
    prediction = LINKS[loss.link](raw)
    if loss.predicts_spread:
        return _with_spreads(prediction, prediction.apply("Exp"), outputs)
    if loss.quantile_levels:
        return _sort_each_target(prediction, len(loss.quantile_levels), outputs)
    return prediction


def _sort_each_target(prediction: Value, levels: int, outputs: int) -> Value:
    graph = prediction.graph
    # A spare row, as TopK of no rows kills the process in ONNX Runtime 1.15 to 1.19.
    padded = prediction.apply("Concat", np.zeros((1, outputs)), axis=0)
    by_target = padded.reshape_rows(outputs // levels, levels)
    rising = by_target.apply("TopK", graph.constant([levels], np.int64), results=2, largest=0)
    start, stop = graph.constant([0], np.int64), graph.constant([-1], np.int64)
    return rising.apply("Flatten").apply("Slice", start, stop)


def _labels(indices: Value, classes: Array) -> Value:
    if classes.dtype.kind in "UO":
        return indices.pick([str(label) for label in classes], object)
    return indices.pick(classes, classes.dtype)


def _add_classes(raw: Value, task: Classes) -> None:
    graph, count = raw.graph, len(task.classes)
    raw = side_by_side([raw.apply("Neg"), raw]) if task.outputs == 1 else raw
    probabilities = _predict(raw, task.loss, count)
    if task.multilabel:
        graph.output(PREDICTION, (probabilities >= 0.5).cast(np.int64), [count])
    else:
        best = probabilities.apply("ArgMax", gives=np.int64, axis=1, keepdims=0)
        graph.output(PREDICTION, _labels(best, task.classes), [])
    graph.output(PROBABILITIES, probabilities, [count])
    graph.note("classes", json.dumps(task.classes.tolist(), ensure_ascii=False))


def _add_classes_by_target(raw: Value, task: ClassesByTarget) -> None:
    graph = raw.graph
    softened = (raw.apply("Abs").apply("Neg").apply("Exp") + 1).apply("Log")
    logs = raw.apply("Min", 0) - softened  # Of the logistic function, with no overflow.
    each = [logs.columns(np.arange(task.outputs)[part]).apply("Softmax") for part in task.parts]
    best = [
        probabilities.apply("ArgMax", gives=np.int64, axis=1) + part.start
        for probabilities, part in zip(each, task.parts, strict=True)
    ]
    graph.output(PREDICTION, _labels(side_by_side(best), task.classes), [len(each)])
    graph.output(PROBABILITIES, side_by_side(each), [task.outputs])
    listed = [classes.tolist() for classes in task.classes_by_target]
    graph.note("classes", json.dumps(listed, ensure_ascii=False))


def _add_values(raw: Value, task: Values) -> None:
    graph, loss = raw.graph, task.loss
    centre, spread, least, most = loss.output_scaling(task.scaling)
    values = (_predict(raw, loss, task.outputs) * spread + centre).clip(least, most)
    shape = [] if task.flat else [len(task.centre)]
    firsts = np.arange(0, task.outputs, loss.outputs_per_target).reshape(shape)
    counted = np.flatnonzero(loss.point_shares)
    point = _weighted_sum([values.columns(firsts + at) for at in counted], loss.point_shares[counted])
    graph.output(PREDICTION, point, shape)
    if task.levels:
        graph.output(QUANTILES, values.reshape_rows(*shape, len(task.levels)), [*shape, len(task.levels)])
        graph.note("quantiles", json.dumps(task.levels))
    if loss.predicts_spread:
        graph.output(STD, values.columns(firsts + 1), shape)
