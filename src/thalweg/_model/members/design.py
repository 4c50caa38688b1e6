"""The shape and the training of a kind of member."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TimeView:
    """How the time enters a member. A date's weekday and hour always do."""

    trend: bool = False
    season: bool = False
    detail: bool = False

    def __str__(self) -> str:
        parts = [
            words
            for words, used in [
                ("a trend", self.trend),
                ("a season", self.season),
                ("fine detail", self.detail),
            ]
            if used
        ]
        return f"as {' and '.join(parts)}" if parts else "not at all, as it helped no forecast"


@dataclass(frozen=True)
class Design:
    name: str
    hidden: tuple[int, ...]
    activation: str = "gelu"
    epochs: int = 32
    learning_rate: float = 0.1
    """Weights step at this over the square root of their layer's inputs."""
    dropout: float = 0.0
    decoupled_decay: float = 0.0
    """This and dropout fade to nothing over the second half of training."""
    label_smoothing: float = 0.0
    beta2: float = 0.95
    batches: int = 16
    """In an epoch, as far as the bounds on a batch allow."""
    largest_batch: int = 256
    value_rate: float = 1.4
    """The learning rate is this many times larger for values than for classes."""
    ramps: tuple[tuple[int, float], ...] = ()
    """As in `Embedding`. With none, numbers have no curves."""
    curve_width: int = 3
    curve_start: float = 0.1
    """The standard deviation of the ramps' first heights."""
    curve_rate: float = 0.05
    curve_decay: float = 1.0
    scale_rate: float = 1.0
    level_rate: float = 1.0
    level_decay: float = 1.0
    most_levels: int | None = None
    """A category with more gets no learned vectors."""
    statistics: bool = False
    """It reads the target statistics."""
    is_line: bool = False
    """It is a penalised linear model, to which none of the settings of networks applies."""
    time: TimeView | None = None
