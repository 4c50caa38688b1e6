"""The compiled forward and backward passes, and inference on many rows in one call that allocates nothing."""

from thalweg._engine.layers import dense
from thalweg._engine.layers.inputs import gather, sparse_forward
from thalweg._engine.layers.lookup import embed, evaluate_curves
from thalweg._engine.layers.units import Scratch, output_of
from thalweg._engine.workspace import Workspace
from thalweg._jit.language import Floats, Ints, Record, inline, kernel
from thalweg._jit.simd import full, lanes, load_first, no_order, total
from thalweg._kernels.matmul import Matrix, rows_from
from thalweg._kernels.random import mix
from thalweg._kernels.system import flush_subnormals, set_float_mode
from thalweg.losses.links import apply_link


@kernel
def forward(
    workspace: Workspace, x: Floats, order: Ints, start: int, first: int, rows: int, task: int, key: int
) -> Matrix:
    """Run the rows of x from `start`, or those that `order` lists from there, into the buffers at `first`."""
    layers, scratch, lowest = workspace.layers, workspace.scratch[task], 1
    source, given = output_of(layers[0], first), Matrix(x, workspace.inputs)
    if order:
        listed = order + start
    else:
        listed, given = order, rows_from(given, start, 0)
    if workspace.sparse:
        sparse_forward(layers[1], workspace.sparse, order, start, first, rows, scratch, mix(key, 1))
        source, lowest = output_of(layers[1], first), 2
    elif workspace.embedding:
        embed(workspace.embedding, given, listed, rows, source, task)
    elif order:
        gather(given, listed, rows, source)
    else:
        source = given
    for index in range(lowest, workspace.depth + 1):
        dense.forward(layers[index], source, first, rows, scratch, mix(key, index))
        source = output_of(layers[index], first)
    return source


@inline
def backward(workspace: Workspace, first: int, rows: int, scratch: Scratch) -> None:
    """Pass the top layer's deltas down, as far as the input's features if those have a buffer for them."""
    layers = workspace.layers
    for index in range(workspace.depth, 0 if layers[0].delta else 1, -1):
        dense.backward(layers[index], layers[index - 1], first, rows, scratch)


@kernel
def all_finite(values: Floats, count: int) -> bool:
    poison = full(0)
    for index in range(0, count, lanes()):
        value = load_first(values + index, count - index)
        poison += value - value
    return total(poison) == 0


class Inference(Record):
    workspace: Workspace
    rows_at_once: int
    link: int


@kernel
def infer(inference: Inference, x: Floats, prediction: Floats, count: int) -> bool:
    """Predict `count` rows. False if an input or a raw output is not finite."""
    workspace, outer_mode, finite = inference.workspace, flush_subnormals(), True
    outputs = workspace.layers[workspace.depth].units
    if workspace.embedding:
        evaluate_curves(workspace.embedding, workspace.scratch[0], 0)
    for start in range(0, count, inference.rows_at_once):
        rows = min(inference.rows_at_once, count - start)
        if not workspace.sparse:
            finite &= all_finite(x + start * workspace.inputs, rows * workspace.inputs)
        raw = forward(workspace, x, no_order(), start, 0, rows, 0, 0)
        finite &= apply_link(
            inference.link, raw, Matrix(prediction + start * outputs, outputs), rows, outputs
        )
    set_float_mode(outer_mode)
    return finite


@kernel
def pull_back(workspace: Workspace, x: Floats, rows: int) -> None:
    """From the slopes by the raw outputs, which the caller has put in the top deltas, to those by x."""
    outer_mode = flush_subnormals()
    forward(workspace, x, no_order(), 0, 0, rows, 0, 0)
    backward(workspace, 0, rows, workspace.scratch[0])
    set_float_mode(outer_mode)
