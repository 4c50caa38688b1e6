"""A loss that the user writes in NumPy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._jit.program import NULL
from thalweg.losses.base import Loss
from thalweg.losses.links import LINKS
from thalweg.losses.scaling import UNSCALED, TargetScaling


@dataclass(frozen=True)
class Custom(Loss):
    """A loss written in NumPy.

    Weights and the mean over rows are applied afterwards. Training with it runs on one thread.

    Parameters
    ----------
    function : callable or None
        `function(raw, target)` takes two matrices. It returns each row's loss, of shape (rows,), and the
        gradient of that, in the shape of `raw`. A model file holds no code, so a loaded model has None.
    link : {"identity", "logistic", "exp", "softmax"}, default "identity"
        What turns raw outputs into predictions. The function sees them before it.

    Examples
    --------
    >>> from thalweg import losses
    >>> def quartic(raw, target):
    ...     return ((raw - target) ** 4).sum(axis=1), 4 * (raw - target) ** 3
    >>> losses.Custom(quartic).value_and_gradient([[2.0]], [[0.0]])
    (16.0, array([[32.]]))
    """

    name = "custom"
    sums_outputs = True
    is_compiled = False
    function: Callable[[Array, Array], tuple[Array, Array]] | None
    link: str = field(default="identity", kw_only=True)  # type: ignore[misc]

    def __post_init__(self) -> None:
        if self.function is not None and not callable(self.function):
            raise TypeError(f"A custom loss needs a function of (raw, target); got {self.function!r}.")
        checks.choose("link", self.link, LINKS)

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "link": self.link}

    @property
    def predicts_values(self) -> bool:
        """With any link: a logistic one suits shares as well as classes."""
        return True

    def learn_scaling(self, values: Array) -> TargetScaling:
        """The function sees the targets as they were given."""
        return UNSCALED

    def skipping_gaps(self) -> Self:
        """The function sums over a row's targets, so one of them cannot be left out."""
        return self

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
            values = np.where(weights, values.ravel(), 0)
            slopes = np.where(weights[:, None], slopes, 0)
        if gradient is not NULL:
            gradient[...] = slopes * (scale * weights[:, None])
        return float((values.ravel() * weights).sum(dtype=float))
