"""`FNN`: a feed-forward network that does what it is told and no more."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from thalweg import losses, metrics, optimizers, schedules
from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.data import Examples, Rows, as_sparse_rows, check_width, is_sparse
from thalweg._engine.measure import LossMeter, measure_gradient
from thalweg._engine.predictor import Predictor
from thalweg._engine.state import State
from thalweg._engine.threads import check_jobs
from thalweg._format import container, records
from thalweg._jit import cpu
from thalweg._training import splits
from thalweg._training.fit import Fit, Plan
from thalweg._training.history import Epoch, History
from thalweg._training.parameters import LiveArrays, initialise, layer_table

_LEAST_DEFAULT_STEPS, _LEAST_DEFAULT_EPOCHS = 10_000, 20
_SETTING_CHECKS: dict[str, Callable[[Any], Any]] = {
    "weight_decay": functools.partial(checks.number, "weight_decay"),
    "dropout": functools.partial(checks.number, "dropout", below=1),
    "n_jobs": check_jobs,
}


class FNN:
    """A network of dense layers, trained on `loss` + `weight_decay`·Σ θ² over all weights and biases.

    `sizes` is the number of inputs followed by each layer's units. Nothing is scaled for you.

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
        self._bfloat16 = checks.wants_bfloat16(precision, chosen)
        self.history: History | None = None
        """That of the latest fit, even if it was interrupted."""
        initialise(self._state)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, _SETTING_CHECKS[name](value) if name in _SETTING_CHECKS else value)

    @property
    def objective(self) -> losses.Loss:
        """The task loss, as an object."""
        return self._objective

    @objective.setter
    def objective(self, loss: losses.Loss) -> None:
        loss = losses.get(loss)
        loss.check_outputs(self.architecture.outputs)
        self._objective = loss
        vars(self).pop("_predictor", None)

    @property
    def architecture(self) -> Architecture:
        return self._state.architecture

    @property
    def sizes(self) -> list[int]:
        return list(self.architecture.sizes)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._state.parameters.dtype

    @property
    def precision(self) -> str:
        """What training's products really use: "bfloat16" only if asked for and the CPU has it."""
        return "bfloat16" if self._bfloat16 and cpu.HAS_BFLOAT16 else self.dtype.name

    @property
    def parameter_count(self) -> int:
        return self.architecture.parameter_count

    @property
    def weights(self) -> LiveArrays:
        """`weights[i]` has shape (inputs, units). Editing or assigning them changes the network."""
        return LiveArrays.of(self.architecture, self._state.parameters, "weights")

    @weights.setter
    def weights(self, arrays: Sequence[ArrayLike]) -> None:
        self.weights.assign(arrays)

    @property
    def biases(self) -> LiveArrays:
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

        By default a batch is a sixteenth of the rows, within 16 to 128, and there are enough epochs for
        10,000 steps, and at least 20. With `patience` or `keep_best`, the epoch with the lowest validation
        loss is kept however training ends. `callback` gets each `Epoch`, and returns True to stop.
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
            bfloat16=self._bfloat16,
        )
        fit = Fit(self._state, self._objective, plan, examples, validation)
        self.history = fit.history
        return fit.run(callback)

    def infer(self, x: ArrayLike) -> Array:
        """Predictions, with the link applied: a vector for a vector, a matrix for a matrix."""
        if type(x) is not np.ndarray or x.dtype.kind != "f":
            x = x if is_sparse(x) else checks.as_numbers("x", x)
        predictor = self._predictor
        if type(x) is np.ndarray and x.shape == predictor.row_shape:
            return self._objective.arrange(predictor.one(x))
        return self._objective.arrange(predictor.many(self._rows(x), self.n_jobs))

    def features(self, x: ArrayLike, layer: int = -1) -> Array:
        """What a hidden layer, by default the last, makes of each row of a matrix."""
        hidden = range(1, self.architecture.depth)
        if layer not in range(-len(hidden), len(hidden)):
            raise ValueError(f"There is no hidden layer {layer}: this network has {len(hidden)}.")
        predictor = Predictor(self.architecture, self._state.parameters, "identity", hidden[layer])
        return predictor.many(self._rows(x), self.n_jobs)

    def mean_accuracy(self, inputs: ArrayLike, targets: Any, metric_single_example: metrics.Metric) -> float:
        """The mean of `metric_single_example(prediction, target)` over the examples."""
        count = inputs.shape[0] if hasattr(inputs, "shape") else len(inputs)  # type: ignore[arg-type]
        if count != len(targets) or not count:
            raise ValueError(
                f"There are {count} inputs and {len(targets)} targets; they must match, and not be 0."
            )
        x, arrange = self._rows(inputs, "inputs"), self._objective.arrange
        if summer := metrics.summer(metric_single_example, targets, self.architecture.outputs):
            return self._predictor.total(
                x, self.n_jobs, lambda part, rows: summer(arrange(part), rows)
            ) / len(x)
        # A frame would iterate by column.
        each_target = np.asarray(targets) if hasattr(targets, "columns") else targets
        return math.fsum(
            map(metric_single_example, arrange(self._predictor.many(x, self.n_jobs)), each_target)
        ) / len(x)

    def loss(self, x: ArrayLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
        """The task loss + `weight_decay`·Σ θ², with no dropout."""
        task = LossMeter(self._state, self._objective, self._examples(x, y, sample_weight), self.n_jobs)()
        return self._finite(task) + losses.weight_decay([self._state.parameters], self.weight_decay)

    def gradient(
        self, x: ArrayLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None
    ) -> tuple[list[Array], list[Array]]:
        """The weight gradients and bias gradients of exactly what `loss` returns."""
        examples = self._examples(x, y, sample_weight)
        value, flat = measure_gradient(self._state, self._objective, examples, self.n_jobs, self.weight_decay)
        self._finite(value)
        weights, biases = (
            list(LiveArrays.of(self.architecture, flat, kind)) for kind in ("weights", "biases")
        )
        return weights, biases

    def summary(self) -> str:
        """A table of the layers and their parameter counts; `print(net)` shows it."""
        settings = f"weight decay {self.weight_decay:g}, dropout {self.dropout:g}"
        lacking = " (this CPU has no bfloat16)" if self._bfloat16 and not cpu.HAS_BFLOAT16 else ""
        table = layer_table(self.architecture, self._objective.link)
        return f"{table}\nloss {self._objective.name}, {settings}, {self.precision}{lacking}"

    __str__ = summary

    def __repr__(self) -> str:
        return (
            f"FNN({self.sizes}, loss={self._objective.name!r}, activation={self.architecture.activation!r})"
        )

    def save(self, path: container.FilePath) -> None:
        """Write a file from which `thalweg.load` can predict, or train on as if never stopped."""
        container.write(path, "network", self.to_contents())

    def to_contents(self) -> container.Contents:
        state, tensors = records.state_to_contents(self._state)
        settings = {
            "state": state,
            "loss": records.loss_to_json(self._objective),
            "weight_decay": self.weight_decay,
            "dropout": self.dropout,
            "bfloat16": self._bfloat16,
            "history": None if self.history is None else dataclasses.asdict(self.history),
        }
        return container.Contents(settings, tensors)

    @classmethod
    def from_contents(cls, contents: container.Contents) -> Self:
        settings, net = contents.settings, cls.__new__(cls)
        net._state = records.state_from_contents(settings["state"], contents.tensors)
        net.objective = records.loss_from_json(settings["loss"])
        net.weight_decay, net.dropout = settings["weight_decay"], settings["dropout"]
        net._bfloat16, net.n_jobs = bool(settings["bfloat16"]) and net.dtype == checks.FLOAT32, None
        net.history = None if (history := settings["history"]) is None else records.history_from_json(history)
        return net

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_predictor"}

    @functools.cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.architecture, self._state.parameters, self._objective.link)

    def _rows(self, x: Any, name: str = "x") -> Rows:
        """Rows for inference, which checks their values as it reads them."""
        if is_sparse(x):
            return as_sparse_rows(name, x, self.architecture.inputs, self.dtype)
        array = checks.as_numbers(name, x)
        if array.ndim == 1 == self.architecture.inputs:
            array = array[:, None]
        check_width(name, array.shape, self.architecture.inputs)
        return array

    def _examples(self, x: Any, y: ArrayLike, sample_weight: ArrayLike | None, suffix: str = "") -> Examples:
        if not is_sparse(x):
            x = checks.as_numbers(f"x{suffix}", x)
            if x.shape == (self.architecture.inputs,) != (1,):  # One example, as `infer` takes it.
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
