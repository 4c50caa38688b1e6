"""The second pass: training rows as float32 records of features, scaled target and weight."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from thalweg._base.checks import FLOAT32, Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.data import Examples
from thalweg._model.inputs import Inputs
from thalweg._model.problem import class_weights
from thalweg._model.task import Classes, Task
from thalweg._settings import ClassWeight
from thalweg.losses import Loss
from thalweg.streaming.source import Chunk, Source

_VALUES_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class Encoding:
    source: Source
    inputs: Inputs
    task: Task
    constant: Array
    validation_limit: float
    """Rows with keys below this are no training rows."""

    @property
    def width(self) -> int:
        target = 1 if self._class_count else self.task.outputs
        if not isinstance(self.task, Classes):
            target = len(self.task.centre)
        return self.inputs.width + target + 1

    def records(self, chunk: Chunk) -> Iterator[Array]:
        """In bounded parts, as a row's features may be many more than its cells."""
        rows = np.flatnonzero(chunk.keys >= self.validation_limit)
        size, features = max(1, _VALUES_AT_ONCE // self.width), self.inputs.width
        for start in range(0, len(rows), size):
            table = chunk.table.take(rows[start : start + size])
            dataset = self.source.dataset(table)
            target = self.task.encode(dataset.y(isinstance(self.task, Classes)), table.locate)
            records = np.empty((len(table), self.width), FLOAT32)
            records[:, :features] = self.inputs.transform(dataset.inputs)
            records[:, features:-1] = self.task.training_target(target, self.constant)
            records[:, -1] = 1 if dataset.weights is None else dataset.weights
            yield records

    def tally(self, records: Array) -> Array:
        """The weight of each class, or one sum if a row has no single class. Tallies add up."""
        classes = records[:, -2].astype(np.int64) * bool(self._class_count)
        return np.bincount(classes, records[:, -1], max(1, self._class_count)).astype(float)

    def weighting(self, tally: Array, rows: int, class_weight: ClassWeight) -> Array | None:
        """For each entry of the tally, what brings the weights to a mean of 1 over all the rows."""
        totals = np.where(tally > 0, tally, 1)  # A rare class may have been held out whole.
        by_class = class_weights(self.task, np.arange(len(tally))[:, None], totals, class_weight)
        if by_class is None:
            return None if self.source.weight is None else np.full(len(tally), rows / tally.sum())
        return np.asarray(by_class * rows / (by_class @ tally))

    @property
    def _class_count(self) -> int:
        return len(self.task.classes) if isinstance(self.task, Classes) and not self.task.multilabel else 0


def as_examples(
    records: Array, weighting: Array | None, architecture: Architecture, loss: Loss, room: Array | None = None
) -> Examples:
    """A copy of the records, with the features in `room` if it is given."""
    x = np.empty((len(records), architecture.inputs), FLOAT32) if room is None else room[: len(records)]
    x[...], target = records[:, : architecture.inputs], records[:, architecture.inputs : -1].copy()
    examples = Examples.check(x, target, None, architecture, loss, FLOAT32)
    if weighting is None:
        return examples
    factors = weighting[target[:, 0].astype(np.int64)] if len(weighting) > 1 else weighting
    return replace(examples, weights=(records[:, -1] * factors).astype(FLOAT32))
