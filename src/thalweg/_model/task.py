"""What is predicted: how targets become a network's, and its raw outputs become predictions."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from thalweg import losses
from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg.losses.scaling import Scaling, unscaled
from thalweg.tables.table import quoted
from thalweg.tables.target import match_labels

MOST_CLASSES = 10_000


def is_for_classes(loss: losses.Loss) -> bool:
    return loss.predicts_classes


def within_reach(loss: losses.Loss, scaled: Array, constant: Array) -> Array:
    return loss.draw_within_reach(scaled, constant)


def _by_target(prefix: str, columns: Array, target_names: Sequence[str]) -> dict[str, Array]:
    """Name each column of a matrix, after its target if there are several."""
    if columns.shape[1] == 1:
        return {prefix: columns[:, 0]}
    names = target_names or range(columns.shape[1])
    return {f"{prefix}_{name}": column for name, column in zip(names, columns.T, strict=True)}


@dataclasses.dataclass(frozen=True, eq=False)
class Classes:
    """One class a row or, if `multilabel`, a column of 0 and 1 for each class."""

    loss: losses.Loss
    classes: Array
    multilabel: bool = False

    @classmethod
    def learn(cls, y: ArrayLike, loss: str | losses.Loss | None) -> Self:
        labels = np.asarray(y)
        asked = None if loss is None else losses.get(loss)
        if asked and not asked.predicts_classes:
            raise ValueError(f"The loss {asked.name} predicts values. For classes, use a cross-entropy.")
        multilabel = labels.ndim == 2 and labels.shape[1] > 1
        classes = np.arange(labels.shape[1]) if multilabel else _distinct_labels(labels)
        if asked is None:
            asked = losses.BinaryCrossEntropy() if multilabel or len(classes) == 2 else losses.CrossEntropy()
        if multilabel and asked.link == "softmax":
            raise ValueError("A target with a column for each label needs binary_cross_entropy.")
        if not multilabel and asked.link == "logistic" and len(classes) > 2:
            raise ValueError(
                f"{asked.name} needs two classes, and there are {len(classes)}. Use cross_entropy."
            )
        return cls(asked, classes, multilabel)

    @property
    def outputs(self) -> int:
        return len(self.classes) if self.multilabel or self.loss.link == "softmax" else 1

    @property
    def meaning(self) -> str:
        if self.multilabel:
            return f"{len(self.classes):,} labels, each 0 or 1"
        return f"{len(self.classes):,} classes ({quoted(list(map(str, self.classes)), 6)})"

    def encode(self, y: ArrayLike, locate: Callable[[int], str] = "row {}".format) -> Array:
        """A column of class indices, or the columns of labels."""
        if not self.multilabel:
            if np.ndim(y) != 1 and np.shape(y)[1:] != (1,):
                raise ValueError(f"The target must be one label a row; its shape is {np.shape(y)}.")
            return match_labels(y, self.classes, locate=locate)[:, None]
        target = losses.MSE().shape_target(checks.as_matrix("The target", y), self.outputs)
        if (other := (target != 0) & (target != 1)).any():
            place = checks.position(target.shape, other.argmax())
            raise ValueError(
                f"A target of several columns must hold 0 or 1; it has {target[other][0]} at {place}."
            )
        return target.astype(np.int64)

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
        return np.asarray(target.sum(axis=1))

    def best_constant(self, target: Array, weights: Array | None) -> Array:
        """The raw output that gives each class its share of the rows, and half a row more."""
        if self.loss.link == "softmax":
            logs = np.log(np.bincount(target[:, 0], weights, self.outputs) + 0.5)
            return np.asarray(logs - logs.mean())
        share = (np.average(target, axis=0, weights=weights) * len(target) + 0.5) / (len(target) + 1)
        return np.asarray(np.log(share / (1 - share)))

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
        return decided if self.multilabel else self.classes[decided[:, 0]]

    def details(self, prediction: Array, target_names: Sequence[str] = ()) -> dict[str, Array]:
        """Named columns: the predictions, and then each class's probability."""
        columns = _by_target("prediction", self.point(prediction).reshape(len(prediction), -1), target_names)
        class_names = target_names if self.multilabel else self.classes.tolist()
        return columns | _by_target("probability", prediction, class_names)

    def to_json(self) -> dict[str, Any]:
        dtype = "str" if self.classes.dtype.kind == "U" else self.classes.dtype.name
        described = {"classes": self.classes.tolist(), "dtype": dtype, "multilabel": self.multilabel}
        return {"loss": self.loss.to_json(), **described}


def _distinct_labels(labels: Array) -> Array:
    if labels.ndim != 1 and labels.shape[1:] != (1,):
        raise ValueError(
            f"The target must be one label a row, or columns of 0 and 1; its shape is {labels.shape}."
        )
    if labels.dtype.kind not in "biufUO":
        raise ValueError(f"Labels must be words, numbers or booleans, not {labels.dtype.name}.")
    if labels.dtype.kind == "O":
        found = dict.fromkeys(labels.ravel().tolist())
        if absent := [
            label
            for label in found
            if not isinstance(label, str | int | float | np.generic) or label != label
        ]:
            row = next(row for row, label in enumerate(labels.flat) if label is absent[0])
            raise ValueError(
                f"The target is missing at row {row} ({absent[0]!r}). Fill it in or drop the row."
            )
        if len({isinstance(label, str) for label in found}) > 1:
            raise ValueError(f"The target mixes words and numbers: {list(found)[:8]}.")
        classes = np.array(sorted(found), object if isinstance(labels.flat[0], str) else None)
    else:
        if labels.dtype.kind == "f":
            checks.require_within("The target", labels, checks.FLOAT64)
        classes = np.unique(labels)
    if len(classes) < 2:
        raise ValueError(f"The target has only one class, {classes.tolist()[0]!r}; at least two are needed.")
    if len(classes) > MOST_CLASSES:
        raise ValueError(f"The target has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}.")
    if len(set(match_labels(classes, classes))) < len(classes):
        raise ValueError(
            f"The target spells one class in two ways, such as 1 and 1.0, among {classes.tolist()[:12]}."
        )
    return classes


