"""Each column's contribution to each prediction, as Shapley values against made-up rows.

A walk starts at a made-up row and takes over the explained row's columns one at a time, and each column is
credited with the step that it makes. Walks come in pairs of opposite order, which is exact for effects of
one or two columns. Every row takes the same walks, so its explanation does not depend on other rows.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator

import numpy as np

from thalweg._base.checks import Array
from thalweg._model.encoding.inputs import TableInputs, take_encoded
from thalweg._model.fitted import Model
from thalweg._model.insight.importances import encoded_places
from thalweg._model.task import Classes
from thalweg.tables.schema import Encoded

_STEPS_A_ROW, _LEAST_PAIRS, _MOST_PAIRS = 150, 3, 16
_CENTRING_ROWS = 128
_MOST_PLAYERS, _TEAMS = 96, 32
"""A wide table's weaker columns walk in teams, so that the steps do not grow with the columns."""
_PROBES, _MOST_PROBED = 5, 2048
_VALUES_AT_ONCE = 2**21
_MOST_VALUES = 2**30


@dataclasses.dataclass(frozen=True, eq=False)
class Explanation:
    """Why a model predicts what it does: ``base_values + values.sum(axis=1)``, before the link.

    Parameters
    ----------
    values : ndarray of shape (rows, columns), or (rows, columns, outputs)
        How far each column moves each row from the base. An ignored column has 0.
    base_values : ndarray of shape (rows,), or (rows, outputs)
        The mean output for rows like those in training.
    feature_names : list of str
        The columns, in their order in training.
    output_names : list of str
        The classes, targets or quantiles of the last axis. Empty if there is one output.

    Examples
    --------
    >>> import numpy as np
    >>> from thalweg import Regressor
    >>> x = np.random.default_rng(0).uniform(-1, 1, (500, 2))
    >>> x -= x.mean(axis=0)
    >>> model = Regressor(members=2, random_state=0).fit(x, 10 * x[:, 0] - 5 * x[:, 1])
    >>> model.explain([[0.5, 0.6]]).values.round().tolist()
    [[5.0, -3.0]]
    """

    values: "Array"
    base_values: "Array"
    feature_names: list[str]
    output_names: list[str]


