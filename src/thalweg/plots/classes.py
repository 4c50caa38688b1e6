"""How well classes were predicted."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from thalweg._base.checks import Array
from thalweg.plots import canvas
from thalweg.plots.canvas import BLUE, Figure

MOST_CLASSES = 30
_MOST_CLASSES_IN_A_SMALL_PLOT = 10
_BINS = 10


def confusion_matrix(target: ArrayLike, prediction: ArrayLike) -> Figure:
    """Count rows by actual and predicted label, shaded by their share of the actual class.

    Of more than 30 classes, those in the most mistakes are shown and the rest are pooled.

    Parameters
    ----------
    target : array-like of shape (rows,)
        The actual labels.
    prediction : array-like of shape (rows,)
        The predicted labels.

    Returns
    -------
    matplotlib.figure.Figure
        A row for each actual class, and a column for each predicted one.

    Examples
    --------
    >>> from thalweg import plots
    >>> figure = plots.confusion_matrix(["cat", "cat", "dog"], ["cat", "dog", "dog"])
    >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
    ['cat', 'dog']
    """
    names, counts = _count_pairs(canvas.vector(target, None), canvas.vector(prediction, None))
    large = len(names) > _MOST_CLASSES_IN_A_SMALL_PLOT
    figure, axes = canvas.new_axes("predicted", "actual", *((10.4, 7.6) if large else ()))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    # The root keeps rare mistakes visible beside a full diagonal.
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1.1, interpolation="none", aspect="auto")
    size = 7.5 if len(names) > 6 else 10
    for row, column in np.argwhere(counts).tolist():
        colour = "white" if shares[row, column] > 0.45 else "black"
        axes.text(column, row, _brief(counts[row, column]), ha="center", va="center", c=colour, size=size)
    canvas.name_x_ticks(axes, names, room=90 if large else 40)
    axes.set_yticks(range(len(names)), names, **canvas.LITERAL)
    axes.grid(False)
    return figure


def _brief(count: int) -> str:
    return str(count) if count < 10_000 else f"{count / 1000:.0f}k"


def _count_pairs(target: Array, prediction: Array) -> tuple[list[str], Array]:
    canvas.require_paired(target, prediction)
    given = target.tolist() + prediction.tolist()
    labels = sorted(set(given))  # Quicker than np.unique, which would sort every row's text.
    code_of = {label: code for code, label in enumerate(labels)}
    codes = np.array([code_of[label] for label in given]).reshape(2, -1)
    names = [canvas.shorten(label, 18) for label in labels]
    if len(labels) > MOST_CLASSES:
        mistakes = np.bincount(codes[:, codes[0] != codes[1]].ravel(), minlength=len(labels))
        kept = np.sort(np.argsort(-mistakes, kind="stable")[: MOST_CLASSES - 1])
        places = np.full(len(labels), len(kept))
        places[kept] = np.arange(len(kept))
        codes, names = places[codes], [*(names[code] for code in kept), f"{len(labels) - len(kept):,} others"]
    size = len(names)
    return names, np.bincount(codes[0] * size + codes[1], minlength=size**2).reshape(size, size)


def calibration(target: ArrayLike, probabilities: ArrayLike, classes: ArrayLike | None = None) -> Figure:
    """Draw how often things came true against the probability given them, with 95% intervals.

    With two classes this draws the second; with more, each row's likeliest.

    Parameters
    ----------
    target : array-like
        A label for each row, or columns of 0 and 1, which are pooled.
    probabilities : array-like
        A column for each class. Of two classes, the second's alone will do.
    classes : array-like, optional
        The label of each column of `probabilities`; by default 0, 1, 2 and so on.

    Returns
    -------
    matplotlib.figure.Figure
        A point for each tenth of the range of probabilities that has rows.

    Examples
    --------
    >>> from thalweg import plots
    >>> figure = plots.calibration(["no", "yes", "yes"], [0.2, 0.7, 0.9], ["no", "yes"])
    >>> figure.axes[0].get_xlabel()
    'predicted probability of yes'
    """
    stated, happened, subject = claims(np.asarray(target), np.asarray(probabilities), classes)
    bins = np.minimum((stated * _BINS).astype(np.intp), _BINS - 1)
    counts = np.bincount(bins)
    claimed, observed = (
        np.bincount(bins, each)[counts > 0] / counts[counts > 0] for each in (stated, happened)
    )
    figure, axes = canvas.new_axes(f"predicted probability of {subject}", "share that came true")
    canvas.draw_ideal(axes)
    axes.vlines(claimed, *_wilson_interval(observed, counts[counts > 0]), color=BLUE, alpha=0.3, linewidth=3)
    axes.plot(claimed, observed, "o-", color=BLUE, linewidth=1, markersize=5)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return figure


def claims(target: Array, probabilities: Array, classes: ArrayLike | None) -> tuple[Array, Array, str]:
    """Probabilities, whether each came true, and what they are of."""
    canvas.require_paired(target, probabilities)
    if not (probabilities.min() >= 0 and probabilities.max() <= 1):
        raise ValueError("Probabilities must lie from 0 to 1.")
    if target.ndim == 2 and target.shape[1] > 1:
        if target.shape != probabilities.shape:
            raise ValueError(f"The target has shape {target.shape}, the probabilities {probabilities.shape}.")
        return probabilities.ravel(), target.ravel(), "a label"
    target, probabilities = canvas.vector(target, None), probabilities.reshape(len(target), -1)
    count = max(2, probabilities.shape[1])
    labels = np.arange(count) if classes is None else np.asarray(classes)
    if labels.shape != (count,) or not set(target.tolist()) <= set(labels.tolist()):
        raise ValueError(f"Give classes: the {count} labels of the probabilities, with all in the target.")
    if count == 2:
        return probabilities[:, -1], target == labels[1], canvas.shorten(labels[1], 24)
    return probabilities.max(axis=1), target == labels[probabilities.argmax(axis=1)], "the likeliest class"


def _wilson_interval(share: Array, count: Array) -> tuple[Array, Array]:
    """Unlike the normal interval, it does not vanish when a few rows all agree."""
    pull = canvas.Z_95**2 / count
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - reach) / (1 + pull), (share + pull / 2 + reach) / (1 + pull)
