"""The cards that compare predictions with their targets."""

from collections.abc import Iterator

import numpy as np

from thalweg import plots
from thalweg._base.checks import Array
from thalweg._base.markup import Html, number, table
from thalweg._model.task import Classes, Values
from thalweg.plots.classes import MOST_CLASSES
from thalweg.plots.values import MOST_POINTS
from thalweg.report.cards import card, plot_card
from thalweg.report.evidence import Evidence

_MOST_TARGETS = 4
_MOST_LABELS = 100


def cards(evidence: Evidence) -> Iterator[Html]:
    task = evidence.model.task
    return _class_cards(task, evidence) if isinstance(task, Classes) else _value_cards(task, evidence)


def actual_labels(task: Classes, target: Array) -> Array:
    """As text, because a class that training lacked, with index -1, has only a description."""
    return np.array([*map(str, task.classes.tolist()), "(a new class)"], object)[target[:, 0]]


def _class_cards(task: Classes, evidence: Evidence) -> Iterator[Html]:
    target, prediction = evidence.target, evidence.prediction
    if task.multilabel:
        yield _label_counts(task, evidence)
        known = ~np.isnan(target)
        claims = (target[known], prediction[known], np.arange(2))
    else:
        actual, known = actual_labels(task, target), target[:, 0] >= 0
        labels = (task.classes[target[:, 0]], task.point(prediction))
        if not known.all():
            labels = (actual, actual_labels(task, task.decide(prediction)))
        caption = (
            f"The {evidence.kind} rows by actual and predicted class. Off the diagonal are the mistakes."
        )
        if len(task.classes) > MOST_CLASSES:
            caption += " The classes in the most mistakes are shown, and the rest are pooled."
        yield plot_card("Confusion matrix", caption, plots.confusion_matrix(*labels))
        claims = (
            task.classes[target[known, 0]],
            prediction if known.all() else prediction[known],
            task.classes,
        )
    if known.any():
        caption = "Probabilities mean what they say where the points follow the dashed line."
        figure = plots.calibration(*claims)
        if task.multilabel:
            figure.axes[0].set_xlabel("predicted probability of a label")
        yield plot_card("Calibration", f"{caption} Bars are 95% intervals.", figure)


def _label_counts(task: Classes, evidence: Evidence) -> Html:
    actual, predicted, names = evidence.target, task.decide(evidence.prediction), evidence.names
    cases = [(1, 1), (1, 0), (0, 1), (0, 0)]
    counts = np.array([((actual == has) & (predicted == given)).sum(axis=0) for has, given in cases]).T
    worst = np.argsort(-counts[:, 1:3].sum(axis=1), kind="stable")[:_MOST_LABELS]
    rows = [(names[label], *map(number, counts[label].tolist())) for label in worst]
    caption = f"The {evidence.kind} rows for each label, beginning with the label most often wrong."
    if len(rows) < len(names):
        caption += f" These are {len(rows)} of {len(names):,}."
    header = ["label", "found", "missed", "false alarms", "rightly absent"]
    return card("Confusion by label", caption, table(header, rows, range(1, 5)))


def _value_cards(task: Values, evidence: Evidence) -> Iterator[Html]:
    target, prediction, names = evidence.target, evidence.prediction, evidence.names
    point, known, note = task.decide(prediction), ~np.isnan(target), ""
    if len(target) > MOST_POINTS:
        note += f" A sample of about {MOST_POINTS:,} rows is drawn, with the largest errors among them."
    if len(names) > _MOST_TARGETS:
        note += f" Of {len(names):,} targets, the first {_MOST_TARGETS} are drawn."
    for column in np.flatnonzero(known.any(axis=0))[:_MOST_TARGETS]:
        name, rows = names[column], known[:, column]
        actual, predicted = target[rows, column], point[rows, column]
        suffix = f": {name}" if len(names) > 1 else ""
        yield plot_card(
            f"Predicted against actual{suffix}",
            f"A point for each {evidence.kind} row. Perfect predictions would lie on the dashed line.{note}",
            plots.predicted_against_actual(actual, predicted, name=name),
        )
        yield plot_card(
            f"Residuals{suffix}",
            "A bend shows predictions that are biased. A funnel shows errors that grow with the prediction.",
            plots.residuals(actual, predicted, name=name),
        )
    if task.levels:
        caption = f"A quantile is right if that share of the {evidence.kind} targets lies at or below it."
        figure = plots.quantile_coverage(target[known], prediction[known], task.levels)
        yield plot_card("Quantiles", caption, figure)