class Explainer:
    def __init__(self, model: Model, n_jobs: int | None) -> None:
        if not isinstance(model.inputs, TableInputs):
            raise ValueError("Explanations are by column, and this model reads images.")
        self._model, self._inputs, self._n_jobs = model, model.inputs, n_jobs
        self._smooth = dataclasses.replace(model, recall=None)  # A remembered row is no column's doing.
        self._places = list(encoded_places(model.inputs.schema).values())
        rng, columns, population = np.random.default_rng(0), len(self._places), model.training_population
        self._teams = np.arange(columns)
        if columns > _MOST_PLAYERS:
            self._probes = population.make_up(model.inputs, _PROBES, rng)
            self._effects = self._probe(population.make_up(model.inputs, 1, rng))
            self._strengths = self._effects.std(axis=1).sum(axis=1)
            ranks, alone = np.argsort(-self._strengths, kind="stable").argsort(), _MOST_PLAYERS - _TEAMS
            self._teams = np.where(ranks < alone, ranks, alone + ranks % _TEAMS)
        self._players = min(columns, _MOST_PLAYERS)
        pairs = int(np.clip(round(_STEPS_A_ROW / 2 / max(1, columns)), _LEAST_PAIRS, _MOST_PAIRS))
        self._starts = population.make_up(model.inputs, pairs, rng)
        self._start_outputs = self._outputs(self._smooth, self._starts)
        turns = [rng.permutation(self._players) for _ in range(pairs)]
        self._turns = np.array([each for turn in turns for each in (turn, self._players - 1 - turn)])
        # So few starting rows would shift all of a column's contributions alike. More rows find that shift.
        count = max(2, min(_CENTRING_ROWS, _CENTRING_ROWS * _MOST_PLAYERS // max(1, columns)))
        ordinary = population.make_up(model.inputs, count, rng)
        self._centres = sum(run.sum(axis=0) for run in self._contributions(ordinary)) / count
        self._base = self._outputs(self._smooth, ordinary).mean(axis=0)

    def explain(self, encoded: Encoded) -> Explanation:
        columns, rows, outputs = self._inputs.schema.columns, len(encoded.numbers), len(self._base)
        if rows * len(columns) * outputs > _MOST_VALUES:
            raise ValueError(
                f"{rows:,} rows, {len(columns):,} columns and {outputs:,} outputs are more than the limit of "
                f"{_MOST_VALUES:,} contributions at once. Explain fewer rows at a time."
            )
        values, base = np.zeros((rows, len(columns), outputs)), np.tile(self._base, (rows, 1))
        used, done = [place for place, column in enumerate(columns) if column.fills], 0
        for run in self._contributions(encoded):
            values[done : done + len(run), used] = run - self._centres
            done += len(run)
        if self._model.recall:
            base += self._outputs(self._model, encoded) - self._outputs(self._smooth, encoded)
        names = [column.name for column in columns]
        if outputs == 1:
            return Explanation(values[..., 0], base[:, 0], names, [])
        return Explanation(values, base, names, _output_names(self._model))

    def _outputs(self, model: Model, encoded: Encoded) -> Array:
        """The prediction before its link, in the target's units where there is no link."""
        raw, task = model.raw(encoded, self._n_jobs), model.task
        if isinstance(task, Classes):
            return np.diff(raw) if task.loss.link == "softmax" and task.outputs == 2 else raw
        values = task.decode(raw).reshape(raw.shape)
        return np.log(np.maximum(values, np.finfo(float).tiny)) if task.loss.link == "exp" else values

    def _contributions(self, encoded: Encoded) -> Iterator[Array]:
        """For runs of rows, arrays of shape (rows, columns in use, outputs)."""
        walks, players, outputs = len(self._turns), self._players, self._start_outputs.shape[1]
        # A walk's two ends are known, so only the stops between them are predicted.
        stops = np.arange(1, players)
        is_taken = (self._turns[:, None, self._teams] < stops[:, None]).reshape(-1, len(self._teams) or 1)
        starts = take_encoded(self._starts, np.repeat(np.arange(walks) // 2, len(stops)))
        size = max(1, _VALUES_AT_ONCE // (walks * max(1, players) * (len(self._teams) + outputs)))
        for first in range(0, len(encoded.numbers), size):
            rows = take_encoded(encoded, slice(first, first + size))
            count = len(rows.numbers)
            path = np.empty((count, walks, players + 1, outputs))
            path[:, :, 0] = np.repeat(self._start_outputs, 2, axis=0)
            path[:, :, -1] = self._outputs(self._smooth, rows)[:, None]
            if len(stops):
                between = self._outputs(self._smooth, self._spliced(rows, starts, is_taken))
                path[:, :, 1:-1] = between.reshape(count, walks, len(stops), outputs)
            steps = np.take_along_axis(np.diff(path, axis=2), self._turns[None, :, :, None], axis=2)
            yield self._shared_out(steps.mean(axis=1), rows)

    def _spliced(self, rows: Encoded, others: Encoded, is_taken: Array) -> Encoded:
        """For each of the rows, all the `others` with some columns, given for each, taken from that row."""
        parts = {}
        for part, owners in self._owners().items():
            own, other = getattr(rows, part).T, getattr(others, part).T
            cells = np.where(is_taken.T[owners, None], own[:, :, None], other[:, None])
            parts[part] = cells.reshape(len(owners), own.shape[1] * other.shape[1]).T
        return Encoded(**parts)

    def _owners(self) -> dict[str, Array]:
        """For each part of `Encoded`, the column in use that each of its own columns comes from."""
        owners: dict[str, list[int]] = {part: [] for part in ("numbers", "codes", "bags")}
        for column, (part, span) in enumerate(self._places):
            owners[part] += [column] * (span.stop - span.start)
        return {part: np.array(columns, np.int64) for part, columns in owners.items()}

    def _probe(self, typical: Encoded) -> Array:
        """How each column alone moves a typical row, of shape (columns, probes, outputs).

        Of thousands of columns, neighbours are probed together.
        """
        columns = len(self._places)
        blocks = np.arange(columns) // math.ceil(columns / _MOST_PROBED)
        size, effects = max(1, _VALUES_AT_ONCE // (_PROBES * columns)), []
        for first in range(0, blocks[-1] + 1, size):
            is_taken = blocks == np.arange(first, min(first + size, blocks[-1] + 1))[:, None]
            probed = self._spliced(
                self._probes, take_encoded(typical, np.zeros(len(is_taken), int)), is_taken
            )
            effects.append(self._outputs(self._smooth, probed).reshape(_PROBES, len(is_taken), -1))
        by_block = np.concatenate(effects, axis=1).swapaxes(0, 1)
        return np.asarray((by_block - by_block.mean(axis=1, keepdims=True))[blocks])

    def _shared_out(self, by_player: Array, rows: Encoded) -> Array:
        """A team's columns each get the effect of their nearest probe, and then a share of what is left."""
        if len(self._teams) == self._players:
            return by_player
        guesses = np.zeros((len(by_player), len(self._teams), by_player.shape[2]))
        if len(self._teams) <= _MOST_PROBED:
            for part in ("numbers", "codes"):
                columns, firsts = np.unique(self._owners()[part], return_index=True)
                cells, probes = (getattr(each, part)[:, firsts] for each in (rows, self._probes))
                distances = np.nan_to_num(np.abs(cells[:, None] - probes), nan=np.inf)
                guesses[:, columns] = self._effects[columns, distances.argmin(axis=1)]
        left, strengths = by_player.copy(), self._strengths + np.finfo(np.float32).tiny
        np.subtract.at(left.swapaxes(0, 1), self._teams, guesses.swapaxes(0, 1))
        shares = strengths / np.bincount(self._teams, strengths)[self._teams]
        return np.asarray(guesses + left[:, self._teams] * shares[:, None])


def _output_names(model: Model) -> list[str]:
    task = model.task
    if isinstance(task, Classes):
        return task.class_names(model.target_names)
    targets = (
        (model.target_names or list(map(str, range(len(task.centre))))) if len(task.centre) > 1 else [""]
    )
    pairs = itertools.product(targets, task.loss.detail_names or [""])
    return ["_".join(filter(None, [detail, target])) for target, detail in pairs]
