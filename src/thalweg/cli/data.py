"""The files that a command is given, as inputs, targets and weights."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from thalweg._base.checks import Array
from thalweg._model.problem import Labelled
from thalweg.cli.terminal import say
from thalweg.tables.files import source_name
from thalweg.tables.read import read_rows
from thalweg.tables.table import Table, as_table, quoted
from thalweg.tables.target import guess_task, missing_targets, read_target, read_weights

Data = Table | Array


@dataclass(frozen=True)
class Answered:
    """Rows whose answers are known."""

    rows: Data
    """As read: a table still has its target and weight columns."""
    answers: Table
    weight: str | None
    has_label_file: bool

    @classmethod
    def read(
        cls,
        path: str,
        targets: Sequence[str] | None,
        labels: str | None,
        weight: str | None,
        *,
        weight_optional: bool = False,
    ) -> "Answered":
        """Rows with no answer are left out, with a notice."""
        given = cls.of(read_rows(path), path, targets, labels, weight, weight_optional=weight_optional)
        [answered] = without_unanswered([given])
        return answered

    @classmethod
    def of(
        cls,
        rows: Data,
        path: str,
        targets: Sequence[str] | None,
        labels: str | None,
        weight: str | None,
        *,
        weight_optional: bool = False,
    ) -> "Answered":
        """Rows read from `path`, some of which may yet lack an answer."""
        if not isinstance(rows, Table) and rows.ndim < 2:
            raise ValueError(f"{path} holds one number a row, as labels do. Give the images first.")
        if labels is not None:
            answers = _read_label_file(labels)
            if len(answers) != len(rows):
                raise ValueError(f"{path} has {len(rows):,} rows, but {labels} has {len(answers):,} labels.")
        elif not isinstance(rows, Table):
            raise ValueError(f"{path} holds images. Give the file of their labels with --labels.")
        else:
            answers = rows
        if targets:
            answers = answers.only(targets)
        elif labels is None or (answers.has_names and len(answers.names) > 1):
            raise ValueError(f"Name the column to predict with --target. There are {quoted(answers.names)}.")
        if weight and weight_optional and weight not in as_columns(rows, "--weight"):
            weight = None
        if weight is not None:
            weight = as_columns(rows, "--weight").find(weight)
            if labels is None and weight in answers.names:
                raise ValueError(f"The column {weight!r} cannot be both the target and the weight.")
        return cls(rows, answers, weight, labels is not None)

    @property
    def look_like_classes(self) -> bool:
        if not isinstance(self.rows, Table) and self.answers.column(self.answers.names[0]).dtype.is_integer():
            return True  # Image sets number their classes, however many there are.
        return all(guess_task(self.answers, name) == "classes" for name in self.answers.names)

    @property
    def weights(self) -> Array | None:
        return None if self.weight is None else read_weights(as_columns(self.rows, "--weight"), self.weight)

    @property
    def inputs(self) -> Data:
        """The rows without their answers."""
        if isinstance(self.rows, Table) and not self.has_label_file:
            return self.rows.without(self.answers.names)
        return self.rows

    def target(self, classifies: bool) -> Array:
        return read_target(self.answers, classifies)

    def labelled(self, classifies: bool) -> Labelled:
        """For training, where the weights are no input."""
        inputs = (
            self.inputs if self.weight is None else as_columns(self.inputs, "--weight").without(self.weight)
        )
        return Labelled(inputs, self.target(classifies), self.weights)

    def take(self, kept: Array) -> "Answered":
        rows = self.rows.take(kept) if isinstance(self.rows, Table) else self.rows[kept]
        return replace(self, rows=rows, answers=self.answers.take(kept))


def without_unanswered(chunks: Iterable[Answered]) -> Iterator[Answered]:
    """The rows that have an answer, and at the end a notice of the others."""
    rows, left_out, first = 0, 0, ""
    for chunk in chunks:
        answers = chunk.answers
        missing = np.any([missing_targets(answers, name) for name in answers.names], axis=0)
        rows, left_out = rows + len(missing), left_out + int(missing.sum())
        if missing.any():
            first = first or answers.locate(int(missing.argmax()))
        if not missing.all():
            yield chunk.take(~missing) if missing.any() else chunk
    if left_out == rows:
        raise ValueError(f"No row of {answers.title} has a value for {quoted(answers.names)}.")
    if left_out:
        say(
            f"Left out {left_out:,} of {rows:,} rows that have no {quoted(answers.names)}; "
            f"the first is {first}."
        )


def as_columns(data: Data, purpose: str) -> Table:
    if not isinstance(data, Table):
        raise ValueError(f"{purpose} needs a table with columns, but the data is images.")
    return data


def _read_label_file(path: str) -> Table:
    labels = read_rows(path)
    if isinstance(labels, Table):
        return labels
    if labels.ndim > 2:
        raise ValueError(f"{path} holds images of shape {labels.shape[1:]}, not labels.")
    table = as_table(labels[:, None] if labels.ndim == 1 else labels)
    names = ("label",) if len(table.names) == 1 else table.names
    return replace(table, names=names, lines=table.lines + 1, source=source_name(path))
