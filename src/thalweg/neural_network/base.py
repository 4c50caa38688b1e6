"""What the two estimators share: from a user's arrays to a solver, and back to predictions."""

import contextlib
import functools
import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from thalweg._base.checks import FLOAT32, FLOAT64, Array
from thalweg._engine.data import Examples, all_finite
from thalweg._engine.precision import Precision
from thalweg._engine.threads import check_jobs
from thalweg.losses import Loss
from thalweg.neural_network import inputs, lbfgs, randomness
from thalweg.neural_network.descent import Descent
from thalweg.neural_network.epochs import Epochs, Validation
from thalweg.neural_network.layers import Layers, working_dtype
from thalweg.neural_network.objective import NonFiniteError, ReportedLoss

_CURVES = ("loss_curve_", "validation_scores_", "validation_loss_curve_")
RECORDS = (*_CURVES, "t_", "n_iter_", "loss_", "best_loss_", "best_validation_score_")
_PROGRESS = (*RECORDS, "_stalled_epochs", "_descent", "_dropout_seed")


def has_stochastic_solver(estimator: "MLP") -> bool:
    if estimator.solver == "lbfgs":
        raise AttributeError("partial_fit is only available for stochastic optimizers, 'adam' and 'sgd'.")
    return True


class MLP(Epochs, BaseEstimator, ABC):  # type: ignore[misc]
    """Users may assign to the plain lists `coefs_` and `intercepts_`, so those always decide the model.

    `_layers` holds the engine's buffer, and is used only while the lists are still views of it.
    """

    coefs_: list[Array]
    intercepts_: list[Array]
    n_layers_: int
    n_outputs_: int
    out_activation_: str

    @abstractmethod
    def _learn_target(self, y: Array, fresh: bool, whole: bool) -> int:
        """The number of outputs that y needs. It is `whole` unless it is a chunk for `partial_fit`."""

    @abstractmethod
    def _loss(self, outputs: int) -> Loss: ...

    @abstractmethod
    def _encode(self, y: Array, layers: Layers, name: str) -> Array:
        """The checked target matrix."""

    @abstractmethod
    def _validation_score(self, prediction: Array, examples: Examples) -> float: ...

    def _class_weights(self, target: Array) -> Array | None:
        """What each row's target multiplies its weight by."""
        return None

    def _strata(self, target: Array) -> Array | None:
        return None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Train, from new weights unless `warm_start` is set. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (rows, features)
            The inputs.
        y : array_like of shape (rows,) or (rows, outputs)
            The targets. For a classifier: a label for each row, or a matrix of 0 and 1 for multilabel.
        sample_weight : array_like of shape (rows,), optional
            Each row's weight, at least 0.
        X_val, y_val, sample_weight_val : array_like, optional
            Rows that fill `validation_loss_curve_`, with their targets and weights. With `early_stopping`
            they take the place of the rows that would be held out. Not for L-BFGS.

        Returns
        -------
        MLPClassifier or MLPRegressor
            This estimator.

        Examples
        --------
        >>> from thalweg.neural_network import MLPRegressor
        >>> model = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", random_state=0)
        >>> model = model.fit([[0.0], [1.0]], [1.0, 3.0])
        >>> model.coefs_[0].round(1).tolist()
        [[2.0]]
        """
        given = None
        if X_val is not None or y_val is not None or sample_weight_val is not None:
            if X_val is None or y_val is None:
                raise ValueError("Validation data needs both X_val and y_val.")
            given = (X_val, y_val, sample_weight_val)
        with self._undone_on_error():
            complaint = self._fit(X, y, sample_weight, given)
        if complaint:
            warnings.warn(complaint, ConvergenceWarning, stacklevel=2)
        return self

    def _fit(self, x: Any, y: Any, sample_weight: Any, given: tuple[Any, Any, Any] | None) -> str | None:
        self._check_settings()
        wants_curve = bool(given or self.validation_loss)
        if wants_curve and (self.solver == "lbfgs" or not (given or self.early_stopping)):
            raise ValueError(
                "A validation loss needs solver='adam' or 'sgd', and either X_val or early_stopping=True."
            )
        rng, fresh = check_random_state(self.random_state), not (self.warm_start and hasattr(self, "coefs_"))
        x, layers, loss, examples = self._prepare(x, y, sample_weight, rng if fresh else None, whole=True)
        if self.solver == "lbfgs":
            self.t_ = getattr(self, "t_", 0)
            self.loss_, self.n_iter_, complaint = lbfgs.solve(self, layers, loss, examples)
            self._adopt(self._current_layers(loss.link, FLOAT64))  # scikit-learn keeps SciPy's precision.
            return complaint
        for name in _CURVES:  # Copies, so that an error can be undone.
            if curve := getattr(self, name, None):
                setattr(self, name, list(curve))
        validation = Validation()
        if given or self.early_stopping:
            if given:
                features = inputs.check_features(self, given[0])
                labels = inputs.check_target(self, given[1], features.shape[0], "y_val")
                held = self._examples(features, labels, given[2], layers, "_val")
            else:
                examples, held = self._hold_out(x, examples, layers, rng)
            validation = self._validation(layers, loss, held, wants_curve)
        self._descent = Descent(self, layers)
        shuffle = randomness.epoch_shuffler(self.random_state, rng, layers.dtype)
        ran_out = self._run_epochs(layers, loss, examples, validation, shuffle, self.max_iter)
        self._descent.release()
        # Existing code filters this warning by its text.
        complaint = (
            f"Stochastic Optimizer: Maximum iterations ({self.max_iter}) reached and the optimization "
            "hasn't converged yet."
        )
        return complaint if ran_out else None

    def _fit_chunk(self, x: Any, y: Any, sample_weight: Any) -> None:
        if self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True.")
        self._check_settings()
        rng = None if hasattr(self, "coefs_") else check_random_state(self.random_state)
        _, layers, loss, examples = self._prepare(x, y, sample_weight, rng, whole=False)
        if not hasattr(self, "_descent") or self._descent.sizes != layers.architecture.sizes:
            self._descent = Descent(self, layers)
        shuffle = rng.shuffle if rng else randomness.chunk_shuffler(self.random_state, len(examples))
        restore = self._descent.checkpoint(layers)
        try:
            self._run_epochs(layers, loss, examples, Validation(), shuffle, 1)
        except NonFiniteError:
            restore()
            self.loss_curve_.pop()
            raise
        if len(examples) > randomness.SMALL_CHUNK_ROWS:
            self._descent.release()

    def _prepare(
        self, x: Any, y: Any, sample_weight: Any, rng: np.random.RandomState | None, whole: bool
    ) -> tuple[Any, Layers, Loss, Examples]:
        """Check the data and set up the layers: new ones from `rng`, or else those that there are."""
        x = inputs.check_features(self, x, reset=rng is not None)
        y = inputs.check_target(self, y, x.shape[0], "y")
        outputs = self._learn_target(y, rng is not None, whole)
        loss = self._loss(outputs)
        if rng is not None:
            for name in _PROGRESS:
                self.__dict__.pop(name, None)
        if self.dropout and not hasattr(self, "_dropout_seed"):
            self._dropout_seed = randomness.dropout_seed(self.random_state)
        if rng is not None:
            sizes = [x.shape[1], *self._hidden_sizes(), outputs]
            layers = Layers(sizes, self.activation, loss.link, working_dtype(x.dtype))
            layers.draw(rng)
        elif whole:  # A copy, so that an error can be undone.
            layers = Layers.copy_of(self.coefs_, self.intercepts_, self.activation, loss.link)
        else:
            layers = self._current_layers(loss.link)
        if layers.architecture.outputs != outputs:
            raise ValueError(f"y needs {outputs} outputs, but the model has {layers.architecture.outputs}.")
        Precision(self.precision, layers.dtype)  # Checked here, as its choices depend on the dtype.
        examples = self._examples(x, y, sample_weight, layers)
        self._adopt(layers)
        return x, layers, loss, examples

    def _examples(self, x: Any, y: Array, sample_weight: Any, layers: Layers, suffix: str = "") -> Examples:
        rows = inputs.to_rows(self, x, layers.architecture.inputs, layers.dtype, f"X{suffix}")
        target = self._encode(y, layers, f"y{suffix}")
        check = functools.partial(inputs.check_weights, rows=len(y), dtype=layers.dtype)
        weights = None if sample_weight is None else check(sample_weight, name=f"sample_weight{suffix}")
        if (factors := self._class_weights(target)) is not None:
            weights = check(factors if weights is None else factors * weights, name="The rows' class_weight")
        return Examples(rows, target, weights)

    def _hold_out(
        self, x: Any, examples: Examples, layers: Layers, rng: np.random.RandomState
    ) -> tuple[Examples, Examples]:
        target, weights = examples.target, examples.weights
        kept, held = randomness.split(len(target), self.validation_fraction, self._strata(target), rng)
        if weights is not None and not (weights[kept].any() and weights[held].any()):
            raise ValueError("Early stopping left only rows of weight zero for training or for validation.")
        held_rows = inputs.to_rows(self, x[held], layers.architecture.inputs, layers.dtype)
        return (
            Examples(examples.x, target, weights, kept),
            Examples(held_rows, target[held], None if weights is None else weights[held]),
        )

    def _validation(self, layers: Layers, loss: Loss, held: Examples, wants_curve: bool) -> Validation:
        def score() -> float:
            try:
                prediction = layers.predict(held.x, self.n_jobs)
            except (OverflowError, ValueError):  # The rows were checked, so training has diverged.
                return math.nan
            with np.errstate(over="ignore"):
                return self._validation_score(prediction, held) if all_finite(prediction) else math.nan

        return Validation(
            score if self.early_stopping else None,
            ReportedLoss(layers, loss, held, self.n_jobs) if wants_curve else None,
        )

    @contextlib.contextmanager
    def _undone_on_error(self) -> Iterator[None]:
        before = vars(self).copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _current_layers(self, link: str, least_dtype: np.dtype[Any] = FLOAT32) -> Layers:
        """The estimator's own layers, or a copy of the arrays that have been assigned in their place."""
        layers: Layers | None = vars(self).get("_layers")
        parts = (self.coefs_, self.intercepts_, self.activation, link)
        if layers and layers.dtype.itemsize >= least_dtype.itemsize and layers.are(*parts):
            return layers
        return Layers.copy_of(*parts, least_dtype)

    def _adopt(self, layers: Layers) -> None:
        if layers is not vars(self).get("_layers"):
            self._layers, self.out_activation_ = layers, layers.link
            self.coefs_, self.intercepts_ = list(layers.weights), list(layers.biases)
            self.n_layers_, self.n_outputs_ = layers.architecture.depth + 1, layers.architecture.outputs

    def _outputs(self, x: Any) -> Array:
        """The network's outputs after the link, in the wider precision of x and the weights."""
        if not hasattr(self, "coefs_"):
            check_is_fitted(self, "coefs_")
        x = inputs.check_features(self, x, dtype="numeric")
        layers = self._current_layers(self.out_activation_, working_dtype(x.dtype, FLOAT32))
        rows = inputs.to_rows(self, x, layers.architecture.inputs, layers.dtype)
        return layers.predict(rows, check_jobs(self.n_jobs))

    def __getstate__(self) -> dict[str, Any]:
        """Only public classes go into a pickle, so that it outlives changes to the private ones."""
        fields = {name: value for name, value in super().__getstate__().items() if name != "_layers"}
        if "_descent" in fields:
            fields["_solver_state"] = fields.pop("_descent").to_plain()
        return fields

    def __setstate__(self, fields: dict[str, Any]) -> None:
        super().__setstate__(fields)
        if "_solver_state" in fields:
            self._descent = Descent.from_plain(self.__dict__.pop("_solver_state"))
        # Arrays that do not make a network still load, and are refused when they are used.
        with contextlib.suppress(AttributeError, ValueError):
            self._adopt(self._current_layers(self.out_activation_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
