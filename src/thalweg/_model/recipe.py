"""The default recipe: which designs of member are tried, how many stay, and how long they may train.

Scaling, the starting weights and the per-layer rates follow RealMLP (Holzmüller, Grinsztajn and
Steinwart); the piecewise-linear curves follow Gorishniy, Rubachev and Babenko.
"""

import dataclasses
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from thalweg._model import monotonic
from thalweg._model.design import Design
from thalweg._model.inputs import Inputs, TableInputs
from thalweg._model.task import Task
from thalweg._settings import Settings
from thalweg.losses import Loss

SMOOTH = Design(
    "smooth",
    (128, 128),
    learning_rate=0.1,
    value_rate=1.2,
    dropout=0.03,
    decoupled_decay=0.003,
    label_smoothing=0.03,
    ramps=((4, 1.0),),
)
"""Lightly regularised, with gentle curves: for targets that vary smoothly with many columns."""
STEPPED = Design(
    "stepped",
    (96, 96, 96),
    learning_rate=0.25,
    value_rate=1.6,
    dropout=0.05,
    decoupled_decay=0.05,
    label_smoothing=0.1,
    batches=32,
    largest_batch=256,
    ramps=((48, 1.0),),
    curve_width=2,
    curve_start=0.03,
    curve_rate=0.1,
    curve_decay=5,
    scale_rate=12,
)
"""Strong decay silences idle columns, and fine curves find thresholds, as trees do."""
COUNTING = dataclasses.replace(
    STEPPED, name="counting", statistics=True, label_smoothing=0.0, most_levels=100
)
LINE = Design("line", (), statistics=True, is_line=True)
IMAGE = Design(
    "image",
    (256, 128),
    epochs=20,
    learning_rate=0.04,
    dropout=0.15,
    decoupled_decay=0.02,
    label_smoothing=0.05,
)

_FOLDS = 5
_ROWS_AT_FULL_EFFORT = 25_000
_MOST_ROWS_FOR_A_LINE, _MOST_COMPONENTS, _MOST_LINE_OUTPUTS = 2000, 400, 20
_BALANCE_FOR_SMOOTHING = 3
_EVIDENCE_A_BATCH, _LARGEST_BATCH = 32, 4096
_MOST_BETA2 = 0.999
_MOST_LINE_VALUES = 2**21
_MOST_CURVES = 1000
_MOST_FIRST_WEIGHTS, _LEAST_WIDTH = 2**20, 16
_NETWORK_SETTINGS = ("activation", "epochs", "learning_rate", "dropout", "label_smoothing")
_SHAPE_SETTINGS = ("hidden", "width", "depth", "members", "batch_size")


@dataclass(frozen=True)
class Effort:
    designs: tuple[Design, ...]
    most_designs: int
    rounds: int
    longest: int
    most_lengthened: int
    trial_rows: int


EFFORTS = {"standard": Effort((SMOOTH, STEPPED, COUNTING), 3, _FOLDS, 9, 2, 3000)}


@dataclass(frozen=True)
class Recipe:
    designs: tuple[Design, ...]
    most_designs: int
    """How many of them may stay after the trials."""
    rounds: int
    """The members of each design that stays."""
    members: int | None
    """If the user gave it, there are no trials: the designs take turns."""
    longest: int
    """The most epochs that trials may lengthen a design to."""
    most_lengthened: int
    trial_rows: int
    """Trials run on as many folds as hold out so many rows."""


class Size(NamedTuple):
    rows: int
    evidence: int
    """What the rows are worth, where they are copies or nearly all of one class."""
    balance: float
    """The rarest class's share of the rows, over an equal share. For values it is 1."""
    is_streamed: bool


def wants_line(settings: Settings, task: Task, size: Size, inputs: TableInputs) -> bool:
    """A setting that the user gives applies to every member, and none of these could apply to a line."""
    is_free = all(getattr(settings, name) is None for name in _NETWORK_SETTINGS + _SHAPE_SETTINGS)
    width = inputs.features.direct
    is_small = size.evidence <= _MOST_ROWS_FOR_A_LINE and min(size.rows, width) <= _MOST_COMPONENTS
    is_small &= not size.is_streamed and (size.rows * width <= _MOST_LINE_VALUES or size.rows < width)
    is_simple = task.loss.finds_mean and task.outputs <= _MOST_LINE_OUTPUTS
    return (
        is_free
        and is_small
        and is_simple
        and not settings.weight_decay
        and not monotonic.is_constrained(settings)
    )


def choose_recipe(settings: Settings, task: Task, size: Size, inputs: Inputs) -> Recipe:
    effort = EFFORTS["standard"]
    if not isinstance(inputs, TableInputs):
        return Recipe((_adapt(IMAGE, settings, 1.0, task.loss, size),), 1, 1, settings.members, 0, 0, 0)
    # More rows need fewer passes, and leave less for an ensemble to average away.
    share = min(1.0, math.sqrt(_ROWS_AT_FULL_EFFORT / size.rows))
    designs = [
        _adapt(_narrowed(design, inputs), settings, share, task.loss, size) for design in effort.designs
    ]
    longest = 0 if settings.epochs else designs[0].epochs * effort.longest
    if wants_line(settings, task, size, inputs):
        designs.append(LINE)
    rounds = max(1, round(effort.rounds * min(1.0, math.sqrt(_ROWS_AT_FULL_EFFORT / size.evidence))))
    return Recipe(
        tuple(designs),
        effort.most_designs,
        rounds,
        settings.members,
        longest,
        effort.most_lengthened,
        effort.trial_rows,
    )


def _narrowed(design: Design, inputs: TableInputs) -> Design:
    """A very wide table would give the first layer far more weights than its rows could train."""
    if len(inputs.features.curved) <= _MOST_CURVES:
        return design
    first = max(_LEAST_WIDTH, min(design.hidden[0], _MOST_FIRST_WEIGHTS // inputs.features.direct))
    return dataclasses.replace(design, ramps=(), hidden=(first, *design.hidden[1:]))


def _adapt(design: Design, settings: Settings, share: float, loss: Loss, size: Size) -> Design:
    rate_factor = 1 if loss.predicts_classes else design.value_rate * loss.learning_rate_factor
    scaled = dataclasses.replace(
        design,
        hidden=_hidden_layers(design, settings),
        epochs=max(4, round(design.epochs * share)),
        learning_rate=design.learning_rate * rate_factor,
        decoupled_decay=design.decoupled_decay * share,
        # Smoothing would drown a rare class, and Adam would forget its few steep gradients between batches.
        label_smoothing=design.label_smoothing * min(1.0, _BALANCE_FOR_SMOOTHING * size.balance) ** 2,
        largest_batch=int(
            np.clip(_EVIDENCE_A_BATCH * size.rows / size.evidence, design.largest_batch, _LARGEST_BATCH)
        ),
        beta2=float(np.clip(1 - size.balance, design.beta2, _MOST_BETA2)),
    )
    given = {name: getattr(settings, name) for name in _NETWORK_SETTINGS}
    if monotonic.is_constrained(settings):
        given["activation"] = settings.activation or monotonic.ACTIVATION
    return dataclasses.replace(scaled, **{name: value for name, value in given.items() if value is not None})


def _hidden_layers(design: Design, settings: Settings) -> tuple[int, ...]:
    if settings.hidden is not None:
        return tuple(settings.hidden)
    if settings.width is None and settings.depth is None:
        return design.hidden
    depth = len(design.hidden) if settings.depth is None else settings.depth
    return (settings.width or design.hidden[0],) * depth
