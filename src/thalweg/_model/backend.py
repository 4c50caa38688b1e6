"""Where training rows are kept: here in memory, or in a subclass on disk or on a cluster."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from thalweg._model.dataset import Dataset
from thalweg._training.fit import Feed

if TYPE_CHECKING:
    from thalweg._model.problem import Problem


class Backend:
    """Rows in memory."""

    is_sampled = False
    """`dataset` is only a sample, and each member's feed has the rest."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.rows = len(dataset)
        self.notices: list[str] = []

    def held_out(self) -> Dataset | None:
        """Rows set aside for validation, in place of folds."""
        return None

    @contextlib.contextmanager
    def feeding(self, problem: "Problem") -> Iterator["Feeder"]:
        """Encode the rows for training. They are let go when the block ends."""
        yield Feeder(len(problem.training.x))


class Feeder:
    """Gives each member of an ensemble its rows."""

    slots: int | None = None
    """How many members can train at once, if this machine's cores do not decide that."""

    def __init__(self, rows: int) -> None:
        self.rows = rows

    def feed(self, number: int, steps: int, side_by_side: int) -> Feed:
        """For the member of that `number`, which will take about so many `steps`."""
        return Feed()
