"""What every loss object does: score raw outputs, and say how a model learns and predicts with it."""

from __future__ import annotations

import copy
import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from thalweg._base import checks
from thalweg._base.checks import FLOAT32, FLOAT64, Array
from thalweg._jit.program import NULL
from thalweg.losses import scaling
from thalweg.losses.arrays import PROGRAM
from thalweg.losses.links import LINKS, invert_link, link_slopes
from thalweg.losses.scaling import Scaling, TargetScaling
from thalweg.losses.scoring import LossSettings

_REACH = 1e12  # In spreads of the target. Networks do learn targets millions of spreads away.


@dataclasses.dataclass(frozen=True)
class Loss:
    """A loss as a function of the raw output, before the link.

    This is the base of every loss object. Calling one gives its `value`. To write a loss of your
    own, use `Custom`.

    Examples
    --------
    >>> from thalweg import losses
    >>> loss = losses.get("poisson")
    >>> isinstance(loss, losses.Loss), loss.name, loss.link
    (True, 'poisson', 'exp')
    """

    name: ClassVar[str]
    link: ClassVar[str] = "identity"
    code: ClassVar[int]
    formula: ClassVar[Callable[..., Any]]
    sums_outputs: ClassVar[bool] = False
    """A row's loss is the sum over its outputs, not their mean."""
    is_robust: ClassVar[bool] = False
    """Far from the target, its slope no longer grows."""
    is_compiled: ClassVar[bool] = True
    """Kernels compute it. Otherwise training calls `score` for each batch, on one thread."""
    finds_mean: ClassVar[bool] = False
    """It predicts a conditional mean or a probability, with one output for each target or class."""
    constant_name: ClassVar[str] = "the mean"
    """Its best constant prediction, in words."""
    predicts_spread: ClassVar[bool] = False
    """Each target's second output is the log of its standard deviation."""
    pools_members: ClassVar[bool] = False
    """An ensemble's raw output is more than a weighted sum, and comes from `pool`."""
    raw_bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    target_bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    skips_gaps = False  # Not a field: users do not set it, and files do not hold it.
    """A target of NaN adds nothing to the loss or its gradient, where otherwise it is an error."""

    def __init_subclass__(cls) -> None:
        # The cached machine code would run another formula in its place.
        if "formula" in vars(cls) and not cls.__module__.startswith("thalweg."):
            raise TypeError("Only built-in losses are compiled. Write your own with losses.Custom.")

    def value(self, raw: ArrayLike, target: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
        """Compute the weighted mean of the rows' losses.

        Parameters
        ----------
        raw : array-like of shape (rows,) or (rows, outputs)
            A network's outputs, before the link.
        target : array-like of shape (rows,) or (rows, targets)
            The true values or classes.
        sample_weight : array-like of shape (rows,), optional
            How much each row counts.

        Returns
        -------
        float
            The loss.

        Examples
        --------
        >>> from thalweg import losses
        >>> losses.MSE().value([1, 2], [1, 4])
        2.0
        """
        return self._evaluate(raw, target, sample_weight, False)[0]

    __call__ = value

    def value_and_gradient(
        self, raw: ArrayLike, target: ArrayLike, *, sample_weight: ArrayLike | None = None
    ) -> tuple[float, Array]:
        """Compute the loss and its gradient in one pass.

        Parameters
        ----------
        raw : array-like of shape (rows,) or (rows, outputs)
            A network's outputs, before the link.
        target : array-like of shape (rows,) or (rows, targets)
            The true values or classes.
        sample_weight : array-like of shape (rows,), optional
            How much each row counts.

        Returns
        -------
        value : float
            The loss.
        gradient : ndarray
            Its derivative with respect to `raw`, in the shape of `raw`.

        Examples
        --------
        >>> from thalweg import losses
        >>> losses.MSE().value_and_gradient([1, 2], [1, 4])
        (2.0, array([ 0., -2.]))
        """
        value, gradient = self._evaluate(raw, target, sample_weight, True)
        return value, gradient.reshape(np.shape(raw))

    def predict(self, raw: ArrayLike) -> Array:
        """Turn raw outputs into predictions.

        Parameters
        ----------
        raw : array-like
            A network's outputs, before the link. The last axis runs over one row's outputs.

        Returns
        -------
        ndarray
            The predictions, in the shape of `raw`.

        Examples
        --------
        >>> from thalweg import losses
        >>> losses.CrossEntropy().predict([[0.0, 0.0]])
        array([[0.5, 0.5]])
        """
        return self.arrange(apply_link(self.link, raw))

    def unlink(self, prediction: ArrayLike) -> Array:
        """Turn predictions into raw outputs that would give them.

        Parameters
        ----------
        prediction : array-like
            What `predict` gives.

        Returns
        -------
        ndarray
            The raw outputs, in float64. They are finite even for a probability of 0 or 1.

        Examples
        --------
        >>> from thalweg import losses
        >>> losses.BinaryCrossEntropy().unlink([0.5, 0.9]).round(3)
        array([0.   , 2.197])
        """
        return invert_link(self.link, checks.as_numbers("prediction", prediction).astype(float))

    def to_json(self) -> dict[str, Any]:
        """Describe the loss as a model file does.

        Returns
        -------
        dict
            The name and the settings, from which `from_json` makes the loss again.

        Examples
        --------
        >>> from thalweg import losses
        >>> losses.Huber(2).to_json()
        {'name': 'huber', 'delta': 2.0}
        """
        return {"name": self.name, **dataclasses.asdict(self)}

    def _changed(self, **fields: Any) -> Self:
        """Unlike `dataclasses.replace`, it reaches and keeps `skips_gaps`."""
        changed = copy.copy(self)
        vars(changed).update(fields)
        return changed

    # Scoring

    def arrange(self, prediction: Array) -> Array:
        """A last step after the link."""
        return prediction

    def pull_back(self, raw: Array, index: int) -> Array:
        """For a matrix: the slope of column `index` of `predict` with respect to each raw output."""
        return link_slopes(self.link, apply_link(self.link, raw), index)

    def setting(self, outputs: int) -> float | Array:
        """The third argument of the formula: one number, or one for each output."""
        return 0.0

    def check_outputs(self, outputs: int) -> None:
        """Refuse a number of outputs that this loss cannot score."""

    def classes_of(self, target: Array) -> Array | None:
        """Each row's class, if the targets have one."""
        return None

    def shape_target(self, target: Array, outputs: int) -> Array:
        """The target matrix as the kernel reads it."""
        if target.shape[1] != outputs:
            raise ValueError(f"The target has {target.shape[1]} columns, but there are {outputs} outputs.")
        return target

    def check_target(self, target: Array, outputs: int, dtype: np.dtype[Any], name: str = "target") -> None:
        low, high = self.target_bounds
        allowed = f"from {low} to {high}" if high < math.inf else f"of at least {low}"
        rule = f"{self.name} needs targets {allowed}"
        checks.require_within(name, self.without_gaps(target), dtype, self.target_bounds, rule)

    def without_gaps(self, target: Array) -> Array:
        """For checking the rest: any gaps that it skips hold a target that every loss allows."""
        return np.where(np.isnan(target), 1, target) if self.skips_gaps else target

    def as_target(self, target: ArrayLike, rows: int, outputs: int, name: str = "target") -> Array:
        matrix = checks.as_matrix(name, target)
        if len(matrix) != rows:
            raise ValueError(
                f"There are {rows} rows, but {name} has {len(matrix)}: its shape is {np.shape(target)}."
            )
        self.check_outputs(outputs)
        return self.shape_target(matrix, outputs)

    def _evaluate(
        self, raw: ArrayLike, target: ArrayLike, sample_weight: ArrayLike | None, with_gradient: bool
    ) -> tuple[float, Any]:
        raw = checks.as_matrix("prediction", raw)
        rows, outputs = raw.shape
        given = target
        target = self.as_target(given, rows, outputs)
        dtype = FLOAT32 if raw.dtype == FLOAT32 and target.dtype != FLOAT64 else FLOAT64
        weights = NULL if sample_weight is None else checks.as_weights(sample_weight, rows, dtype)
        gradient = np.empty(raw.shape, dtype) if with_gradient else NULL
        scale = 1 / (rows if self.sums_outputs else rows * outputs)
        summed = self.score(
            checks.for_kernel(raw, dtype), checks.for_kernel(target, dtype), weights, gradient, scale
        )
        if not math.isfinite(summed):
            checks.require_within("prediction", raw, dtype, self.raw_bounds, _PROBABILITY_RULE)
            self.check_target(target, outputs, dtype)
            if dtype == FLOAT32:  # The value may be too large only for float32.
                return self._evaluate(raw.astype(FLOAT64), given, sample_weight, with_gradient)
        return summed * scale, gradient

    def score(self, raw: Array, target: Array, weights: Any, gradient: Any, scale: float) -> float:
        """Σ weight·loss over arrays that are ready for a kernel; fills `gradient`, times `scale`."""
        rows, outputs = raw.shape
        settings = settings_for(self, outputs, raw.dtype)
        summed: float = PROGRAM[raw.dtype].score_arrays(
            settings, raw, target, weights, gradient, rows, outputs, target.shape[1], scale
        )
        return summed

    # Learning

    @property
    def predicts_classes(self) -> bool:
        """Its predictions are probabilities."""
        return self.link in ("softmax", "logistic")

    @property
    def predicts_values(self) -> bool:
        """A regressor can train with it."""
        return not self.predicts_classes

    @property
    def outputs_per_target(self) -> int:
        """For values. A target's outputs lie side by side."""
        return len(self.detail_names) or 1

    @property
    def learning_rate_factor(self) -> float:
        """The share of the usual learning rate that suits it. The exp link magnifies any overshoot."""
        return 0.25 if self.link == "exp" else 1.0

    def skipping_gaps(self) -> Self:
        """The loss with `skips_gaps`, if it can tell its targets apart."""
        return self._changed(skips_gaps=True)

    def smoothed(self, label_smoothing: float) -> Self:
        """The loss with this label smoothing, if it can have some and has none of its own."""
        return self

    def unsmoothed(self) -> Self:
        return self

    def steadied(self) -> Loss:
        """The form that an ensemble's members train with, on scaled values."""
        return self

    def learn_scaling(self, values: Array) -> TargetScaling:
        """For one target's values."""
        if self.link == "exp":
            return scaling.relative_scaling(values)
        return scaling.robust_scaling(values) if self.is_robust else scaling.standard_scaling(values)

    def best_constant(self, scaled_target: Array, weights: Array | None) -> Array:
        """The raw outputs that suit one target's values best, roughly."""
        if self.predicts_classes:  # A custom loss's values need not be probabilities.
            return np.zeros(1)
        mean = float(np.average(scaled_target, weights=weights))
        return np.array([math.log(max(mean, 1e-9)) if self.link == "exp" else mean])

    def draw_within_reach(self, scaled_target: Array, constant: Array) -> Array:
        """Draw fill values such as 1e20 in towards the best `constant`, which leaves a robust loss's slope.

        Their losses would drown all others even in float64, and no epoch would seem better than the first.
        """
        if not self.is_robust:
            return scaled_target
        return np.clip(scaled_target, constant.min() - _REACH, constant.max() + _REACH)

    def information_unit(self, value: float) -> float:
        """Where the mean loss is `value`, about how much of it makes one unit of log-likelihood."""
        return abs(value) or 1.0

    def offset_for(self, raw: Array, scaled_target: Array, weights: Array | None) -> Array | None:
        """The shift of each raw output that held-out rows call for, if training would not find it."""
        return None

    # Predicting values

    def pool(self, raw: Array, member_raws: Array, shares: Array) -> Array:
        """An ensemble's raw output, from the weighted sum of its members' (members, rows, outputs)."""
        return raw

    @property
    def quantile_levels(self) -> tuple[float, ...]:
        return ()

    @property
    def detail_names(self) -> tuple[str, ...]:
        """The names of a target's outputs, unless its one output is simply the prediction."""
        return ()

    @property
    def meaning(self) -> str:
        return "values"

    def output_scaling(self, scaling: Scaling) -> Scaling:
        """The targets' scaling, as it applies to each column of `predict`."""
        return Scaling(*(np.repeat(array, self.outputs_per_target) for array in scaling))

    def decode(self, raw: Array, scaling: Scaling) -> Array:
        """Predictions in the targets' units, of shape (rows, targets) or (rows, targets, details)."""
        centre, spread, least, most = self.output_scaling(scaling)
        with np.errstate(over="ignore"):  # The bounds take care of it.
            values: Array = np.minimum(np.maximum(self.predict(raw) * spread + centre, least), most)
        if not self.detail_names:
            return values
        return values.reshape(len(raw), len(scaling.centre), self.outputs_per_target)

    @property
    def point_shares(self) -> Array:
        """How much each of a target's outputs counts in its single predicted value."""
        return np.ones(1)

    def measures(self, prediction: Array, target: Array, weights: Array | None) -> dict[str, float]:
        """Scores of one target's decoded predictions, beyond those that every model of values has."""
        return {}


_PROBABILITY_RULE = "probabilities lie from 0 to 1 (for raw outputs, pass from_logits=True)"


def settings_for(loss: Loss, outputs: int, dtype: np.dtype[Any]) -> LossSettings:
    return _settings(loss, loss.skips_gaps, outputs, dtype)


@functools.lru_cache(maxsize=256)
def _settings(loss: Loss, skips_gaps: bool, outputs: int, dtype: np.dtype[Any]) -> LossSettings:
    largest = float(np.finfo(dtype).max)
    bounds = np.clip([*loss.raw_bounds, *loss.target_bounds], -largest, largest)
    rule = LossSettings(code=loss.code, least_raw=bounds[0], most_raw=bounds[1])
    rule.set(least_target=bounds[2], most_target=bounds[3], skips_gaps=skips_gaps)
    setting = loss.setting(outputs)
    if isinstance(setting, np.ndarray):
        return rule.set(setting_by_column=setting.astype(dtype))
    return rule.set(setting=setting)


def apply_link(link: str, raw: ArrayLike) -> Array:
    """The link of each value, or of each run along the last axis for softmax."""
    given = checks.as_numbers("z", raw)
    if not given.ndim or not given.shape[-1]:
        raise ValueError(f"z needs at least one value along its last axis; its shape is {given.shape}.")
    dtype = FLOAT32 if given.dtype == FLOAT32 else FLOAT64
    columns = given.shape[-1]
    prediction = np.empty(given.shape, dtype)
    ready = checks.for_kernel(given, dtype)
    if not PROGRAM[dtype].link_arrays(LINKS[link], ready, prediction, given.size // columns, columns):
        checks.require_within("z", given, dtype)
    return prediction
