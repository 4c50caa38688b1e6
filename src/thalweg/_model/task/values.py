"""Values: one or more numbers a row."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from thalweg import losses
from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._model.task.columns import by_target, require_columns, require_each_target, require_usable_gaps
from thalweg._model.task.labels import gaps_in
from thalweg.losses.scaling import Scaling, known_rows, side_by_side


def _as_values(y: ArrayLike, loss: losses.Loss) -> Array:
    """A matrix of floats that the loss allows, with NaN in the gaps of several targets."""
    if np.ndim(y) == 2 and (cells := np.asarray(y)).dtype.kind == "O":
        y = np.where(gaps_in(cells), np.nan, cells)  # pandas' NA is no float.
    target = checks.as_matrix("The target", y).astype(float, copy=False)
    if target.shape[1] > 1:
        loss = loss.skipping_gaps()
        require_usable_gaps(np.isnan(target), loss)
    loss.check_target(target, target.shape[1], checks.FLOAT64, "The target")
    return target


@dataclasses.dataclass(frozen=True, eq=False)
class Values:
    """One or more numbers a row. The networks learn them less `centre`, over `spread`.

    Several targets may have gaps, as NaN. Each then learns from the rows that have it.
    """

    loss: losses.Loss
    centre: Array
    spread: Array
    least: Array
    most: Array
    """Predictions stay within these bounds, which leave room for a trend but stop wild outputs."""
    flat: bool
    """The target came as a vector, not a matrix."""

    def __post_init__(self) -> None:
        if len(self.centre) > 1:
            object.__setattr__(self, "loss", self.loss.skipping_gaps())

    @classmethod
    def learn(cls, y: ArrayLike, loss: str | losses.Loss | None) -> Self:
        asked = losses.get(loss or "mse")
        if not asked.predicts_values:
            raise ValueError(
                f"The loss {asked.name} predicts classes. For values, use a loss such as mse or mae."
            )
        known = [column[~np.isnan(column)] for column in _as_values(y, asked).T]
        require_each_target([len(column) for column in known])
        scaling = side_by_side([asked.learn_scaling(column) for column in known])
        return cls(asked, *scaling, flat=np.ndim(y) == 1)

    @property
    def scaling(self) -> Scaling:
        return Scaling(self.centre, self.spread, self.least, self.most)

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

    def encode(
        self, y: ArrayLike, locate: Callable[[int], str] = "row {}".format, *, allow_new: bool = False
    ) -> Array:
        """The matrix of values. Any value is allowed, so `allow_new` changes nothing."""
        target = _as_values(y, self.loss)
        require_columns(target, len(self.centre))
        return target

    def scale(self, target: Array) -> Array:
        return np.asarray((target - self.centre) / self.spread)

    def training_target(self, target: Array, constant: Array) -> Array:
        """What the networks learn: the target scaled, and drawn within reach of the best `constant`."""
        return self.loss.draw_within_reach(self.scale(target), constant)

    def training_loss(self, label_smoothing: float) -> losses.Loss:
        return self.loss.steadied()

    @property
    def validation_loss(self) -> losses.Loss:
        return self.loss

    def strata(self, target: Array) -> Array:
        """The target with the most gaps, so that every fold gets some of it. Gaps join its largest."""
        gaps = np.isnan(target)
        rarest = gaps.sum(axis=0).argmax()
        values, is_gap = target[:, rarest], gaps[:, rarest]
        return np.where(is_gap, values[~is_gap].max(initial=0), values)

    def best_constant(self, target: Array, weights: Array | None) -> Array:
        """The raw output that suits the scaled targets best, roughly."""
        constant = np.zeros((len(self.centre), self.loss.outputs_per_target))
        for column, rows, row_weights in known_rows(target, weights):
            constant[column] = self.loss.best_constant(target[rows, column], row_weights)
        return constant.ravel()

    def decode(self, raw: Array) -> Array:
        """Shape (rows, targets), or (rows, targets, details) if the loss has several outputs a target."""
        return self.loss.decode(raw, self.scaling)

    def decide(self, prediction: Array) -> Array:
        """One value for each target: of several quantiles, the median."""
        return prediction @ self.loss.point_shares if self.loss.detail_names else prediction

    def point(self, prediction: Array) -> Array:
        """The values, shaped as the target was."""
        return self.decide(prediction)[:, 0] if self.flat else self.decide(prediction)

    def spread_of(self, prediction: Array) -> Array:
        """The standard deviations, shaped as the target was."""
        if not self.loss.predicts_spread:
            raise ValueError(
                f"This model predicts no spread. Fit it with loss='gaussian', not {self.loss.name}."
            )
        return prediction[:, 0, 1] if self.flat else prediction[..., 1]

    def details(self, prediction: Array, target_names: Sequence[str] = ()) -> dict[str, Array]:
        """Named columns: the predictions, and then each target's further outputs, such as quantiles."""
        columns = by_target("prediction", self.decide(prediction), target_names)
        endings = [name.removeprefix("prediction") for name in columns]
        for target, ending in enumerate(endings):
            for output, name in enumerate(self.loss.detail_names):
                columns[name + ending] = prediction[:, target, output]
        return columns

    def to_json(self) -> dict[str, Any]:
        ranges = {name: getattr(self, name).tolist() for name in ("centre", "spread", "least", "most")}
        return {"loss": self.loss.to_json(), "flat": self.flat, **ranges}
