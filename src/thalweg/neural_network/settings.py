"""The constructor parameters that both estimators have, and their checks."""

import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from thalweg._base import checks
from thalweg._engine.layers.activations import ACTIVATIONS
from thalweg._engine.threads import check_jobs

_SOLVERS = dict.fromkeys(["adam", "sgd", "lbfgs"])
_SCHEDULES = dict.fromkeys(["constant", "invscaling", "adaptive"])
_SWITCHES = ("shuffle", "warm_start", "nesterovs_momentum", "early_stopping", "validation_loss")

HiddenSizes = int | Iterable[int]
Seed = int | np.random.RandomState | None


class Settings:
    hidden_layer_sizes: HiddenSizes
    activation: str
    solver: str
    alpha: float
    batch_size: int | str
    learning_rate: str
    learning_rate_init: float
    power_t: float
    max_iter: int
    shuffle: bool
    random_state: Seed
    tol: float
    verbose: bool | int
    warm_start: bool
    momentum: float
    nesterovs_momentum: bool
    early_stopping: bool
    validation_fraction: float
    beta_1: float
    beta_2: float
    epsilon: float
    n_iter_no_change: float
    max_fun: int
    dropout: float
    validation_loss: bool
    n_jobs: int | None
    precision: str | None

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's `locals()` unchecked, as scikit-learn's `clone` requires."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _hidden_sizes(self) -> list[int]:
        given = self.hidden_layer_sizes
        sizes = given if isinstance(given, Iterable) else [given]
        return [checks.whole_number("Each of hidden_layer_sizes", size) for size in sizes]

    def _check_settings(self) -> None:
        self._hidden_sizes()
        checks.choose("activation", self.activation, ACTIVATIONS)
        checks.choose("solver", self.solver, _SOLVERS)
        checks.choose("learning_rate", self.learning_rate, _SCHEDULES)
        for name in ("alpha", "power_t", "tol", "momentum"):
            checks.number(name, getattr(self, name))
        for name in ("learning_rate_init", "epsilon"):
            checks.number(name, getattr(self, name), positive=True)
        for name in ("validation_fraction", "beta_1", "beta_2", "dropout"):
            checks.number(name, getattr(self, name), below=1)
        for name in ("max_iter", "max_fun"):
            checks.whole_number(name, getattr(self, name))
        for name in _SWITCHES:
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False; got {getattr(self, name)!r}.")
        if self.batch_size != "auto":
            checks.whole_number("batch_size, if not 'auto',", self.batch_size)
        if self.n_iter_no_change != math.inf:
            checks.whole_number("n_iter_no_change, if finite,", self.n_iter_no_change)
        if not isinstance(self.verbose, numbers.Integral | np.bool_):
            raise ValueError(f"verbose must be True, False or a whole number; got {self.verbose!r}.")
        if self.momentum > 1:
            raise ValueError(f"momentum must be from 0 to 1; got {self.momentum!r}.")
        if self.dropout and self.solver == "lbfgs":
            raise ValueError("dropout needs solver='adam' or 'sgd': L-BFGS cannot follow a random loss.")
        check_jobs(self.n_jobs)
