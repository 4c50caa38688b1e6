"""What the first pass found, and the problem and the encoding that follow from it."""

import contextlib
import dataclasses
import os
import re
from typing import Any, Protocol

from thalweg._model.checkpoint import Checkpoint
from thalweg._model.ensemble import Ensemble
from thalweg._model.inputs import TableInputs
from thalweg._model.problem import ClassWeight, Problem
from thalweg._model.recipe import Options
from thalweg.streaming.records import Encoding
from thalweg.streaming.sample import Sample
from thalweg.streaming.source import Source
from thalweg.tables.chunks import Partition, Paths
from thalweg.tables.read import read_table
from thalweg.tables.table import Table, as_table


@dataclasses.dataclass(frozen=True, eq=False)
class Survey:
    source: Source
    partitions: list[Partition]
    sample: Sample
    validation: Table | None = None
    """Rows to score on in place of held-out ones."""

    def validated_on(self, data: Any) -> "Survey":
        """With a file or frame that fits in memory as the validation rows, unless it is None."""
        if data is None:
            return self
        table = read_table(data) if isinstance(data, str | os.PathLike) else as_table(data)
        return dataclasses.replace(self, validation=table)

    @property
    def held_out(self) -> Table:
        return self.sample.held_out if self.validation is None else self.validation

    @property
    def training_rows(self) -> int:
        return self.sample.rows - int((self.sample.keys < self._validation_limit).sum())

    def problem(self, classifies: bool, options: Options, class_weight: ClassWeight) -> Problem:
        """Its training rows are only the sample."""
        source, held = self.source, self.held_out
        weight = source.weight if source.weight is not None and source.weight in held else None
        problem = Problem.prepare(
            source.labelled(self.sample.table, classifies),
            classifies,
            dataclasses.replace(options, random_state=source.seed),
            validation=dataclasses.replace(source, weight=weight).labelled(held, classifies),
            class_weight=class_weight,
            kinds=source.kinds,
        )
        assert isinstance(problem.inputs, TableInputs)
        schema = problem.inputs.schema
        # The sample's count of gaps is not the data's.
        columns = tuple(
            dataclasses.replace(
                each, description=re.sub(r"[\d,]+ missing$", "some missing", each.description)
            )
            for each in schema.columns
        )
        inputs = TableInputs(dataclasses.replace(schema, columns=columns), problem.inputs.features)
        return dataclasses.replace(problem, inputs=inputs)

    def encoding(self, problem: Problem) -> Encoding:
        return Encoding(self.source, problem.inputs, problem.task, self._validation_limit)

    @property
    def _validation_limit(self) -> float:
        return self.sample.validation_limit if self.validation is None else 0.0


class Backend(Protocol):
    """Where the passes over the data run: on this machine or on a cluster."""

    def survey(self, data: Paths, source: Source) -> Survey:
        """The first pass."""

    def ensemble(
        self,
        survey: Survey,
        problem: Problem,
        class_weight: ClassWeight,
        checkpoint: Checkpoint | None = None,
    ) -> contextlib.AbstractContextManager[Ensemble]:
        """The second pass. The encoded rows are let go when the block ends."""
