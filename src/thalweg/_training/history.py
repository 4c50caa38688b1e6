"""What happened in a fit."""

import dataclasses
from typing import NamedTuple


class Epoch(NamedTuple):
    """One pass over the training rows.

    Parameters
    ----------
    number : int
        Counted from 1 in each fit.
    loss : float
        The task loss, averaged over the epoch's batches as they were trained on, and so with any dropout.
    penalty : float
        The weight decay's λ Σ θ², averaged in the same way.
    validation_loss : float or None
        The task loss on the validation rows at the end of the epoch.
    seconds : float
        Since the fit began.

    Examples
    --------
    >>> from thalweg import FNN
    >>> history = FNN([1, 1], random_state=0).fit([0, 1], [0, 1], epochs=2)
    >>> [epoch.number for epoch in history.epochs]
    [1, 2]
    """

    number: int
    loss: float
    penalty: float
    validation_loss: float | None
    seconds: float


@dataclasses.dataclass(repr=False)
class History:
    """What happened in one network's fit. Its length is the number of epochs that were run.

    Parameters
    ----------
    planned_epochs : int
        The epochs that the schedule was spread over.
    epochs : list of Epoch
        Those that were run.
    best_epoch : int or None
        The number of the epoch with the lowest validation loss.
    stopped : str
        Why it ended: "epochs", "patience", "time_limit", "callback", "interrupted" or "diverged".

    Examples
    --------
    >>> from thalweg import FNN
    >>> history = FNN([1, 1], random_state=0).fit([0, 1], [0, 1], epochs=3)
    >>> len(history), history.stopped
    (3, 'epochs')
    """

    planned_epochs: int
    epochs: list[Epoch] = dataclasses.field(default_factory=list)
    best_epoch: int | None = None
    stopped: str = "running"

    @property
    def loss(self) -> list[float]:
        """Each epoch's task loss."""
        return [epoch.loss for epoch in self.epochs]

    @property
    def penalty(self) -> list[float]:
        """Each epoch's weight decay."""
        return [epoch.penalty for epoch in self.epochs]

    @property
    def validation_loss(self) -> list[float]:
        """Each epoch's validation loss; empty if there were no validation rows."""
        return [epoch.validation_loss for epoch in self.epochs if epoch.validation_loss is not None]

    def __len__(self) -> int:
        return len(self.epochs)

    def __repr__(self) -> str:
        last = f", loss={self.epochs[-1].loss:.6g}" if self.epochs else ""
        return f"History({len(self)} epochs{last}, best_epoch={self.best_epoch}, stopped={self.stopped!r})"
