"""`Classifier` and `Regressor`: scikit-learn estimators that need no tuning and no preprocessing."""

import inspect

from thalweg._model.fitted import Model
from thalweg._model.task import Classes
from thalweg.estimators.classifier import Classifier
from thalweg.estimators.regressor import Regressor

__all__ = [
    "Array",
    "Backend",
    "ClassSettings",
    "ClassesByTarget",
    "Classifier",
    "CommonSettings",
    "Dataset",
    "Encoded",
    "Ensemble",
    "History",
    "Regressor",
    "Roles",
    "Settings",
    "Source",
    "Streamed",
    "Table",
    "TableInputs",
    "ValueSettings",
    "Values",
    "as_labels",
    "as_table",
    "check_settings",
    "checks",
    "container",
    "display",
    "is_sparse",
    "losses",
    "parameters_section",
    "permutation_importances",
    "prepare",
    "read_table",
    "require_same_rows",
    "scores",
    "task_loss",
    "warn_of_data",
]


def from_model(model: Model) -> Classifier | Regressor:
    """The fitted estimator for a model from a file."""
    kind = Classifier if isinstance(model.task, Classes) else Regressor
    estimator = kind(**{name: getattr(model.settings, name) for name in inspect.signature(kind).parameters})
    estimator.model_ = model
    return estimator
