"""The layers that only table models have, against NumPy and finite differences."""

import numpy as np
import pytest

from guards import guarded
from reference import ACTIVATIONS, finite_differences
from thalweg import losses, optimizers, schedules
from thalweg._base.checks import FLOAT64
from thalweg._engine.architecture import Architecture
from thalweg._engine.data import Examples
from thalweg._engine.layers.embedding import Embedding
from thalweg._engine.measure import LossMeter, measure_gradient
from thalweg._engine.predictor import Predictor
from thalweg._engine.state import State
from thalweg._training.fit import Fit, Plan

EMBEDDINGS = [
    Embedding(3, 2, 3, 5, ((4, 1.0),), (4, 7), 2),
    Embedding(9, 11, 4, 27, ((2, 1.0), (26, 0.3)), (), 8),
    Embedding(1, 1, 1, 2, ((1, 1.0),), (600,), 1),
    Embedding(17, 0, 3, 5, ((4, 1.0),), (3,), 9),
    Embedding(2, 3, 9, 4, ((3, 1.0),)),
]


def build(embedding, rows=29, dtype=FLOAT64):
    rng = np.random.default_rng(0)
    state = State(Architecture((embedding.outputs, 5, 9, 2), "gelu", True, embedding), dtype, 0)
    state.parameters[...] = rng.normal(0, 0.5, len(state.parameters))
    positions = rng.uniform(-0.1, 1.1, (rows, embedding.curves)).clip(0, 1)
    codes = [rng.integers(count, size=(rows, 1)) for count in embedding.levels]
    x = np.hstack([rng.normal(size=(rows, embedding.direct)), positions, *codes])
    return state, Examples.check(x, rng.normal(size=(rows, 2)), None, state.architecture, losses.MSE(), dtype)


def plain_forward(state, x):
    embedding, views = state.architecture.embedding, state.architecture.views(state.parameters)
    direct, positions, codes = np.split(x, np.cumsum([embedding.direct, embedding.curves]), axis=1)
    knots, heights = np.linspace(0, 1, embedding.knots), embedding.basis() @ views["curves"]
    curves = [
        np.interp(positions[:, index // embedding.curve_width], knots, curve)
        for index, curve in enumerate(heights.T)
    ]
    starts = np.cumsum([0, *embedding.levels])
    levels = [
        views["levels"][start + column.astype(int)] for start, column in zip(starts, codes.T, strict=False)
    ]
    values = np.column_stack([direct * views["scales"], *curves, *levels])
    for index in range(2):
        raw = values @ views[f"weights.{index}"] + views[f"biases.{index}"]
        values = raw + views[f"blends.{index}"] * (ACTIVATIONS["gelu"](raw)[0] - raw)
    return values @ views["weights.2"] + views["biases.2"]


@pytest.mark.parametrize("embedding", EMBEDDINGS)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-11), ("float32", 1e-4)])
def test_the_forward_pass_agrees_with_numpy(embedding, dtype, tolerance):
    with guarded():
        state, examples = build(embedding, 250, np.dtype(dtype))
        found = Predictor(state.architecture, state.parameters, "identity").many(examples.x)
    np.testing.assert_allclose(found, plain_forward(state, examples.x), atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("embedding", EMBEDDINGS)
@pytest.mark.parametrize(("weight_decay", "n_jobs"), [(0, 1), (0.01, 2)])
def test_the_gradient_agrees_with_finite_differences(embedding, weight_decay, n_jobs):
    with guarded():
        state, examples = build(embedding)
        value, gradient = measure_gradient(state, losses.MSE(), examples, n_jobs, weight_decay)
    task = LossMeter(state, losses.MSE(), examples, 1)

    def loss():
        return task() + losses.weight_decay([state.parameters], weight_decay)

    assert value == pytest.approx(loss())
    np.testing.assert_allclose(gradient, finite_differences(loss, [state.parameters]), atol=1e-6, rtol=1e-5)


def test_codes_and_positions_out_of_range_stay_inside_the_tables():
    with guarded():
        state, examples = build(EMBEDDINGS[0])
        predictor, x = Predictor(state.architecture, state.parameters, "identity"), examples.x.copy()
        x[:, 5], x[:, 6] = -5, 1e30
        wild = predictor.many(x)
        x[:, 5], x[:, 6] = 0, 6
        np.testing.assert_array_equal(wild, predictor.many(x))
        x[:, 3], x[:, 4] = -9, 9
        assert np.isfinite(predictor.many(x)).all()


def test_of_very_many_levels_a_step_moves_only_those_in_its_batch():
    state, examples = build(EMBEDDINGS[2])
    levels = state.architecture.views(state.parameters)["levels"]
    before = levels.copy()
    plan = Plan(1, 29, 0.01, optimizers.AdamW(), schedules.get("constant"))
    Fit(state, losses.MSE(), plan, examples, None).run()
    assert set(np.flatnonzero(levels != before)) == set(examples.x[:, 2].astype(int))
