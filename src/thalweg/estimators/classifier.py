"""The estimator for classes."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import column_or_1d

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._model.dataset import require_same_rows
from thalweg._model.task import ClassesByTarget, as_labels
from thalweg._model.validation.scores import scores
from thalweg._settings import ClassSettings
from thalweg.estimators.base import Estimator, documented


@documented
@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, Estimator, ClassSettings):  # type: ignore[misc]
    """An ensemble of networks that predicts a class for each row of a raw table, with no tuning.

    If `y` is several columns of 0 and 1, it predicts each of those labels. A setting left at None is chosen
    from the data, and one that is given applies to every network.

    Parameters
    ----------
    <settings>

    Attributes
    ----------
    <attributes>

    Examples
    --------
    >>> rows = [{"size": size, "colour": colour} for size in range(60) for colour in ("red", "blue")]
    >>> labels = ["small" if row["size"] < 30 else "large" for row in rows]
    >>> model = Classifier(random_state=0).fit(rows, labels)
    >>> model.predict([{"size": 50, "colour": "red"}]).tolist()
    ['large']
    """

    _classifies = True

    def predict_proba(self, X: Any) -> Any:
        """Predict calibrated probabilities.

        Parameters
        ----------
        X : data frame, array or list of rows
            As for `predict`.

        Returns
        -------
        ndarray of shape (rows, classes)
            A column for each of `classes_`. For several targets that each have classes, a list of those.
        """
        probabilities = self._predict(X)
        task = self.model_.task
        return (
            [probabilities[:, part] for part in task.parts]
            if isinstance(task, ClassesByTarget)
            else probabilities
        )

    def score(self, X: Any, y: "ArrayLike", sample_weight: "ArrayLike | None" = None) -> float:
        """Measure the accuracy.

        Parameters
        ----------
        X : data frame, array or list of rows
            As for `predict`.
        y : array-like
            The true labels. A class that training lacked counts as a mistake.
        sample_weight : array-like, optional
            How much each row counts.

        Returns
        -------
        float
            The share of rows that are right, in all their labels if they have several.
        """
        encoded, task = self._encode(X), self.model_.task
        target = task.encode(as_labels(y), allow_new=True)
        require_same_rows(len(encoded.numbers), len(target))
        weights = (
            None if sample_weight is None else checks.as_weights(sample_weight, len(target), checks.FLOAT64)
        )
        return scores(task, self.model_.raw(encoded, self.n_jobs), target, weights)["accuracy"]

    @property
    def classes_(self) -> Any:
        """The labels, in the order of the columns of `predict_proba`."""
        task: Any = self.model_.task
        return task.classes_by_target or np.asarray(task.classes)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _target(self, y: Any) -> Array:
        labels = super()._target(y)
        if labels.dtype.kind == "f" and (fractional := labels[labels > np.floor(labels)]).size:
            raise ValueError(
                f"Unknown label type: continuous values such as {fractional[0]} need a Regressor."
            )
        return column_or_1d(labels, warn=True) if labels.shape[1:] == (1,) else labels
