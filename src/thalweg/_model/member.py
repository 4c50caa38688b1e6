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
from thalweg._model.recipe import Kind, Options
from thalweg._training.fit import Fit, Plan

_LEVEL_START = 0.3
_ROWS_A_BIAS_MIXES = 5
_BIAS_RATE = 0.1
_SCALE_DECAY = 4
_LEAST_DEVIATION = 0.03


def architecture_for(kind: Kind, inputs: Inputs, outputs: int) -> Architecture:
    if not isinstance(inputs, TableInputs):
        return Architecture((inputs.width, *kind.hidden, outputs), kind.activation, blended=True)
    features = inputs.features
    embedding = Embedding(
        features.direct,
        len(features.curved),
        kind.curve_width,
        knots=math.lcm(*(count for count, _ in kind.ramps)) + 1,
        ramps=kind.ramps,
        levels=tuple(features.level_counts[features.embedded]),
    )
    return Architecture((embedding.outputs, *kind.hidden, outputs), kind.activation, True, embedding)


def start(
    architecture: Architecture, kind: Kind, sample: Array, constant: Array, rng: np.random.Generator
) -> State:
    """Each unit has variance 1 on the sample and bends among its rows. The output begins as `constant`."""
    state = State(architecture, FLOAT32, int(rng.integers(2**62)))
    views = architecture.views(state.parameters)
    if architecture.embedding:
        views["scales"][...] = 1
        for name, deviation in [("curves", kind.curve_start), ("levels", _LEVEL_START)]:
            views[name][...] = deviation * rng.standard_normal(views[name].shape, np.float32)
    for index, units in enumerate(kind.hidden):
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
    views[f"biases.{len(kind.hidden)}"][...] = constant
    return state


def plan_for(kind: Kind, options: Options, batch_size: int, n_jobs: int | None, bfloat16: bool) -> Plan:
    return Plan(
        kind.epochs,
        batch_size,
        kind.learning_rate,
        optimizers.AdamW(beta2=0.95, decoupled_decay=kind.decoupled_decay),
        schedules.Cosine(),
        weight_decay=options.weight_decay,
        dropout=kind.dropout,
        keep_best=True,
        n_jobs=n_jobs,
        bfloat16=bfloat16,
        averaging=0.5,
    )


def set_rates(fit: Fit, kind: Kind) -> None:
    """Give each array its own multiples of the learning rate and of the decoupled decay."""
    multiples = {
        "scales": (kind.scale_rate, _SCALE_DECAY),
        "curves": (kind.curve_rate, kind.curve_decay),
        "levels": (1, 1),
    }
    for name, shape in fit.state.architecture.shapes.items():
        rate, decay = multiples.get(name, (_BIAS_RATE, 0))
        if name.startswith("weights"):
            rate, decay = shape[0] ** -0.5, shape[0] ** 0.5
        fit.trainer.layout.tensors[name].set(rate=rate, decoupled_decay=decay)


def fade(fit: Fit, kind: Kind) -> None:
    """Set dropout and decay for the next epoch. They fade so that the end of training can fit closely."""
    late = max(0.0, 2 * len(fit.history) / fit.history.planned_epochs - 1)
    share = (1 + math.cos(math.pi * late)) / 2
    fit.trainer.set_dropout(kind.dropout * share)
    fit.trainer.method.decoupled_decay = kind.decoupled_decay * share
