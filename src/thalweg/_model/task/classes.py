"""Classes: one a row, several labels, or several targets with a class each."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from thalweg import losses
from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._model.task.columns import by_target, require_columns, require_each_target, require_usable_gaps
from thalweg._model.task.labels import as_labels, distinct_labels, gaps_in, pick_labels
from thalweg.losses.scaling import known_rows
from thalweg.tables.table import quoted
from thalweg.tables.target import match_labels

_MOST_CLASSES_OF_SEVERAL_TARGETS = 1000  # Each takes a column in every row of the encoded target.


@dataclasses.dataclass(frozen=True, eq=False)
class Classes:
    """One class a row or, if `multilabel`, a column of 0 and 1 for each class, with NaN in any gaps."""

    loss: losses.Loss
    classes: Array
    multilabel: bool = False

    def __post_init__(self) -> None:
        if self.multilabel:
            object.__setattr__(self, "loss", self.loss.skipping_gaps())

    @staticmethod
    def learn(y: ArrayLike, loss: str | losses.Loss | None) -> "Classes":
        """Every label in `y` is a class, whatever its rows may weigh."""
        labels = as_labels(y)
        asked = None if loss is None else losses.get(loss)
        if asked and not asked.predicts_classes:
            raise ValueError(f"The loss {asked.name} predicts values. For classes, use a cross-entropy.")
        if labels.ndim not in (1, 2) or not labels.size:
            raise ValueError(
                f"The target must be one or more columns of labels; its shape is {labels.shape}."
            )
        if labels.size > len(labels):
            return _learn_several(labels, asked or losses.BinaryCrossEntropy())
        classes = distinct_labels(labels.ravel())
        if asked is None:
            asked = losses.BinaryCrossEntropy() if len(classes) == 2 else losses.CrossEntropy()
        if asked.link == "logistic" and len(classes) > 2:
            raise ValueError(
                f"{asked.name} needs two classes, and there are {len(classes)}. Use cross_entropy."
            )
        return Classes(asked, classes)

    @property
    def classes_by_target(self) -> list[Array]:
        """Empty unless there are several targets, each with classes of its own."""
        return []

    @property
    def outputs(self) -> int:
        return len(self.classes) if self.multilabel or self.loss.link == "softmax" else 1

    @property
    def meaning(self) -> str:
        if self.multilabel:
            return f"{len(self.classes):,} labels, each 0 or 1"
        return f"{len(self.classes):,} classes ({quoted(list(map(str, self.classes)), 6)})"

    def encode(
        self, y: ArrayLike, locate: Callable[[int], str] = "row {}".format, *, allow_new: bool = False
    ) -> Array:
        """A column of class indices, or the columns of labels. With `allow_new`, another class is -1."""
        labels = as_labels(y)
        if not self.multilabel:
            if labels.ndim != 1 and labels.shape[1:] != (1,):
                raise ValueError(f"The target must be one label a row; its shape is {labels.shape}.")
            return match_labels(labels, self.classes, locate=locate, allow_new=allow_new)[:, None]
        gaps = gaps_in(labels)
        filled = checks.as_matrix("The target", np.where(gaps, 0, labels) if gaps.any() else labels)
        require_columns(filled, self.outputs)
        require_usable_gaps(gaps, self.loss)
        if (other := (filled != 0) & (filled != 1)).any():
            place = checks.position(filled.shape, other.argmax())
            raise ValueError(
                f"A target of several columns must hold 0 or 1; it has {filled[other][0]} at {place}."
            )
        return np.where(gaps, np.nan, filled) if gaps.any() else filled.astype(np.int64)

    def scale(self, target: Array) -> Array:
        return target

    def training_target(self, target: Array, constant: Array) -> Array:
        return target

    def training_loss(self, label_smoothing: float) -> losses.Loss:
        return self.loss.smoothed(label_smoothing)

    @property
    def validation_loss(self) -> losses.Loss:
        return self.loss.unsmoothed()

    def strata(self, target: Array) -> Array:
        return np.asarray(np.nansum(target, axis=1))

    def best_constant(self, target: Array, weights: Array | None) -> Array:
        """The raw output that gives each class its share of the rows, and half a row more."""
        if self.loss.link == "softmax":
            logs = np.log(np.bincount(target[:, 0], weights, self.outputs) + 0.5)
            return np.asarray(logs - logs.mean())
        shares = np.full(self.outputs, 0.5)
        for column, rows, row_weights in known_rows(target, weights):
            positives = np.average(target[rows, column], weights=row_weights) * len(rows)
            shares[column] = (positives + 0.5) / (len(rows) + 1)
        return np.asarray(np.log(shares / (1 - shares)))

    def decode(self, raw: Array) -> Array:
        """Each class's probability."""
        if self.outputs == 1:
            raw = np.hstack([-raw, raw])  # 1 − p would round a small probability to 0.
        return self.loss.predict(raw)

    def decide(self, prediction: Array) -> Array:
        """The encoded target that the probabilities favour."""
        return (prediction >= 0.5).astype(np.int64) if self.multilabel else prediction.argmax(axis=1)[:, None]

    def point(self, prediction: Array) -> Array:
        """The labels."""
        decided = self.decide(prediction)
        return decided if self.multilabel else pick_labels(self.classes, decided[:, 0])

    def judge(self, raw: Array, target: Array) -> tuple[Array, Array]:
        """For each row and each of several targets: whether it is right, and its cross-entropy or NaN."""
        against_truth = np.where(target == 1, -raw, raw)
        surprise = np.where(np.isnan(target), np.nan, np.logaddexp(0, against_truth))
        return self.decide(self.decode(raw)) == target, surprise

    def class_names(self, target_names: Sequence[str] = ()) -> list[str]:
        """A name for each column of probabilities."""
        return (
            list(target_names) if self.multilabel and target_names else list(map(str, self.classes.tolist()))
        )

    def details(self, prediction: Array, target_names: Sequence[str] = ()) -> dict[str, Array]:
        """Named columns: the predictions, and then each class's probability."""
        points = self.point(prediction)
        columns = by_target("prediction", points if self.multilabel else points[:, None], target_names)
        return columns | by_target("probability", prediction, self.class_names(target_names))

    def to_json(self) -> dict[str, Any]:
        dtype = "str" if self.classes.dtype.kind == "U" else self.classes.dtype.name
        described = {"classes": self.classes.tolist(), "dtype": dtype, "multilabel": self.multilabel}
        return {"loss": self.loss.to_json(), **described}


