"""How a model trained, and what it came to rely on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from thalweg._training.history import History
from thalweg.plots import canvas
from thalweg.plots.canvas import BLUE, GREY, ORANGE, Axes, Figure

MOST_HISTORIES = 20
_RANGE_FOR_LOG_SCALE = 30


def loss_curves(histories: History | Sequence[History]) -> Figure:
    """Draw training and validation loss by epoch, with each best epoch marked.

    Parameters
    ----------
    histories : History or sequence of History
        What `FNN.fit` returns, or an estimator's `histories_`. The first 20 are drawn.

    Returns
    -------
    matplotlib.figure.Figure
        The losses, and below them any penalty from weight decay.

    Examples
    --------
    >>> from thalweg import FNN, plots
    >>> history = FNN([1, 1], weight_decay=0.01, random_state=0).fit([0, 1], [0, 1], epochs=5)
    >>> [axes.get_ylabel() for axes in plots.loss_curves(history).axes]
    ['loss', 'penalty']
    """
    given = [histories] if isinstance(histories, History) else histories
    shown = [history for history in given if history.epochs][:MOST_HISTORIES]
    if not shown:
        raise ValueError("There is no finished epoch to draw.")
    penalised = any(any(history.penalty) for history in shown)
    figure, heights = canvas.new_figure(), [3, 1] if penalised else [1]
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, label in zip(panels, ["loss", "penalty"], strict=False):
        canvas.dress(axes, "epoch" if axes is panels[-1] else "", label)
        axes.xaxis.set_major_locator(canvas.MaxNLocator("auto", integer=True, min_n_ticks=1))
    for history in shown:
        _draw_history(history, panels[0], panels[1] if penalised else None, faint=len(shown) > 2)
    values = [value for history in shown for value in history.loss + history.validation_loss]
    if 0 < min(values) < max(values) / _RANGE_FOR_LOG_SCALE:
        panels[0].set_yscale("log")
        panels[0].yaxis.set_major_formatter("{x:g}")
    entries = {line.get_label(): line for line in panels[0].lines}
    canvas.legend_above(panels[0], entries.values(), map(str, entries), columns=3)
    return figure


def _draw_history(history: History, losses: Axes, penalties: Axes | None, faint: bool) -> None:
    def draw(axes: Axes, values: dict[int, float], colour: str, label: str) -> None:
        marker = "o" if len(values) == 1 else ""
        width, alpha = (1, 0.65) if faint else (1.5, 1)
        axes.plot([*values], [*values.values()], c=colour, label=label, marker=marker, lw=width, alpha=alpha)

    epochs = history.epochs
    draw(losses, {epoch.number: epoch.loss for epoch in epochs}, BLUE, "training")
    validation = {each.number: each.validation_loss for each in epochs if each.validation_loss is not None}
    if validation:
        draw(losses, validation, ORANGE, "validation")
    if (best := history.best_epoch) is not None and best in validation:
        losses.plot(
            best, validation[best], "o", color=ORANGE, mec="black", ms=5, zorder=3, label="best epoch"
        )
    if penalties:
        draw(penalties, {epoch.number: epoch.penalty for epoch in epochs}, GREY, "penalty")


def importances(rises: Mapping[str, float], *, most: int = 15) -> Figure:
    """Draw a bar for each of the columns that matter most.

    Parameters
    ----------
    rises : mapping of str to float
        What an estimator's `permutation_importances` returns.
    most : int, default 15
        The greatest number of bars.

    Returns
    -------
    matplotlib.figure.Figure
        The bars, with the longest at the top.

    Examples
    --------
    >>> from thalweg import plots
    >>> figure = plots.importances({"age": 0.1, "income": 0.4, "town": 0.0}, most=2)
    >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
    ['income', 'age']
    """
    if not rises:
        raise ValueError("There are no importances to draw.")
    names = sorted(rises, key=lambda name: -rises[name])[:most]
    height = max(canvas.HEIGHT, 0.22 * len(names))
    figure, axes = canvas.new_axes("rise in loss when shuffled", "", height=height)
    axes.barh(range(len(names)), [rises[name] for name in names], 0.65, color=BLUE)
    axes.set_yticks(range(len(names)), [canvas.shorten(name, 24) for name in names], **canvas.LITERAL)
    axes.invert_yaxis()
    axes.yaxis.grid(False)
    axes.locator_params("x", nbins=5)
    return figure
