"""`Classifier` and `Regressor`: scikit-learn estimators that need no tuning and no preprocessing."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, column_or_1d

from thalweg import losses
from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._engine.data import is_sparse
from thalweg._format import container, records
from thalweg._model.ensemble import Ensemble, Outcome
from thalweg._model.fitted import Model
from thalweg._model.inputs import TableInputs
from thalweg._model.problem import ClassWeight, Labelled, Problem
from thalweg._model.recipe import Options
from thalweg._model.task import Classes, Values
from thalweg._training.history import History
from thalweg.streaming.local import Local
from thalweg.streaming.source import Source
from thalweg.streaming.survey import Backend
from thalweg.tables.table import Table, as_table

_estimator = dataclasses.dataclass(eq=False, repr=False, kw_only=True)


@_estimator
class _Estimator(BaseEstimator):  # type: ignore[misc]
    loss: str | losses.Loss | None = None
    width: int | None = None
    depth: int | None = None
    activation: str | None = None
    members: int | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    dropout: float | None = None
    weight_decay: float = 0.0
    column_kinds: Mapping[str, str] | None = None
    time_limit: float | None = None
    precision: str | None = None
    random_state: Any = None
    n_jobs: int | None = None

    _classifies: ClassVar[bool]

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
    ) -> Self:
        """Train on a frame or array as it comes.

        Each member holds out a random fold. Where that would leak, as with groups or time, give `X_val`
        and `y_val`: the members then train on all of `X`.
        """
        if (X_val is None) != (y_val is None):
            raise ValueError("Give both X_val and y_val, or neither.")
        problem = Problem.prepare(
            Labelled(_table(X), self._target(y), sample_weight),
            self._classifies,
            self._options(),
            validation=None if y_val is None else Labelled(_table(X_val), self._target(y_val)),
            class_weight=getattr(self, "class_weight", None),
            kinds=self.column_kinds,
        )
        ensemble = Ensemble(problem)
        ensemble.run()
        return self._adopt(ensemble.finish())

    def fit_files(
        self,
        data: Any,
        target: str | Sequence[str],
        *,
        weight: str | None = None,
        validation: Any = None,
        client: Any = None,
    ) -> Self:
        """Train on files or folders of any size, here or on the workers of a Dask `client`.

        With a client, `data` may also be a Dask data frame, or a list of futures or delayed frames.
        `target` and `weight` name columns. `validation`, a file or frame, replaces the held-out rows.
        """
        backend: Backend = Local()
        if client is not None:
            from thalweg.distributed import Cluster  # Dask is an extra.

            backend = Cluster(client)
        options, class_weight = self._options(), getattr(self, "class_weight", None)
        targets = [target] if isinstance(target, str) else list(target)
        source = Source(targets, weight, self.column_kinds or {}, checks.seed(options.random_state))
        survey = backend.survey(data, source).validated_on(validation)
        problem = survey.problem(self._classifies, options, class_weight)
        with backend.ensemble(survey, problem, class_weight) as ensemble:
            ensemble.run()
        outcome = ensemble.finish()
        outcome.model.notes.update(targets=targets, weight=weight)
        return self._adopt(outcome)

    def _adopt(self, outcome: Outcome) -> Self:
        self.model_, self.oof_rows_ = outcome.model, outcome.rows
        self.oof_prediction_ = self._shaped(outcome.prediction)
        return self

    def predict(self, X: Any) -> Array:
        prediction = self._predict(X)
        return self.model_.task.point(prediction)

    def permutation_importances(
        self,
        X: Any,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        repeats: int = 5,
        random_state: int | None = 0,
    ) -> dict[str, float]:
        """How much the loss on these rows rises when each column is shuffled, largest first."""
        data, target = self._data(X), self.model_.task.encode(y)
        weights = (
            None if sample_weight is None else checks.as_weights(sample_weight, len(target), checks.FLOAT64)
        )
        repeats, seed = checks.whole_number("repeats", repeats), checks.seed(random_state)
        return self.model_.importances(data, target, weights, repeats, seed, self.n_jobs)

    def hidden_features(self, X: Any) -> Array:
        """The last hidden layer of the member that counts most, for each row."""
        data = self._data(X)
        return self.model_.hidden_features(data, self.n_jobs)

    def save(self, path: container.FilePath) -> None:
        """Write a model file for `thalweg.load` and the command line."""
        check_is_fitted(self)
        parameters = {name: _to_json(value) for name, value in self.get_params(deep=False).items()}
        dataclasses.replace(self.model_, notes=self.model_.notes | {"parameters": parameters}).save(path)

    @property
    def oof_score_(self) -> float:
        """Accuracy or R² on rows that the members had not trained on. `oof_scores_` has more measures."""
        return self.oof_scores_.get("accuracy" if self._classifies else "r2", np.nan)

    @property
    def oof_scores_(self) -> dict[str, float]:
        return self.model_.held_out_scores

    @property
    def histories_(self) -> list[History]:
        return self.model_.histories

    @property
    def n_features_in_(self) -> int:
        inputs = self.model_.inputs
        return len(inputs.schema.columns) if isinstance(inputs, TableInputs) else inputs.width

    @property
    def feature_names_in_(self) -> Array:
        inputs = self.model_.inputs
        if not (isinstance(inputs, TableInputs) and inputs.schema.has_names):
            raise AttributeError("This model was fitted on columns without names.")
        return np.array([column.name for column in inputs.schema.columns], object)

    @property
    def columns_(self) -> dict[str, str]:
        """How each column was understood."""
        inputs = self.model_.inputs
        return (
            {column.name: column.description for column in inputs.schema.columns}
            if isinstance(inputs, TableInputs)
            else {}
        )

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _options(self) -> Options:
        parameters = self.get_params(deep=False)
        chosen = {
            field.name: parameters[field.name]
            for field in dataclasses.fields(Options)
            if field.name in parameters
        }
        if not isinstance(self.random_state, int | np.integer):
            chosen["random_state"] = check_random_state(self.random_state).randint(2**31 - 1)
        return Options(**chosen)

    def _target(self, y: Any) -> Array:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if is_sparse(y):
            y = y.toarray()
        if np.iscomplexobj(target := np.asarray(y)):
            raise ValueError("Complex data not supported as a target.")
        # NumPy would spell a missing label in a list of words as "nan".
        return np.array(y, object) if isinstance(y, list | tuple) and target.dtype.kind == "U" else target

    def _data(self, X: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if not isinstance(self.model_.inputs, TableInputs):
            return X
        table = _table(X)
        if not table.has_names and len(table.names) != self.n_features_in_:
            name = type(self).__name__
            raise ValueError(
                f"X has {len(table.names)} features, "
                f"but {name} is expecting {self.n_features_in_} features as input."
            )
        return table

    def _shaped(self, prediction: Array) -> Array:
        """Without the axis of targets, if `y` had none."""
        task = self.model_.task
        return prediction[:, 0] if isinstance(task, Values) and task.flat else prediction

    def _predict(self, X: Any) -> Array:
        data = self._data(X)
        return self.model_.predict(data, self.n_jobs)


@_estimator
class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Predicts a class for each row, or several labels if `y` is columns of 0 and 1."""

    class_weight: ClassWeight = None
    label_smoothing: float | None = None

    _classifies = True

    def predict_proba(self, X: Any) -> Array:
        """Calibrated probabilities, a column for each of `classes_`."""
        return self._predict(X)

    @property
    def classes_(self) -> Array:
        task: Any = self.model_.task
        return np.asarray(task.classes)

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


