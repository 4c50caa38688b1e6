"""What each threshold on a probability finds, and what it costs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from thalweg._base.checks import Array
from thalweg.plots import canvas
from thalweg.plots.canvas import BLUE, GREY, ORANGE, Axes, Figure
from thalweg.plots.classes import claims

_RESOLUTION = 1000


class Flagged(NamedTuple):
    """The weight of the rows of each class whose probability reaches each threshold."""

    positives: Array
    negatives: Array

    @classmethod
    def at(cls, thresholds: Array, probability: Array, is_positive: Array, weights: Array) -> Flagged:
        order = np.argsort(-probability)
        counts = np.searchsorted(-probability[order], -thresholds, "right")
        running = (np.r_[0, (weights * rows)[order].cumsum()] for rows in (is_positive, ~is_positive))
        return cls(*(sums[counts] for sums in running))

    @property
    def precision(self) -> Array:
        return np.asarray(self.positives / (self.positives + self.negatives))


def roc_curve(
    target: ArrayLike,
    probabilities: ArrayLike,
    classes: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> Figure:
    """Draw the share of the second class that is found against the share of the first that is flagged.

    Parameters
    ----------
    target : array-like of shape (rows,)
        The actual labels, of two classes.
    probabilities : array-like
        A column for each class, or the second's alone.
    classes : array-like, optional
        The two labels; by default 0 and 1.
    sample_weight : array-like, optional
        How much each row counts.

    Returns
    -------
    matplotlib.figure.Figure
        The curve over all thresholds, with a dot at 0.5. Guessing would follow the dashed line.

    Examples
    --------
    >>> from thalweg import plots
    >>> figure = plots.roc_curve([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])
    >>> figure.axes[0].lines[0].get_xydata().tolist()
    [[0.0, 0.0], [0.0, 0.5], [0.5, 0.5], [0.5, 1.0], [1.0, 1.0]]
    """
    flagged, half, subject = _sweep(target, probabilities, classes, sample_weight)
    false_rate, recall = (np.r_[0, each / each[-1]] for each in (flagged.negatives, flagged.positives))
    figure, axes = canvas.new_axes("false positive rate", f"recall of {subject}")
    _draw_curve(axes, false_rate, recall, half, "default")
    canvas.draw_ideal(axes)
    return figure


def precision_recall_curve(
    target: ArrayLike,
    probabilities: ArrayLike,
    classes: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> Figure:
    """Draw how many flagged rows are of the second class against the share of that class that is found.

    Parameters
    ----------
    target : array-like of shape (rows,)
        The actual labels, of two classes.
    probabilities : array-like
        A column for each class, or the second's alone.
    classes : array-like, optional
        The two labels; by default 0 and 1.
    sample_weight : array-like, optional
        How much each row counts.

    Returns
    -------
    matplotlib.figure.Figure
        Steps whose area is the average precision, with a dot at the threshold 0.5. Guessing would follow
        the dashed line.

    Examples
    --------
    >>> from thalweg import plots
    >>> figure = plots.precision_recall_curve(["no", "yes"], [0.2, 0.7], ["no", "yes"])
    >>> figure.axes[0].lines[0].get_xydata().tolist()
    [[0.0, 1.0], [1.0, 1.0], [1.0, 0.5]]
    """
    flagged, half, subject = _sweep(target, probabilities, classes, sample_weight)
    recall, precision = flagged.positives / flagged.positives[-1], flagged.precision
    figure, axes = canvas.new_axes(f"recall of {subject}", "precision")
    _draw_curve(axes, np.r_[0, recall], np.r_[precision[0], precision], half, "steps-pre")
    axes.axhline(precision[-1], color=GREY, linestyle="--", linewidth=1)
    return figure


def _sweep(
    target: ArrayLike, probabilities: ArrayLike, classes: ArrayLike | None, sample_weight: ArrayLike | None
) -> tuple[Flagged, int, str]:
    """What each distinct probability flags, from the highest down; how many reach 0.5; and the class."""
    labels, given = canvas.vector(target, None), np.asarray(probabilities, float)
    if given.shape[1:] not in ((), (1,), (2,)):
        raise ValueError(f"This plot is for two classes, but the probabilities have shape {given.shape}.")
    probability, is_positive, subject = claims(labels, given, classes)
    weights = canvas.row_weights(sample_weight, len(labels))
    if len(np.unique(is_positive[weights > 0])) < 2:
        raise ValueError("This plot needs rows of both classes.")
    thresholds = np.unique(probability[weights > 0])[::-1]
    return Flagged.at(thresholds, probability, is_positive, weights), int((thresholds >= 0.5).sum()), subject


def _draw_curve(axes: Axes, x: Array, y: Array, half: int, style: str) -> None:
    # Points nearer each other than the eye can tell would only swell the file.
    moves = np.diff(np.round(np.array([x, y]) * _RESOLUTION)).any(axis=0)
    kept = np.r_[True, moves[:-1], True]
    axes.plot(x[kept], y[kept], color=BLUE, linewidth=1.8, drawstyle=style)
    if half:
        axes.plot(x[half], y[half], "o", color=ORANGE, mec="black", ms=6, label="threshold 0.5")
        axes.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
