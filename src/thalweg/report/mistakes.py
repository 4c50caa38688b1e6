"""The card of the worst-predicted rows."""

import math

import numpy as np

from thalweg._base.checks import Array
from thalweg._model.ensemble import Outcome
from thalweg._model.task import Classes, Values
from thalweg.plots.canvas import shorten
from thalweg.report.markup import Html, card, number, table
from thalweg.report.quality import target_names
from thalweg.tables.table import Table

_ROWS = 10
_MOST_COLUMNS = 5
_LONGEST_TEXT = 28

Columns = dict[str, list[str]]


def worst_rows(outcome: Outcome, target_name: str, data: Table | None, by_importance: list[str]) -> Html:
    task, names = outcome.model.task, target_names(target_name, outcome.target.shape[1])
    if isinstance(task, Values):
        worst, columns = _worst_values(task, outcome, names)
    elif task.multilabel:
        worst, columns = _worst_labels(outcome, names)
    else:
        worst, columns = _worst_classes(task, outcome)
    rows, caption = outcome.rows[worst], "Look here for wrong targets and odd rows."
    if data is None:
        listed = [("image", rows.tolist()), *columns.items()]
        caption += " Images are counted from 0."
    else:
        listed = [
            (data.line_word, data.lines[rows].tolist()),
            *columns.items(),
            *_cells(data, rows, by_importance),
        ]
        caption += " The columns that matter most are on the right."
    header, cells = zip(*listed, strict=True)
    return card("Worst-predicted rows", caption, table(header, zip(*cells, strict=True)), wide=True)


def _cells(data: Table, rows: Array, by_importance: list[str]) -> list[tuple[str, list[str]]]:
    def text(cell: object) -> str:
        if isinstance(cell, float):
            return "" if math.isnan(cell) else f"{cell:.10g}"
        return "" if cell is None else shorten(cell, _LONGEST_TEXT)

    # A validation table may lack the columns that the model ignores.
    present = [name for name in by_importance if _has(data, name)][:_MOST_COLUMNS]
    return [(text(name), [text(cell) for cell in data.column(name).gather(rows)]) for name in present]


def _has(data: Table, name: str) -> bool:
    try:
        data.find(name)
    except ValueError:
        return False
    return True


def _largest(badness: Array) -> Array:
    return np.argsort(-badness, kind="stable")[:_ROWS]


def _worst_classes(task: Classes, outcome: Outcome) -> tuple[Array, Columns]:
    of_actual = np.take_along_axis(outcome.prediction, outcome.target, axis=1)[:, 0]
    worst = _largest(-of_actual)
    return worst, {
        "actual": [shorten(label, _LONGEST_TEXT) for label in task.classes[outcome.target[worst, 0]]],
        "its probability": [number(value, 2) for value in of_actual[worst]],
        "predicted": [shorten(label, _LONGEST_TEXT) for label in task.point(outcome.prediction[worst])],
    }


def _worst_labels(outcome: Outcome, names: list[str]) -> tuple[Array, Columns]:
    worst, at = _worst_cells(np.abs(outcome.target - outcome.prediction))
    return worst, {
        "label": [names[label] for label in at],
        "actual": list(map(str, outcome.target[worst, at])),
        "probability of 1": [f"{value:.3f}" for value in outcome.prediction[worst, at]],
    }


def _worst_values(task: Values, outcome: Outcome, names: list[str]) -> tuple[Array, Columns]:
    point = task.decide(outcome.prediction)
    worst, at = _worst_cells(np.abs(outcome.target - point) / task.spread)
    actual, predicted = outcome.target[worst, at], point[worst, at]
    columns = {"target": [names[index] for index in at]} if len(names) > 1 else {}
    return worst, columns | {
        "actual": [number(value, 6) for value in actual],
        "predicted": [number(value, 4) for value in predicted],
        "error": [number(value, 3) for value in actual - predicted],
    }


def _worst_cells(errors: Array) -> tuple[Array, Array]:
    """The rows that hold the largest errors, and the column in which each has its largest."""
    worst = _largest(errors.max(axis=1))
    return worst, errors[worst].argmax(axis=1)
