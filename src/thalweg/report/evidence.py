"""What a report is made from: rows that training held out, or rows that were given later."""

import dataclasses
from typing import Any, NamedTuple, Self

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._model.dataset import Data, Dataset, require_same_rows
from thalweg._model.encoding.inputs import TableInputs, take_encoded
from thalweg._model.ensemble import Outcome
from thalweg._model.fitted import Model
from thalweg._model.insight.importances import main_importances
from thalweg._model.task import Classes, Task
from thalweg._model.validation.scores import scores, task_loss
from thalweg._model.validation.structure import find_time, time_numbers
from thalweg.tables._cells import loose_key
from thalweg.tables._columns.date import DAY, Date
from thalweg.tables._given import table_like
from thalweg.tables.schema import Encoded, Schema
from thalweg.tables.table import Table

_VALUES_AT_ONCE = 2**20


class Timeline(NamedTuple):
    name: str
    times: Array
    """For each row: a number, or seconds since 1970 if `is_date`."""
    is_date: bool


@dataclasses.dataclass(frozen=True, eq=False)
class Evidence:
    model: Model
    is_held_out: bool
    data: Data
    rows: Array
    """Those of `data` that are judged. The arrays below have an entry for each."""
    target: Array
    prediction: Array
    weights: Array | None
    timeline: Timeline | None
    scores: dict[str, float]
    baseline_scores: dict[str, float]
    importances: dict[str, float]
    """Of the columns in use, or of the main ones if there are many; largest first."""

    @classmethod
    def held_out(cls, outcome: Outcome) -> Self:
        model, timeline = outcome.model, None
        if outcome.time_name is not None and outcome.times is not None:
            timeline = Timeline(outcome.time_name, outcome.times, outcome.time_is_date)
        return cls(
            model,
            True,
            outcome.scored.inputs,
            outcome.rows,
            outcome.target,
            outcome.prediction,
            outcome.weights,
            timeline,
            model.held_out_scores,
            model.baseline_scores,
            outcome.importances(),
        )

    @classmethod
    def given(cls, model: Model, X: Any, y: Any, sample_weight: Any, n_jobs: int | None) -> Self:
        task, inputs = model.task, model.inputs
        data = (
            table_like(X, inputs.schema.names)
            if isinstance(inputs, TableInputs)
            else checks.as_numbers("The images", X)
        )
        dataset = Dataset(data, y)
        target = task.encode(dataset.y(isinstance(task, Classes)), dataset.locate, allow_new=True)
        require_same_rows(len(data), len(target))
        encoded, rows, weights = inputs.encode(data), np.arange(len(target)), None
        if sample_weight is not None:
            weights = checks.as_weights(sample_weight, len(target), checks.FLOAT64)
            rows = np.flatnonzero(weights)
            encoded, target = take_encoded(encoded, rows), target[rows]
            weights = weights[rows] / weights[rows].mean()

        raw = model.raw(encoded, n_jobs)
        constant = np.broadcast_to(_best_constant(task, target, weights), raw.shape)
        importances, timeline = {}, None
        if isinstance(inputs, TableInputs) and isinstance(data, Table):

            def loss(shuffled: Encoded, sample: Array) -> float:
                sample_weights = None if weights is None else weights[sample]
                return task_loss(task, model.raw(shuffled, n_jobs), target[sample], sample_weights)

            importances = main_importances(inputs.schema, data, rows, loss, task.outputs, 0)
            timeline = _timeline(inputs.schema, encoded, model.settings.time_column)
        measured, baseline = (
            scores(task, each, target, weights, model.target_names) for each in (raw, constant)
        )
        prediction = _decoded(task, raw)
        return cls(
            model, False, data, rows, target, prediction, weights, timeline, measured, baseline, importances
        )

    @property
    def kind(self) -> str:
        """What captions call the rows."""
        return "held-out" if self.is_held_out else "given"

    @property
    def schema(self) -> Schema | None:
        return self.model.inputs.schema if isinstance(self.model.inputs, TableInputs) else None

    @property
    def names(self) -> list[str]:
        """A name for each column of the encoded target."""
        names, count = self.model.target_names, self.target.shape[1]
        if isinstance(task := self.model.task, Classes) and task.multilabel:
            return task.class_names(names)
        if len(names) == count:
            return names
        return ["target"] if count == 1 else [f"target {index}" for index in range(count)]

    def main_columns(self) -> dict[str, str]:
        """By importance, each measured column's name in the model and in `data`. None is ignored."""
        if self.schema is None or not isinstance(self.data, Table):
            return {}
        in_data = {column.name: name for column, name in self.schema.match(self.data)}
        return {name: in_data[name] for name in self.importances if name in in_data}


def _timeline(schema: Schema, encoded: Encoded, time_column: object) -> Timeline | None:
    """By the column that training was told holds the time, or else by one that these rows are in order of."""
    numbers = time_numbers(schema)
    if time_column is None:
        name = find_time(schema, encoded)
    else:
        name = next((name for name in numbers if loose_key(name) == loose_key(str(time_column))), None)
    if name is None:
        return None
    is_date = any(column.name == name and isinstance(column, Date) for column in schema.used)
    return Timeline(name, encoded.numbers[:, numbers[name]] * (DAY if is_date else 1), is_date)


def _decoded(task: Task, raw: Array) -> Array:
    """It may overwrite `raw`: with thousands of classes, a second matrix would take gigabytes."""
    if not isinstance(task, Classes) or task.outputs == 1:
        return task.decode(raw)
    for run in np.array_split(raw, raw.size // _VALUES_AT_ONCE + 1):
        run[...] = task.decode(run)
    return raw


def _best_constant(task: Task, target: Array, weights: Array | None) -> Array:
    if isinstance(task, Classes) and (is_new := target[:, 0] < 0).any():
        if is_new.all():
            raise ValueError(f"No row has one of the model's {task.meaning}.")
        target, weights = target[~is_new], None if weights is None else weights[~is_new]
    return task.best_constant(task.scale(target), weights)
