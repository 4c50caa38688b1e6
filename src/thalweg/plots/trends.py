"""How predictions move with a column, and errors with time."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from thalweg._base.checks import Array
from thalweg.plots import canvas
from thalweg.plots.canvas import GREY, Axes, Figure

_MOST_PERIODS = 24
_LEAST_ROWS_A_PERIOD = 20


def partial_dependence(
    values: ArrayLike, curves: Mapping[str, ArrayLike], *, name: str = "value", y_label: str = "prediction"
) -> Figure:
    """Draw the mean prediction with one column set to each of several values.

    Parameters
    ----------
    values : array-like of shape (places,)
        Numbers or NumPy dates in order, which are joined by lines, or a category's levels.
    curves : mapping of str to array-like
        The mean prediction at each value, by the name of the class or target.
    name : str, default "value"
        The column's name.
    y_label : str, default "prediction"
        What is predicted.

    Returns
    -------
    matplotlib.figure.Figure
        A small figure, with a legend if there are several curves.

    Examples
    --------
    >>> from thalweg import plots
    >>> figure = plots.partial_dependence(["own", "rent"], {"risk": [0.1, 0.3]}, name="home")
    >>> [label.get_text() for label in figure.axes[0].get_xticklabels()]
    ['own', 'rent']
    """
    places = canvas.vector(values, None)
    figure, axes = canvas.new_axes(canvas.shorten(name, 36), canvas.shorten(y_label, 26), 3.8, 3.1)
    is_ordered = places.dtype.kind in "iufM"
    if is_ordered:
        _tick_along(axes, places)
    else:
        canvas.name_x_ticks(axes, [canvas.shorten(level, 18) for level in places], room=28)
        places = np.arange(len(places))
        axes.set_xlim(-0.5, len(places) - 0.5)
    for heights in curves.values():
        canvas.require_paired(places, canvas.vector(heights))
        axes.plot(places, canvas.vector(heights), "o-" if is_ordered else "o", ms=3 if is_ordered else 7)
    if len(curves) > 1:
        canvas.legend_above(axes, axes.lines, [canvas.shorten(each, 12) for each in curves], columns=3)
    return figure


def errors_over_time(
    times: ArrayLike,
    errors: Mapping[str, ArrayLike],
    *,
    sample_weight: ArrayLike | None = None,
    name: str = "time",
) -> Figure:
    """Draw the mean error in each of up to 24 periods with about as many rows, with 95% intervals.

    Parameters
    ----------
    times : array-like of shape (rows,)
        Numbers or NumPy dates, in any order. Rows with none are left out.
    errors : mapping of str to array-like
        Each row's error, by the name of the measure.
    sample_weight : array-like, optional
        How much each row counts.
    name : str, default "time"
        What the axis calls the times.

    Returns
    -------
    matplotlib.figure.Figure
        A line for each measure. The intervals take the rows to be independent.

    Examples
    --------
    >>> from thalweg import plots
    >>> figure = plots.errors_over_time(range(40), {"absolute error": [1] * 20 + [3] * 20})
    >>> figure.axes[0].lines[0].get_ydata().tolist()
    [1.0, 3.0]
    """
    moments = canvas.vector(times, None)
    if moments.dtype.kind not in "iufM":
        raise ValueError(f"Times must be numbers or NumPy dates, not {moments.dtype.name}.")
    weights = canvas.row_weights(sample_weight, len(moments))
    rows = np.flatnonzero(np.isfinite(moments) & (weights > 0))
    if not len(rows):
        raise ValueError("No row has a time.")
    periods = _periods(rows, moments)
    middles = moments[[period[len(period) // 2] for period in periods]]
    figure, axes = canvas.new_axes(name, "mean error")
    for values in map(canvas.vector, errors.values()):
        canvas.require_paired(moments, values)
        means, reach = np.transpose([_mean_and_reach(values[each], weights[each]) for each in periods])
        [line] = axes.plot(middles, means, "o-", ms=3)
        axes.fill_between(middles, means - reach, means + reach, color=line.get_color(), alpha=0.15, lw=0)
    canvas.legend_above(axes, axes.lines, [canvas.shorten(each, 30) for each in errors], columns=2)
    axes.axhline(0, color=GREY, linestyle="--", linewidth=1)
    _tick_along(axes, middles)
    return figure


def _periods(rows: Array, moments: Array) -> list[Array]:
    """Runs of the rows in order of time. Rows of one moment stay together."""
    rows = rows[np.argsort(moments[rows], kind="stable")]
    count = int(np.clip(len(rows) // _LEAST_ROWS_A_PERIOD, 2, _MOST_PERIODS))
    ordered = moments[rows]
    starts = np.unique(np.searchsorted(ordered, ordered[np.arange(count) * len(rows) // count]))
    return np.split(rows, starts[1:])


def _mean_and_reach(values: Array, weights: Array) -> tuple[float, float]:
    shares = weights / weights.sum()
    mean = float(np.average(values, weights=weights))
    return mean, canvas.Z_95 * float(np.hypot.reduce(np.r_[0, shares * (values - mean)]))


def _tick_along(axes: Axes, places: Array) -> None:
    if places.dtype.kind == "M":
        locator = canvas.dates.AutoDateLocator(minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(canvas.dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        axes.locator_params("x", nbins=5, integer=bool((places % 1 == 0).all()))
