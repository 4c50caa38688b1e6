"""A fitted model as an ONNX file, which runs without Python."""

from typing import Any

from thalweg._base.checks import Array
from thalweg._model.encoding.bags import bags_of
from thalweg._model.encoding.inputs import TableInputs
from thalweg._model.fitted import Model
from thalweg.export import networks, outputs
from thalweg.export.graph import Graph
from thalweg.export.inputs import bag_names
from thalweg.export.model import model_raw
from thalweg.network import FNN
from thalweg.tables._given import table_like

__all__ = ["hashed_inputs", "to_onnx"]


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


def hashed_inputs(model: Any, X: Any) -> "dict[str, Array]":
    """Make the inputs that an exported model takes in place of text, or of a wide sparse matrix.

    Parameters
    ----------
    model : Classifier or Regressor
        The fitted estimator that was exported.
    X : data frame, array, sparse matrix or list of rows
        As for `predict`.

    Returns
    -------
    dict of str to ndarray
        ``NAME.codes`` and ``NAME.values`` for each column of text. For a wide sparse matrix, every input.

    Examples
    --------
    >>> from thalweg import Classifier
    >>> rows = [{"note": "very good"}, {"note": "very bad"}] * 10
    >>> model = Classifier(column_kinds={"note": "text"}, members=1).fit(rows, [1, 0] * 10)
    >>> {name: array.shape for name, array in hashed_inputs(model, [{"note": "good"}]).items()}
    {'note.codes': (1, 10), 'note.values': (1, 10)}
    """
    fitted = getattr(model, "model_", model)
    if not isinstance(fitted, Model):
        raise TypeError(f"Hashing needs a Classifier or Regressor that has been fitted; got {model!r:.80}.")
    if not isinstance(fitted.inputs, TableInputs):
        return {}
    schema, feeds = fitted.inputs.schema, dict[str, Array]()
    encoded = schema.encode(table_like(X, schema.names))
    for column, cells in zip(schema.bag_columns, encoded.bags.T, strict=True):
        feeds.update(zip(bag_names(column.name), bags_of(cells).padded(), strict=True))
        if column.kind == "sparse":
            feeds.update(zip(schema.number_names, encoded.numbers.T, strict=True))
    return feeds


def _add_network(graph: Graph, net: FNN) -> None:
    arrays = {
        f"{kind}.{index}": array
        for kind, group in [("weights", net.weights), ("biases", net.biases)]
        for index, array in enumerate(group)
    }
    x = graph.input("x", net.dtype, [net.architecture.inputs])
    outputs.add_inference(networks.raw(net.architecture, arrays, x), net.objective, net.architecture.outputs)
