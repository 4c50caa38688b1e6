"""What happened in a fit."""

import dataclasses
from typing import NamedTuple


class Epoch(NamedTuple):
    number: int
    """Counted from 1 in each fit."""
    loss: float
    """The task loss, averaged over the epoch's batches as they were trained on (so with any dropout)."""
    penalty: float
    """λ Σ θ², averaged in the same way."""
    validation_loss: float | None
    """The task loss on the validation rows at the end of the epoch."""
    seconds: float
    """Since the fit began."""


@dataclasses.dataclass(repr=False)
class History:
    planned_epochs: int
    epochs: list[Epoch] = dataclasses.field(default_factory=list)
    best_epoch: int | None = None
    """The number of the epoch with the lowest validation loss."""
    stopped: str = "running"
    """Why it ended: "epochs", "patience", "time_limit", "callback", "interrupted" or "diverged"."""

    @property
    def loss(self) -> list[float]:
        return [epoch.loss for epoch in self.epochs]

    @property
    def penalty(self) -> list[float]:
        return [epoch.penalty for epoch in self.epochs]

    @property
    def validation_loss(self) -> list[float]:
        return [epoch.validation_loss for epoch in self.epochs if epoch.validation_loss is not None]

    def __len__(self) -> int:
        return len(self.epochs)

    def __repr__(self) -> str:
        last = f", loss={self.epochs[-1].loss:.6g}" if self.epochs else ""
        return f"History({len(self)} epochs{last}, best_epoch={self.best_epoch}, stopped={self.stopped!r})"
