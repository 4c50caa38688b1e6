"""How the learning rate changes over the steps of one fit."""

from dataclasses import dataclass

from thalweg._base import checks

__all__ = ["SCHEDULES", "Cosine", "get"]


@dataclass(frozen=True)
class Cosine:
    """A learning rate that rises in a straight line and then falls along half a cosine.

    The fit's `learning_rate` is the peak. The schedule spans the fit's planned steps, and starts again
    in each fit.

    Parameters
    ----------
    warmup : float, default 0.05
        The share of the steps over which the rate rises, at least 0 and below 1.
    final : float, default 0
        The rate at the end, as a multiple of the peak. With 1 it never falls.

    Examples
    --------
    >>> from thalweg import FNN, schedules
    >>> net = FNN([1, 1], random_state=0)
    >>> schedule = schedules.Cosine(warmup=0.1, final=0.01)
    >>> history = net.fit([[0], [1]], [1, 3], epochs=500, learning_rate=0.1, schedule=schedule)
    >>> round(float(net.infer([2])[0]), 1)
    5.0
    """

    warmup: float = 0.05
    final: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "warmup", checks.number("warmup", self.warmup, below=1))
        object.__setattr__(self, "final", checks.number("final", self.final))


SCHEDULES = {"constant": Cosine(warmup=0, final=1), "cosine": Cosine()}
"""The schedules that have a name."""


def get(schedule: str | Cosine) -> Cosine:
    """Look a schedule up by its name.

    Parameters
    ----------
    schedule : {"constant", "cosine"} or Cosine
        A name, or an object, which is returned as it is.

    Returns
    -------
    Cosine
        The schedule's settings.

    Examples
    --------
    >>> from thalweg import schedules
    >>> schedules.get("constant")
    Cosine(warmup=0.0, final=1.0)
    """
    if isinstance(schedule, Cosine):
        return schedule
    return checks.choose("schedule", schedule, SCHEDULES)
