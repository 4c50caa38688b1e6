"""The cards that compare held-out predictions with their targets."""

from collections.abc import Iterator

import numpy as np

from thalweg import plots
from thalweg._base.checks import Array
from thalweg._model.ensemble import Outcome
from thalweg._model.task import Classes, Values
from thalweg.plots.classes import MOST_CLASSES
from thalweg.plots.values import MOST_POINTS
from thalweg.report.markup import Html, card, number, plot_card, table

_MOST_TARGETS = 4
_MOST_LABELS = 100


def target_names(target_name: str, count: int) -> list[str]:
    """A name for each column of the target: from a list with commas, or else by number."""
    if count == 1:
        return [target_name]
    listed = [name.strip() for name in target_name.split(",")]
    return listed if len(listed) == count else [f"{target_name} {index + 1}" for index in range(count)]


def cards(outcome: Outcome, target_name: str) -> Iterator[Html]:
    task, names = outcome.model.task, target_names(target_name, outcome.target.shape[1])
    draw_from = (outcome.target, outcome.prediction, names)
    return _class_cards(task, *draw_from) if isinstance(task, Classes) else _value_cards(task, *draw_from)


def _class_cards(task: Classes, target: Array, prediction: Array, names: list[str]) -> Iterator[Html]:
    if task.multilabel:
        yield _label_counts(target == 1, task.decide(prediction) == 1, names)
    else:
        target = task.classes[target[:, 0]]
        caption = "Held-out rows by actual and predicted class. Whatever is off the diagonal is a mistake."
        if len(task.classes) > MOST_CLASSES:
            caption += " The classes in the most mistakes are shown, and the rest are pooled."
        yield plot_card("Confusion matrix", caption, plots.confusion_matrix(target, task.point(prediction)))
    caption = (
        "Probabilities mean what they say where the points follow the dashed line. Bars are 95% intervals."
    )
    yield plot_card("Calibration", caption, plots.calibration(target, prediction, task.classes))


def _label_counts(actual: Array, predicted: Array, names: list[str]) -> Html:
    cases = [(True, True), (True, False), (False, True), (False, False)]
    counts = np.array([((actual == has) & (predicted == given)).sum(axis=0) for has, given in cases]).T
    worst = np.argsort(-counts[:, 1:3].sum(axis=1), kind="stable")[:_MOST_LABELS]
    rows = [(names[label], *map(number, counts[label].tolist())) for label in worst]
    caption = "Held-out rows for each label, beginning with the label most often wrong."
    if len(rows) < len(names):
        caption += f" These are {len(rows)} of {len(names):,}."
    header = ["label", "found", "missed", "false alarms", "rightly absent"]
    return card("Confusion by label", caption, table(header, rows, range(1, 5)))


def _value_cards(task: Values, target: Array, prediction: Array, names: list[str]) -> Iterator[Html]:
    point, note = task.decide(prediction), ""
    if len(target) > MOST_POINTS:
        note += f" A sample of about {MOST_POINTS:,} rows is drawn, with the largest errors among them."
    if len(names) > _MOST_TARGETS:
        note += f" Of {len(names):,} targets, the first {_MOST_TARGETS} are drawn."
    for name, actual, predicted in zip(names[:_MOST_TARGETS], target.T, point.T, strict=False):
        suffix = f": {name}" if len(names) > 1 else ""
        yield plot_card(
            f"Predicted against actual{suffix}",
            f"A point for each held-out row. Perfect predictions would lie on the dashed line.{note}",
            plots.predicted_against_actual(actual, predicted, name=name),
        )
        yield plot_card(
            f"Residuals{suffix}",
            "A bend shows predictions that are biased. A funnel shows errors that grow with the prediction.",
            plots.residuals(actual, predicted, name=name),
        )
    if task.levels:
        caption = "A quantile is right if that share of held-out targets lies at or below it."
        yield plot_card("Quantiles", caption, plots.quantile_coverage(target, prediction, task.levels))
