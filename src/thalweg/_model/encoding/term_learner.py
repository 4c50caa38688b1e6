"""Fitting the linear model of the terms, so that no row's features come from its own target."""

import dataclasses
import math
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse

from thalweg._base.checks import FLOAT32, Array
from thalweg._kernels.terms import LANES, PROGRAM, Descent
from thalweg._model.encoding.bags import runs_of
from thalweg._model.encoding.terms import Terms, Vocabulary, sizes_of
from thalweg._model.task import Classes, Task
from thalweg.tables._columns.text import Text
from thalweg.tables.schema import Schema

_MOST_OUTPUTS = 64
_MOST_TERMS, _MOST_WEIGHTS = 2**18, 2**22
_PENALTIES = 3.0 ** np.arange(-3, 5)
"""In units of a row's mean square."""
_OUTPUTS_TO_CHOOSE_BY = 4
_HUBER_BEND = 3.0  # In spreads of the target.
_BIAS_VALUE = 0.3  # At 1 it would make all rows alike, and slow the descent.
_DIGITS = 2**30  # Folds are cut by a unit's first digits, so parts go by later ones.


class _Effort(NamedTuple):
    parts: int
    passes: int


_EFFORTS = {"fast": _Effort(3, 3), "standard": _Effort(5, 5), "best": _Effort(10, 10)}


class _Goal(NamedTuple):
    """For each row and output: the value to reach, and the bounds on the slope of the loss."""

    targets: Array
    least: Array
    most: Array

    @classmethod
    def of(cls, task: Task, target: Array, rng: np.random.Generator) -> Self:
        """A squared hinge for each class against the rest, or Huber's loss for values."""
        is_hinged = isinstance(task, Classes)
        if isinstance(task, Classes) and not task.multilabel:
            count = len(task.classes)
            # With too many classes, each output tells a random half of them from the other.
            has_own = count <= _MOST_OUTPUTS
            signs = 2 * np.eye(count) - 1 if has_own else rng.choice([-1.0, 1.0], (count, _MOST_OUTPUTS))
            targets = signs[target[:, 0], int(count == 2) :]
        else:
            targets = 2.0 * target - 1 if is_hinged else _standardised(task.scale(target))
            if targets.shape[1] > _MOST_OUTPUTS:
                mixing = rng.standard_normal((targets.shape[1], _MOST_OUTPUTS))
                targets, is_hinged = _standardised(np.nan_to_num(targets) @ mixing), False
        reach, targets = (
            np.where(np.isnan(targets), 0, np.inf if is_hinged else _HUBER_BEND),
            np.nan_to_num(targets),
        )
        least, most = (np.where(is_hinged & (side * targets < 0), 0, side * reach) for side in (-1, 1))
        return cls(*(each.astype(FLOAT32) for each in (targets, least, most)))


def _standardised(values: Array) -> Array:
    """By deciles, so that a few wild values do not decide the scale."""
    low, middle, high = np.nanquantile(values, [0.1, 0.5, 0.9], axis=0)
    spreads = np.where(high > low, (high - low) / 2.5, np.nanstd(values, axis=0))
    return np.asarray(((values - middle) / np.where(spreads > 0, spreads, 1)).clip(-1e3, 1e3))


@dataclasses.dataclass(frozen=True, eq=False)
class PartTerms:
    """A model for each part of the rows, which was fitted without that part."""

    models: list[Terms]

    def transform(self, cells: Array, units: Array) -> Array:
        x, parts = np.empty((len(cells), self.models[0].width), FLOAT32), _parts(units, len(self.models))
        for part, model in enumerate(self.models):
            x[parts == part] = model.transform(cells[parts == part])
        return x

    def mean(self) -> Terms:
        return dataclasses.replace(self.models[0], weights=np.mean([each.weights for each in self.models], 0))


def _parts(units: Array, count: int) -> Array:
    return np.asarray((units * _DIGITS).astype(np.int64) % count)


