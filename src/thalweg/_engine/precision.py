"""From the `precision` that a user asks for to the arithmetic of training's products on this CPU."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from thalweg._base import checks
from thalweg._jit import cpu


@dataclass(frozen=True)
class Precision:
    """A checked `precision` setting for parameters of `dtype`. None means the dtype itself."""

    name: str | None
    dtype: np.dtype[Any] = checks.FLOAT32

    def __post_init__(self) -> None:
        if self.name is not None:
            checks.choose(f"precision for {self.dtype}:", self.name, dict.fromkeys(self.choices(self.dtype)))

    @staticmethod
    def choices(dtype: np.dtype[Any] = checks.FLOAT32) -> tuple[str, ...]:
        return ("float32", "mixed", "bfloat16") if dtype == checks.FLOAT32 else (dtype.name, "mixed")

    @property
    def arithmetic(self) -> str:
        """What the products really use. Nothing narrower keeps the accuracy of float64."""
        may_round = self.name in ("mixed", "bfloat16") and self.dtype == checks.FLOAT32
        return "bfloat16" if may_round and cpu.HAS_BFLOAT16 else self.dtype.name
