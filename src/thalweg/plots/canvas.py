"""What the plots share: their look, their handling of users' text, and their checks."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from thalweg._base import extras
from thalweg._base.checks import Array

with extras.needed("report"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

__all__ = ["Axes", "Figure", "MaxNLocator"]

BLUE, ORANGE, GREY = "#2a6fb0", "#d9730d", "#7b8590"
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
    return axes


def draw_ideal(axes: Axes, through: float = 0, slope: float = 1) -> None:
    axes.axline((through, through), slope=slope, color=GREY, linestyle="--", linewidth=1)


def shorten(text: object, most: int) -> str:
    """One printable line. Its end is kept, because long names often differ only there."""
    line = "".join(letter if letter.isprintable() else " " for letter in str(text))
    tail = most // 3
    return line if len(line) <= most else f"{line[: most - tail - 1]}…{line[-tail:]}"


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
