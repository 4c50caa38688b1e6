"""The report's plots as matplotlib figures. None of them touches pyplot's state or needs a display."""

from thalweg.plots.classes import calibration, confusion_matrix
from thalweg.plots.thresholds import precision_recall_curve, roc_curve
from thalweg.plots.training import importances, loss_curves
from thalweg.plots.trends import errors_over_time, partial_dependence
from thalweg.plots.values import fitted_curves, predicted_against_actual, quantile_coverage, residuals

__all__ = [
    "calibration",
    "confusion_matrix",
    "errors_over_time",
    "fitted_curves",
    "importances",
    "loss_curves",
    "partial_dependence",
    "precision_recall_curve",
    "predicted_against_actual",
    "quantile_coverage",
    "residuals",
    "roc_curve",
]
