"""The trainer's settings, which the fronts above it use."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from guards import guarded
from thalweg import losses, optimizers, schedules
from thalweg._engine.architecture import Architecture
from thalweg._engine.data import Examples
from thalweg._engine.layers.embedding import Embedding
from thalweg._engine.state import State
from thalweg._engine.trainer import Trainer

TABLE = Embedding(direct=3, curves=2, levels=(4, 600))
CASES = {
    "dense": (Architecture((19, 70, 33, 1), "gelu", blended=True), 20),
    "data parallel": (Architecture((17, 99, 27), "tanh"), 201),
    "embedding": (Architecture((TABLE.outputs, 20, 2), "gelu", True, TABLE), 20),
}


def one_batch(architecture, rows, optimizer):
    rng = np.random.default_rng(0)
    state = State(architecture, np.dtype("float32"), 0)
    state.parameters[...] = rng.uniform(-0.1, 0.1, architecture.parameter_count)
    moments = state.moments_for(optimizer.family)
    trainer = Trainer(architecture, state.parameters, moments, losses.get("mse"), optimizer, rows, n_jobs=2)
    x, y = (rng.random((rows, width), np.float32) for width in (architecture.inputs, architecture.outputs))
    trainer.bind(Examples(x, y))
    trainer.set_schedule(schedules.get("constant"), 0.1, 0, 1)
    return trainer, state.parameters


@pytest.mark.parametrize("case", CASES)
def test_bounds_clip_after_every_update(rng, case):
    with guarded():
        (bounded, found), (free, wanted) = (one_batch(*CASES[case], optimizers.Adam()) for _ in range(2))
        lower = rng.choice(np.float32([-np.inf, -0.1, 0]), len(found))
        upper = rng.choice(np.float32([np.inf, 0.1, 0]), len(found))
        bounded.set_bounds(lower, upper)
        for step in range(3):
            np.clip(wanted, lower, upper, out=wanted)
            assert_array_equal(found, wanted)
            with bounded, free:
                bounded.finish(step)
                free.finish(step)
            assert ((wanted < lower) | (wanted > upper)).any()


@pytest.mark.parametrize(("lower", "upper"), [([0], [1]), ([0, 2], [1, 1]), ([0, np.nan], [1, 1])])
def test_bad_bounds(lower, upper):
    trainer, _ = one_batch(Architecture((1, 1)), 1, optimizers.SGD())
    with pytest.raises(ValueError, match="2 pairs"):
        trainer.set_bounds(lower, upper)


def test_multipliers_reach_one_array_and_leave_the_others():
    architecture = Architecture((3, 2))
    (plain, wanted), (scaled, found) = (one_batch(architecture, 5, optimizers.SGD()) for _ in range(2))
    start = found.copy()
    scaled.set_multipliers("biases.0", rate=3)
    scaled.set_multipliers("biases.0", weight_decay=0)
    scaled.set_weight_decay(0.5)
    plain.finish()
    scaled.finish()
    assert_allclose(found[:6], wanted[:6] - 0.1 * start[:6], atol=1e-7)
    assert_allclose(found[6:] - start[6:], 3 * (wanted[6:] - start[6:]), atol=1e-7)
