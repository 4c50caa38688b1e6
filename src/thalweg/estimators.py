"""`Classifier` and `Regressor`: scikit-learn estimators that need no tuning and no preprocessing."""

import dataclasses
import inspect
import os
from collections.abc import Sequence
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, column_or_1d

from thalweg import losses
from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._base.notices import warn_of_data
from thalweg._engine.data import is_sparse
from thalweg._format import container
from thalweg._model import display
from thalweg._model.backend import Backend
from thalweg._model.dataset import Dataset, Roles, require_same_rows
from thalweg._model.ensemble import Ensemble
from thalweg._model.fitted import Model
from thalweg._model.importances import permutation_importances
from thalweg._model.inputs import TableInputs
from thalweg._model.problem import prepare
from thalweg._model.scores import scores, task_loss
from thalweg._model.settings import check_settings
from thalweg._model.task import Classes, ClassesByTarget, Values, as_labels
from thalweg._settings import ClassSettings, CommonSettings, Settings, ValueSettings, parameters_section
from thalweg._training.history import History
from thalweg.streaming.local import Streamed
from thalweg.streaming.source import Source
from thalweg.tables.read import read_table
from thalweg.tables.schema import Encoded
from thalweg.tables.table import Table, as_table

__all__ = ["Classifier", "Regressor"]

_Documented = TypeVar("_Documented", bound=type[CommonSettings])
_ATTRIBUTES = """oof_rows_ : ndarray
        The positions of the rows that were held out. A model file does not keep them.
    oof_prediction_ : ndarray
        The predictions for those rows, by networks that did not train on them."""


def _documented(estimator: _Documented) -> _Documented:
    """Fill in the docstring from the declared settings, and keep long types out of the signature."""
    text = (estimator.__doc__ or "").replace("<settings>", parameters_section(estimator))
    estimator.__doc__ = text.replace("<attributes>", _ATTRIBUTES)
    estimator.__init__.__annotations__ = {}
    return estimator


