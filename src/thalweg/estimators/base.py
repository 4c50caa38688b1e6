"""What `Classifier` and `Regressor` share: training and predicting."""

import contextlib
import dataclasses
import inspect
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_random_state

from thalweg._base import checks
from thalweg._base.blas import one_blas_thread
from thalweg._base.checks import Array
from thalweg._base.notices import warn_of_data
from thalweg._engine.data import is_sparse
from thalweg._model.backend import Backend
from thalweg._model.compact import compact
from thalweg._model.dataset import Dataset, Roles
from thalweg._model.ensemble import Ensemble, Outcome
from thalweg._model.members.progress import progress
from thalweg._model.members.running import Training, run_keeping_best
from thalweg._model.members.scheduler import Status
from thalweg._model.problem import prepare
from thalweg._model.settings import check_settings
from thalweg._model.task import as_labels
from thalweg._model.updating.new_rows import prepare_new_rows
from thalweg._model.updating.update import Update
from thalweg._settings import CommonSettings, Settings, parameters_section
from thalweg.estimators.fitted import table_of
from thalweg.estimators.insight import Insight
from thalweg.streaming.local import Streamed
from thalweg.streaming.source import Source
from thalweg.tables import ReadOptions
from thalweg.tables.read import read_table
from thalweg.tables.table import Table, as_table

_Documented = TypeVar("_Documented", bound=type[CommonSettings])
_ATTRIBUTES = """oof_rows_ : ndarray
    The positions of the rows that were held out. A model file does not keep them.
oof_prediction_ : ndarray
    The predictions for those rows, by networks that did not train on them."""


def documented(estimator: _Documented) -> _Documented:
    """Fill in the docstring from the declared settings, and keep long types out of the signature."""
    text = inspect.cleandoc(estimator.__doc__ or "")  # Python itself does this only from 3.13.
    text = text.replace("<settings>", parameters_section(estimator))
    estimator.__doc__ = text.replace("<attributes>", _ATTRIBUTES)
    estimator.__init__.__annotations__ = {}
    return estimator


class Estimator(Insight):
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
        X : data frame, array, sparse matrix or list of rows
            Numbers, words, free text and dates, with gaps, at any scale.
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
        training = self._dataset(X, y, sample_weight)
        names = training.inputs.names if isinstance(training.inputs, Table) else None
        validation = None if y_val is None else self._dataset(X_val, y_val, sample_weight_val, names)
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
        read_options: ReadOptions | None = None,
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
        read_options : thalweg.tables.ReadOptions, optional
            The header, sheet or decimal mark of `data` and `validation`, where the files do not settle it.

        Returns
        -------
        self
            The fitted estimator.
        """
        settings, seed = self._settings()
        reading = read_options or ReadOptions()
        roles = Roles([target] if isinstance(target, str) else list(target), weight, reading=reading)
        source, held = Source.of(roles, settings, seed), None
        if validation is not None:
            is_file = isinstance(validation, str | os.PathLike)
            rows = read_table(validation, reading) if is_file else as_table(validation)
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

    def compact(self, X: Any) -> Self:
        """Teach one small network to predict as this ensemble does, in a fraction of its time and size.

        Parameters
        ----------
        X : data frame, array or list of rows
            Rows like those that it will predict, such as the training rows. They need no targets.

        Returns
        -------
        Classifier or Regressor
            A new, fitted estimator. Its held-out scores are still the ensemble's, as its `split_` says.
        """
        encoded, (_, seed) = self._encode(X), self._settings()
        estimator = type(self)(**self.get_params(deep=False))
        with self._progress() as report:
            estimator.model_ = compact(self.model_, encoded, seed, self.n_jobs, report)
        return estimator

    def _settings(self) -> tuple[Settings, int]:
        """The checked settings, and a seed."""
        settings, seed = Settings(**self.get_params(deep=False)), self.random_state
        check_settings(settings)
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        return settings, checks.seed(seed)

    def _train(self, backend: Backend, settings: Settings, seed: int, validation: Dataset | None) -> Self:
        with one_blas_thread():
            if self._goes_on:
                update = Update(prepare_new_rows(self.model_, backend, settings, seed, validation), seed)
                warn_of_data(update.rows.suspicions)
                failure = self._run(update)
                return self._adopt(update.finish(), failure)
            problem = prepare(backend, settings, seed, self._classifies, validation)
            warn_of_data(problem.suspicions)
            with backend.feeding(problem) as feeder:
                ensemble = Ensemble(problem, feeder)
                failure = self._run(ensemble)
            return self._adopt(ensemble.finish(), failure)

    @property
    def _goes_on(self) -> bool:
        return bool(self.warm_start) and self.__sklearn_is_fitted__()

    def _progress(self) -> contextlib.AbstractContextManager[Callable[[Status], None] | None]:
        return progress(self.time_limit) if self.verbose else contextlib.nullcontext()

    def _run(self, training: Training) -> str | None:
        with self._progress() as report:
            return run_keeping_best(training, report)

    def _adopt(self, outcome: Outcome, failure: str | None) -> Self:
        self.model_, self.oof_rows_ = outcome.model, outcome.rows
        self.oof_prediction_ = self._shaped(outcome.prediction)
        self.__dict__.pop("feature_names_in_", None)
        if failure:  # Last, so that the model is there even if warnings are errors.
            warnings.warn(f"{failure} The best model so far is kept.", RuntimeWarning, stacklevel=4)
        return self

    def _dataset(self, X: Any, y: Any, sample_weight: Any, like: Sequence[str] | None = None) -> Dataset:
        inputs = self._data(X) if self._goes_on else table_of(X, like)
        return Dataset(
            inputs if isinstance(inputs, Table) else np.asarray(inputs), self._target(y), sample_weight
        )

    def _target(self, y: Any) -> Array:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if is_sparse(y):
            y = y.toarray()
        if np.iscomplexobj(target := as_labels(y)):
            raise ValueError("Complex data not supported as a target.")
        return target
