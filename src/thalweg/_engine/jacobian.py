"""The slopes of a network's predictions by its inputs, from the backward pass that trains it."""

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.predictor import ROWS_AT_ONCE, Predictor
from thalweg._engine.program import PROGRAM
from thalweg._engine.workspace import Layout, rows_that_fit
from thalweg.losses import Loss


def jacobian(architecture: Architecture, parameters: Array, loss: Loss, x: Array) -> Array:
    """d prediction / d x for a network with no embedding, of shape (rows, outputs, inputs)."""
    dtype = parameters.dtype
    size = rows_that_fit(architecture, min(len(x), ROWS_AT_ONCE), copies_inputs=True)
    raw = Predictor(architecture, parameters, "identity").many(x)  # This also checks x.
    layout = Layout(architecture, parameters, size, input_deltas=True)
    by_raw, by_input = layout.buffers[architecture.depth, "delta"], layout.buffers[0, "delta"]
    slopes = np.empty((len(x), architecture.outputs, architecture.inputs), dtype)
    for start in range(0, len(x), size):
        rows = slice(start, start + size)
        chunk = checks.for_kernel(x[rows], dtype)
        for output in range(architecture.outputs):
            by_raw[: len(chunk)] = loss.pull_back(raw[rows], output)
            PROGRAM[dtype].pull_back(layout.workspace, chunk, len(chunk))
            slopes[rows, output] = by_input[: len(chunk)]
    if not np.isfinite(slopes).all():
        raise OverflowError(f"The network's slopes are too large for {dtype}. Scale x, or use float64.")
    return slopes