@dataclasses.dataclass(frozen=True, eq=False)
class Values:
    """One or more numbers a row. The networks learn them less `centre`, over `spread`."""

    loss: losses.Loss
    centre: Array
    spread: Array
    least: Array
    most: Array
    """Predictions stay within the range of the training targets."""
    flat: bool
    """The target came as a vector, not a matrix."""

    @classmethod
    def learn(cls, y: ArrayLike, loss: str | losses.Loss | None) -> Self:
        asked = losses.get(loss or "mse")
        if not asked.predicts_values:
            raise ValueError(
                f"The loss {asked.name} predicts classes. For values, use a loss such as mse or mae."
            )
        target = checks.as_matrix("The target", y).astype(float, copy=False)
        asked.check_target(target, target.shape[1], checks.FLOAT64, "The target")
        centre, spread, least, most = asked.learn_scaling(target)
        return cls(asked, centre, np.where(spread > 0, spread, 1), least, most, np.ndim(y) == 1)

    @property
    def levels(self) -> tuple[float, ...]:
        """The quantiles predicted, if any."""
        return self.loss.quantile_levels

    @property
    def outputs(self) -> int:
        return len(self.centre) * self.loss.outputs_per_target

    @property
    def meaning(self) -> str:
        return self.loss.meaning

    def encode(self, y: ArrayLike, locate: Callable[[int], str] = "row {}".format) -> Array:
        target = losses.MSE().shape_target(checks.as_matrix("The target", y), len(self.centre))
        self.loss.check_target(target, target.shape[1], checks.FLOAT64, "The target")
        return target.astype(float, copy=False)

    def scale(self, target: Array) -> Array:
        return np.asarray((target - self.centre) / self.spread)

    def training_target(self, target: Array, constant: Array) -> Array:
        """What the networks learn: the target scaled, and drawn within reach of the best `constant`."""
        return self.loss.draw_within_reach(self.scale(target), constant)

    def training_loss(self, label_smoothing: float) -> losses.Loss:
        return self.loss

    @property
    def validation_loss(self) -> losses.Loss:
        return self.loss

    def strata(self, target: Array) -> Array:
        return target[:, 0]

    def best_constant(self, target: Array, weights: Array | None) -> Array:
        """The raw output that suits the scaled targets best, roughly."""
        return self.loss.best_constant(target, weights)

    def decode(self, raw: Array) -> Array:
        """Shape (rows, targets), or (rows, targets, details) if the loss has several outputs a target."""
        return self.loss.decode(raw, Scaling(self.centre, self.spread, self.least, self.most))

    def decide(self, prediction: Array) -> Array:
        """One value for each target: of several quantiles, the median."""
        return prediction @ self.loss.point_shares if self.loss.detail_names else prediction

    def point(self, prediction: Array) -> Array:
        """The values, shaped as the target was."""
        return self.decide(prediction)[:, 0] if self.flat else self.decide(prediction)

    def details(self, prediction: Array, target_names: Sequence[str] = ()) -> dict[str, Array]:
        """Named columns: the predictions, and then each target's further outputs, such as quantiles."""
        columns = _by_target("prediction", self.decide(prediction), target_names)
        endings = [name.removeprefix("prediction") for name in columns]
        for target, ending in enumerate(endings):
            for output, name in enumerate(self.loss.detail_names):
                columns[name + ending] = prediction[:, target, output]
        return columns

    def to_json(self) -> dict[str, Any]:
        ranges = {name: getattr(self, name).tolist() for name in ("centre", "spread", "least", "most")}
        return {"loss": self.loss.to_json(), "flat": self.flat, **ranges}


Task = Classes | Values


def task_of_network(loss: losses.Loss, outputs: int) -> Task:
    """What a bare network predicts: classes by their indices, or values with no scaling."""
    if loss.predicts_classes:
        return Classes(loss, np.arange(max(2, outputs)), loss.link == "logistic" and outputs > 1)
    targets = outputs // loss.outputs_per_target
    return Values(loss, *unscaled(targets), flat=targets == 1)


def task_from_json(described: dict[str, Any]) -> Task:
    loss = losses.from_json(described["loss"])
    if "classes" in described:
        dtype = np.dtype(described["dtype"])
        if dtype.kind not in "biufUO" or dtype.itemsize > 8 or np.ndim(described["classes"]) != 1:
            raise ValueError("the classes are not a list of labels")
        return Classes(loss, np.array(described["classes"], dtype), bool(described["multilabel"]))
    centre, spread, least, most = np.array(
        [described[name] for name in ("centre", "spread", "least", "most")], float
    ).reshape(4, -1)
    return Values(loss, centre, spread, least, most, bool(described["flat"]))
