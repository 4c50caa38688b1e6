"""The default recipe: what kinds of network train, how many, and for how long.

Scaling, the starting weights and the per-layer rates follow RealMLP (Holzmüller, Grinsztajn and
Steinwart); the piecewise-linear curves follow Gorishniy, Rubachev and Babenko.
"""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from thalweg import losses
from thalweg._base import checks
from thalweg._engine.layers.activations import ACTIVATIONS
from thalweg._engine.threads import check_jobs

MOST_MEMBERS = 1000


@dataclass(frozen=True)
class Options:
    """What a user may set. None leaves the choice to the recipe."""

    loss: str | losses.Loss | None = None
    hidden: Sequence[int] | None = None
    width: int | None = None
    depth: int | None = None
    activation: str | None = None
    members: int | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    dropout: float | None = None
    label_smoothing: float | None = None
    weight_decay: float = 0.0
    time_limit: float | None = None
    precision: str | None = None
    random_state: int | None = None
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        for name in ("width", "depth", "members", "epochs", "batch_size"):
            if getattr(self, name) is not None:
                checks.whole_number(name, getattr(self, name), least=int(name != "depth"))
        for name in ("learning_rate", "time_limit"):
            if getattr(self, name) is not None:
                checks.number(name, getattr(self, name), positive=True)
        for name in ("dropout", "label_smoothing"):
            checks.number(name, getattr(self, name) or 0, below=1)
        checks.number("weight_decay", self.weight_decay)
        checks.choose("activation", self.activation or "relu", ACTIVATIONS)
        checks.wants_bfloat16(self.precision, checks.FLOAT32)
        check_jobs(self.n_jobs)
        if (self.members or 0) > MOST_MEMBERS:
            raise ValueError(f"The limit is {MOST_MEMBERS} members; got {self.members}.")


@dataclass(frozen=True)
class Kind:
    """A kind of member."""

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
SMOOTH = Kind(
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
STEPPED = Kind(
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
TABLE_KINDS = (SMOOTH, STEPPED)
IMAGE_KIND = Kind((256, 128), "gelu", 20, 0.04, dropout=0.15, decoupled_decay=0.02, label_smoothing=0.05)
_FOLDS = 5
_RATE_BEFORE_EXP = 0.25  # The link magnifies any overshoot.
_SMALLEST_BATCH = 32
_ROWS_AT_FULL_EFFORT = 25_000
_ROWS_TO_VALIDATE = 5000


@dataclass(frozen=True)
class Recipe:
    kinds: tuple[Kind, ...]
    members: int
    """Member i is of kind i mod the number of kinds, and each round of kinds holds out the next fold."""
    folds: int

    def batch_size(self, kind: Kind, rows: int, options: Options) -> int:
        return options.batch_size or int(np.clip(rows // kind.batches, _SMALLEST_BATCH, kind.largest_batch))


def choose_recipe(options: Options, rows: int, *, images: bool, link: str) -> Recipe:
    # More rows need fewer passes, and leave less for an ensemble to average away.
    effort = 1.0 if images else min(1.0, math.sqrt(_ROWS_AT_FULL_EFFORT / rows))
    kinds = (IMAGE_KIND,) if images else TABLE_KINDS
    members = options.members or (1 if images else len(kinds) * max(1, round(_FOLDS * effort)))
    rounds = math.ceil(members / len(kinds))
    folds = min(rows, max(_FOLDS, min(rounds, 10), min(rows // _ROWS_TO_VALIDATE, 20)))
    return Recipe(tuple(_adapt(kind, options, effort, link) for kind in kinds[:members]), members, folds)


def _adapt(kind: Kind, options: Options, effort: float, link: str) -> Kind:
    rates = {"identity": kind.value_rate, "exp": kind.value_rate * _RATE_BEFORE_EXP}
    depth = len(kind.hidden) if options.depth is None else options.depth
    hidden = (
        kind.hidden if options.width is options.depth is None else (options.width or kind.hidden[0],) * depth
    )
    scaled = dataclasses.replace(
        kind,
        hidden=hidden if options.hidden is None else tuple(options.hidden),
        epochs=max(4, round(kind.epochs * effort)),
        learning_rate=kind.learning_rate * rates.get(link, 1),
        decoupled_decay=kind.decoupled_decay * effort,
    )
    names = ("activation", "epochs", "learning_rate", "dropout", "label_smoothing")
    return dataclasses.replace(
        scaled, **{name: getattr(options, name) for name in names if getattr(options, name) is not None}
    )
