"""How well values were predicted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from thalweg._base.checks import Array
from thalweg.plots import canvas
from thalweg.plots.canvas import BLUE, GREY, Axes, Figure

MOST_POINTS = 4000
_EXTREMES = 20


def predicted_against_actual(target: ArrayLike, prediction: ArrayLike, *, name: str = "value") -> Figure:
    """Draw a point for each row. Perfect predictions would lie on the dashed line.

    Parameters
    ----------
    target : array-like of shape (rows,)
        The actual values.
    prediction : array-like of shape (rows,)
        The predicted values.
    name : str, default "value"
        What the axes call the target.

    Returns
    -------
    matplotlib.figure.Figure
        Up to 4,000 rows, with the largest errors among them.

    Examples
    --------
    >>> from thalweg import plots
    >>> figure = plots.predicted_against_actual([10, 20, 30], [12, 19, 33], name="price")
    >>> figure.axes[0].get_ylabel()
    'predicted price'
    """
    actual, predicted = _some_rows(target, prediction)
    figure, axes = canvas.new_axes(f"actual {name}", f"predicted {name}")
    _scatter(axes, actual, predicted, BLUE)
    canvas.draw_ideal(axes, through=float(actual[0]))
    return figure


def residuals(target: ArrayLike, prediction: ArrayLike, *, name: str = "value") -> Figure:
    """Draw each row's error against its prediction. A bend shows bias, and a funnel uneven noise.

    Parameters
    ----------
    target : array-like of shape (rows,)
        The actual values.
    prediction : array-like of shape (rows,)
        The predicted values.
    name : str, default "value"
        What the axes call the target.

    Returns
    -------
    matplotlib.figure.Figure
        Up to 4,000 rows, with the largest errors among them.

    Examples
    --------
    >>> from thalweg import plots
    >>> figure = plots.residuals([10, 20], [12, 19])
    >>> figure.axes[0].collections[0].get_offsets().tolist()
    [[12.0, -2.0], [19.0, 1.0]]
    """
    actual, predicted = _some_rows(target, prediction)
    figure, axes = canvas.new_axes(f"predicted {name}", "actual − predicted")
    _scatter(axes, predicted, actual - predicted, BLUE)
    axes.axhline(0, color=GREY, linestyle="--", linewidth=1)
    return figure


def quantile_coverage(target: ArrayLike, quantiles: ArrayLike, levels: Sequence[float]) -> Figure:
    """Draw the share of targets at or below each predicted quantile, against the share that should be.

    Parameters
    ----------
    target : array-like of shape (rows,) or (rows, targets)
        The actual values.
    quantiles : array-like
        What `Regressor.predict_quantiles` returns: the shape of `target`, and then an axis of levels.
    levels : sequence of float
        The level of each quantile, between 0 and 1.

    Returns
    -------
    matplotlib.figure.Figure
        A point for each level. Right ones lie on the dashed line.

    Examples
    --------
    >>> from thalweg import plots
    >>> figure = plots.quantile_coverage([1, 2, 3, 4], [[1.5, 3.5]] * 4, [0.1, 0.9])
    >>> figure.axes[0].lines[-1].get_ydata().tolist()
    [0.25, 0.75]
    """
    actual, predicted = np.asarray(target, float), np.asarray(quantiles, float)
    if predicted.shape != (*actual.shape, len(levels)) or not actual.size:
        raise ValueError(
            f"The quantiles must have shape {(*actual.shape, len(levels))}, not {predicted.shape}."
        )
    shares = (actual[..., None] <= predicted).reshape(-1, len(levels)).mean(axis=0)
    figure, axes = canvas.new_axes("quantile", "share of targets at or below it")
    canvas.draw_ideal(axes)
    axes.plot(levels, shares, "o-", color=BLUE, linewidth=1)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return figure


def fitted_curves(
    x: ArrayLike,
    curves: Mapping[str, ArrayLike],
    *,
    points: tuple[ArrayLike, ArrayLike] | None = None,
    x_label: str = "x",
    y_label: str = "y",
) -> Figure:
    """Draw named functions of one input, over any points of data.

    Parameters
    ----------
    x : array-like of shape (places,)
        The inputs, in order.
    curves : mapping of str to array-like
        Each function's values at `x`, by its name.
    points : tuple of two array-likes, optional
        The inputs and targets of the data.
    x_label, y_label : str, default "x" and "y"
        The names of the axes.

    Returns
    -------
    matplotlib.figure.Figure
        A line for each function, and a legend.

    Examples
    --------
    >>> from thalweg import plots
    >>> figure = plots.fitted_curves([0, 1, 2], {"mean": [0, 2, 4], "median": [0, 1, 2]})
    >>> [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
    ['mean', 'median']
    """
    figure, axes = canvas.new_axes(x_label, y_label)
    if points is not None:
        _scatter(axes, canvas.vector(points[0]), canvas.vector(points[1]), GREY)
    lines = [axes.plot(canvas.vector(x), canvas.vector(values), linewidth=2)[0] for values in curves.values()]
    for text in axes.legend(lines, [canvas.shorten(name, 40) for name in curves], frameon=False).get_texts():
        text.set(**canvas.LITERAL)
    return figure


def _some_rows(target: ArrayLike, prediction: ArrayLike) -> tuple[Array, Array]:
    """All the rows, or a sample of them that has the largest errors."""
    actual, predicted = canvas.vector(target), canvas.vector(prediction)
    canvas.require_paired(actual, predicted)
    if len(actual) <= MOST_POINTS:
        return actual, predicted
    worst = np.argpartition(np.abs(actual - predicted), -_EXTREMES)[-_EXTREMES:]
    rows = np.union1d(worst, np.random.default_rng(0).choice(len(actual), MOST_POINTS - _EXTREMES, False))
    return actual[rows], predicted[rows]


def _scatter(axes: Axes, x: Array, y: Array, colour: str) -> None:
    many = len(x) > 500  # As pixels, they keep an SVG file small.
    size, alpha = (7, 0.35) if many else (16 if len(x) > 50 else 45, 0.6)
    axes.scatter(x, y, size, colour, alpha=alpha, linewidths=0, rasterized=many)
    axes.locator_params("x", nbins=6)
