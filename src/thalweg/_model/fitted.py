"""A fitted model: the encoding of its inputs, its networks, and its task."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._engine.predictor import Predictor
from thalweg._engine.state import State
from thalweg._format import container, records
from thalweg._model.inputs import ImageInputs, Inputs, TableInputs
from thalweg._model.scores import scores, task_loss
from thalweg._model.task import Task, task_from_json
from thalweg._training.history import History


@dataclasses.dataclass(eq=False)
class Model:
    """Its raw output is `offset` plus the sum of each network's raw output times its weight."""

    inputs: Inputs
    task: Task
    networks: list[State]
    weights: list[float]
    offset: Array
    histories: list[History]
    held_out_scores: dict[str, float]
    baseline_scores: dict[str, float]
    """Of always giving the best constant answer, on the same rows."""
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)
    """JSON-safe facts for whoever made the model, such as the target's name."""

    def raw(self, x: Array, n_jobs: int | None = None) -> Array:
        """The raw outputs for rows of features."""
        raw = np.empty((len(x), self.task.outputs))
        raw[...] = self.offset
        for predictor, weight in zip(self._predictors, self.weights, strict=True):
            raw += weight * predictor.many(x, n_jobs)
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
        state = self.networks[int(np.argmax(self.weights))]
        if state.architecture.depth < 2:
            raise ValueError("This model has no hidden layer.")
        predictor = Predictor(state.architecture, state.parameters, "identity", state.architecture.depth - 1)
        return predictor.many(self.inputs.transform(data), n_jobs)

    def save(self, path: container.FilePath) -> None:
        inputs, tensors = self.inputs.to_contents()
        networks = [
            records.state_to_contents(state, f"network.{index}.") for index, state in enumerate(self.networks)
        ]
        settings = {
            **inputs,
            "task": self.task.to_json(),
            "networks": [network.settings for network in networks],
            "offset": self.offset.tolist(),
            "histories": [dataclasses.asdict(history) for history in self.histories],
            **{
                name: getattr(self, name)
                for name in ("weights", "held_out_scores", "baseline_scores", "notes")
            },
        }
        for network in networks:
            tensors |= network.tensors
        container.write(path, "model", container.Contents(settings, tensors))

    @classmethod
    def from_contents(cls, contents: container.Contents) -> Self:
        settings, tensors = contents
        inputs = (ImageInputs if "images" in settings else TableInputs).from_contents(contents)
        task = task_from_json(settings["task"])
        networks = [
            records.state_from_contents(each, tensors, f"network.{index}.")
            for index, each in enumerate(settings["networks"])
        ]
        shapes = {(state.architecture.inputs, state.architecture.outputs) for state in networks}
        if shapes != {(inputs.width, task.outputs)} or len(networks) != len(settings["weights"]):
            raise ValueError("the networks do not fit the columns and the target")
        task.loss.check_outputs(task.outputs)
        offset, weights = (
            np.array(settings["offset"], float).reshape(task.outputs),
            list(map(float, settings["weights"])),
        )
        checks.require_within("A network's weight", np.r_[offset, weights], checks.FLOAT64)
        histories = list(map(records.history_from_json, settings["histories"]))
        facts = (dict(settings[name]) for name in ("held_out_scores", "baseline_scores", "notes"))
        return cls(inputs, task, networks, weights, offset, histories, *facts)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_predictors"}

    @functools.cached_property
    def _predictors(self) -> list[Predictor]:
        return [Predictor(state.architecture, state.parameters, "identity") for state in self.networks]

    def _features_for(self, data: Any, target: Array) -> Array:
        x = self.inputs.transform(data)
        require_same_rows(len(x), len(target))
        return x


def require_same_rows(inputs: int, targets: int) -> None:
    if inputs != targets or not inputs:
        raise ValueError(
            f"There are {inputs} rows of inputs and {targets} targets; they must match, and not be 0."
        )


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
