"""What is predicted: how targets become a network's, and its raw outputs become predictions."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from thalweg import losses
from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._format import records
from thalweg.tables.target import match_labels

MOST_CLASSES = 10_000
_CLASS_LOSSES = (losses.CrossEntropy, losses.BinaryCrossEntropy)
_REACH = 1e12  # In spreads of the target. Networks do learn targets millions of spreads away.


def is_for_classes(loss: losses.Loss) -> bool:
    return loss.link in ("softmax", "logistic")


def within_reach(loss: losses.Loss, scaled: Array, constant: Array) -> Array:
    """Draw fill values such as 1e20 in towards the best `constant`, which leaves a robust loss's slope.

    Their losses would drown all others even in float64, and no epoch would seem better than the first.
    """
    return np.clip(scaled, constant.min() - _REACH, constant.max() + _REACH) if loss.is_robust else scaled


@dataclasses.dataclass(frozen=True, eq=False)
class Classes:
    """One class a row or, if `multilabel`, a column of 0 and 1 for each class."""

    loss: losses.Loss
    classes: Array
    multilabel: bool = False

    @classmethod
    def learn(cls, y: ArrayLike, loss: str | losses.Loss | None) -> Self:
        labels, asked = np.asarray(y), None if loss is None else losses.get(loss)
        if asked and not is_for_classes(asked):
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

    def training_loss(self, label_smoothing: float) -> losses.Loss:
        if isinstance(self.loss, _CLASS_LOSSES) and not self.loss.label_smoothing:
            return type(self.loss)(label_smoothing)
        return self.loss

    @property
    def validation_loss(self) -> losses.Loss:
        return type(self.loss)() if isinstance(self.loss, _CLASS_LOSSES) else self.loss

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

    def to_json(self) -> dict[str, Any]:
        dtype = "str" if self.classes.dtype.kind == "U" else self.classes.dtype.name
        described = {"classes": self.classes.tolist(), "dtype": dtype, "multilabel": self.multilabel}
        return {"loss": records.loss_to_json(self.loss), **described}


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
        if isinstance(asked, _CLASS_LOSSES):
            raise ValueError(
                f"The loss {asked.name} predicts classes. For values, use a loss such as mse or mae."
            )
        target = checks.as_matrix("The target", y).astype(float, copy=False)
        asked.check_target(target, target.shape[1], checks.FLOAT64, "The target")
        least, most = target.min(axis=0), target.max(axis=0)
        size = np.maximum(
            np.maximum(-least, most), 1e-300
        )  # Squares of the targets themselves might overflow.
        centre, spread = (target / size).mean(axis=0) * size, (target / size).std(axis=0) * size
        if asked.is_robust:  # Outliers must not set their scale.
            low, centre, high = np.quantile(target, [0.1, 0.5, 0.9], axis=0)
            spread = np.where(high > low, (high - low) / 2.56, spread)
        if asked.link == "exp":
            centre, spread = 0 * centre, centre
        if isinstance(asked, losses.Custom):  # Its function sees the targets as they were given.
            largest = np.full(len(size), np.finfo(float).max)
            centre, spread, least, most = 0 * size, 0 * size, -largest, largest
        return cls(asked, centre, np.where(spread > 0, spread, 1), least, most, np.ndim(y) == 1)

    @property
    def levels(self) -> tuple[float, ...]:
        """The quantiles predicted, if any."""
        return tuple(self.loss.levels) if isinstance(self.loss, losses.Quantile) else ()

    @property
    def outputs(self) -> int:
        return len(self.centre) * (len(self.levels) or 1)

    def encode(self, y: ArrayLike, locate: Callable[[int], str] = "row {}".format) -> Array:
        target = losses.MSE().shape_target(checks.as_matrix("The target", y), len(self.centre))
        self.loss.check_target(target, target.shape[1], checks.FLOAT64, "The target")
        return target.astype(float, copy=False)

    def scale(self, target: Array) -> Array:
        return np.asarray((target - self.centre) / self.spread)

    def training_loss(self, label_smoothing: float) -> losses.Loss:
        return self.loss

    @property
    def validation_loss(self) -> losses.Loss:
        return self.loss

    def strata(self, target: Array) -> Array:
        return target[:, 0]

    def best_constant(self, target: Array, weights: Array | None) -> Array:
        """The raw output that suits the scaled targets best, roughly."""
        levels = self.levels or ((0.5,) if isinstance(self.loss, losses.MAE | losses.Huber) else ())
        if levels:
            return np.quantile(target, levels, axis=0, weights=weights, method="inverted_cdf").T.ravel()
        mean = np.average(target, axis=0, weights=weights)
        return np.asarray(
            {"identity": mean, "exp": np.log(np.maximum(mean, 1e-9))}.get(self.loss.link, 0 * mean)
        )

    def decode(self, raw: Array) -> Array:
        """Shape (rows, targets), or (rows, targets, quantiles)."""
        scaled = self.loss.predict(raw).reshape(len(raw), len(self.centre), len(self.levels) or 1)
        values = scaled * self.spread[:, None] + self.centre[:, None]
        values = np.minimum(np.maximum(values, self.least[:, None]), self.most[:, None])
        return np.asarray(values if self.levels else values[..., 0])

    def decide(self, prediction: Array) -> Array:
        """One value for each target: of several quantiles, the median."""
        return prediction @ self.median_shares if self.levels else prediction

    @property
    def median_shares(self) -> Array:
        """The line between the quantiles on either side of the median, or else the nearest one."""
        place = np.interp(0.5, self.levels, range(len(self.levels)))
        return np.asarray(np.maximum(0, 1 - np.abs(np.arange(len(self.levels)) - place)))

    def point(self, prediction: Array) -> Array:
        """The values, shaped as the target was."""
        return self.decide(prediction)[:, 0] if self.flat else self.decide(prediction)

    def to_json(self) -> dict[str, Any]:
        ranges = {name: getattr(self, name).tolist() for name in ("centre", "spread", "least", "most")}
        return {"loss": records.loss_to_json(self.loss), "flat": self.flat, **ranges}


Task = Classes | Values


def task_from_json(described: dict[str, Any]) -> Task:
    loss = records.loss_from_json(described["loss"])
    if "classes" in described:
        dtype = np.dtype(described["dtype"])
        if dtype.kind not in "biufUO" or dtype.itemsize > 8 or np.ndim(described["classes"]) != 1:
            raise ValueError("the classes are not a list of labels")
        return Classes(loss, np.array(described["classes"], dtype), bool(described["multilabel"]))
    centre, spread, least, most = np.array(
        [described[name] for name in ("centre", "spread", "least", "most")], float
    ).reshape(4, -1)
    return Values(loss, centre, spread, least, most, bool(described["flat"]))