@dataclasses.dataclass(frozen=True, eq=False)
class ClassesByTarget(Classes):
    """Several targets, such as two ratings, each with one of its own classes a row.

    The networks learn every class as a label, and each target's probabilities are then scaled to sum to 1.
    `classes` lists one target's after another's, and `counts` says how many each has.
    """

    counts: tuple[int, ...] = ()

    @property
    def parts(self) -> list[slice]:
        """Each target's columns."""
        return list(itertools.starmap(slice, itertools.pairwise([0, *itertools.accumulate(self.counts)])))

    @property
    def classes_by_target(self) -> list[Array]:
        return [self.classes[part] for part in self.parts]

    @property
    def meaning(self) -> str:
        return f"{len(self.counts):,} targets, with {', '.join(map(str, self.counts))} classes"

    def encode(
        self, y: ArrayLike, locate: Callable[[int], str] = "row {}".format, *, allow_new: bool = False
    ) -> Array:
        """Each target one-hot: all NaN for a gap and, with `allow_new`, all 0 for another class."""
        labels = as_labels(y)
        require_columns(labels, len(self.counts))
        gaps = gaps_in(labels)
        require_usable_gaps(gaps, self.loss)
        target = np.empty((len(labels), self.outputs), np.float32)
        for column, gap, part in zip(labels.T, gaps.T, self.parts, strict=True):
            classes = self.classes[part]
            filled = np.where(gap, classes[:1], column) if gap.any() else column
            indices = match_labels(filled, classes, locate=locate, allow_new=allow_new)
            target[:, part] = indices[:, None] == np.arange(len(classes))
            target[gap, part] = np.nan
        return target

    def strata(self, target: Array) -> Array:
        return np.asarray(target[:, self.parts[0]].argmax(axis=1))

    def decode(self, raw: Array) -> Array:
        log_probabilities = -np.logaddexp(0, -raw)
        return np.hstack([losses.softmax(log_probabilities[:, part]) for part in self.parts])

    def _favoured(self, prediction: Array) -> Array:
        """For each row and target, the column of the most probable class."""
        return np.column_stack([part.start + prediction[:, part].argmax(axis=1) for part in self.parts])

    def decide(self, prediction: Array) -> Array:
        decided = np.zeros(prediction.shape, np.int64)
        np.put_along_axis(decided, self._favoured(prediction), 1, axis=1)
        return decided

    def point(self, prediction: Array) -> Array:
        return pick_labels(self.classes, self._favoured(prediction))

    def judge(self, raw: Array, target: Array) -> tuple[Array, Array]:
        prediction = self.decode(raw)
        right = np.take_along_axis(target, self._favoured(prediction), axis=1) == 1
        surprises = -np.log(np.maximum(prediction, np.finfo(float).tiny)) * target
        return right, np.add.reduceat(surprises, [part.start for part in self.parts], axis=1)

    def class_names(self, target_names: Sequence[str] = ()) -> list[str]:
        named = zip(target_names or range(len(self.counts)), self.classes_by_target, strict=True)
        return [f"{name}_{label}" for name, classes in named for label in classes.tolist()]

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"counts": list(self.counts)}


def _learn_several(labels: Array, loss: losses.Loss) -> Classes:
    if loss.link == "softmax":
        raise ValueError("A target of several columns needs binary_cross_entropy.")
    known = [column[~gap] for column, gap in zip(labels.T, gaps_in(labels).T, strict=True)]
    require_each_target([len(column) for column in known])
    if all(((column == 0) | (column == 1)).all() for column in known):
        return Classes(loss, np.arange(len(known)), multilabel=True)
    each = [distinct_labels(column, f"Column {at} of the target") for at, column in enumerate(known)]
    is_alike = len({classes.dtype.kind for classes in each}) == 1
    classes = np.concatenate(each, dtype=None if is_alike else object)
    if classes.dtype.kind == "f" and (classes % 1 == 0).all() and np.abs(classes).max() < 2**53:
        classes = classes.astype(np.int64)  # Gaps and files turn a rating of 4 into 4.0.
    if len(classes) > _MOST_CLASSES_OF_SEVERAL_TARGETS:
        raise ValueError(
            f"The targets have {len(classes):,} classes in all, and the limit for several targets is "
            f"{_MOST_CLASSES_OF_SEVERAL_TARGETS:,}. If they are amounts, predict them as values."
        )
    return ClassesByTarget(loss, classes, True, tuple(map(len, each)))
