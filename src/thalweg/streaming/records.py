"""The second pass: rows as float32 records of features, scaled target, weight and held-out marks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from thalweg._base.checks import FLOAT32, Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.data import Examples
from thalweg._model.backend import Portion
from thalweg._model.encoding.inputs import Inputs, TableInputs
from thalweg._model.encoding.supervised import streamed_terms
from thalweg._model.encoding.term_learner import PartTerms
from thalweg._model.members.member import columns_of
from thalweg._model.problem import Problem
from thalweg._model.task import Classes, Task
from thalweg._model.validation.folds import Basis, Cut
from thalweg._model.validation.splitting import Structure
from thalweg._model.weights import class_weights
from thalweg._settings import ClassWeight
from thalweg.losses import Loss
from thalweg.streaming.source import Chunk, Source

_VALUES_AT_ONCE = 2**22
_WEIGHT, _BARRED = -2, -1
"""The last places of a record. In the very last, bit i is set if split i keeps the row from training."""


@dataclass(frozen=True, eq=False)
class Encoding:
    source: Source
    inputs: Inputs
    """Without its terms."""
    terms: PartTerms | None
    terms_basis: Basis
    task: Task
    constant: Array
    target_width: int
    structure: Structure
    cuts: list[tuple[Basis, Cut]]

    @classmethod
    def of(cls, source: Source, problem: Problem) -> Self:
        cuts = [(split.basis, cut) for split in problem.splits for cut in split.cuts]
        inputs = (
            replace(problem.inputs, terms=None) if isinstance(problem.inputs, TableInputs) else problem.inputs
        )
        return cls(
            source,
            inputs,
            streamed_terms(problem),
            problem.splits[-1].basis,
            problem.task,
            problem.constant,
            problem.target.shape[1],
            problem.structure,
            cuts,
        )

    @property
    def features(self) -> int:
        return self.inputs.width + (self.terms.models[0].width if self.terms else 0)

    @property
    def width(self) -> int:
        return self.features + self.target_width - _WEIGHT

    def records(self, chunk: Chunk) -> Iterator[Array]:
        """In bounded runs, as a row's features may be many more than its cells."""
        size, features = max(1, _VALUES_AT_ONCE // self.width), self.features
        for start in range(0, len(chunk.table), size):
            table, keys = chunk.table.between(start, start + size), chunk.keys[start : start + size]
            dataset = self.source.dataset(table)
            target = self.task.encode(dataset.y(isinstance(self.task, Classes)), table.locate)
            encoded, records = self.inputs.encode(dataset.inputs), np.zeros((len(table), self.width), FLOAT32)
            records[:, : self.inputs.width] = self.inputs.features_of(encoded)
            if self.terms:
                units = self.structure.ties(self.terms_basis, dataset, encoded, keys).units
                records[:, self.inputs.width : features] = self.terms.transform(encoded.bags, units)
            records[:, features:_WEIGHT] = self.task.training_target(target, self.constant)
            records[:, _WEIGHT] = 1 if dataset.weights is None else dataset.weights
            for number, (basis, cut) in enumerate(self.cuts):
                records[:, _BARRED] += (
                    ~cut.trains(self.structure.ties(basis, dataset, encoded, keys)) * 2**number
                )
            yield records

    def tally(self, records: Array) -> Array:
        """The weight of each class, or one sum if a row has no single class. Tallies add up."""
        if not self._class_count:
            return np.array([records[:, _WEIGHT].sum(dtype=float)])
        return np.bincount(
            records[:, _WEIGHT - 1].astype(np.int64), records[:, _WEIGHT], self._class_count
        ).astype(float)

    def decoding(self, tally: Array, rows: int, class_weight: ClassWeight) -> "Decoding":
        by_class = class_weights(self.task, np.arange(len(tally))[:, None], tally, class_weight)
        if by_class is None and self.source.weight is not None:
            by_class = np.ones(len(tally))
        return Decoding(self.features, None if by_class is None else by_class * rows / (by_class @ tally))

    @property
    def _class_count(self) -> int:
        return len(self.task.classes) if isinstance(self.task, Classes) and not self.task.multilabel else 0


@dataclass(frozen=True, eq=False)
class Decoding:
    features: int
    weighting: Array | None
    """For each entry of the tally, what brings the weights to a mean of 1 over all the rows."""

    def examples(
        self,
        records: Array,
        portion: Portion,
        architecture: Architecture,
        loss: Loss,
        room: Array | None = None,
    ) -> Examples:
        """A copy of a member's portion of the records, with the features in `room` if it is given."""
        x = columns_of(records, portion.columns, None if room is None else room[: len(records)])
        target = records[:, self.features : _WEIGHT].copy()
        examples = Examples.check(x, target, None, architecture, loss, FLOAT32)
        if self.weighting is not None:
            factors = (
                self.weighting[target[:, 0].astype(np.int64)] if len(self.weighting) > 1 else self.weighting
            )
            examples = replace(examples, weights=(records[:, _WEIGHT] * factors).astype(FLOAT32))
        if portion.split is None:
            return examples
        is_barred = records[:, _BARRED].astype(np.int64) >> portion.split & 1
        return replace(examples, rows=np.flatnonzero(is_barred == 0))
