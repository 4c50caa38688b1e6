"""What every loss object does: check its arguments, and give its value and gradient."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from thalweg._base import checks
from thalweg._base.checks import FLOAT32, FLOAT64, Array
from thalweg._jit.program import NULL
from thalweg.losses.arrays import PROGRAM
from thalweg.losses.links import LINKS
from thalweg.losses.scoring import LossSettings


@dataclasses.dataclass(frozen=True)
class Loss:
    """A loss as a function of the raw output, before the link."""

    name: ClassVar[str]
    link: ClassVar[str] = "identity"
    code: ClassVar[int]
    formula: ClassVar[Callable[..., Any]]
    sums_outputs: ClassVar[bool] = False
    """A row's loss is the sum over its outputs, not their mean."""
    is_robust: ClassVar[bool] = False
    """Far from the target, its slope no longer grows."""
    raw_bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    target_bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)

    def __init_subclass__(cls) -> None:
        # The cached machine code would run another formula in its place.
        if "formula" in vars(cls) and not cls.__module__.startswith("thalweg."):
            raise TypeError("Only built-in losses are compiled. Write your own with losses.Custom.")

    def value(self, raw: ArrayLike, target: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
        """The weighted mean of the rows' losses."""
        return self._evaluate(raw, target, sample_weight, False)[0]

    __call__ = value

    def value_and_gradient(
        self, raw: ArrayLike, target: ArrayLike, *, sample_weight: ArrayLike | None = None
    ) -> tuple[float, Array]:
        """The value and, shaped like `raw`, its derivative with respect to `raw`."""
        value, gradient = self._evaluate(raw, target, sample_weight, True)
        return value, gradient.reshape(np.shape(raw))

    def predict(self, raw: ArrayLike) -> Array:
        """Apply the link."""
        return self.arrange(apply_link(self.link, raw))

    def arrange(self, prediction: Array) -> Array:
        """A last step after the link."""
        return prediction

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
        rule = f"{self.name} needs targets " + (
            f"from {low} to {high}" if high < math.inf else f"of at least {low}"
        )
        checks.require_within(name, target, dtype, self.target_bounds, rule)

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
        given, target = target, self.as_target(target, rows, outputs)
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
        (rows, outputs), dtype = raw.shape, raw.dtype
        summed: float = PROGRAM[dtype].score_arrays(
            settings_for(self, outputs, dtype),
            raw,
            target,
            weights,
            gradient,
            rows,
            outputs,
            target.shape[1],
            scale,
        )
        return summed


_PROBABILITY_RULE = "probabilities lie from 0 to 1 (for raw outputs, pass from_logits=True)"


@functools.lru_cache(maxsize=256)
def settings_for(loss: Loss, outputs: int, dtype: np.dtype[Any]) -> LossSettings:
    largest = float(np.finfo(dtype).max)
    bounds = np.clip([*loss.raw_bounds, *loss.target_bounds], -largest, largest)
    rule = LossSettings(code=loss.code, least_raw=bounds[0], most_raw=bounds[1])
    rule.set(least_target=bounds[2], most_target=bounds[3])
    setting = loss.setting(outputs)
    if isinstance(setting, np.ndarray):
        return rule.set(setting_by_column=setting.astype(dtype))
    return rule.set(setting=setting)


def apply_link(link: str, raw: ArrayLike) -> Array:
    """The link of each value, or of each run along the last axis for softmax."""
    given = checks.as_numbers("z", raw)
    if not given.ndim or not given.shape[-1]:
        raise ValueError(f"z needs at least one value along its last axis; its shape is {given.shape}.")
    dtype, columns = FLOAT32 if given.dtype == FLOAT32 else FLOAT64, given.shape[-1]
    prediction = np.empty(given.shape, dtype)
    ready = checks.for_kernel(given, dtype)
    if not PROGRAM[dtype].link_arrays(LINKS[link], ready, prediction, given.size // columns, columns):
        checks.require_within("z", given, dtype)
    return prediction
