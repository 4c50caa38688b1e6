"""A model file of either kind, as the commands use it."""

import copy
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from thalweg import losses
from thalweg._base.checks import Array
from thalweg._engine.architecture import Architecture
from thalweg._model.dataset import Data
from thalweg._model.encoding.inputs import TableInputs
from thalweg._model.fitted import Model
from thalweg._model.task import Task, task_of_network
from thalweg.cli.data import as_columns
from thalweg.cli.terminal import say
from thalweg.network import FNN
from thalweg.tables import ReadOptions, Schema
from thalweg.tables._cells import level_key
from thalweg.tables._columns.category import UNSEEN, Category
from thalweg.tables._columns.number import read_complete
from thalweg.tables.table import Table, as_table, quoted

_MOST_UNSEEN_LEVELS = 10_000


@dataclass(frozen=True)
class Saved:
    model: FNN | Model
    _said: set[str] = field(default_factory=set)
    _surprises: dict[str, str] = field(default_factory=dict)
    _rows: Counter[str] = field(default_factory=Counter)
    _unseen_rows: Counter[str] = field(default_factory=Counter)
    _unseen_levels: dict[str, set[str]] = field(default_factory=dict)

    @property
    def task(self) -> Task:
        if isinstance(self.model, Model):
            return self.model.task
        return task_of_network(self.model.objective, self.model.architecture.outputs)

    @property
    def targets(self) -> list[str]:
        """The names of the targets, if they were read from a file."""
        return self.model.target_names if isinstance(self.model, Model) else []

    @property
    def weight(self) -> str | None:
        return self.model.weight_name if isinstance(self.model, Model) else None

    @property
    def schema(self) -> Schema | None:
        if isinstance(self.model, Model) and isinstance(self.model.inputs, TableInputs):
            return self.model.inputs.schema
        return None

    @property
    def input_count(self) -> int:
        if self.schema:
            return len(self.schema.columns)
        return self.model.inputs.width if isinstance(self.model, Model) else self.model.sizes[0]

    @property
    def architectures(self) -> list[Architecture]:
        if isinstance(self.model, Model):
            return [network.architecture for network in self.model.networks]
        return [self.model.architecture]

    @property
    def parameter_count(self) -> int:
        return sum(architecture.parameter_count for architecture in self.architectures)

    def inputs(self, data: Data, spare: Iterable[str] = ()) -> Data:
        """What the model reads. `spare` columns give way if there are more columns than inputs."""
        data = self.own_columns(data, spare)
        return self._table(self.schema, data) if self.schema else self._matrix(data)

    def own_columns(self, data: Data, spare: Iterable[str]) -> Data:
        if isinstance(data, Table) and len(data.names) > self.input_count:
            return self._without_spare(data, [*spare, *self.targets, *filter(None, [self.weight])])
        return data

    def raw(self, data: Data, threads: int | None, spare: Iterable[str] = ()) -> Array:
        """The outputs before the link."""
        inputs = self.inputs(data, spare)
        if isinstance(self.model, Model):
            encoded = self.model.inputs.encode(inputs)
            for name, sentence in self.model.surprises(encoded):
                self._surprises.setdefault(name, sentence)
            return self.model.raw(encoded, threads)
        unlinked = copy.copy(self.model)
        unlinked.objective, unlinked.n_jobs = losses.MSE(), threads
        return unlinked.infer(np.reshape(np.asarray(inputs), (len(inputs), -1)))

    def read_options(self, given: ReadOptions) -> ReadOptions:
        return self.schema.read_options(given) if self.schema else given

    def say_once(self, notice: str) -> None:
        if notice not in self._said:
            self._said.add(notice)
            say(notice)

    def say_unseen(self) -> None:
        """Tell of the new levels, and of columns unlike training, in all the rows given to `raw`."""
        for sentence in self._surprises.values():
            say(sentence)
        for name, levels in self._unseen_levels.items():
            if name in self._surprises:
                continue
            say(
                f"Column {name!r} has levels that training did not learn, in {self._unseen_rows[name]:,} of "
                f"{self._rows[name]:,} rows: {quoted(sorted(levels), 5)}."
            )

    def _without_spare(self, table: Table, spare: list[str]) -> Table:
        if self.schema and self.schema.has_names and table.has_names:
            return table
        return table.without([name for name in spare if name in table])

    def _table(self, schema: Schema, data: Data) -> Table:
        table = (
            as_table(data)
            if isinstance(data, np.ndarray) and data.ndim == 2
            else as_columns(data, "This model")
        )
        for column, name in schema.match(table):
            if isinstance(column, Category):
                distinct = table.distinct(name)
                self._rows[name] += len(table)
                if (unseen := column.encode(table, name)[0] == UNSEEN).any():
                    self._unseen_rows[name] += int(unseen.sum())
                    if len(levels := self._unseen_levels.setdefault(name, set())) < _MOST_UNSEEN_LEVELS:
                        levels.update(
                            level_key(distinct.cells[at]) for at in np.unique(distinct.positions[unseen])
                        )
        return table

    def _matrix(self, data: Data) -> Array:
        if not isinstance(data, Table):
            return data
        if len(data.names) != self.input_count:
            raise ValueError(
                f"This model reads {self.input_count:,} numbers a row, by position, but {data.title} has "
                f"{len(data.names):,} columns: {quoted(data.names)}."
            )
        if isinstance(data.cells, np.ndarray):
            return data.cells
        return np.column_stack(
            [read_complete(data, name, "is missing, and this model needs every input") for name in data.names]
        )
