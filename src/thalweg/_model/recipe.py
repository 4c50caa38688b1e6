"""The default recipe: what kinds of network train, how many, and for how long.

Scaling, the starting weights and the per-layer rates follow RealMLP (Holzmüller, Grinsztajn and
Steinwart); the piecewise-linear curves follow Gorishniy, Rubachev and Babenko.
"""

import dataclasses
import math
from dataclasses import dataclass

from thalweg._settings import Settings
from thalweg.losses import Loss


@dataclass(frozen=True)
class Design:
    """The shape and training of a kind of member."""

    hidden: tuple[int, ...]
    activation: str
    epochs: int
    learning_rate: float
    """Weights step at this over the square root of their layer's inputs."""
    dropout: float
    decoupled_decay: float
    """This and dropout fade to nothing over the second half of training."""
    label_smoothing: float
    batches: int = 24
    """In an epoch, as far as the bounds on a batch allow."""
    largest_batch: int = 128
    value_rate: float = 1.0
    """The learning rate is this many times larger for values than for classes."""
    ramps: tuple[tuple[int, float], ...] = ()
    curve_width: int = 3
    curve_start: float = 0.1
    """The standard deviation of the ramps' first heights."""
    curve_rate: float = 0.05
    curve_decay: float = 1.0
    scale_rate: float = 1.0


# The two err in opposite ways, and held-out rows decide between them. They were picked together from
# random settings, on the tables that benchmarks/datasets.py lists as NINE and TUNING.
SMOOTH = Design(
    hidden=(128, 128),
    activation="gelu",
    epochs=32,
    learning_rate=0.1,
    value_rate=1.2,
    dropout=0.03,
    decoupled_decay=0.003,
    label_smoothing=0.03,
    ramps=((4, 1.0),),
)
"""Lightly regularised, with gentle curves: for targets that vary smoothly with many columns."""
STEPPED = Design(
    hidden=(96, 96, 96),
    activation="gelu",
    epochs=32,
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
TABLE_DESIGNS = (SMOOTH, STEPPED)
IMAGE_DESIGN = Design((256, 128), "gelu", 20, 0.04, dropout=0.15, decoupled_decay=0.02, label_smoothing=0.05)
_FOLDS = 5
_ROWS_AT_FULL_EFFORT = 25_000
_ROWS_TO_VALIDATE = 5000


@dataclass(frozen=True)
class Recipe:
    designs: tuple[Design, ...]
    members: int
    """Member i has design i mod the number of designs, and each round of designs holds out the next fold."""
    folds: int


def choose_recipe(settings: Settings, rows: int, *, images: bool, loss: Loss) -> Recipe:
    # More rows need fewer passes, and leave less for an ensemble to average away.
    effort = 1.0 if images else min(1.0, math.sqrt(_ROWS_AT_FULL_EFFORT / rows))
    designs = (IMAGE_DESIGN,) if images else TABLE_DESIGNS
    members = settings.members or (1 if images else len(designs) * max(1, round(_FOLDS * effort)))
    rounds = math.ceil(members / len(designs))
    folds = min(rows, max(_FOLDS, min(rounds, 10), min(rows // _ROWS_TO_VALIDATE, 20)))
    return Recipe(
        tuple(_adapt(design, settings, effort, loss) for design in designs[:members]), members, folds
    )


def _adapt(design: Design, settings: Settings, effort: float, loss: Loss) -> Design:
    rate_factor = 1 if loss.predicts_classes else design.value_rate * loss.learning_rate_factor
    scaled = dataclasses.replace(
        design,
        hidden=_hidden_layers(design, settings),
        epochs=max(4, round(design.epochs * effort)),
        learning_rate=design.learning_rate * rate_factor,
        decoupled_decay=design.decoupled_decay * effort,
    )
    names = ("activation", "epochs", "learning_rate", "dropout", "label_smoothing")
    given = {name: getattr(settings, name) for name in names}
    return dataclasses.replace(scaled, **{name: value for name, value in given.items() if value is not None})


def _hidden_layers(design: Design, settings: Settings) -> tuple[int, ...]:
    if settings.hidden is not None:
        return tuple(settings.hidden)
    depth = len(design.hidden) if settings.depth is None else settings.depth
    if settings.width is None and settings.depth is None:
        return design.hidden
    return (settings.width or design.hidden[0],) * depth
