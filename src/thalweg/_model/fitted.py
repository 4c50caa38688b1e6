"""A fitted model: the encoding of its inputs, its networks, and its task."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.predictor import Predictor
from thalweg._engine.state import State
from thalweg._format import container, records
from thalweg._model.dataset import require_same_rows
from thalweg._model.inputs import Inputs, unpack_inputs
from thalweg._model.recipe import Design
from thalweg._model.scores import scores, task_loss
from thalweg._model.settings import settings_from_json, settings_to_json
from thalweg._model.task import Task, task_from_json
from thalweg._settings import Settings
from thalweg._training.history import History

_PLAIN_FIELDS: dict[str, Any] = {
    "held_out_scores": dict[str, int | float],
    "baseline_scores": dict[str, int | float],
    "target_names": list[str],
    "weight_name": str | None,
}


@dataclasses.dataclass(eq=False)
class Network:
    state: State
    weight: float
    history: History
    design: Design | None = None
    """How it was trained. Format 1 did not say."""

    @property
    def architecture(self) -> Architecture:
        return self.state.architecture

    @functools.cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.architecture, self.state.parameters, "identity")


@dataclasses.dataclass(eq=False)
class Model:
    """Its raw output is `offset` plus the sum of each network's raw output times its weight."""

    inputs: Inputs
    task: Task
    networks: list[Network]
    offset: Array
    settings: Settings
    held_out_scores: dict[str, float]
    baseline_scores: dict[str, float]
    """Of always giving the best constant answer, on the same rows."""
    target_names: list[str]
    """Empty unless the target was read from a file, like `weight_name`."""
    weight_name: str | None

    @property
    def histories(self) -> list[History]:
        return [network.history for network in self.networks]

    def raw(self, x: Array, n_jobs: int | None = None) -> Array:
        """The raw outputs for rows of features."""
        raw = np.empty((len(x), self.task.outputs))
        raw[...] = self.offset
        for network in self.networks:
            raw += network.weight * network.predictor.many(x, n_jobs)
        return raw

    def predict(self, data: Any, n_jobs: int | None = None) -> Array:
        """Probabilities, values or quantiles. `task.point` makes labels or single values of them."""
        return self.task.decode(self.raw(self.inputs.transform(data), n_jobs))

    def evaluate(
        self, data: Any, target: Array, weights: Array | None = None, n_jobs: int | None = None
    ) -> dict[str, float]:
        """The scores against a target from `task.encode`."""
        return scores(self.task, self.raw(self._features_for(data, target), n_jobs), target, weights)

    def importances(
        self,
        data: Any,
        target: Array,
        weights: Array | None,
        repeats: int,
        seed: int,
        n_jobs: int | None = None,
    ) -> dict[str, float]:
        x = self._features_for(data, target)
        return permutation_importances(
            self.inputs,
            x,
            lambda x: task_loss(self.task, self.raw(x, n_jobs), target, weights),
            repeats,
            seed,
        )

    def hidden_features(self, data: Any, n_jobs: int | None = None) -> Array:
        """The last hidden layer of the network that counts most."""
        state = max(self.networks, key=lambda network: network.weight).state
        if state.architecture.depth < 2:
            raise ValueError("This model has no hidden layer.")
        predictor = Predictor(state.architecture, state.parameters, "identity", state.architecture.depth - 1)
        return predictor.many(self.inputs.transform(data), n_jobs)

    def to_contents(self) -> container.Contents:
        tensors: dict[str, Array] = {}
        record = {
            "inputs": self.inputs.pack(tensors),
            "task": self.task.to_json(),
            "networks": records.pack(self.networks, tensors),
            "offset": self.offset.tolist(),
            "settings": settings_to_json(vars(self.settings)),
            **{name: getattr(self, name) for name in _PLAIN_FIELDS},
        }
        return container.Contents(record, tensors)

    @classmethod
    def from_contents(cls, contents: container.Contents) -> Self:
        record, tensors = contents
        inputs, task = unpack_inputs(record["inputs"], tensors), task_from_json(record["task"])
        networks = records.unpack(record["networks"], list[Network], tensors)
        shapes = {(network.architecture.inputs, network.architecture.outputs) for network in networks}
        if shapes != {(inputs.width, task.outputs)}:
            raise ValueError("the networks do not fit the columns and the target")
        task.loss.check_outputs(task.outputs)
        offset = np.array(record["offset"], float).reshape(task.outputs)
        weights = [network.weight for network in networks]
        checks.require_within("A network's weight", np.r_[offset, weights], checks.FLOAT64)
        plain = {name: records.unpack(record[name], kind, {}) for name, kind in _PLAIN_FIELDS.items()}
        return cls(inputs, task, networks, offset, settings_from_json(record["settings"]), **plain)

    def save(self, path: container.FilePath) -> None:
        container.write(path, "model", self.to_contents())

    def _features_for(self, data: Any, target: Array) -> Array:
        x = self.inputs.transform(data)
        require_same_rows(len(x), len(target))
        return x


def permutation_importances(
    inputs: Inputs, x: Array, loss: Callable[[Array], float], repeats: int, seed: int
) -> dict[str, float]:
    """How much the loss rises when each column is shuffled among the rows of `x`, largest first."""
    rng, intact, rises = np.random.default_rng(seed), loss(x), {}
    for name, features in inputs.groups().items():
        original, shuffled = x[:, features], []
        for _ in range(repeats if len(features) else 0):
            x[:, features] = rng.permutation(original)
            shuffled.append(loss(x))
        x[:, features] = original
        rises[name] = float(np.mean(shuffled or intact) - intact)
    return dict(sorted(rises.items(), key=lambda item: -item[1]))
