"""The card of errors over time."""

from collections.abc import Iterator

import numpy as np

from thalweg import plots
from thalweg._base.checks import Array
from thalweg._base.markup import Html
from thalweg._model.task import Classes
from thalweg.report.cards import plot_card
from thalweg.report.evidence import Evidence
from thalweg.tables._columns.date import DAY

# Matplotlib draws only the years 1 to 9999, and needs room for its margins.
_EARLIEST, _LATEST = np.array(["1000-01-01", "9000-01-01"], "datetime64[s]").astype(float)


def as_dates(seconds: Array) -> Array:
    """Or as years, if there is one like 9999-12-31, which often stands for "never"."""
    if np.nanmin(seconds) < _EARLIEST or np.nanmax(seconds) > _LATEST:
        return 1970 + seconds / (365.2425 * DAY)
    return np.asarray(np.round(seconds * 1000).astype("datetime64[ms]"))


def cards(evidence: Evidence) -> Iterator[Html]:
    if evidence.timeline is None:
        return
    (name, times, is_date), (errors, note) = evidence.timeline, _errors(evidence)
    rows = np.isfinite(times) & np.isfinite(list(errors.values())).all(axis=0)
    if len(np.unique(times[rows])) < 2:
        return
    figure = plots.errors_over_time(
        as_dates(times[rows]) if is_date else times[rows],
        {measure: values[rows] for measure, values in errors.items()},
        sample_weight=None if evidence.weights is None else evidence.weights[rows],
        name=name,
    )
    caption = (
        f"The {evidence.kind} rows in periods of about equal size, with 95% intervals. A line that drifts "
        f"shows a model that is going out of date.{note}"
    )
    yield plot_card("Errors over time", caption, figure)


def _errors(evidence: Evidence) -> tuple[dict[str, Array], str]:
    """Each row's error by one or two measures, NaN where it has no target, and a note."""
    task, target, prediction = evidence.model.task, evidence.target, evidence.prediction
    decided = task.decide(prediction)
    if not isinstance(task, Classes):
        error = target[:, 0] - decided[:, 0]
        note = f" Of {target.shape[1]:,} targets, the first is drawn." if target.shape[1] > 1 else ""
        return {"absolute error": np.abs(error), "actual − predicted": error}, note
    errors = {"share of rows wrong": ((decided != target) & ~np.isnan(target)).any(axis=1).astype(float)}
    if not task.multilabel and len(task.classes) == 2:
        errors["actual − predicted share"] = (target[:, 0] == 1) - prediction[:, 1]
        return errors, f" The share is that of {str(task.classes[1])[:40]!r}."
    return errors, ""
