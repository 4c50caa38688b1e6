"""Everything that training changes."""

from typing import Any

import numpy as np

from thalweg._base.checks import Array
from thalweg._engine.architecture import Architecture


class State:
    """Parameters, the optimiser's running means, and the counters that random choices follow from."""

    def __init__(self, architecture: Architecture, dtype: np.dtype[Any], seed: int) -> None:
        self.architecture, self.seed = architecture, seed
        self.parameters = architecture.allocate(dtype)
        self.moments: tuple[Array, Array] | None = None
        self.family = ""
        self.steps = self.epochs = 0

    def moments_for(self, family: str) -> tuple[Array, Array]:
        """The running means, which start afresh for another family of optimiser."""
        if self.moments is None or family != self.family:
            first, second = (self.architecture.allocate(self.parameters.dtype) for _ in range(2))
            self.moments, self.family, self.steps = (first, second), family, 0
        return self.moments

    def forget_optimizer(self) -> None:
        self.moments, self.family = None, ""

    def copy(self) -> "State":
        copy = State(self.architecture, self.parameters.dtype, self.seed)
        copy.take(self)
        return copy

    def take(self, other: "State") -> None:
        """Become equal to `other` in place, as kernels hold the buffers' addresses."""
        self.parameters[...] = other.parameters
        if other.moments is not None:
            for mine, theirs in zip(self.moments_for(other.family), other.moments, strict=True):
                mine[...] = theirs
        self.steps, self.epochs = other.steps, other.epochs

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """An unpickled or copied array lacks the padding after it that kernels read."""
        plain = object.__new__(State)
        vars(plain).update(fields)
        vars(self).update(vars(plain.copy()))
