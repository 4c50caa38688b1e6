"""What the plots share: their look, their handling of users' text, and their checks."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from thalweg._base import checks, extras
from thalweg._base.checks import Array
from thalweg._base.markup import shorten

with extras.needed("report"):
    from matplotlib import dates
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

__all__ = ["Axes", "Figure", "MaxNLocator", "dates", "shorten"]

BLUE, ORANGE, GREY = "#2a6fb0", "#d9730d", "#7b8590"
CURVE_COLOURS = (BLUE, ORANGE, "#2e8b57", "#8a4fb0", "#b03a48")
Z_95 = 1.96
WIDTH, HEIGHT = 5.2, 3.8
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For users' text, in which matplotlib would read $x$ as mathematics."""


def new_figure(width: float = WIDTH, height: float = HEIGHT) -> Figure:
    return Figure((width, height), layout="constrained")


def new_axes(x_label: str, y_label: str, width: float = WIDTH, height: float = HEIGHT) -> tuple[Figure, Axes]:
    figure = new_figure(width, height)
    return figure, dress(figure.add_subplot(), x_label, y_label)


def dress(axes: Axes, x_label: str, y_label: str) -> Axes:
    axes.set_xlabel(shorten(x_label, 56), **LITERAL)
    axes.set_ylabel(shorten(y_label, 44), **LITERAL)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(color=GREY, labelsize=9)
    axes.grid(color=GREY, alpha=0.18)
    axes.set_axisbelow(True)
    axes.set_prop_cycle(color=CURVE_COLOURS)
    return axes


def draw_ideal(axes: Axes, through: float = 0, slope: float = 1) -> None:
    axes.axline((through, through), slope=slope, color=GREY, linestyle="--", linewidth=1)


def name_x_ticks(axes: Axes, names: Sequence[str], room: int) -> None:
    """At 0, 1, 2 and so on, and slanted if they need more than `room` letters."""
    is_crowded = max(map(len, names), default=0) * len(names) > room
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axes.set_xticks(range(len(names)), names, minor=False, **LITERAL | slant)


def legend_above(axes: Axes, lines: Iterable[Artist], names: Iterable[str], columns: int) -> None:
    tight: dict[str, Any] = {"borderaxespad": 0, "columnspacing": 1, "handlelength": 1.2, "fontsize": 9}
    legend = axes.legend(
        [*lines], [*names], frameon=False, ncols=columns, loc="lower left", bbox_to_anchor=(0, 1), **tight
    )
    for text in legend.get_texts():
        text.set(**LITERAL)


def row_weights(sample_weight: ArrayLike | None, rows: int) -> Array:
    return np.ones(rows) if sample_weight is None else checks.as_weights(sample_weight, rows, checks.FLOAT64)


def vector(values: ArrayLike, dtype: type | None = float) -> Array:
    array: Array = np.asarray(values, dtype)
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise ValueError(f"This plot takes one value a row, not shape {array.shape}. Pass one column.")
    return array.ravel()


def require_paired(target: Array, prediction: Array) -> None:
    if len(target) != len(prediction) or not len(target):
        raise ValueError(
            f"There are {len(target)} targets and {len(prediction)} predictions; "
            "they must match, and not be 0."
        )
