"""A fitted model as an ONNX file, which runs without Python."""

from typing import Any

from thalweg._model.fitted import Model
from thalweg.export import networks, outputs
from thalweg.export.graph import Graph
from thalweg.export.model import model_raw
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
        outputs.add_predictions(model_raw(graph, fitted), fitted.task)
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
