"""What a fitted estimator shows of its model, how it is saved, and how it reads new rows."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from thalweg import losses
from thalweg._base.checks import Array
from thalweg._base.notices import warn_of_data
from thalweg._format import container
from thalweg._model.encoding.inputs import TableInputs
from thalweg._model.fitted import Model
from thalweg._model.insight import display
from thalweg._model.task import Values
from thalweg._settings import CommonSettings, Settings
from thalweg._training.history import History
from thalweg.tables._columns.sparse import matrix_width
from thalweg.tables._given import table_like
from thalweg.tables.schema import Encoded
from thalweg.tables.table import Table


class Fitted(BaseEstimator, CommonSettings):  # type: ignore[misc]
    _classifies: ClassVar[bool]
    model_: Model

    def save(self, path: "str | os.PathLike[str]") -> None:
        """Write a model file for `thalweg.load` and the command line.

        Parameters
        ----------
        path : str or path
            A file that is there is replaced in one step.
        """
        check_is_fitted(self)
        # A file must not claim constraints that were set after training.
        settings = self.get_params(deep=False) | {"monotonic_cst": self.model_.settings.monotonic_cst}
        dataclasses.replace(self.model_, settings=Settings(**settings)).save(path)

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
        if not isinstance(inputs, TableInputs):
            return inputs.width
        return matrix_width(inputs.schema.names) or len(inputs.schema.names)

    @property
    def feature_names_in_(self) -> Any:
        """The names of the columns in training, if they had any."""
        if "feature_names_in_" in vars(self):
            return vars(self)["feature_names_in_"]
        inputs = self.model_.inputs
        if not (isinstance(inputs, TableInputs) and inputs.schema.has_names):
            raise AttributeError("This model was fitted on columns without names.")
        return np.array([column.name for column in inputs.schema.columns], object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: Any) -> None:
        # SHAP assigns to it, as to a plain attribute. That does not change how columns are matched.
        self.__dict__["feature_names_in_"] = names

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
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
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

    def _data(self, X: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if not isinstance(self.model_.inputs, TableInputs):
            return X
        table = table_of(X, names := self.model_.inputs.schema.names)
        if not table.has_names and len(table.names) != len(names):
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


def table_of(X: Any, like: Sequence[str] | None = None) -> Table:
    """`like` is the names of the training table, by which a sparse matrix is laid out."""
    table = table_like(X, like)
    if not table.names:
        raise ValueError(f"X has 0 feature(s) (shape=({len(table)}, 0)) while a minimum of 1 is required.")
    return table
