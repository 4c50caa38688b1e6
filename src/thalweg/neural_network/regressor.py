"""`MLPRegressor`."""

from typing import Any, Self

from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._engine.data import Examples
from thalweg.losses import MAE, HalfSumSquares, Loss, Poisson, Quantile
from thalweg.neural_network import conversion
from thalweg.neural_network.base import MLP, has_stochastic_solver
from thalweg.neural_network.layers import Layers
from thalweg.neural_network.settings import HiddenSizes, Seed

_LOSSES: dict[str, Loss] = {
    "squared_error": HalfSumSquares(),
    "poisson": Poisson(),
    "absolute_error": MAE(),
    "quantile": Quantile(),
}


class MLPRegressor(RegressorMixin, MLP):  # type: ignore[misc]
    """scikit-learn's `MLPRegressor` on the compiled engine: the same parameters, attributes and model.

    It adds the losses "absolute_error" and "quantile" (at the level `quantile`), `dropout`,
    `validation_loss`, `n_jobs`, `precision` and the activations "leaky_relu", "gelu" and "silu".

    >>> model = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs").fit([[0.0], [1.0]], [1.0, 3.0])
    >>> model.predict([[2.0]]).round(1).tolist()
    [5.0]
    """

    loss: str
    quantile: float

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: HiddenSizes = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Seed = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        dropout: float = 0.0,
        validation_loss: bool = False,
        n_jobs: int | None = None,
        precision: str | None = None,
        quantile: float = 0.5,
    ) -> None:
        self._store(locals())

    @available_if(has_stochastic_solver)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows."""
        with self._undone_on_error():
            self._fit_chunk(X, y, sample_weight)
        return self

    def predict(self, X: Any) -> Array:
        """A value for each row, or a row of values if there are several outputs."""
        prediction = self._outputs(X)
        return prediction.ravel() if prediction.shape[1] == 1 else prediction

    @classmethod
    def from_sklearn(cls, model: Any) -> Self:
        """A copy of a fitted `sklearn.neural_network.MLPRegressor`."""
        return conversion.from_sklearn(cls, model)

    def to_sklearn(self) -> Any:
        """A fitted `sklearn.neural_network.MLPRegressor` that predicts the same."""
        return conversion.to_sklearn(self)

    def _check_settings(self) -> None:
        super()._check_settings()
        checks.choose("loss", self.loss, _LOSSES)
        checks.number("quantile", self.quantile, below=1, positive=True)

    def _learn_target(self, y: Array, fresh: bool, whole: bool) -> int:
        return 1 if y.ndim == 1 else int(y.shape[1])

    def _loss(self, outputs: int) -> Loss:
        return Quantile((self.quantile,)) if self.loss == "quantile" else _LOSSES[self.loss]

    def _encode(self, y: Array, layers: Layers, name: str) -> Array:
        outputs = layers.architecture.outputs
        loss = self._loss(outputs)
        target = loss.as_target(y, len(y), outputs, name)
        loss.check_target(target, outputs, layers.dtype, name)
        return checks.for_kernel(target, layers.dtype)

    def _validation_score(self, prediction: Array, examples: Examples) -> float:
        """R², except for the losses that do not aim at the mean: R² would stop those far from their aim."""
        if self.loss in ("absolute_error", "quantile"):
            loss = self._loss(self.n_outputs_)
            return -loss.value(prediction, examples.target, sample_weight=examples.weights)
        return float(r2_score(examples.target, prediction, sample_weight=examples.weights))
