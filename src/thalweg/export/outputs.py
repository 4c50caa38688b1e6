"""From raw outputs to what `infer` and `predict` give, as ONNX nodes."""

import json
from collections.abc import Callable

import numpy as np

from thalweg import losses
from thalweg._model.task import Classes, Task, Values
from thalweg.export.graph import Value, side_by_side

NAMES = PREDICTION, PROBABILITIES, QUANTILES = "prediction", "probabilities", "quantiles"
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
    if isinstance(task, Classes):
        _add_classes(raw, task)
    else:
        _add_values(raw, task)


def _predict(raw: Value, loss: losses.Loss, outputs: int) -> Value:
    prediction = LINKS[loss.link](raw)
    levels = len(loss.quantile_levels)
    if not levels:
        return prediction
    by_target = prediction.reshape_rows(outputs // levels, levels)
    rising = by_target.apply("TopK", raw.graph.constant([levels], np.int64), results=2, largest=0)
    return rising.apply("Flatten")


def _add_classes(raw: Value, task: Classes) -> None:
    graph, count = raw.graph, len(task.classes)
    raw = side_by_side([raw.apply("Neg"), raw]) if task.outputs == 1 else raw
    probabilities = _predict(raw, task.loss, count)
    if task.multilabel:
        graph.output(PREDICTION, (probabilities >= 0.5).cast(np.int64), [count])
    else:
        best = probabilities.apply("ArgMax", gives=np.int64, axis=1, keepdims=0)
        dtype = np.dtype(object) if task.classes.dtype.kind == "U" else task.classes.dtype
        graph.output(PREDICTION, best.pick(task.classes, dtype), [])
    graph.output(PROBABILITIES, probabilities, [count])
    graph.note("classes", json.dumps(task.classes.tolist(), ensure_ascii=False))


def _add_values(raw: Value, task: Values) -> None:
    graph, each = raw.graph, task.loss.outputs_per_target
    centre, spread, least, most = (
        np.repeat(array, each) for array in (task.centre, task.spread, task.least, task.most)
    )
    values = (_predict(raw, task.loss, task.outputs) * spread + centre).clip(least, most)
    shape = [] if task.flat else [len(task.centre)]
    point = values
    if task.levels:
        point = values.reshape_rows(len(task.centre), each).apply("MatMul", task.loss.point_shares)
    graph.output(PREDICTION, point.columns(0) if task.flat else point, shape)
    if task.levels:
        graph.output(QUANTILES, values.reshape_rows(*shape, each), [*shape, each])
        graph.note("quantiles", json.dumps(task.levels))
