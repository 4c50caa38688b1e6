"""The report's plots as matplotlib figures. None of them touches pyplot's state or needs a display."""

from thalweg.plots.classes import calibration, confusion_matrix
from thalweg.plots.training import importances, loss_curves
from thalweg.plots.values import fitted_curves, predicted_against_actual, quantile_coverage, residuals

__all__ = [
    "calibration",
    "confusion_matrix",
    "fitted_curves",
    "importances",
    "loss_curves",
    "predicted_against_actual",
    "quantile_coverage",
    "residuals",
]
