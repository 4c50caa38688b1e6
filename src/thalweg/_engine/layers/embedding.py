"""The shape of the layer in front of a table's network: scales, curves and vectors for categories."""

import functools
from dataclasses import dataclass

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array

MOST_KNOTS = 1024
MOST_LEVELS = 2**24  # float32 holds codes exactly up to here.


@dataclass(frozen=True)
class Embedding:
    """A row of x is `direct` values, then `curves` positions from 0 to 1, then a code for each category.

    - A direct value is multiplied by a learned scale.
    - A position is looked up on `curve_width` learned curves, which run straight between `knots` evenly
      spaced points. A curve is a sum of ramps, so that a step of training moves it smoothly: `ramps`
      lists (how many share the range, their height), for each level of detail.
    - A code, from 0 to its category's entry in `levels`, picks `level_width` learned values.
    """

    direct: int
    curves: int = 0
    curve_width: int = 3
    knots: int = 25
    ramps: tuple[tuple[int, float], ...] = ((24, 1.0),)
    levels: tuple[int, ...] = ()
    level_width: int = 8

    def __post_init__(self) -> None:
        least = {"direct": 0, "curves": 0, "curve_width": 1, "knots": 2, "level_width": 1}
        settled: dict[str, object] = {
            name: checks.whole_number(name, getattr(self, name), low) for name, low in least.items()
        }
        settled["levels"] = tuple(checks.whole_number("levels", count) for count in self.levels)
        settled["ramps"] = tuple(
            (checks.whole_number("ramps", n), checks.number("ramps", h)) for n, h in self.ramps
        )
        vars(self).update(settled)
        if not 0 < sum(count for count, _ in self.ramps) <= MOST_KNOTS or self.knots > MOST_KNOTS:
            raise ValueError(f"An embedding has from 1 to {MOST_KNOTS} knots and ramps.")
        if max(self.levels, default=0) > MOST_LEVELS:
            raise ValueError(
                f"A category may have up to {MOST_LEVELS:,} levels; one has {max(self.levels):,}."
            )

    @property
    def inputs(self) -> int:
        return self.direct + self.curves + len(self.levels)

    @property
    def outputs(self) -> int:
        return self.direct + self.curves * self.curve_width + len(self.levels) * self.level_width

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {
            "scales": (self.direct,),
            "curves": (sum(count for count, _ in self.ramps), self.curves * self.curve_width),
            "levels": (sum(self.levels), self.level_width),
        }

    def basis(self) -> Array:
        """The height of each ramp (column) at each knot (row), less its mean."""
        return _basis(self.knots, self.ramps)


@functools.lru_cache(16)  # Each member lays several workspaces out, and members share a few designs.
def _basis(knots: int, ramps: tuple[tuple[int, float], ...]) -> Array:
    positions = np.linspace(0, 1, knots)[:, None]
    heights = np.hstack(
        [height * np.clip(positions * count - np.arange(count), 0, 1) for count, height in ramps]
    )
    heights -= heights.mean(axis=0)
    heights.flags.writeable = False
    return heights
