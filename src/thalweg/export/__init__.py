"""A fitted model as an ONNX file, which runs without Python."""

from typing import Any

import numpy as np

from thalweg._model.fitted import Model
from thalweg._model.inputs import TableInputs
from thalweg.export import networks, outputs
from thalweg.export.graph import Graph
from thalweg.export.inputs import image_features, table_features
from thalweg.network import FNN

__all__ = ["to_onnx"]


def to_onnx(model: Any) -> bytes:
    """Export a fitted model, with its column encoding.

    Parameters
    ----------
    model : FNN, Classifier or Regressor
        An estimator must be fitted.

    Returns
    -------
    bytes
        The content of an ONNX file.

    Examples
    --------
    >>> import onnxruntime
    >>> from thalweg import FNN
    >>> session = onnxruntime.InferenceSession(to_onnx(FNN([3, 8, 1])))
    >>> [output.name for output in session.get_outputs()]
    ['prediction']
    """
    graph = Graph(outputs.NAMES)
    fitted = getattr(model, "model_", model)
    if isinstance(fitted, FNN):
        _add_network(graph, fitted)
    elif isinstance(fitted, Model):
        _add_model(graph, fitted)
    else:
        raise TypeError(
            f"Export needs an FNN, or a Classifier or Regressor that has been fitted; got {model!r:.80}."
        )
    return graph.serialise()


def _add_network(graph: Graph, net: FNN) -> None:
    arrays = {
        f"{kind}.{index}": array
        for kind, group in [("weights", net.weights), ("biases", net.biases)]
        for index, array in enumerate(group)
    }
    x = graph.input("x", net.dtype, [net.architecture.inputs])
    outputs.add_inference(networks.raw(net.architecture, arrays, x), net.objective, net.architecture.outputs)


def _add_model(graph: Graph, model: Model) -> None:
    inputs = model.inputs
    x = table_features(graph, inputs) if isinstance(inputs, TableInputs) else image_features(graph, inputs)
    raw = graph.constant(model.offset, np.float64)
    for network in model.networks:
        arrays = network.architecture.views(network.state.parameters)
        raw = raw + networks.raw(network.architecture, arrays, x).cast(np.float64) * network.weight
    outputs.add_predictions(raw, model.task)
