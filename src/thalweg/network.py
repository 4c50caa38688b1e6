"""`FNN`: a feed-forward network that does what it is told and no more."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from thalweg import losses, metrics, optimizers, schedules
from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.data import Examples, Rows, as_sparse_rows, check_width, is_sparse
from thalweg._engine.jacobian import jacobian
from thalweg._engine.measure import LossMeter, measure_gradient
from thalweg._engine.precision import Precision
from thalweg._engine.predictor import Predictor
from thalweg._engine.state import State
from thalweg._engine.threads import check_jobs
from thalweg._format import container, records
from thalweg._training import splits
from thalweg._training.fit import Fit, Plan
from thalweg._training.history import Epoch, History
from thalweg._training.parameters import LiveArrays, initialise
from thalweg._training.summary import Summary

__all__ = ["FNN"]

_LEAST_DEFAULT_STEPS, _LEAST_DEFAULT_EPOCHS = 10_000, 20
_NAMES_ELSEWHERE = {
    **dict.fromkeys(["predict", "predict_proba", "predict_classes", "forward", "inference"], "infer"),
    **dict.fromkeys(["score", "accuracy"], "mean_accuracy"),
    **dict.fromkeys(["train", "partial_fit"], "fit"),
    "evaluate": "loss",
    "coefs_": "weights",
    "intercepts_": "biases",
}
"""What other libraries call the members of a network."""
_IN_THE_FILE = ("_state", "_objective", "_precision", "weight_decay", "dropout", "history")
_SETTING_CHECKS: dict[str, Callable[[Any], Any]] = {
    "weight_decay": functools.partial(checks.number, "weight_decay"),
    "dropout": functools.partial(checks.number, "dropout", below=1),
    "n_jobs": check_jobs,
}


class FNN:
    """A network of dense layers that does what it is told and no more.

    It trains on the task loss + `weight_decay`·Σ θ², over all weights and biases θ. It scales nothing, so
    bring inputs and targets to about unit size first. Inputs may be lists, arrays, numeric frames or SciPy
    sparse matrices, and are never changed.

    Parameters
    ----------
    sizes : sequence of int
        The number of inputs, and then each layer's units. The last is the number of outputs.
    loss : str or losses.Loss, default "mse"
        A name or an object from `thalweg.losses`. It also sets the output's link: softmax for
        "cross_entropy", logistic for "binary_cross_entropy", none for "mse".
    activation : str, default "relu"
        That of the hidden layers: "relu", "leaky_relu", "gelu", "silu", "tanh", "logistic" or "identity".
    weight_decay : float, default 0
        The strength of the penalty, whatever the batch size.
    dropout : float, default 0
        The share of hidden outputs set to zero in each training step, below 1.
    dtype : {"float32", "float64"}, default "float32"
        The type of the parameters and of the predictions.
    precision : {"mixed", "int8", "bfloat16", "float32", "float64"}, optional
        The arithmetic of training's products, by default that of `dtype`. "mixed" is the quickest on this
        CPU that keeps accuracy, which for inputs far above unit size is `dtype`. "int8" and
        "bfloat16" need float32, and are float32 on a CPU without them.
    random_state : int, optional
        Fixes the starting weights, the shuffles, the dropout and the held-out rows.
    n_jobs : int, optional
        The number of threads, which changes no result. By default, as many as the work repays; -1 is
        every core.

    Attributes
    ----------
    history : History or None
        That of the latest fit, even if it was interrupted.
    weight_decay, dropout, n_jobs : float, float, int or None
        As given. Each can be set again between fits.

    See Also
    --------
    thalweg.Classifier : A tuned ensemble that reads a raw table and predicts labels.
    thalweg.Regressor : The same for numbers.

    Examples
    --------
    >>> from thalweg import FNN
    >>> net = FNN([1, 16, 1], activation="tanh", random_state=0)
    >>> history = net.fit([[0], [1], [2]], [0, 1, 0])
    >>> round(float(net.infer([1])[0]), 1)
    1.0
    """

    def __init__(
        self,
        sizes: Sequence[int],
        *,
        loss: str | losses.Loss = "mse",
        activation: str = "relu",
        weight_decay: float = 0.0,
        dropout: float = 0.0,
        dtype: DTypeLike = "float32",
        precision: str | None = None,
        random_state: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        if np.asarray(sizes, object).ndim != 1:
            raise ValueError(f"sizes must be a list such as [4, 32, 1]; got {sizes!r}.")
        chosen = checks.choose("dtype", getattr(dtype, "__name__", str(dtype)), checks.PRECISIONS)
        self._state = State(Architecture(tuple(sizes), activation), chosen, checks.seed(random_state))
        self.objective = losses.get(loss)
        self.weight_decay, self.dropout, self.n_jobs = weight_decay, dropout, n_jobs
        self._precision = Precision(precision, chosen)
        self.history: History | None = None
        initialise(self._state)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, _SETTING_CHECKS[name](value) if name in _SETTING_CHECKS else value)

    if not TYPE_CHECKING:  # Type checkers would take any name for a member.

        def __getattr__(self, name: str) -> NoReturn:
            hint = f" Use {_NAMES_ELSEWHERE[name]!r}." if name in _NAMES_ELSEWHERE else ""
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}.{hint}")

    @property
    def objective(self) -> losses.Loss:
        """The task loss, as an object. Assign a name or an object to change it, and with it the link."""
        return self._objective

    @objective.setter
    def objective(self, loss: losses.Loss) -> None:
        loss = losses.get(loss)
        loss.check_outputs(self.architecture.outputs)
        self._objective = loss
        vars(self).pop("_predictor", None)

    @property
    def architecture(self) -> Architecture:
        """The sizes and the activation, which cannot change."""
        return self._state.architecture

    @property
    def sizes(self) -> list[int]:
        """The number of inputs, and then each layer's units."""
        return list(self.architecture.sizes)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the parameters and of the predictions."""
        return self._state.parameters.dtype

    @property
    def precision(self) -> str:
        """The arithmetic of training's products on this CPU, for inputs of about unit size."""
        return self._precision.arithmetic

    @property
    def parameter_count(self) -> int:
        """The number of weights and biases: Σ (inputs·units + units) over the layers."""
        return self.architecture.parameter_count

    @property
    def weights(self) -> LiveArrays:
        """Each layer's weights, of shape (inputs, units). Editing or assigning them changes the network."""
        return LiveArrays.of(self.architecture, self._state.parameters, "weights")

    @weights.setter
    def weights(self, arrays: Sequence[ArrayLike]) -> None:
        self.weights.assign(arrays)

    @property
    def biases(self) -> LiveArrays:
        """Each layer's biases, of shape (units,). Editing or assigning them changes the network."""
        return LiveArrays.of(self.architecture, self._state.parameters, "biases")

    @biases.setter
    def biases(self, arrays: Sequence[ArrayLike]) -> None:
        self.biases.assign(arrays)

    def fit(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float = 1e-3,
        optimizer: str | optimizers.Optimizer = "adam",
        schedule: str | schedules.Cosine | None = None,
        sample_weight: ArrayLike | None = None,
        x_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
        validation_fraction: float = 0.0,
        patience: int | None = None,
        keep_best: bool = False,
        time_limit: float | None = None,
        callback: Callable[[Epoch], object] | None = None,
        shuffle: bool = True,
    ) -> History:
        """Train, going on from the present weights and optimiser state.

        Parameters
        ----------
        x : array_like or sparse matrix of shape (rows, inputs)
            The inputs.
        y : array_like of shape (rows, outputs) or (rows,)
            The targets. For "cross_entropy" they may be class numbers from 0.
        epochs : int, optional
            Passes over the rows. By default there are enough for 10,000 steps, and at least 20.
        batch_size : int, optional
            The rows in a step. By default a sixteenth of all, within 16 to 128.
        learning_rate : float, default 0.001
            The schedule's peak.
        optimizer : str or optimizers.Optimizer, default "adam"
            One of "sgd", "momentum", "nesterov", "adam" and "adamw", or an object from
            `thalweg.optimizers`.
        schedule : {"constant", "cosine"} or schedules.Cosine, optional
            How the rate changes. By default it is constant if `epochs` is given, and "cosine" if not.
        sample_weight : array_like of shape (rows,), optional
            Each row's weight in the mean loss. Rows of weight 0 are left out.
        x_val, y_val, sample_weight_val : array_like, optional
            Rows whose loss is measured after each epoch, with their targets and weights.
        validation_fraction : float, default 0
            Hold out this share of the rows for that purpose instead, evenly by class.
        patience : int, optional
            Stop after this many epochs with no new lowest validation loss. It implies `keep_best`.
        keep_best : bool, default False
            End with the weights of the epoch with the lowest validation loss, however training ends.
        time_limit : float, optional
            Stop after this many seconds, even within an epoch.
        callback : callable, optional
            Called with an `Epoch` after each one. Training stops if it returns True.
        shuffle : bool, default True
            Take the rows in a new order in each epoch.

        Returns
        -------
        History
            Each epoch's `loss`, `penalty` and `validation_loss`, the `best_epoch`, and why it `stopped`.

        Raises
        ------
        ValueError
            Before any training, for a wrong shape, a value that is not finite or a bad setting.
        DivergenceError
            If the loss runs away. The weights go back to the best epoch kept, or to before the fit.

        Examples
        --------
        >>> import numpy as np
        >>> from thalweg import FNN
        >>> x = np.random.default_rng(0).normal(size=(400, 2))
        >>> y = (x[:, 0] * x[:, 1] > 0).astype(int)
        >>> net = FNN([2, 32, 2], loss="cross_entropy", random_state=0)
        >>> history = net.fit(x, y, epochs=40, learning_rate=0.01, validation_fraction=0.2)
        >>> len(history), history.stopped
        (40, 'epochs')
        >>> net.infer([[1, 1], [1, -1]]).argmax(axis=1).tolist()
        [1, 0]
        """
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function of one Epoch; got {callback!r}.")
        examples, validation = self._examples(x, y, sample_weight), None
        if checks.number("validation_fraction", validation_fraction, below=1):
            if any(given is not None for given in (x_val, y_val, sample_weight_val)):
                raise ValueError("Give x_val and y_val, or validation_fraction, but not both.")
            examples, validation = self._hold_out(examples, validation_fraction)
        elif x_val is not None and y_val is not None:
            validation = self._examples(x_val, y_val, sample_weight_val, "_val")
        elif keep_best or any(given is not None for given in (x_val, y_val, sample_weight_val, patience)):
            raise ValueError(
                "Validation and early stopping need both x_val and y_val, or a validation_fraction."
            )
        if batch_size is None:
            batch_size = min(128, max(16, len(examples) // 16))
        if schedule is None:
            schedule = "cosine" if epochs is None else "constant"
        if epochs is None:
            batches = math.ceil(len(examples) / checks.whole_number("batch_size", batch_size))
            epochs = max(_LEAST_DEFAULT_EPOCHS, math.ceil(_LEAST_DEFAULT_STEPS / batches))
        plan = Plan(
            checks.whole_number("epochs", epochs),
            batch_size,
            learning_rate,
            optimizers.get(optimizer),
            schedules.get(schedule),
            weight_decay=self.weight_decay,
            dropout=self.dropout,
            shuffle=shuffle,
            patience=patience,
            keep_best=keep_best or patience is not None,
            time_limit=time_limit,
            n_jobs=self.n_jobs,
            precision=self._precision.name,
        )
        fit = Fit(self._state, self._objective, plan, examples, validation)
        self.history = fit.history
        return fit.run(callback)

    def infer(self, x: ArrayLike) -> Array:
        """Predict, with the loss's link applied and no dropout.

        Parameters
        ----------
        x : array_like or sparse matrix of shape (rows, inputs) or (inputs,)
            A matrix of rows, or one row as a vector.

        Returns
        -------
        ndarray of shape (rows, outputs) or (outputs,)
            A matrix for a matrix, and a vector for a vector. The cross-entropies give probabilities.

        Examples
        --------
        >>> from thalweg import FNN
        >>> net = FNN([2, 1])
        >>> net.weights = [[[2.0], [-1.0]]]
        >>> net.infer([3, 1]).tolist()
        [5.0]
        >>> net.infer([[3, 1], [0, 1]]).tolist()
        [[5.0], [-1.0]]
        """
        if type(x) is not np.ndarray or x.dtype.kind != "f":
            x = x if is_sparse(x) else checks.as_numbers("x", x)
        predictor = self._predictor
        if type(x) is np.ndarray and x.shape == predictor.row_shape:
            return self._objective.arrange(predictor.one(x))
        return self._objective.arrange(predictor.many(self._rows(x), self.n_jobs))

    def jacobian(self, x: ArrayLike) -> Array:
        """Find the exact slope of each prediction by each input.

        It costs a forward and a backward pass for each output. At ReLU's kink the slope counts as 0.

        Parameters
        ----------
        x : array_like or sparse matrix of shape (rows, inputs) or (inputs,)
            A matrix of rows, or one row as a vector.

        Returns
        -------
        ndarray of shape (rows, outputs, inputs) or (outputs, inputs)
            At [r, i, j], the slope of `infer(x)[r, i]` by `x[r, j]`. A vector gives one row's matrix.

        Examples
        --------
        >>> from thalweg import FNN
        >>> net = FNN([2, 1])
        >>> net.weights = [[[2.0], [-1.0]]]
        >>> net.jacobian([[3, 1]]).tolist()
        [[[2.0, -1.0]]]
        """
        given: Any = x
        array = checks.as_numbers("x", given.toarray() if is_sparse(x) else x)
        is_vector = array.shape == (self.architecture.inputs,)
        rows = self._dense_rows(array[None] if is_vector else array)
        slopes = jacobian(self.architecture, self._state.parameters, self._objective, rows)
        return slopes[0] if is_vector else slopes

    def features(self, x: ArrayLike, layer: int = -1) -> Array:
        """Find what a hidden layer makes of each row.

        Parameters
        ----------
        x : array_like or sparse matrix of shape (rows, inputs)
            The inputs.
        layer : int, default -1
            Which hidden layer, counted from 0, or from the end if negative.

        Returns
        -------
        ndarray of shape (rows, units)
            The layer's outputs, after its activation.

        Examples
        --------
        >>> from thalweg import FNN
        >>> FNN([2, 8, 5, 1]).features([[3, 1], [0, 1]]).shape
        (2, 5)
        """
        hidden = range(1, self.architecture.depth)
        if layer not in range(-len(hidden), len(hidden)):
            raise ValueError(f"There is no hidden layer {layer}: this network has {len(hidden)}.")
        predictor = Predictor(self.architecture, self._state.parameters, "identity", hidden[layer])
        return predictor.many(self._rows(x), self.n_jobs)

    def mean_accuracy(self, inputs: ArrayLike, targets: Any, metric_single_example: metrics.Metric) -> float:
        """Average a metric over some examples.

        Parameters
        ----------
        inputs : array_like or sparse matrix of shape (rows, inputs)
            The examples, of which there must be at least one.
        targets : sequence
            A target for each.
        metric_single_example : callable
            Takes one prediction and its target, and returns a float or a bool.
            `is_correct_class_single` and `mean_square_loss_single` run with no Python loop.

        Returns
        -------
        float
            The metric's mean.

        Examples
        --------
        >>> from thalweg import FNN, is_correct_class_single
        >>> net = FNN([2, 2], loss="cross_entropy")
        >>> net.weights = [[[1, 0], [0, 1]]]
        >>> net.mean_accuracy([[3, 1], [0, 1]], [[1, 0], [1, 0]], is_correct_class_single)
        0.5
        """
        count = inputs.shape[0] if hasattr(inputs, "shape") else len(inputs)  # type: ignore[arg-type]
        if count != len(targets) or not count:
            raise ValueError(
                f"There are {count} inputs and {len(targets)} targets; they must match, and not be 0."
            )
        x, arrange = self._rows(inputs, "inputs"), self._objective.arrange
        if batched := metrics.batched_metric(metric_single_example, targets, self.architecture.outputs):
            summed = self._predictor.total(x, self.n_jobs, lambda chunk, rows: batched(arrange(chunk), rows))
            return summed / len(x)
        predictions = arrange(self._predictor.many(x, self.n_jobs))
        # A frame would iterate by column.
        each_target = np.asarray(targets) if hasattr(targets, "columns") else targets
        return math.fsum(map(metric_single_example, predictions, each_target)) / len(x)

    def loss(self, x: ArrayLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
        """Measure what training minimises, with no dropout.

        Parameters
        ----------
        x : array_like or sparse matrix of shape (rows, inputs)
            The inputs.
        y : array_like of shape (rows, outputs) or (rows,)
            The targets. For "cross_entropy" they may be class numbers from 0.
        sample_weight : array_like of shape (rows,), optional
            Each row's weight in the mean loss. Rows of weight 0 are left out.

        Returns
        -------
        float
            The task loss + `weight_decay`·Σ θ².

        Examples
        --------
        >>> from thalweg import FNN
        >>> net = FNN([2, 1])
        >>> net.weights = [[[2.0], [-1.0]]]
        >>> net.loss([[3, 1]], [2])  # The prediction is 5.
        9.0
        """
        task = LossMeter(self._state, self._objective, self._examples(x, y, sample_weight), self.n_jobs)()
        return self._finite(task) + losses.weight_decay([self._state.parameters], self.weight_decay)

    def gradient(
        self, x: ArrayLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None
    ) -> tuple[list[Array], list[Array]]:
        """Find the gradient of exactly what `loss` returns. No parameter moves.

        Parameters
        ----------
        x : array_like or sparse matrix of shape (rows, inputs)
            The inputs.
        y : array_like of shape (rows, outputs) or (rows,)
            The targets. For "cross_entropy" they may be class numbers from 0.
        sample_weight : array_like of shape (rows,), optional
            Each row's weight in the mean loss. Rows of weight 0 are left out.

        Returns
        -------
        weight_gradients : list of ndarray
            Shaped like `weights`.
        bias_gradients : list of ndarray
            Shaped like `biases`.

        Examples
        --------
        >>> from thalweg import FNN
        >>> net = FNN([2, 1])
        >>> net.weights = [[[2.0], [-1.0]]]
        >>> by_weights, by_biases = net.gradient([[3, 1]], [2])
        >>> by_weights[0].tolist(), by_biases[0].tolist()
        ([[18.0], [6.0]], [6.0])
        """
        examples = self._examples(x, y, sample_weight)
        value, flat = measure_gradient(self._state, self._objective, examples, self.n_jobs, self.weight_decay)
        self._finite(value)
        weights, biases = (
            list(LiveArrays.of(self.architecture, flat, kind)) for kind in ("weights", "biases")
        )
        return weights, biases

    def summary(self) -> Summary:
        """Describe the layers and the settings, as `print(net)` does.

        Returns
        -------
        str
            A table with each layer's size, activation and parameter count. A notebook shows it as HTML.

        Examples
        --------
        >>> from thalweg import FNN
        >>> print(FNN([4, 32, 1]).summary())
        layer        inputs    units  activation   parameters
        hidden 1          4       32  relu                160
        output           32        1  identity             33
        total                                             193
        loss mse, weight decay 0, dropout 0, float32
        """
        settings = f"weight decay {self.weight_decay:g}, dropout {self.dropout:g}"
        asked = self._precision.name
        lacking = "" if asked in (None, "mixed", self.precision) else f" (this CPU has no {asked})"
        line = f"loss {self._objective.name}, {settings}, {self.precision}{lacking}"
        return Summary.of(self.architecture, self._objective.link, line)

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    __str__ = summary

    def __repr__(self) -> str:
        return (
            f"FNN({self.sizes}, loss={self._objective.name!r}, activation={self.architecture.activation!r})"
        )

    def save(self, path: container.FilePath) -> None:
        """Write a file from which `thalweg.load` can predict, or train on as if never stopped.

        Loading it runs no code, so the function of a `losses.Custom` is left out: assign `objective` again
        to go on training. A pickle keeps that function.

        Parameters
        ----------
        path : str or path-like
            Where to write. An existing file is replaced only once the new one is whole.

        Examples
        --------
        >>> import pathlib, tempfile, thalweg
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "net.thalweg")
        ...     thalweg.FNN([4, 32, 1]).save(path)
        ...     thalweg.load(path)
        FNN([4, 32, 1], loss='mse', activation='relu')
        """
        container.write(path, "network", self.to_contents())

    def to_contents(self) -> container.Contents:
        """Take the network apart into what its file holds.

        Returns
        -------
        Contents
            Its `settings`, fit for JSON, and its `tensors`, which are live arrays by name.

        Examples
        --------
        >>> from thalweg import FNN
        >>> list(FNN([4, 1]).to_contents().tensors)
        ['weights.0', 'biases.0']
        """
        state, tensors = records.state_to_contents(self._state)
        settings = {
            "state": state,
            "loss": self._objective.to_json(),
            "weight_decay": self.weight_decay,
            "dropout": self.dropout,
            "precision": self._precision.name,
            "history": None if self.history is None else dataclasses.asdict(self.history),
        }
        return container.Contents(settings, tensors)

    @classmethod
    def from_contents(cls, contents: container.Contents) -> Self:
        """Put a network together from what its file holds.

        Parameters
        ----------
        contents : Contents
            What `to_contents` gave.

        Returns
        -------
        FNN
            A network with its own copy of the arrays.

        Examples
        --------
        >>> from thalweg import FNN
        >>> FNN.from_contents(FNN([4, 1]).to_contents()).sizes
        [4, 1]
        """
        settings, net = contents.settings, cls.__new__(cls)
        net._state = records.state_from_contents(settings["state"], contents.tensors)
        net.objective = losses.from_json(settings["loss"])
        net.weight_decay, net.dropout = settings["weight_decay"], settings["dropout"]
        format_1_precision = "bfloat16" if settings.get("bfloat16") else None
        net._precision = Precision(settings.get("precision", format_1_precision), net.dtype)
        net.n_jobs = None
        net.history = None if (history := settings["history"]) is None else records.history_from_json(history)
        return net

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model file, so that it opens in later versions, and what no file can hold."""
        others = {
            name: value for name, value in vars(self).items() if name not in (*_IN_THE_FILE, "_predictor")
        }
        if not self._objective.is_compiled:
            others["objective"] = self._objective
        return {"file": container.to_bytes("network", self.to_contents()), "others": others}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        _, contents = container.from_bytes(pickled["file"])
        vars(self).update(vars(FNN.from_contents(contents)))
        for name, value in pickled["others"].items():
            setattr(self, name, value)

    @functools.cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.architecture, self._state.parameters, self._objective.link)

    def _rows(self, x: Any, name: str = "x") -> Rows:
        """Rows for inference, which checks their values as it reads them."""
        if is_sparse(x):
            return as_sparse_rows(name, x, self.architecture.inputs, self.dtype)
        return self._dense_rows(x, name)

    def _dense_rows(self, x: ArrayLike, name: str = "x") -> Array:
        array = checks.as_numbers(name, x)
        if array.ndim == 1 and self.architecture.inputs == 1:
            array = array[:, None]
        check_width(name, array.shape, self.architecture.inputs)
        return array

    def _examples(self, x: Any, y: ArrayLike, sample_weight: ArrayLike | None, suffix: str = "") -> Examples:
        if not is_sparse(x):
            x = checks.as_numbers(f"x{suffix}", x)
            inputs = self.architecture.inputs
            if inputs > 1 and x.shape == (inputs,):  # One example, as `infer` takes it.
                x, y = x[None], checks.as_numbers(f"y{suffix}", y).reshape(1, -1)
        return Examples.check(x, y, sample_weight, self.architecture, self._objective, self.dtype, suffix)

    def _hold_out(self, examples: Examples, fraction: float) -> tuple[Examples, Examples]:
        rows = np.arange(len(examples)) if examples.rows is None else examples.rows
        classes = self._objective.classes_of(examples.target[rows])
        training, held = splits.hold_out(
            len(rows), fraction, np.random.default_rng([self._state.seed, 1]), classes
        )
        return examples.subset(rows[training]), examples.subset(rows[held])

    def _finite(self, loss: float) -> float:
        if not math.isfinite(loss):
            raise OverflowError(
                f"The loss is not finite in {self.dtype}. Check the weights, and scale x and y."
            )
        return loss