@_estimator
class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Predicts one or more values for each row: the mean, or with another `loss` the median or quantiles."""

    quantiles: Sequence[float] | None = None

    _classifies = False

    def predict_quantiles(self, X: Any) -> Array:
        """Shape (rows, quantiles), or (rows, targets, quantiles) if `y` was a matrix. They never cross."""
        prediction, task = self._predict(X), self.model_.task
        if not (isinstance(task, Values) and task.levels):
            raise ValueError("This model has no quantiles. Fit it with loss='quantile'.")
        return self._shaped(prediction)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _options(self) -> Options:
        options = super()._options()
        if self.quantiles is None:
            return options
        if self.loss not in (None, "quantile"):
            raise ValueError(f"quantiles go with loss='quantile', not {self.loss!r}.")
        return dataclasses.replace(options, loss=losses.Quantile(self.quantiles))


def from_model(model: Model) -> Classifier | Regressor:
    """The fitted estimator for a model from a file."""
    saved = model.notes.get("parameters", {"loss": records.loss_to_json(model.task.loss)})
    parameters = {name: _from_json(name, value) for name, value in saved.items()}
    estimator = Classifier(**parameters) if isinstance(model.task, Classes) else Regressor(**parameters)
    estimator.model_ = model
    return estimator


def _table(X: Any) -> Table:
    if is_sparse(X):
        raise ValueError("Sparse input is not supported here. FNN and thalweg.neural_network take it.")
    table = as_table(X)
    if not table.names:
        raise ValueError(f"X has 0 feature(s) (shape=({len(table)}, 0)) while a minimum of 1 is required.")
    return table


def _to_json(value: Any) -> Any:
    if isinstance(value, losses.Loss):
        return records.loss_to_json(value)
    if isinstance(value, Mapping):
        return {"items": list(value.items())}  # JSON would turn the keys into text.
    if isinstance(value, np.random.RandomState):
        return None
    return value.tolist() if isinstance(value, np.ndarray) else value


def _from_json(name: str, value: Any) -> Any:
    if isinstance(value, dict):
        return records.loss_from_json(value) if name == "loss" else dict(value["items"])
    return tuple(value) if isinstance(value, list) else value
