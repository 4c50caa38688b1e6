"""One network of an ensemble: its shape, its starting weights and its own fit."""

import dataclasses
import math

import numpy as np

from thalweg import optimizers, schedules
from thalweg._base.checks import FLOAT32, Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.layers.embedding import Embedding
from thalweg._engine.predictor import Predictor
from thalweg._engine.state import State
from thalweg._model.inputs import Inputs, TableInputs
from thalweg._model.recipe import Design
from thalweg._settings import Settings
from thalweg._training.fit import Multipliers, Plan

_LEVEL_START = 0.3
_ROWS_A_BIAS_MIXES = 5
_BIAS_RATE = 0.1
_SCALE_DECAY = 4
_LEAST_DEVIATION = 0.03
_RETRY_SLOWDOWN = 4
_SMALLEST_BATCH = 32


@dataclasses.dataclass(frozen=True)
class Member:
    number: int
    """Its random choices follow from this."""
    design: Design
    fold: int
    """The one that it holds out."""


def architecture_for(design: Design, inputs: Inputs, outputs: int) -> Architecture:
    if not isinstance(inputs, TableInputs):
        return Architecture((inputs.width, *design.hidden, outputs), design.activation, blended=True)
    features = inputs.features
    embedding = Embedding(
        features.direct,
        len(features.curved),
        design.curve_width,
        knots=math.lcm(*(count for count, _ in design.ramps)) + 1,
        ramps=design.ramps,
        levels=tuple(features.level_counts[features.embedded]),
    )
    return Architecture((embedding.outputs, *design.hidden, outputs), design.activation, True, embedding)


def starting_state(
    architecture: Architecture, design: Design, sample: Array, constant: Array, rng: np.random.Generator
) -> State:
    """Each unit has variance 1 on the sample, and a sum of 0 somewhere among its rows.

    The output begins as `constant`.
    """
    state = State(architecture, FLOAT32, int(rng.integers(2**62)))
    views = architecture.views(state.parameters)
    if architecture.embedding:
        views["scales"][...] = 1
        for name, deviation in [("curves", design.curve_start), ("levels", _LEVEL_START)]:
            views[name][...] = deviation * rng.standard_normal(views[name].shape, np.float32)
    for index, units in enumerate(design.hidden):
        weights = views[f"weights.{index}"]
        weights[...] = rng.standard_normal(weights.shape, np.float32)
        so_far = dataclasses.replace(architecture, sizes=architecture.sizes[: index + 2])
        sums = Predictor(so_far, state.parameters, "identity").many(sample)
        deviation = sums.std(axis=0)
        deviation[deviation < _LEAST_DEVIATION] = math.sqrt(len(weights))  # These inputs barely vary.
        weights /= deviation
        picked = sums[rng.integers(len(sums), size=(_ROWS_A_BIAS_MIXES, units)), np.arange(units)]
        views[f"biases.{index}"][...] = (
            -(picked * rng.dirichlet([1] * _ROWS_A_BIAS_MIXES, units).T).sum(axis=0) / deviation
        )
        views[f"blends.{index}"][...] = 1
    views[f"biases.{len(design.hidden)}"][...] = constant
    return state


def plan_for(
    design: Design,
    architecture: Architecture,
    settings: Settings,
    rows: int,
    n_jobs: int | None,
    attempt: int,
) -> Plan:
    return Plan(
        design.epochs,
        settings.batch_size or int(np.clip(rows // design.batches, _SMALLEST_BATCH, design.largest_batch)),
        design.learning_rate / _RETRY_SLOWDOWN**attempt,
        optimizers.AdamW(beta2=0.95, decoupled_decay=design.decoupled_decay),
        schedules.Cosine(),
        weight_decay=settings.weight_decay,
        dropout=design.dropout,
        keep_best=True,
        n_jobs=n_jobs,
        precision=settings.precision,
        averaging=0.5,
        multipliers={name: _multipliers(design, name, shape) for name, shape in architecture.shapes.items()},
        annealed_decay=design.decoupled_decay,
    )


def _multipliers(design: Design, name: str, shape: tuple[int, ...]) -> Multipliers:
    if name.startswith("weights"):
        return Multipliers(shape[0] ** -0.5, shape[0] ** 0.5)
    of_embedding = {
        "scales": Multipliers(design.scale_rate, _SCALE_DECAY),
        "curves": Multipliers(design.curve_rate, design.curve_decay),
        "levels": Multipliers(1, 1),
    }
    return of_embedding.get(name, Multipliers(_BIAS_RATE, 0))
