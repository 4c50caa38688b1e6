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
    """A quicker stand-in for scikit-learn's `MLPRegressor`.

    It takes the same parameters, and a `random_state` gives the same model up to rounding. The options
    marked "Added" change nothing at their defaults. Scale the inputs first. float32 input trains in
    float32, and any other in float64.

    Parameters
    ----------
    loss : {"squared_error", "poisson", "absolute_error", "quantile"}, default "squared_error"
        The first two find the mean, "poisson" that of counts through a log link. The other two are added:
        they find the median and the given `quantile`, and early stopping scores them by minus the loss.
    hidden_layer_sizes : int or sequence of int, default (100,)
        Each hidden layer's units. With none, the model is linear.
    activation : str, default "relu"
        That of the hidden layers: "relu", "tanh", "logistic" or "identity", or one of the added
        "leaky_relu", "gelu" and "silu".
    solver : {"adam", "sgd", "lbfgs"}, default "adam"
        The first two step by batches. L-BFGS takes all the rows at once, which suits small data.
    alpha : float, default 0.0001
        Adds alpha/(2·S)·Σ W² to the loss, where S is the batch's rows or summed weight. Biases are exempt.
    batch_size : int or "auto", default "auto"
        The rows in a step. "auto" is 200, or all if there are fewer.
    learning_rate : {"constant", "invscaling", "adaptive"}, default "constant"
        For SGD. "invscaling" divides the first rate by (rows seen + 1) ** `power_t` after each epoch.
        "adaptive" answers a stall by dividing the rate by 5, until it is down to 1e-6.
    learning_rate_init : float, default 0.001
        The first rate of Adam and SGD.
    power_t : float, default 0.5
        The exponent of "invscaling".
    max_iter : int, default 200
        The most epochs, or iterations of L-BFGS. Reaching it gives a `ConvergenceWarning`.
    shuffle : bool, default True
        Take the rows in a new order in each epoch.
    random_state : int or numpy.random.RandomState, optional
        Fixes the starting weights, the shuffles, the held-out rows and the dropout.
    tol : float, default 0.0001
        The least gain in the loss or validation score that counts as progress. L-BFGS stops once no
        slope is steeper than this.
    verbose : bool, default False
        Print a line after each epoch.
    warm_start : bool, default False
        Let `fit` go on from the present weights.
    momentum : float, default 0.9
        The share of its velocity that SGD keeps at each step, from 0 to 1.
    nesterovs_momentum : bool, default True
        Let SGD look ahead along its velocity.
    early_stopping : bool, default False
        Judge progress by the R² of held-out rows, and end with the best epoch's weights.
    validation_fraction : float, default 0.1
        The share of the rows that `early_stopping` holds out.
    beta_1 : float, default 0.9
        The share of the gradient's running mean that Adam keeps at each step.
    beta_2 : float, default 0.999
        The same for the running mean of its square.
    epsilon : float, default 1e-8
        Keeps Adam's divisor above 0.
    n_iter_no_change : int, default 10
        Training has stalled after more than this many epochs in a row with no progress.
    max_fun : int, default 15000
        The most evaluations of the loss by L-BFGS.
    dropout : float, default 0
        Added: the share of hidden outputs set to zero in each step. Not for L-BFGS.
    validation_loss : bool, default False
        Added: fill `validation_loss_curve_` from the rows that `early_stopping` holds out.
    n_jobs : int, optional
        Added: the number of threads. By default, as many as the work repays; -1 is every core.
    precision : {"mixed", "int8", "bfloat16", "float32", "float64"}, optional
        Added: the arithmetic of Adam's and SGD's products, by default that of X. "mixed" is the quickest
        on this CPU that keeps accuracy. "int8" and "bfloat16" need float32 X, and are float32 on
        a CPU without them.
    quantile : float, default 0.5
        Added: the level that the loss "quantile" finds, between 0 and 1.

    Attributes
    ----------
    coefs_ : list of ndarray
        Each layer's weights, of shape (inputs, units). Editing or assigning them takes effect at once.
    intercepts_ : list of ndarray
        Each layer's biases.
    loss_ : float
        The latest training loss, with its penalty.
    loss_curve_ : list of float
        That loss for each epoch of Adam or SGD.
    best_loss_ : float or None
        The lowest of those, or None with `early_stopping`.
    validation_scores_ : list of float or None
        With `early_stopping`, the held-out rows' score after each epoch.
    best_validation_score_ : float or None
        The highest of those.
    validation_loss_curve_ : list of float or None
        With `X_val` or `validation_loss`, the validation rows' loss after each epoch, with no penalty.
    n_iter_ : int
        The epochs or iterations of the latest fit.
    t_ : int
        The rows that Adam or SGD has trained on, over all epochs.
    n_layers_ : int
        The number of layers, counting the input as one.
    n_outputs_ : int
        The last layer's units.
    out_activation_ : str
        The last layer's link.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X was a frame with text for all of them.

    See Also
    --------
    thalweg.Regressor : A tuned ensemble that reads a raw table.

    Examples
    --------
    >>> from thalweg.neural_network import MLPRegressor
    >>> model = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", random_state=0)
    >>> model = model.fit([[0.0], [1.0]], [1.0, 3.0])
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
        """Train for one epoch on these rows, going on from the present weights. Not for L-BFGS.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (rows, features)
            The inputs.
        y : array_like of shape (rows,) or (rows, outputs)
            The targets.
        sample_weight : array_like of shape (rows,), optional
            Each row's weight, at least 0.

        Returns
        -------
        MLPRegressor
            This estimator.

        Examples
        --------
        >>> from thalweg.neural_network import MLPRegressor
        >>> model = MLPRegressor(random_state=0).partial_fit([[0.0]], [1.0])
        >>> len(model.partial_fit([[1.0]], [3.0]).loss_curve_)
        2
        """
        with self._undone_on_error():
            self._fit_chunk(X, y, sample_weight)
        return self

    def predict(self, X: Any) -> Array:
        """Predict each row's target.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (rows, features)
            The inputs.

        Returns
        -------
        ndarray of shape (rows,) or (rows, outputs)
            A value for each row, or a row of values if there are several outputs.

        Examples
        --------
        >>> from thalweg.neural_network import MLPRegressor
        >>> model = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", random_state=0)
        >>> model = model.fit([[0.0], [1.0]], [1.0, 3.0])
        >>> model.predict([[2.0]]).round(1).tolist()
        [5.0]
        """
        prediction = self._outputs(X)
        return prediction.ravel() if prediction.shape[1] == 1 else prediction

    @classmethod
    def from_sklearn(cls, model: Any) -> Self:
        """Copy a model that scikit-learn has fitted. Further training starts with a fresh optimiser.

        Parameters
        ----------
        model : sklearn.neural_network.MLPRegressor
            A fitted model, which is left as it is.

        Returns
        -------
        MLPRegressor
            A model with the same settings, weights and predictions.

        Examples
        --------
        >>> from sklearn import neural_network
        >>> from thalweg.neural_network import MLPRegressor
        >>> theirs = neural_network.MLPRegressor(solver="lbfgs", random_state=0)
        >>> ours = MLPRegressor.from_sklearn(theirs.fit([[0.0], [1.0]], [1.0, 3.0]))
        >>> bool((ours.coefs_[0] == theirs.coefs_[0]).all())
        True
        """
        return conversion.from_sklearn(cls, model)

    def to_sklearn(self) -> Any:
        """Copy this model into scikit-learn's own class, for tools that check the class.

        The added options are dropped, and the added activations are refused.

        Returns
        -------
        sklearn.neural_network.MLPRegressor
            A fitted model that predicts the same.

        Examples
        --------
        >>> from thalweg.neural_network import MLPRegressor
        >>> model = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", random_state=0)
        >>> model = model.fit([[0.0], [1.0]], [1.0, 3.0])
        >>> type(model.to_sklearn()).__module__.split(".")[0]
        'sklearn'
        """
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