class _Estimator(BaseEstimator, CommonSettings):  # type: ignore[misc]
    _classifies: ClassVar[bool]

    def fit(
        self,
        X: Any,
        y: "ArrayLike",
        sample_weight: "ArrayLike | None" = None,
        X_val: Any = None,
        y_val: "ArrayLike | None" = None,
        *,
        sample_weight_val: "ArrayLike | None" = None,
        groups: "ArrayLike | None" = None,
    ) -> Self:
        """Train on a frame or array as it comes.

        Parameters
        ----------
        X : data frame, array or list of rows
            Numbers, words and dates, with gaps, at any scale.
        y : array-like
            One target a row, or a column for each of several.
        sample_weight : array-like, optional
            How much each row counts. Rows of weight 0 play no part.
        X_val : data frame, array or list of rows, optional
            Rows to judge the networks on, in place of folds. They then all train on the whole of `X`.
        y_val : array-like, optional
            The targets of `X_val`.
        sample_weight_val : array-like, optional
            The weights of `X_val`.
        groups : array-like, optional
            The group of each row. Whole groups are then held out, so the score is for new ones.

        Returns
        -------
        self
            The fitted estimator.
        """
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("Give both X_val and y_val, or neither.")
        settings, seed = self._settings()
        validation = None if y_val is None else self._dataset(X_val, y_val, sample_weight_val)
        training = self._dataset(X, y, sample_weight)
        if groups is not None:
            if np.shape(groups) != (len(training),):
                raise ValueError(
                    f"groups needs a value for each of {len(training)} rows, not shape {np.shape(groups)}."
                )
            training = dataclasses.replace(training, groups=np.array(groups, object))
        return self._train(Backend(training), settings, seed, validation)

    def fit_files(
        self,
        data: Any,
        target: str | Sequence[str],
        *,
        weight: str | None = None,
        validation: Any = None,
        client: Any = None,
    ) -> Self:
        """Train on files or folders of any size, here or on a Dask cluster.

        Parameters
        ----------
        data : path or list of paths
            With a `client`, also a Dask data frame, or a list of futures or delayed frames.
        target : str or list of str
            The column or columns to predict. Rows with no target are left out.
        weight : str, optional
            The column of row weights.
        validation : path or data frame, optional
            Rows to judge the networks on, in place of held-out ones. They must fit in memory.
        client : distributed.Client, optional
            Its workers then do the work.

        Returns
        -------
        self
            The fitted estimator.
        """
        settings, seed = self._settings()
        roles = Roles([target] if isinstance(target, str) else list(target), weight)
        source, held = Source.of(roles, settings, seed), None
        if validation is not None:
            rows = (
                read_table(validation) if isinstance(validation, str | os.PathLike) else as_table(validation)
            )
            [held] = roles.for_validation(rows).datasets([(rows, None)], [])
        if client is None:
            return self._train(Streamed(data, source), settings, seed, held)
        from thalweg.distributed.cluster import OnCluster  # Dask is an extra.

        return self._train(OnCluster(data, source, client), settings, seed, held)

    def predict(self, X: Any) -> "Array":
        """Predict the most probable class, or the value, of each row.

        Parameters
        ----------
        X : data frame, array or list of rows
            Named columns may come in any order, and others are passed over.

        Returns
        -------
        ndarray
            Shaped as `y` was. Of several quantiles, the median.
        """
        encoded, task = self._encode(X), self.model_.task
        return self.model_.map_raw(lambda raw: task.point(task.decode(raw)), encoded, self.n_jobs)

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

    def save(self, path: "str | os.PathLike[str]") -> None:
        """Write a model file for `thalweg.load` and the command line.

        Parameters
        ----------
        path : str or path
            A file that is there is replaced in one step.
        """
        check_is_fitted(self)
        dataclasses.replace(self.model_, settings=Settings(**self.get_params(deep=False))).save(path)

    @property
    def oof_score_(self) -> float:
        """Accuracy or R² on rows that the networks had not trained on."""
        return self.oof_scores_.get("accuracy" if self._classifies else "r2", np.nan)

    @property
    def oof_scores_(self) -> dict[str, float]:
        """Every measure on those rows, by name."""
        return self.model_.held_out_scores

    @property
    def split_(self) -> str:
        """How rows were held out, and so which new rows the scores are for."""
        return self.model_.split

    @property
    def histories_(self) -> list[History]:
        """Each network's losses by epoch, on its own scale."""
        return self.model_.histories

    @property
    def n_features_in_(self) -> int:
        """The number of columns in training."""
        inputs = self.model_.inputs
        return len(inputs.schema.columns) if isinstance(inputs, TableInputs) else inputs.width

    @property
    def feature_names_in_(self) -> "Array":
        """The names of the columns in training, if they had any."""
        inputs = self.model_.inputs
        if not (isinstance(inputs, TableInputs) and inputs.schema.has_names):
            raise AttributeError("This model was fitted on columns without names.")
        return np.array([column.name for column in inputs.schema.columns], object)

    @property
    def columns_(self) -> dict[str, str]:
        """How each column was understood."""
        inputs = self.model_.inputs
        columns = inputs.schema.columns if isinstance(inputs, TableInputs) else ()
        return {column.name: column.description for column in columns}

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """A notebook shows a fitted model's scores and columns in place of scikit-learn's diagram."""
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        if "text/html" in bundle and self.__sklearn_is_fitted__():
            bundle["text/html"] = display.in_notebook(self.model_, repr(self))
        return bundle

    def __getstate__(self) -> dict[str, Any]:
        """A pickle carries the model file's format, and so outlives upgrades as a file does."""
        fields = dict(vars(self))
        if "model_" in fields:
            fields["model_"] = container.to_bytes("model", self.model_.to_contents())
        return fields

    def __setstate__(self, fields: dict[str, Any]) -> None:
        self.__dict__.update(fields)
        if "model_" in fields:
            self.model_ = Model.from_contents(container.from_bytes(fields["model_"])[1])
            if isinstance(self.loss, losses.Loss) and not self.loss.is_compiled:  # A file holds no code.
                self.model_.task = dataclasses.replace(self.model_.task, loss=self.loss)

    def _settings(self) -> tuple[Settings, int]:
        """The checked settings, and a seed."""
        settings, seed = Settings(**self.get_params(deep=False)), self.random_state
        check_settings(settings)
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        return settings, checks.seed(seed)

    def _train(self, backend: Backend, settings: Settings, seed: int, validation: Dataset | None) -> Self:
        problem = prepare(backend, settings, seed, self._classifies, validation)
        warn_of_data(problem.suspicions)
        with backend.feeding(problem) as feeder:
            ensemble = Ensemble(problem, feeder)
            ensemble.run()
        outcome = ensemble.finish()
        self.model_, self.oof_rows_ = outcome.model, outcome.rows
        self.oof_prediction_ = self._shaped(outcome.prediction)
        return self

    def _dataset(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        return Dataset(_table(X), self._target(y), sample_weight)

    def _target(self, y: Any) -> Array:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if is_sparse(y):
            y = y.toarray()
        if np.iscomplexobj(target := as_labels(y)):
            raise ValueError("Complex data not supported as a target.")
        return target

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
        encoded = self._encode(X)
        return self.model_.map_raw(self.model_.task.decode, encoded, self.n_jobs)

    def _encode(self, X: Any) -> Encoded:
        data = self._data(X)
        encoded = self.model_.inputs.encode(data)
        warn_of_data(sentence for _, sentence in self.model_.surprises(encoded))
        return encoded


@_documented
@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, _Estimator, ClassSettings):  # type: ignore[misc]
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


@_documented
@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class Regressor(RegressorMixin, _Estimator, ValueSettings):  # type: ignore[misc]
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


def from_model(model: Model) -> Classifier | Regressor:
    """The fitted estimator for a model from a file."""
    kind = Classifier if isinstance(model.task, Classes) else Regressor
    estimator = kind(**{name: getattr(model.settings, name) for name in inspect.signature(kind).parameters})
    estimator.model_ = model
    return estimator


def _table(X: Any) -> Table:
    if is_sparse(X):
        raise ValueError("Sparse input is not supported here. FNN and thalweg.neural_network take it.")
    table = as_table(X)
    if not table.names:
        raise ValueError(f"X has 0 feature(s) (shape=({len(table)}, 0)) while a minimum of 1 is required.")
    return table
