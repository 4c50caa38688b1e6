"""From the `precision` that a user asks for to the arithmetic of training's products on this CPU."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from thalweg._base import checks
from thalweg._engine.data import Rows, SparseRows
from thalweg._jit import cpu
from thalweg._kernels import tile

_MIXED = ("int8", "bfloat16")
"""What "mixed" tries, quickest first."""

_SAMPLED_ROWS = 64
_LARGEST_TO_ROUND, _LARGE_SHARE = 16, 0.1  # A few outlying rows spoil only their own products.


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
        return ("float32", "mixed", *tile.FORMS[1:]) if dtype == checks.FLOAT32 else (dtype.name, "mixed")

    @property
    def arithmetic(self) -> str:
        """What the products really use. Nothing narrower keeps the accuracy of float64."""
        present = {"int8": tile.HAS_INT8, "bfloat16": cpu.HAS_BFLOAT16}
        wanted = _MIXED if self.name == "mixed" else (self.name,)
        usable = (name for name in wanted if name and present.get(name) and self.dtype == checks.FLOAT32)
        return next(usable, self.dtype.name)

    @property
    def form(self) -> int:
        """The arithmetic as kernels know it."""
        return tile.FORMS.index(self.arithmetic) if self.arithmetic in tile.FORMS else tile.FLOAT

    def suits(self, x: Rows) -> bool:
        """Whether to round products for these inputs. "mixed" does so only if they are of about unit size.

        Beside a large value, such as a year, rounding would wipe out what the other columns say.
        """
        if self.name != "mixed":
            return True
        rows = np.arange(0, len(x), len(x) // _SAMPLED_ROWS + 1)
        if isinstance(x, SparseRows):
            peaks = np.array(
                [np.abs(x.values[x.starts[row] : x.starts[row + 1]]).max(initial=0) for row in rows]
            )
        else:
            peaks = np.abs(x[rows]).max(axis=1)
        return bool(np.mean(peaks > _LARGEST_TO_ROUND) <= _LARGE_SHARE)
