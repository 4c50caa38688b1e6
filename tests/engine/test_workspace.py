"""Scratch memory follows the job, however lopsided the network."""

import tracemalloc

import numpy as np
import pytest

from thalweg import losses, optimizers
from thalweg._engine.architecture import Architecture
from thalweg._engine.data import Examples
from thalweg._engine.layers.embedding import Embedding
from thalweg._engine.measure import LossMeter
from thalweg._engine.predictor import Predictor
from thalweg._engine.state import State
from thalweg._engine.trainer import Trainer

WIDE = Embedding(50_000, 50_000, 3, 5, ((4, 1.0),))
LOPSIDED = {
    "many columns": Architecture((WIDE.outputs, 16, 2), "gelu", True, WIDE),
    "many inputs": Architecture((200_000, 2, 2)),
    "many classes": Architecture((2, 200_000)),
}


def peak(action):
    action()  # Loading the kernels is not scratch.
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("case", LOPSIDED)
def test_scratch_is_a_few_rows_of_each_layer(case):
    architecture, loss = LOPSIDED[case], losses.get("cross_entropy")
    state = State(architecture, np.dtype("float32"), 0)
    examples = Examples(np.zeros((100, architecture.inputs), "float32"), np.zeros((100, 1), "float32"))
    moments, row_bytes = state.moments_for("adam"), 4 * sum(architecture.sizes)

    def train():
        Trainer(architecture, state.parameters, moments, loss, optimizers.Adam(), 8, precision="mixed")

    assert peak(train) < 32 * row_bytes
    assert peak(lambda: LossMeter(state, loss, examples, 1)()) < 32 * row_bytes
    assert (
        peak(lambda: Predictor(architecture, state.parameters, "identity").one(examples.x[0]))
        < 32 * row_bytes
    )
