"""Where training rows are kept: here in memory, or in a subclass on disk or on a cluster."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from thalweg._base.checks import Array
from thalweg._model.dataset import Dataset
from thalweg._training.fit import Feed

if TYPE_CHECKING:
    from thalweg._model.problem import Problem


class Backend:
    """Rows in memory."""

    held_share: float | None = None
    """If `dataset` is only a sample, the largest share of all the rows that it could hold out whole."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.rows = len(dataset)
        self.notices: list[str] = []

    @property
    def is_sampled(self) -> bool:
        return self.held_share is not None

    def keys(self, rng: np.random.Generator) -> Array:
        """A random number from 0 to 1 for each row of `dataset`."""
        return rng.random(len(self.dataset))

    @contextlib.contextmanager
    def feeding(self, problem: "Problem") -> Iterator["Feeder"]:
        """Encode the rows for training. They are let go when the block ends."""
        yield Feeder(problem.training_rows)


class Portion(NamedTuple):
    """What one member takes of the streamed rows."""

    columns: Array
    split: int | None
    """The number of the split whose held-out rows it must not see, if any."""


class Feeder:
    """Gives each member of an ensemble its rows."""

    slots: int | None = None
    """How many members can train at once, if this machine's cores do not decide that."""

    def __init__(self, rows: int) -> None:
        self.rows = rows

    def feed(self, portion: Portion, number: int, steps: int, side_by_side: int) -> Feed:
        """For the member of that `number`, which will take about so many `steps`."""
        return Feed()
