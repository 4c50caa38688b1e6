"""Rows whose answers are known, wherever they came from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from thalweg._base.checks import Array
from thalweg.tables import ReadOptions
from thalweg.tables.table import Table, quoted
from thalweg.tables.target import guess_task, missing_targets, read_target, read_weights

Data = Table | Array
"""A table, or an array of images."""


def take_rows(data: Data, rows: Array) -> Data:
    return data.take(rows) if isinstance(data, Table) else data[rows]


def require_same_rows(inputs: int, targets: int) -> None:
    if inputs != targets or not inputs:
        raise ValueError(
            f"There are {inputs} rows of inputs and {targets} targets; they must match, and not be 0."
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    inputs: Data
    answers: Data
    """The target's columns as a file has them, or the `y` that Python was given."""
    weights: Array | None = None
    weight_name: str | None = None
    groups: Array | None = None

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def target_names(self) -> list[str]:
        return list(self.answers.names) if isinstance(self.answers, Table) else []

    @property
    def looks_like_classes(self) -> bool:
        answers = self.answers
        assert isinstance(answers, Table)
        if not isinstance(self.inputs, Table) and answers.column(answers.names[0]).dtype.is_integer():
            return True  # Image sets number their classes, however many there are.
        if len(answers.names) == 1:
            return guess_task(answers, answers.names[0]) == "classes"
        # Several numbers are labels only if they are flags: two ratings from 1 to 5 are values.
        y = read_target(answers, classifies=True)
        return y.dtype == object or bool(np.isin(y[~np.isnan(y)], (0, 1)).all())

    def y(self, classifies: bool) -> Array:
        """The answers as labels or as values."""
        return read_target(self.answers, classifies) if isinstance(self.answers, Table) else self.answers

    def locate(self, row: int) -> str:
        """What a message calls a row's answer."""
        return self.answers.locate(row) if isinstance(self.answers, Table) else f"row {row}"

    def take(self, rows: Array) -> Self:
        return replace(
            self,
            inputs=take_rows(self.inputs, rows),
            answers=take_rows(self.answers, rows),
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
        )


@dataclass(frozen=True)
class Roles:
    """How a file is read, and which of its columns are no inputs."""

    targets: Sequence[str]
    weight: str | None = None
    keeps_weight: bool = field(default=False, kw_only=True)
    """The weights stay among the inputs, for a fitted model that may read them."""
    reading: ReadOptions = field(default=ReadOptions(), kw_only=True)

    def for_validation(self, rows: Data) -> "Roles":
        """Validation rows may lack the weights."""
        has_weights = isinstance(rows, Table) and self.weight is not None and self.weight in rows
        return self if has_weights else replace(self, weight=None)

    def unanswered(self, answers: Table) -> Array:
        """Which rows have none of the targets."""
        return np.asarray(
            np.all([missing_targets(answers, name) for name in self.targets or answers.names], 0)
        )

    def dataset(self, rows: Data, labels: Table | None = None) -> Dataset:
        """Of rows that all have a target, in their own columns or in `labels`."""
        answers = rows if labels is None else labels
        assert isinstance(answers, Table)
        answers = answers.only(self.targets or answers.names)
        if not isinstance(rows, Table):
            if self.weight is not None:
                raise ValueError("A column of weights needs a table, but the data is images.")
            return Dataset(rows, answers)
        set_aside = list(answers.names) if labels is None else []
        weight = None if self.weight is None else rows.find(self.weight)
        if weight in set_aside:
            raise ValueError(f"The column {weight!r} cannot be both the target and the weight.")
        inputs = rows.without(set_aside if weight is None or self.keeps_weight else [*set_aside, weight])
        if not inputs.names:
            raise ValueError(f"{rows.title} has no column to predict from.")
        weights = None if weight is None else read_weights(rows, weight, is_whole=False)
        return Dataset(inputs, answers, weights, weight)

    def datasets(self, parts: Iterable[tuple[Data, Table | None]], notices: list[str]) -> Iterator[Dataset]:
        """Of runs of rows, each with any labels. Rows with no target are left out. `notices` grows."""
        count, left_out, first, has_weight = 0, 0, "", self.weight is None
        for rows, labels in parts:
            answers = rows if labels is None else labels
            assert isinstance(answers, Table)
            notices += [
                notice for each in (rows, labels) if isinstance(each, Table) for notice in each.notices
            ]
            missing, names = (
                self.unanswered(answers),
                quoted(list(map(answers.find, self.targets or answers.names))),
            )
            count, left_out = count + len(missing), left_out + int(missing.sum())
            if missing.any():
                first = first or answers.locate(int(missing.argmax()))
                rows, labels = take_rows(rows, ~missing), labels if labels is None else labels.take(~missing)
            if len(rows):
                dataset = self.dataset(rows, labels)
                has_weight = has_weight or bool(np.any(dataset.weights))
                yield dataset
        assert isinstance(answers, Table)
        if left_out == count:
            raise ValueError(f"No row of {answers.title} has a value for {names}.")
        if not has_weight:
            raise ValueError(f"every weight in column {self.weight!r} of {answers.title} is 0")
        if left_out:
            notices.append(
                f"Left out {left_out:,} of {count:,} rows that have no {names}; the first is {first}."
            )
