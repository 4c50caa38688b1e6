"""The estimator for values."""

import dataclasses
from typing import Any

from sklearn.base import RegressorMixin

from thalweg._base.checks import Array
from thalweg._model.task import Values
from thalweg._settings import ValueSettings
from thalweg.estimators.base import Estimator, documented


@documented
@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class Regressor(RegressorMixin, Estimator, ValueSettings):  # type: ignore[misc]
    """An ensemble of networks that predicts values for each row of a raw table, with no tuning.

    It finds the mean or, with another `loss`, the median or quantiles. A setting left at None is chosen from
    the data, and one that is given applies to every network.

    Parameters
    ----------
    <settings>

    Attributes
    ----------
    <attributes>

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).uniform(0, 10, (300, 1))
    >>> model = Regressor(random_state=0).fit(x, 2 * x[:, 0] + 1)
    >>> round(float(model.predict([[5.0]])[0]))
    11
    """

    _classifies = False

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the value of each row.

        Parameters
        ----------
        X : data frame, array or list of rows
            Named columns may come in any order, and others are passed over.
        return_std : bool, default False
            Also give each row's standard deviation. It needs ``loss="gaussian"``.

        Returns
        -------
        ndarray, or a pair of them
            Shaped as `y` was: the mean or, by the loss, the median.
        """
        if not return_std:
            return super().predict(X)
        prediction = self._predict(X)
        task: Any = self.model_.task
        return task.point(prediction), task.spread_of(prediction)

    def predict_quantiles(self, X: Any) -> "Array":
        """Predict the quantiles that the model was fitted with. They never cross.

        Parameters
        ----------
        X : data frame, array or list of rows
            As for `predict`.

        Returns
        -------
        ndarray
            Of shape (rows, quantiles), or (rows, targets, quantiles) if `y` was a matrix.
        """
        prediction, task = self._predict(X), self.model_.task
        if not (isinstance(task, Values) and task.levels):
            raise ValueError("This model has no quantiles. Fit it with loss='quantile'.")
        return self._shaped(prediction)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
