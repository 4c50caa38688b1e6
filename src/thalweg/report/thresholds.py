"""The cards for choosing a threshold between two classes."""

from collections.abc import Iterator

import numpy as np

from thalweg import plots
from thalweg._base.checks import Array
from thalweg._base.markup import Html, shorten, table
from thalweg._model.insight.display import percentage
from thalweg._model.task import Classes
from thalweg.plots.canvas import row_weights
from thalweg.plots.thresholds import Flagged
from thalweg.report.cards import card, plot_card
from thalweg.report.evidence import Evidence

_TENTHS = np.arange(1, 10) / 10
_TAIL = np.array([0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05])


def cards(evidence: Evidence) -> Iterator[Html]:
    task, truth = evidence.model.task, evidence.target[:, 0]
    if not isinstance(task, Classes) or task.multilabel or len(task.classes) != 2:
        return
    is_positive, probability = truth == 1, evidence.prediction[:, 1]
    if not (is_positive.any() and (truth == 0).any()):
        return
    weights = row_weights(evidence.weights, len(truth)) * (truth >= 0)
    curve = (task.classes[is_positive.astype(int)], probability, task.classes)
    positive = repr(shorten(task.classes[1], 40))
    yield plot_card(
        "ROC curve",
        f"The share of {positive} that each threshold finds, against the share of the other rows that it "
        "flags. Guessing would follow the dashed line.",
        plots.roc_curve(*curve, sample_weight=weights),
    )
    yield plot_card(
        "Precision and recall",
        f"The share of flagged rows that are {positive}, against the share of {positive} found. Guessing "
        "would follow the dashed line.",
        plots.precision_recall_curve(*curve, sample_weight=weights),
    )
    yield card(
        "Thresholds",
        f"A {evidence.kind} row is flagged if its probability of {positive} is at least the threshold. "
        "FPR is the false positive rate.",
        _table(probability, is_positive, weights),
    )


def _table(probability: Array, is_positive: Array, weights: Array) -> Html:
    positives, negatives = weights[is_positive].sum(), weights[~is_positive].sum()
    total = positives + negatives
    # A rare class has its useful thresholds near its share of the rows, far from the middle.
    low, high = (_TAIL[rows / total / 4 < _TAIL] for rows in (positives, negatives))
    thresholds = np.r_[low, _TENTHS, np.round(1 - high[::-1], 4)]
    flagged = Flagged.at(thresholds, probability, is_positive, weights)
    rows = [
        (
            f"{threshold:g}",
            percentage((found + false) / total),
            percentage(found / (found + false)) if found + false else "–",
            percentage(found / positives),
            percentage(false / negatives),
            f"{2 * found / (found + false + positives):.3f}",
        )
        for threshold, found, false in zip(thresholds, *flagged, strict=True)
    ]
    return table(["threshold", "flagged", "precision", "recall", "FPR", "F1"], rows, range(1, 6))
