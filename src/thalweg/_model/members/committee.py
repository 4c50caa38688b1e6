"""Trained networks, and the weighted sum of their raw outputs."""

import dataclasses
import functools
from typing import Self

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.predictor import Predictor
from thalweg._engine.state import State
from thalweg._model.members.design import Design
from thalweg._model.members.member import BLANK, columns_of
from thalweg._training.history import History
from thalweg.losses import Loss


@dataclasses.dataclass(frozen=True, eq=False)
class Network:
    state: State
    weight: float
    history: History
    design: Design | None = None
    """How it was trained. Format 1 did not say."""
    columns: Array | None = None
    """Which features it reads, if not simply the first so many."""

    @property
    def architecture(self) -> Architecture:
        return self.state.architecture

    @property
    def read_columns(self) -> Array:
        return np.arange(self.architecture.inputs) if self.columns is None else self.columns

    @functools.cached_property
    def reading_key(self) -> bytes:
        return self.read_columns.tobytes()

    @functools.cached_property
    def _reads_first(self) -> bool:
        return np.array_equal(self.read_columns, np.arange(self.architecture.inputs))

    @functools.cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.architecture, self.state.parameters, "identity")

    def weighted(self, weight: float, slopes: Array | float = 1.0) -> Self:
        """With its outputs also multiplied by these `slopes`."""
        state = self.state
        if np.any(slopes != 1):
            state = state.copy()
            for kind in ("weights", "biases"):
                self.architecture.views(state.parameters)[f"{kind}.{self.architecture.depth - 1}"] *= slopes
        return dataclasses.replace(self, state=state, weight=weight)

    def features(self, x: Array) -> Array:
        return x[:, : self.architecture.inputs] if self._reads_first else columns_of(x, self.columns)

    def fits(self, width: int, outputs: int) -> bool:
        """Whether, as read from a file, it can run on rows of this width."""
        columns = self.read_columns
        is_listed = columns.shape == (self.architecture.inputs,) and columns.dtype == np.int64
        return (
            is_listed
            and BLANK <= columns.min() <= columns.max() < width
            and self.architecture.outputs == outputs
        )


@dataclasses.dataclass(frozen=True, eq=False)
class Committee:
    networks: list[Network]
    offset: list[float]

    def check(self, width: int, outputs: int) -> None:
        if (
            len(self.offset) != outputs
            or not self.networks
            or not all(each.fits(width, outputs) for each in self.networks)
        ):
            raise ValueError("the networks do not fit the columns and the target")
        checks.require_within("A network's weight", np.r_[self.offset, self.weights], checks.FLOAT64)

    @property
    def weights(self) -> Array:
        return np.array([network.weight for network in self.networks])

    def raw(self, x: Array, loss: Loss, n_jobs: int | None) -> Array:
        raw, members = np.full((len(x), len(self.offset)), self.offset, float), []
        columns, features = None, None
        for network in self.networks:
            if (
                features is None or network.reading_key != columns
            ):  # Neighbours mostly read the same features.
                columns, features = network.reading_key, np.ascontiguousarray(network.features(x))
            own = network.predictor.many(features, n_jobs)
            raw += network.weight * own
            members += [own] if loss.pools_members else []
        return loss.pool(raw, np.array(members), self.weights / self.weights.sum()) if members else raw
