"""The default recipe: which designs of member are tried, how many stay, and how long they may train."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from thalweg._model.encoding.inputs import Inputs, TableInputs
from thalweg._model.members import monotonic, portfolio
from thalweg._model.members.design import Design
from thalweg._model.size import Size
from thalweg._model.task import Task
from thalweg._settings import Settings
from thalweg.losses import Loss

_ROWS_AT_FULL_DECAY = 25_000
_MOST_ROWS_FOR_CAUTION, _MOST_ROWS_AT_FULL_LENGTH = 4000, 10_000
_MOST_ROWS_FOR_A_LINE, _MOST_COMPONENTS, _MOST_LINE_OUTPUTS = 2000, 400, 20
_SMOOTHING_AMONG_CLASSES, _MOST_SMOOTHING = 0.05, 0.15
_EVIDENCE_A_BATCH, _LARGEST_BATCH = 32, 4096
_MOST_BETA2 = 0.999
_MOST_LINE_VALUES = 2**21
_MOST_CURVES = 300
_LEAST_EPOCHS, _FOLDS_FOR_ONE_ROUND = 4, 10
_IMAGE_EFFORTS = {"fast": (0.25, 1), "standard": (1.0, 1), "best": (2.0, 4)}
"""The share of the usual epochs, and the rounds."""
_MOST_FIRST_WEIGHTS, _LEAST_WIDTH = 2**20, 16
_USUAL_OUTER_WEIGHTS = 2**18
_NETWORK_SETTINGS = ("activation", "epochs", "learning_rate", "dropout", "label_smoothing")
_SHAPE_SETTINGS = ("hidden", "width", "depth", "members", "batch_size")


@dataclass(frozen=True)
class Effort:
    designs: tuple[Design, ...]
    in_time: tuple[Design, ...]
    """For rows in time order. Lightly regularised designs do well on the next rows and badly on far ones."""
    most_designs: int
    rounds: int
    rows_in_full: int = 25_000
    """With more rows, epochs and rounds fall with their square root: there is less to average away."""
    longest: int = 0
    """The most that trials may multiply the epochs by; a third of it for a large table."""
    most_lengthened: int = 0
    trial_rows: int = 0
    """With 0, there are no trials."""


_STANDARD = (portfolio.SMOOTH, portfolio.STEPPED, portfolio.DETAILED, portfolio.COUNTING)
_IN_TIME = (portfolio.STEPPED, portfolio.COUNTING)
EFFORTS = {
    "fast": Effort(
        (portfolio.QUICK, portfolio.QUICK_SMOOTH),
        (portfolio.STEPPED,),
        most_designs=2,
        rounds=3,
        rows_in_full=1500,
    ),
    "standard": Effort(
        _STANDARD, _IN_TIME, most_designs=3, rounds=5, longest=9, most_lengthened=2, trial_rows=2500
    ),
    "best": Effort(
        (*_STANDARD, portfolio.WIDE, portfolio.SELECTIVE),
        _IN_TIME,
        most_designs=5,
        rounds=10,
        longest=27,
        most_lengthened=3,
        trial_rows=6000,
    ),
}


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


def wants_line(settings: Settings, task: Task, size: Size, inputs: TableInputs) -> bool:
    """A setting that the user gives applies to every member, and none of these could apply to a line."""
    is_free = all(getattr(settings, name) is None for name in _NETWORK_SETTINGS + _SHAPE_SETTINGS)
    width = inputs.features.direct
    is_small = (
        min(size.evidence, size.balance * size.rows * 4) <= _MOST_ROWS_FOR_A_LINE
        and min(size.rows, width) <= _MOST_COMPONENTS
    )
    is_small &= not size.is_streamed and (size.rows * width <= _MOST_LINE_VALUES or size.rows < width)
    is_simple = task.loss.finds_mean and task.outputs <= _MOST_LINE_OUTPUTS
    return (
        is_free
        and EFFORTS[settings.effort].trial_rows > 0
        and is_small
        and is_simple
        and not settings.weight_decay
        and not monotonic.is_constrained(settings)
    )


def least_folds(settings: Settings, evidence: int) -> int:
    """A lone round of members should not leave a fifth of the rows unused."""
    if settings.members is not None:
        return settings.members // 2
    rounds = _rounds(EFFORTS[settings.effort], evidence)
    return _FOLDS_FOR_ONE_ROUND if rounds == 1 else rounds


def _rounds(effort: Effort, evidence: int) -> int:
    return max(1, round(effort.rounds * _share(effort.rows_in_full, evidence)))


def _share(rows_in_full: int, rows: int) -> float:
    return min(1.0, math.sqrt(rows_in_full / rows))


def choose_recipe(settings: Settings, task: Task, size: Size, inputs: Inputs, is_in_time: bool) -> Recipe:
    effort = EFFORTS[settings.effort]
    if not isinstance(inputs, TableInputs):
        share, rounds = _IMAGE_EFFORTS[settings.effort]
        design = dataclasses.replace(portfolio.IMAGE, epochs=round(share * portfolio.IMAGE.epochs))
        return Recipe((_adapt(design, settings, task.loss, size),), 1, rounds, settings.members, 0, 0, 0)
    designs = [_for_forecasts(design) for design in effort.in_time] if is_in_time else list(effort.designs)
    room = _room(_sized(designs[0], effort, size, inputs), inputs, task.outputs)
    designs = designs[: max(1, round(room * len(designs)))]
    if size.evidence <= _MOST_ROWS_FOR_CAUTION and effort.trial_rows:
        designs.append(portfolio.CAUTIOUS)
    designs = [_adapt(_sized(design, effort, size, inputs), settings, task.loss, size) for design in designs]
    longest = (
        0
        if settings.epochs or is_in_time
        else designs[0].epochs * effort.longest // (1 if size.rows <= _MOST_ROWS_AT_FULL_LENGTH else 3)
    )
    if wants_line(settings, task, size, inputs):
        designs.append(portfolio.LINE)
    rounds = _rounds(effort, size.scarcest)
    return Recipe(
        tuple(designs),
        effort.most_designs,
        rounds,
        settings.members,
        int(room * longest),
        effort.most_lengthened,
        effort.trial_rows,
    )


def _for_forecasts(design: Design) -> Design:
    """Long schedules and exact values mostly learn what was peculiar to a time."""
    return dataclasses.replace(
        design, epochs=design.epochs // 2, statistics=False, most_levels=None, label_smoothing=0.0
    )


def _room(design: Design, inputs: TableInputs, outputs: int) -> float:
    """The share of the usual trials to run, as thousands of columns or outputs make each member costly."""
    outer_weights = inputs.features.direct * design.hidden[0] + design.hidden[-1] * outputs
    return min(1.0, _USUAL_OUTER_WEIGHTS / outer_weights) ** 2


def _sized(design: Design, effort: Effort, size: Size, inputs: TableInputs) -> Design:
    design = dataclasses.replace(
        design,
        epochs=max(_LEAST_EPOCHS, round(design.epochs * _share(effort.rows_in_full, size.rows))),
        decoupled_decay=design.decoupled_decay * _share(_ROWS_AT_FULL_DECAY, size.rows),
    )
    # A very wide table would give the first layer far more weights than its rows could train.
    if len(inputs.features.curved) <= _MOST_CURVES:
        return design
    first = max(_LEAST_WIDTH, min(design.hidden[0], _MOST_FIRST_WEIGHTS // inputs.features.direct))
    return dataclasses.replace(design, ramps=(), hidden=(first, *design.hidden[1:]))


def _adapt(design: Design, settings: Settings, loss: Loss, size: Size) -> Design:
    rate_factor = 1 if loss.predicts_classes else design.value_rate * loss.learning_rate_factor
    scaled = dataclasses.replace(
        design,
        hidden=_hidden_layers(design, settings),
        learning_rate=design.learning_rate * rate_factor,
        label_smoothing=_smoothing(design, loss, size),
        # Adam would forget a rare class's few steep gradients between batches.
        largest_batch=int(
            np.clip(_EVIDENCE_A_BATCH * size.rows / size.evidence, design.largest_batch, _LARGEST_BATCH)
        ),
        beta2=float(np.clip(1 - size.balance, design.beta2, _MOST_BETA2)),
    )
    given = {name: getattr(settings, name) for name in _NETWORK_SETTINGS}
    if monotonic.is_constrained(settings):
        given["activation"] = settings.activation or monotonic.ACTIVATION
    return dataclasses.replace(scaled, **{name: value for name, value in given.items() if value is not None})


def _smoothing(design: Design, loss: Loss, size: Size) -> float:
    # Among several classes that are all but separable, unsmoothed members pay dearly for a few odd rows.
    wanted = max(design.label_smoothing, _SMOOTHING_AMONG_CLASSES if loss.link == "softmax" else 0)
    return min(wanted, _MOST_SMOOTHING * size.balance)  # More would drown a rare class.


def _hidden_layers(design: Design, settings: Settings) -> tuple[int, ...]:
    if settings.hidden is not None:
        return tuple(settings.hidden)
    if settings.width is None and settings.depth is None:
        return design.hidden
    depth = len(design.hidden) if settings.depth is None else settings.depth
    return (settings.width or design.hidden[0],) * depth
