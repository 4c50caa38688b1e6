"""One network of an ensemble: the features that it reads, its shape, its starting weights and its plan."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from thalweg import optimizers, schedules
from thalweg._base.checks import FLOAT32, Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.layers.embedding import Embedding
from thalweg._engine.predictor import Predictor
from thalweg._engine.state import State
from thalweg._kernels.features import kernels, strided
from thalweg._model.encoding.inputs import Inputs, TableInputs
from thalweg._model.members.design import Design
from thalweg._model.members.monotonic import Bounds, reflect
from thalweg._model.validation.splitting import Structure
from thalweg._settings import Settings
from thalweg._training.fit import Multipliers, Plan

_LEVEL_START = 0.3
_ROWS_A_BIAS_MIXES = 5
_BIAS_RATE = 0.1
_SCALE_DECAY = 4
_LEAST_DEVIATION = 0.03
_RETRY_SLOWDOWN = 4
_SMALLEST_BATCH = 32
SEASON = "(day of year)"


@dataclasses.dataclass(frozen=True)
class Member:
    number: int
    """Its random choices follow from this."""
    design: Design
    fold: int | None
    """The one that it holds out. With None it trains on every row."""
    epochs: int


class Reading(NamedTuple):
    """Which features a design reads, by their part in an `Embedding`."""

    direct: Array
    positions: Array
    codes: Array

    @property
    def columns(self) -> Array:
        return np.concatenate(self)


def reading_of(
    design: Design, inputs: Inputs, structure: Structure, hides_group: bool, statistics: int
) -> Reading:
    """`statistics` is how many target statistics follow the other features."""
    none = np.empty(0, np.int64)
    if not isinstance(inputs, TableInputs):
        return Reading(np.arange(inputs.width), none, none)
    features, numbers = inputs.features, len(inputs.features.medians)
    sources, places = features.sources, np.arange(features.width)
    ends = np.cumsum([numbers, features.direct - numbers, len(features.curved), len(features.embedded)])
    is_bent, is_flag, is_position, is_code, is_straight = (
        np.searchsorted(ends, places, "right") == np.arange(5)[:, None]
    )
    is_read = is_flag | is_straight if design.is_line else ~is_straight
    if not design.ramps:
        is_read &= ~is_position
    if design.most_levels is not None:
        is_read[is_code] &= features.level_counts[features.embedded] <= design.most_levels
    if hides_group and structure.group_category is not None:
        is_read &= sources != numbers + structure.group_category
    if (view := design.time) is not None:
        is_time = sources == structure.time_number
        is_read[is_time & (is_bent | is_position)] &= view.detail
        is_read[is_time & is_straight] = view.trend
        if not view.season and (season := f"{structure.time_name} {SEASON}") in inputs.schema.number_names:
            is_read &= sources != inputs.schema.number_names.index(season)
    learned = features.width + np.arange(inputs.terms_width + statistics * design.statistics)
    direct = np.r_[places[is_read & ~is_position & ~is_code], learned]
    reading = Reading(direct, places[is_read & is_position], places[is_read & is_code])
    return reading if len(direct) else reading._replace(direct=np.array([BLANK]))


BLANK = -1
"""Stands among a network's columns for a feature that is always 0, as it needs at least one direct one."""


def columns_of(x: Array, columns: Array | None, out: Array | None = None) -> Array:
    """The features that one network reads."""
    if columns is None:
        return x
    taken = np.empty((len(x), len(columns)), FLOAT32) if out is None else out
    assert (taken.shape, taken.dtype, taken.flags.c_contiguous) == ((len(x), len(columns)), FLOAT32, True)
    within = np.minimum(columns, x.shape[1] - 1, dtype=np.int64)
    kernels().take_columns(*strided(x, FLOAT32, x.shape[1]), len(x), within, len(within), taken)
    return taken


def architecture_for(design: Design, inputs: Inputs, reading: Reading, outputs: int) -> Architecture:
    if not isinstance(inputs, TableInputs):
        return Architecture((inputs.width, *design.hidden, outputs), design.activation, blended=True)
    features, ramps = inputs.features, design.ramps or ((1, 1.0),)
    embedding = Embedding(
        len(reading.direct),
        len(reading.positions),
        design.curve_width,
        knots=math.lcm(*(count for count, _ in ramps)) + 1,
        ramps=ramps,
        levels=tuple(features.level_counts[features.sources[reading.codes] - len(features.medians)]),
    )
    return Architecture((embedding.outputs, *design.hidden, outputs), design.activation, True, embedding)


def starting_state(
    architecture: Architecture,
    design: Design,
    sample: Array,
    constant: Array,
    rng: np.random.Generator,
    bounds: Bounds | None,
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
        reflect(state.parameters, bounds)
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
    reflect(state.parameters, bounds)
    return state


def plan_for(
    member: Member, architecture: Architecture, settings: Settings, rows: int, threads: int, attempt: int
) -> Plan:
    design = member.design
    return Plan(
        member.epochs,
        settings.batch_size or int(np.clip(rows // design.batches, _SMALLEST_BATCH, design.largest_batch)),
        design.learning_rate / _RETRY_SLOWDOWN**attempt,
        optimizers.AdamW(beta2=design.beta2, decoupled_decay=design.decoupled_decay),
        schedules.Cosine(),
        weight_decay=settings.weight_decay,
        dropout=design.dropout,
        keep_best=True,
        most_threads=threads,
        precision=settings.precision or "mixed",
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
        "levels": Multipliers(design.level_rate, design.level_decay),
    }
    return of_embedding.get(name, Multipliers(_BIAS_RATE, 0))
