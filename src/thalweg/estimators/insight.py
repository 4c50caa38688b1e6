"""What a fitted estimator can tell of its reasons."""

from typing import Any

from numpy.typing import ArrayLike

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._model.dataset import require_same_rows
from thalweg._model.encoding.inputs import TableInputs
from thalweg._model.insight.explanation import Explainer, Explanation
from thalweg._model.insight.importances import permutation_importances
from thalweg._model.validation.scores import task_loss
from thalweg.estimators.fitted import Fitted
from thalweg.tables.schema import Encoded


class Insight(Fitted):
    def explain(self, X: Any) -> Explanation:
        """Split each prediction into a base value and a contribution from each column.

        Parameters
        ----------
        X : data frame, array or list of rows
            As for `predict`.

        Returns
        -------
        Explanation
            Its `base_values` and `values` add up to the prediction before its link: the log-odds of
            ``classes_[1]``, each class's logit, the value, or its logarithm under a loss with a log link.
        """
        encoded = self._encode(X)
        return Explainer(self.model_, self.n_jobs).explain(encoded)

    def permutation_importances(
        self,
        X: Any,
        y: "ArrayLike",
        *,
        sample_weight: "ArrayLike | None" = None,
        repeats: int = 5,
        random_state: int | None = 0,
    ) -> dict[str, float]:
        """Measure how much the loss rises when each column is shuffled.

        Parameters
        ----------
        X : data frame, array or list of rows
            Use rows that the model did not train on.
        y : array-like
            Their targets.
        sample_weight : array-like, optional
            How much each row counts.
        repeats : int, default 5
            The shuffles of each column.
        random_state : int or None, default 0
            The seed of the shuffles.

        Returns
        -------
        dict
            The rise for each column, largest first.
        """
        table, model = self._data(X), self.model_
        target = model.task.encode(y)
        require_same_rows(len(table), len(target))
        weights = (
            None if sample_weight is None else checks.as_weights(sample_weight, len(target), checks.FLOAT64)
        )
        repeats, seed = checks.whole_number("repeats", repeats), checks.seed(random_state)
        if not isinstance(model.inputs, TableInputs):
            return {}

        def loss(encoded: Encoded) -> float:
            return task_loss(model.task, model.raw(encoded, self.n_jobs), target, weights)

        return permutation_importances(model.inputs.schema, table, loss, repeats, seed)

    def hidden_features(self, X: Any) -> "Array":
        """Give the last hidden layer of the network that counts most.

        Parameters
        ----------
        X : data frame, array or list of rows
            As for `predict`.

        Returns
        -------
        ndarray of shape (rows, units)
            A learned representation of each row.
        """
        encoded = self._encode(X)
        return self.model_.hidden_features(encoded, self.n_jobs)
