"""An embedding's update is shared between tasks, in groups of curves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from guards import guarded
from thalweg import losses, optimizers, schedules
from thalweg._engine import parallel_plan
from thalweg._engine.architecture import Architecture
from thalweg._engine.data import Examples
from thalweg._engine.layers.embedding import Embedding
from thalweg._engine.measure import measure_gradient
from thalweg._engine.predictor import Predictor
from thalweg._engine.state import State
from thalweg._engine.trainer import Trainer

EMBEDDINGS = [
    Embedding(35, 37, 2, 49, ((48, 1.0),), (3, 600, 9, 20)),
    Embedding(16, 32, 5, 5, ((4, 1.0),), (2,), 3),
    Embedding(1, 17, 1, 2, ((1, 1.0),)),
]


def build(embedding, dtype, hidden=(7,)):
    rng = np.random.default_rng(0)
    state = State(Architecture((embedding.outputs, *hidden, 2), "gelu", True, embedding), np.dtype(dtype), 0)
    state.parameters[...] = rng.normal(0, 0.2, len(state.parameters))
    on_knots = rng.integers(embedding.knots, size=(35, embedding.curves)) / (embedding.knots - 1)
    positions = np.vstack([on_knots, rng.random(on_knots.shape)])
    codes = [rng.integers(count, size=(70, 1)) for count in embedding.levels]
    x = np.hstack([rng.normal(size=(70, embedding.direct)), positions, *codes])
    return state, Examples(x.astype(dtype), rng.normal(size=(70, 2)).astype(dtype))


@pytest.mark.parametrize("embedding", EMBEDDINGS)
def test_the_number_of_tasks_changes_no_parameter(monkeypatch, embedding):
    def trained(tasks):
        state, examples = build(embedding, "float32")
        moments = state.moments_for("adam")
        trainer = Trainer(
            state.architecture, state.parameters, moments, losses.MSE(), optimizers.AdamW(), 32, n_jobs=tasks
        )
        trainer.bind(examples)
        trainer.set_dropout(0.1)
        trainer.set_schedule(schedules.get("constant"), 0.01, 0, 1)
        with trainer:
            trainer.finish()
        return state.parameters

    monkeypatch.setattr(parallel_plan, "thread_count", lambda n_jobs, useful: n_jobs)
    with guarded():
        for tasks in (2, 5):
            assert_array_equal(trained(tasks), trained(1))


@pytest.mark.parametrize("embedding", EMBEDDINGS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_group_of_curves_has_the_gradient_that_numpy_finds(embedding, dtype):
    with guarded():
        state, examples = build(embedding, dtype, hidden=())
        found = measure_gradient(state, losses.MSE(), examples, 2, 0)[1]
        prediction = Predictor(state.architecture, state.parameters, "identity").many(examples.x)
    views, columns = state.architecture.views, embedding.curves * embedding.curve_width
    deltas = 2 * (prediction - examples.target) / prediction.size @ views(state.parameters)["weights.0"].T
    places = examples.x[:, embedding.direct :][:, : embedding.curves] * (embedding.knots - 1)
    shares = np.maximum(0, 1 - abs(places[..., None] - np.arange(embedding.knots)))
    by_knot = np.einsum(
        "rck,rc->kc", shares.repeat(embedding.curve_width, axis=1), deltas[:, embedding.direct :][:, :columns]
    )
    wanted = embedding.basis().T @ by_knot
    assert_allclose(views(found)["curves"], wanted, atol=100 * np.finfo(dtype).eps * abs(wanted).max())