class TermLearner:
    """`units` are those of `Ties`, for the training rows, which come first among the `cells`."""

    def __init__(
        self,
        schema: Schema,
        cells: Array,
        task: Task,
        target: Array,
        weights: Array | None,
        units: Array,
        effort: str,
        seed: int,
    ) -> None:
        self._effort, self._seed, rows = _EFFORTS[effort], seed, len(units)
        self._goal = _Goal.of(task, target[:rows], np.random.default_rng([seed, 11]))
        self._row_weights = np.ones(rows) if weights is None else weights[:rows]
        most = min(_MOST_TERMS, _MOST_WEIGHTS // self._goal.targets.shape[1]) // cells.shape[1]
        self._vocabularies = [
            Vocabulary.learn(own[:rows], isinstance(column, Text), most)
            for column, own in zip(schema.bag_columns, cells.T, strict=True)
        ]
        self._matrix, self._sizes = _matrix_and_sizes(self._vocabularies, cells)
        values = self._matrix.data[: self._matrix.indptr[rows]]
        self._unit = float(np.einsum("i,i", values, values, dtype=float)) / rows
        self._penalty = self._best_penalty(units)

    def fitted(self, rows: Array) -> Terms:
        [weights] = self._solve(rows, np.ones((len(rows), 1), bool), self._penalty)
        return self._terms(weights)

    def by_part(self, rows: Array, units: Array) -> PartTerms:
        count = self._effort.parts
        trains = _parts(units[rows], count)[:, None] != np.arange(count)
        return PartTerms(list(map(self._terms, self._solve(rows, trains, self._penalty))))

    def cross_fitted(self, models: PartTerms, rows: Array, units: Array) -> Array:
        """Features of every row. `rows` get theirs from the model that lacks them, and others the mean."""
        choices, parts = [*models.models, models.mean()], np.full(len(self._sizes), len(models.models))
        parts[rows] = _parts(units[rows], len(models.models))
        shares = np.empty((len(parts), len(self._vocabularies), choices[0].outputs), FLOAT32)
        for part, model in enumerate(choices):
            own, first = self._matrix[parts == part], 0
            for column, weights in enumerate(model.weights_by_column):
                shares[parts == part, column] = own[:, first : first + len(weights)] @ weights
                first += len(weights)
        return np.hstack([shares.reshape(len(parts), -1), self._sizes])

    def _terms(self, weights: Array) -> Terms:
        """Without the bias, as the networks have their own."""
        return Terms(self._vocabularies, np.ascontiguousarray(weights[:-1]))

    def _best_penalty(self, units: Array) -> float:
        """That whose outputs follow the targets best on two parts, each left out in turn."""
        rows, parts, targets = np.arange(len(units)), _parts(units, 4), self._goal.targets
        chosen = np.argsort(-targets.std(axis=0), kind="stable")[:_OUTPUTS_TO_CHOOSE_BY]
        left_out, penalties = (each.ravel() for each in np.meshgrid([0, 1], _PENALTIES))
        models = self._solve(rows, parts[:, None] != left_out, penalties, chosen)
        explained = np.zeros(len(models))
        for part in (0, 1):
            own, trials = rows[parts == part], np.flatnonzero(left_out == part)
            if len(own):
                outputs = self._matrix[own] @ np.hstack([models[trial] for trial in trials])
                wanted = np.tile(targets[own][:, chosen].clip(-_HUBER_BEND, _HUBER_BEND), len(trials))
                outputs -= outputs.mean(axis=0)
                fits = (outputs * wanted).sum(axis=0) / np.linalg.norm(outputs, axis=0).clip(min=1e-9)
                explained[trials] = np.square(fits.clip(min=0)).reshape(len(trials), -1).sum(axis=1)
        return float(_PENALTIES[explained.reshape(-1, 2).sum(axis=1).argmax()])

    def _solve(
        self, rows: Array, trains: Array, penalties: Array | float, outputs: Array | slice = slice(None)
    ) -> list[Array]:
        """The weights of a model for each column of `trains`, which says which of the `rows` it sees."""
        matrix, (targets, least, most) = self._matrix, (each[rows][:, None, outputs] for each in self._goal)
        shape = (len(rows), trains.shape[1], targets.shape[2])
        count = math.ceil(shape[1] * shape[2] / LANES) * LANES

        def by_lane(values: Array, rest: float = 0) -> Array:
            table = np.full((len(self._row_weights), count), rest, FLOAT32)
            table[rows, : shape[1] * shape[2]] = np.broadcast_to(values, shape).reshape(len(rows), -1)
            return table

        strengths = (self._unit * penalties / self._row_weights[rows, None].clip(min=1e-20))[..., None]
        weights = np.zeros((matrix.shape[1], count), FLOAT32)
        job = Descent(
            starts=matrix.indptr.astype(np.int64),
            places=matrix.indices.astype(np.int32, copy=False),
            values=matrix.data,
            models=count,
            weights=weights,
            duals=by_lane(np.zeros(1)),
            targets=by_lane(targets),
            least=by_lane(np.where(trains[..., None], least / strengths, 0)),
            most=by_lane(np.where(trains[..., None], most / strengths, 0)),
            penalties=by_lane(strengths, rest=1),
        )
        rng = np.random.default_rng([self._seed, 12])
        for _ in range(self._effort.passes):
            PROGRAM[FLOAT32].descend(job, rng.permutation(rows).astype(np.int64), len(rows))
        return np.split(weights[:, : shape[1] * shape[2]], shape[1], axis=1)


def _matrix_and_sizes(vocabularies: list[Vocabulary], cells: Array) -> tuple[scipy.sparse.csr_array, Array]:
    """The known terms of every column side by side, and a last column for the bias."""
    runs, sizes = [], np.empty(cells.shape, FLOAT32)
    for rows, bags_by_column in runs_of(cells):
        blocks, sizes[rows] = [], sizes_of(vocabularies, bags_by_column)
        for vocabulary, bags in zip(vocabularies, bags_by_column, strict=True):
            blocks.append(block := vocabulary.matrix(bags))
            block.data[block.indices == 0] = 0
            block.eliminate_zeros()
        bias = scipy.sparse.csr_array(np.full((rows.stop - rows.start, 1), _BIAS_VALUE, FLOAT32))
        runs.append(scipy.sparse.hstack([*blocks, bias], "csr"))
    return scipy.sparse.vstack(runs, "csr"), sizes
