"""The card of the worst-predicted rows."""

import math

import numpy as np

from thalweg._base.checks import Array
from thalweg._base.markup import Html, number, shorten, table
from thalweg._model.task import Classes, Values
from thalweg.report.cards import card
from thalweg.report.evidence import Evidence
from thalweg.report.quality import actual_labels
from thalweg.tables.table import Table

_ROWS = 10
_MOST_COLUMNS = 5
_LONGEST_TEXT = 28

Columns = dict[str, list[str]]


def worst_rows(evidence: Evidence) -> Html:
    task, names, data = evidence.model.task, evidence.names, evidence.data
    if isinstance(task, Values):
        worst, columns = _worst_values(task, evidence, names)
    elif task.multilabel:
        worst, columns = _worst_labels(evidence, names)
    else:
        worst, columns = _worst_classes(task, evidence)
    rows, caption = evidence.rows[worst], "Look here for wrong targets and odd rows."
    if not isinstance(data, Table):
        listed = [("image", rows.tolist()), *columns.items()]
        caption += " Images are counted from 0."
    else:
        listed = [
            (data.line_word, [data.line_of(row) for row in rows]),
            *columns.items(),
            *_cells(data, rows, evidence.main_columns()),
        ]
        caption += " The columns that matter most are on the right."
    header, cells = zip(*listed, strict=True)
    return card("Worst-predicted rows", caption, table(header, zip(*cells, strict=True)), wide=True)


def _cells(data: Table, rows: Array, in_data: dict[str, str]) -> list[tuple[str, list[str]]]:
    def text(cell: object) -> str:
        if isinstance(cell, float):
            return "" if math.isnan(cell) else f"{cell:.10g}"
        return "" if cell is None else shorten(cell, _LONGEST_TEXT)

    shown = [(name, own) for name, own in in_data.items() if not data.is_nested(own)][:_MOST_COLUMNS]
    return [(text(name), [text(cell) for cell in data.column(own).gather(rows)]) for name, own in shown]


def _largest(badness: Array) -> Array:
    return np.argsort(-badness, kind="stable")[:_ROWS]


def _worst_classes(task: Classes, evidence: Evidence) -> tuple[Array, Columns]:
    of_actual = np.take_along_axis(evidence.prediction, evidence.target, axis=1)[:, 0]
    of_actual[evidence.target[:, 0] < 0] = 0  # A class that training lacked.
    worst = _largest(-of_actual)
    return worst, {
        "actual": [shorten(label, _LONGEST_TEXT) for label in actual_labels(task, evidence.target[worst])],
        "its probability": [number(value, 2) for value in of_actual[worst]],
        "predicted": [shorten(label, _LONGEST_TEXT) for label in task.point(evidence.prediction[worst])],
    }


def _worst_labels(evidence: Evidence, names: list[str]) -> tuple[Array, Columns]:
    worst, at = _worst_cells(np.abs(evidence.target - evidence.prediction))
    return worst, {
        "label": [names[label] for label in at],
        "actual": list(map(number, evidence.target[worst, at])),
        "probability of 1": [f"{value:.3f}" for value in evidence.prediction[worst, at]],
    }


def _worst_values(task: Values, evidence: Evidence, names: list[str]) -> tuple[Array, Columns]:
    point = task.decide(evidence.prediction)
    worst, at = _worst_cells(np.abs(evidence.target - point) / task.spread)
    actual, predicted = evidence.target[worst, at], point[worst, at]
    columns = {"target": [names[index] for index in at]} if len(names) > 1 else {}
    return worst, columns | {
        "actual": [number(value, 6) for value in actual],
        "predicted": [number(value, 4) for value in predicted],
        "error": [number(value, 3) for value in actual - predicted],
    }


def _worst_cells(errors: Array) -> tuple[Array, Array]:
    """The rows that hold the largest errors, and the column in which each has its largest."""
    errors = np.nan_to_num(errors, nan=-1)  # A gap in the targets is no mistake.
    worst = _largest(errors.max(axis=1))
    worst = worst[errors[worst].max(axis=1) >= 0]
    return worst, errors[worst].argmax(axis=1)
