"""A network's layers as ONNX nodes."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from thalweg._base.checks import Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.layers.activations import LEAK
from thalweg._engine.layers.embedding import Embedding
from thalweg.export.graph import Value, side_by_side


def _gelu(raw: Value) -> Value:
    # ONNX Runtime has Erf for float32 only.
    erf = (raw / math.sqrt(2)).cast(np.float32).apply("Erf").cast(raw.dtype)
    return raw * (erf + 1) * 0.5


ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "identity": lambda raw: raw,
    "relu": lambda raw: raw.apply("Relu"),
    "leaky_relu": lambda raw: raw.apply("Max", raw * LEAK),  # LeakyRelu would round its slope to float32.
    "gelu": _gelu,
    "silu": lambda raw: raw / (raw.apply("Neg").apply("Exp") + 1),
    "tanh": lambda raw: raw.apply("Tanh"),
    "logistic": lambda raw: raw.apply("Sigmoid"),
}


def raw(architecture: Architecture, arrays: Mapping[str, Array], x: Value) -> Value:
    """The output before the link. `arrays` are named as in `architecture.shapes`."""
    if architecture.embedding:
        x = _embed(architecture.embedding, arrays, x)
    for index in range(architecture.depth):
        x = x.apply("Gemm", arrays[f"weights.{index}"], arrays[f"biases.{index}"])
        if index < architecture.depth - 1:
            bent = ACTIVATIONS[architecture.activation](x)
            x = x + (bent - x) * arrays[f"blends.{index}"] if architecture.blended else bent
    return x


def _embed(embedding: Embedding, arrays: Mapping[str, Array], x: Value) -> Value:
    direct, curved, coded = np.split(
        np.arange(embedding.inputs), np.cumsum([embedding.direct, embedding.curves])
    )
    parts = [x.columns(direct) * arrays["scales"]] if len(direct) else []
    if len(curved):
        parts.append(_curves(embedding, arrays["curves"], x.columns(curved)))
    if len(coded):
        levels = x.columns(coded).cast(np.int64) + np.cumsum([0, *embedding.levels[:-1]])
        parts.append(levels.pick(arrays["levels"], x.dtype).apply("Flatten"))
    return side_by_side(parts)


def _curves(embedding: Embedding, heights: Array, positions: Value) -> Value:
    curves, spans, width = embedding.curves, embedding.knots - 1, embedding.curve_width
    at_knots = (embedding.basis() @ heights).reshape(embedding.knots, curves, width).swapaxes(0, 1)
    place = positions * spans
    knot = place.apply("Floor").clip(0, spans - 1)
    span = knot.cast(np.int64) + np.arange(curves) * spans
    start, rise = (
        span.pick(table.reshape(-1, width), positions.dtype)
        for table in (at_knots[:, :-1], np.diff(at_knots, axis=1))
    )
    return (start + rise * (place - knot).reshape_rows(curves, 1)).apply("Flatten")
