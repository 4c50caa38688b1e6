"""`coefs_` and `intercepts_` as the engine holds them."""

import math
import operator
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from thalweg._base.checks import FLOAT32, FLOAT64, Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.data import Rows
from thalweg._engine.predictor import Predictor
from thalweg._engine.state import State
from thalweg._training.parameters import LiveArrays


def working_dtype(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    return FLOAT32 if np.result_type(*dtypes) == FLOAT32 else FLOAT64


class Layers:
    """One flat buffer of parameters, and the views of it that an estimator shows."""

    def __init__(self, sizes: Sequence[int], activation: str, link: str, dtype: np.dtype[Any]) -> None:
        self.architecture = architecture = Architecture(tuple(sizes), activation)
        self.state, self.link, self.dtype = State(architecture, dtype, 0), link, dtype
        self.parameters = self.state.parameters
        self.weights = LiveArrays.of(architecture, self.parameters, "weights")
        self.biases = LiveArrays.of(architecture, self.parameters, "biases")
        self._predictor = Predictor(architecture, self.parameters, link)

    @classmethod
    def copy_of(
        cls,
        weights: Sequence[Array],
        biases: Sequence[Array],
        activation: str,
        link: str,
        least_dtype: np.dtype[Any] = FLOAT32,
    ) -> Self:
        weights = [np.asarray(matrix) for matrix in weights]
        if not weights or any(matrix.ndim != 2 for matrix in weights):
            shapes = [matrix.shape for matrix in weights]
            raise ValueError(f"coefs_ must be a list of matrices, one a layer; got shapes {shapes}.")
        sizes = [len(weights[0]), *(matrix.shape[1] for matrix in weights)]
        layers = cls(sizes, activation, link, working_dtype(least_dtype, *(each.dtype for each in weights)))
        layers.weights.assign(weights)
        layers.biases.assign([np.ravel(bias) for bias in biases])
        return layers

    def draw(self, rng: np.random.RandomState) -> None:
        """Glorot's uniform start for weights and biases alike, in the order that scikit-learn draws them."""
        gain = 2 if self.architecture.activation == "logistic" else 6
        for weights, biases in zip(self.weights, self.biases, strict=True):
            bound = math.sqrt(gain / sum(weights.shape))
            for values in (weights, biases):
                values[...] = rng.uniform(-bound, bound, values.shape)

    def are(self, weights: Sequence[Array], biases: Sequence[Array], activation: str, link: str) -> bool:
        """Whether these are still the very views, so that nothing has been assigned in their place."""
        return (
            (activation, link) == (self.architecture.activation, self.link)
            and len(weights) == len(biases) == len(self.weights)
            and all(map(operator.is_, weights, self.weights))
            and all(map(operator.is_, biases, self.biases))
        )

    def predict(self, x: Rows, n_jobs: int | None) -> Array:
        return self._predictor.many(x, n_jobs)
