"""One self-contained HTML page that shows whether to trust a model."""

from __future__ import annotations

import html
import os
from importlib import resources
from typing import Any

from numpy.typing import ArrayLike

from thalweg._base import extras
from thalweg._base.atomic import write_atomically
from thalweg._base.markup import Html, tag
from thalweg._model.ensemble import Outcome
from thalweg._model.fitted import Model
from thalweg._model.insight import display
from thalweg.report import effects, mistakes, overview, quality, thresholds, timeline
from thalweg.report.evidence import Evidence

with extras.needed("report"):
    import matplotlib.style

__all__ = ["write"]

# Text stays text, and the same outcome gives the same bytes.
_PLOT_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "thalweg"}
_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">"
)


class _Page(str):
    """A page's HTML. A notebook shows it in a frame, which keeps the two's styles apart."""

    def __repr__(self) -> str:
        return f"<HTML report of {len(self):,} characters>"

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 80vh; border: 0"
        return f'<iframe title="Report" sandbox style="{style}" srcdoc="{html.escape(self)}"></iframe>'


def write(
    model: Any,
    X: Any,
    y: ArrayLike,
    path: str | os.PathLike[str] | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    title: str = "Model report",
    n_jobs: int | None = None,
) -> str:
    """Make the report of a fitted model on rows whose answers are known.

    Parameters
    ----------
    model : Classifier or Regressor
        It must be fitted.
    X : data frame, array or list of rows
        As for `predict`. Use rows that the model did not train on, or the report will flatter it.
    y : array-like
        Their targets.
    path : str or path, optional
        The file to write. One that is there is replaced in one step.
    sample_weight : array-like, optional
        How much each row counts. Rows of weight 0 play no part.
    title : str, default "Model report"
        The page's heading.
    n_jobs : int, optional
        The number of threads; by default, the model's own setting.

    Returns
    -------
    str
        The page's HTML, which a notebook shows as the page.

    Examples
    --------
    >>> import numpy as np
    >>> from thalweg import Regressor, report
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = X[:, 0] - X[:, 1]
    >>> model = Regressor(members=2, random_state=0).fit(X[:200], y[:200])
    >>> "On the 100 rows given." in report.write(model, X[200:], y[200:])
    True
    """
    fitted = getattr(model, "model_", model)
    if not isinstance(fitted, Model):
        raise TypeError(f"A report needs a fitted Classifier or Regressor, not this {type(model).__name__}.")
    n_jobs = getattr(model, "n_jobs", None) if n_jobs is None else n_jobs
    page = _Page(_page(Evidence.given(fitted, X, y, sample_weight, n_jobs), title, n_jobs))
    if path is not None:
        write_atomically(path, page.encode(errors="replace"))
    return page


def render(outcome: Outcome, *, title: str) -> str:
    """The page for the rows that training held out."""
    return _page(Evidence.held_out(outcome), title, outcome.model.settings.n_jobs)


def _page(evidence: Evidence, title: str, n_jobs: int | None) -> str:
    model = evidence.model
    with matplotlib.style.context(["default", _PLOT_SETTINGS]):
        cards = [
            *overview.scores(evidence),
            *quality.cards(evidence),
            *thresholds.cards(evidence),
            *timeline.cards(evidence),
            *overview.reliance(evidence),
            *effects.cards(evidence, n_jobs),
            mistakes.worst_rows(evidence),
            *overview.training(model),
            *overview.columns(evidence),
            overview.layers(model),
        ]
    style = Html(resources.files(__name__).joinpath("page.css").read_text("utf-8"))
    head = tag("head", _HEAD, tag("title", title), tag("style", style))
    body = tag("body", tag("h1", title), tag("p", display.overview(model)), tag("main", *cards))
    return f'<!doctype html>\n<html lang="en">{head}{body}</html>\n'
