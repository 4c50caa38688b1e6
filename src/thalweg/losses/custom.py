"""A loss that the user writes in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._jit.program import NULL
from thalweg.losses.base import Loss
from thalweg.losses.links import LINKS


@dataclass(frozen=True)
class Custom(Loss):
    """`function(raw, target)` takes two matrices and returns each row's loss and its gradient.

    The losses have shape (rows,) and the gradient has the shape of `raw`. Weights and the mean over
    rows are applied afterwards. A model file holds no code, so `function` is None in a loaded model.
    """

    name = "custom"
    sums_outputs = True
    function: Callable[[Array, Array], tuple[Array, Array]] | None
    link: str = field(default="identity", kw_only=True)  # type: ignore[misc]

    def __post_init__(self) -> None:
        if self.function is not None and not callable(self.function):
            raise TypeError(f"A custom loss needs a function of (raw, target); got {self.function!r}.")
        checks.choose("link", self.link, LINKS)

    def shape_target(self, target: Array, outputs: int) -> Array:
        return target

    def score(self, raw: Array, target: Array, weights: Any, gradient: Any, scale: float) -> float:
        if self.function is None:
            raise ValueError(
                "Model files hold no code: set `objective = Custom(function)` on this model again."
            )
        values, slopes = map(np.asarray, self.function(raw.copy(), target.copy()))
        if values.shape not in [(len(raw),), (len(raw), 1)] or slopes.shape != raw.shape:
            raise ValueError(
                f"A custom loss must return values of shape ({len(raw)},) and a gradient of shape "
                f"{raw.shape}; it returned {values.shape} and {slopes.shape}."
            )
        if weights is NULL:
            weights = np.ones(len(raw))
        elif not weights.all():  # Zero weight silences even an infinite value.
            values, slopes = np.where(weights, values.ravel(), 0), np.where(weights[:, None], slopes, 0)
        if gradient is not NULL:
            gradient[...] = slopes * (scale * weights[:, None])
        return float((values.ravel() * weights).sum(dtype=float))
