"""A fitted model: the encoding of its inputs, its networks, and its task."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from thalweg._base.checks import Array
from thalweg._engine.predictor import Predictor, in_chunks
from thalweg._format import container, records
from thalweg._model.encoding.inputs import Inputs, TableInputs, take_encoded, unpack_inputs
from thalweg._model.encoding.trend import Trend
from thalweg._model.insight.population import Population
from thalweg._model.members.committee import Committee, Network
from thalweg._model.recall import Recall
from thalweg._model.settings import settings_from_json, settings_to_json
from thalweg._model.task import Task, task_from_json
from thalweg._model.validation.drift import Expectations
from thalweg._settings import Settings
from thalweg._training.history import History
from thalweg.tables.schema import Encoded

_VALUES_A_RUN = 2**21
_LEAST_ROWS_A_RUN, _MOST_ROWS_A_RUN = 16, 8192  # A longer run would leave the cache between its steps.


@dataclasses.dataclass(frozen=True, eq=False)
class NewGroups:
    """For a row whose level of this category is unseen: networks that never read it."""

    category: int
    committee: Committee


@dataclasses.dataclass(eq=False)
class Model:
    """The fields after `settings` go into a model file as they are, so a new one needs a default."""

    inputs: Inputs
    task: Task
    settings: Settings
    committee: Committee
    held_out_scores: dict[str, int | float] = dataclasses.field(default_factory=dict)
    baseline_scores: dict[str, int | float] = dataclasses.field(default_factory=dict)
    """Of always giving the best constant answer, on the same rows."""
    target_names: list[str] = dataclasses.field(default_factory=list)
    """Empty unless the target was read from a file, like `weight_name`."""
    weight_name: str | None = None
    split: str = ""
    """How rows were held out, in words. Format 1 did not say."""
    new_groups: NewGroups | None = None
    trend: Trend | None = None
    recall: Recall | None = None
    expectations: Expectations | None = None
    population: Population | None = None

    @property
    def training_rows(self) -> int:
        """Format 1 only says how many were held out, which was all of them but for a large table."""
        return self.population.rows if self.population else int(self.held_out_scores.get("rows", 1))

    @property
    def training_population(self) -> Population:
        assert isinstance(self.inputs, TableInputs)
        return self.population or Population.guess(self.inputs, self.training_rows)

    @property
    def committees(self) -> list[Committee]:
        return [self.committee, *([self.new_groups.committee] if self.new_groups else [])]

    def with_committees(self, committees: list[Committee]) -> Self:
        """With others in the places of its `committees`."""
        new_groups = self.new_groups and NewGroups(self.new_groups.category, committees[1])
        return dataclasses.replace(self, committee=committees[0], new_groups=new_groups)

    @property
    def networks(self) -> list[Network]:
        return [network for committee in self.committees for network in committee.networks]

    @property
    def histories(self) -> list[History]:
        return [network.history for network in self.networks if network.history.epochs]

    def raw(self, encoded: Encoded, n_jobs: int | None = None) -> Array:
        """The outputs before the link."""
        return self.map_raw(lambda raw: raw, encoded, n_jobs)

    def predict(self, data: Any, n_jobs: int | None = None) -> Array:
        """Probabilities, values or quantiles. `task.point` makes labels or single values of them."""
        return self.map_raw(self.task.decode, self.inputs.encode(data), n_jobs)

    def map_raw(self, finish: Callable[[Array], Array], encoded: Encoded, n_jobs: int | None) -> Array:
        """`finish` of the raw outputs, a run of rows at a time, so that memory follows the result alone."""
        rows, values = len(encoded.numbers), self.inputs.width + self.task.outputs
        size = min(max(_LEAST_ROWS_A_RUN, _VALUES_A_RUN // values), _MOST_ROWS_A_RUN)
        if rows <= size:
            return finish(self._raw_of_run(encoded, n_jobs))

        def finished(run: slice) -> Array:
            return finish(self._raw_of_run(take_encoded(encoded, run), 1))

        first = finished(slice(1))  # It shows the result's type and shape.
        result = np.empty((rows, *first.shape[1:]), first.dtype)

        def fill(run: slice) -> None:
            result[run] = finished(run)

        in_chunks(
            rows, size, sum(each.architecture.products for each in self.committee.networks), n_jobs, fill
        )
        return result

    def surprises(self, encoded: Encoded) -> Iterator[tuple[str, str]]:
        """Each column of these rows that is unlike training, and a sentence on it."""
        if self.expectations and isinstance(self.inputs, TableInputs):
            yield from dict(self.expectations.surprises(self.inputs.schema, encoded)).items()

    def hidden_features(self, encoded: Encoded, n_jobs: int | None = None) -> Array:
        """The last hidden layer of the network that counts most."""
        deep = [network for network in self.committee.networks if network.architecture.depth > 1]
        if not deep:
            raise ValueError("This model has no hidden layer.")
        network = max(deep, key=lambda network: network.weight)
        architecture = network.architecture
        predictor = Predictor(architecture, network.state.parameters, "identity", architecture.depth - 1)
        return predictor.many(network.features(self.inputs.features_of(encoded)), n_jobs)

    def to_contents(self) -> container.Contents:
        tensors: dict[str, Array] = {}
        record = {
            "inputs": self.inputs.pack(tensors),
            "task": self.task.to_json(),
            "settings": settings_to_json(vars(self.settings)),
            **{field.name: records.pack(getattr(self, field.name), tensors) for field in _PLAIN_FIELDS},
        }
        return container.Contents(record, tensors)

    @classmethod
    def from_contents(cls, contents: container.Contents) -> Self:
        record, tensors = contents
        inputs, task = unpack_inputs(record["inputs"], tensors), task_from_json(record["task"])
        kinds: dict[str, Any] = {field.name: field.type for field in _PLAIN_FIELDS if field.name in record}
        plain = {name: records.unpack(record[name], kind, tensors) for name, kind in kinds.items()}
        model = cls(inputs, task, settings_from_json(record["settings"]), **plain)
        task.loss.check_outputs(task.outputs)
        for committee in model.committees:
            committee.check(inputs.width, task.outputs)
        if model.population and isinstance(inputs, TableInputs):
            model.population.check(len(inputs.schema.number_names), inputs.schema.level_counts)
        return model

    def save(self, path: container.FilePath) -> None:
        container.write(path, "model", self.to_contents())

    def _raw_of_run(self, encoded: Encoded, n_jobs: int | None) -> Array:
        within, beyond = self.trend.split(encoded) if self.trend else (encoded, 0.0)
        x, loss = self.inputs.features_of(within), self.task.loss
        if self.new_groups is None:
            raw = self.committee.raw(x, loss, n_jobs)
        else:
            raw, is_new = (
                np.empty((len(x), self.task.outputs)),
                encoded.codes[:, self.new_groups.category] == 0,
            )
            for committee, rows in zip(self.committees, (~is_new, is_new), strict=True):
                raw[rows] = committee.raw(x[rows], loss, n_jobs)
        raw += beyond
        if self.recall and isinstance(self.inputs, TableInputs):
            self.recall.apply(self.inputs.fingerprints(encoded), raw)
        return raw


_PLAIN_FIELDS = dataclasses.fields(Model)[3:]
