"""How much a table's rows are worth, which may be far less than their number."""

from typing import NamedTuple, Self

import numpy as np

from thalweg._base.checks import Array
from thalweg._model.task import Classes, Task

_LEAST_ROWS_OF_A_CLASS = 20  # One with fewer cannot be learned, whatever is done for it.
_ROWS_A_RARE_ROW, _ROWS_A_ROW_OF_THE_RAREST = 8, 100


class Size(NamedTuple):
    rows: int
    evidence: int
    """What the rows are worth, where they are copies or nearly all of one class."""
    scarcest: int
    """What they are worth for judging and calibrating the rarest class."""
    balance: float
    """The rarest class's share of the rows, over an equal share. For values it is 1."""
    is_streamed: bool = False

    @classmethod
    def of(cls, task: Task, target: Array) -> Self:
        rows = len(target)
        if not isinstance(task, Classes):
            return cls(rows, rows, rows, 1.0)
        if task.multilabel:
            positives = np.nansum(target, axis=0)
            counts, classes = np.r_[positives, rows - positives], 2
        else:
            counts, classes = np.bincount(target[:, 0]), len(task.classes)
        rarest = int(counts[counts >= min(_LEAST_ROWS_OF_A_CLASS, counts.max())].min())
        rare = rarest if task.multilabel else max(1, rows - int(counts.max()))
        evidence = min(rows, _ROWS_A_RARE_ROW * rare)
        scarcest = min(evidence, _ROWS_A_ROW_OF_THE_RAREST * rarest)
        return cls(rows, evidence, scarcest, min(1.0, rarest * classes / rows))

    def with_distinct(self, rows: int) -> Self:
        return self._replace(evidence=min(self.evidence, rows), scarcest=min(self.scarcest, rows))

    def of_stream(self, rows: int) -> "Size":
        """Of all the streamed `rows`, if this is the size of their sample."""
        return Size(
            rows, self.evidence * rows // self.rows, self.scarcest * rows // self.rows, self.balance, True
        )
