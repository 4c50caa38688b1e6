"""The one route from rows and settings to what training needs."""

import dataclasses
from typing import Any

import numpy as np

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._model import folds, monotonic, suspects
from thalweg._model.backend import Backend
from thalweg._model.dataset import Dataset, require_same_rows
from thalweg._model.features import Features
from thalweg._model.inputs import ImageInputs, Inputs, TableInputs, join_encoded
from thalweg._model.recipe import Size, wants_line
from thalweg._model.settings import chosen_loss
from thalweg._model.splitting import Rows, Structure, choose_splits, find_structure
from thalweg._model.statistics import MOST_SIGNALS
from thalweg._model.task import Classes, Task, Values, gaps_in
from thalweg._model.term_learner import TermLearner
from thalweg._model.weights import class_weights, row_weights
from thalweg._settings import Settings
from thalweg.tables.schema import Encoded, Schema
from thalweg.tables.table import Table
from thalweg.tables.target import label_notices

_LEAST_ROWS_OF_A_CLASS = 20
_ROWS_A_RARE_ROW, _ROWS_A_ROW_OF_THE_RAREST = 8, 100
_SIGNAL_REACH = 2.0  # Beyond the deciles, in units of the distance between them.


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """Its rows are the training rows that count, or a sample of streamed ones, then any for validation."""

    settings: Settings
    seed: int
    inputs: Inputs
    task: Task
    constant: Array
    """The raw output that suits all rows best."""
    structure: Structure
    splits: list[folds.Split]
    encoded: Encoded
    x: Array
    """The columns' own features. `Supervised` adds those that are learned from the target."""
    terms: TermLearner | None
    target: Array
    """Encoded, but not scaled."""
    weights: Array | None
    training_rows: int
    size: Size
    scored: Dataset
    """What scores are measured on: the validation data if there is any, or else the training data."""
    positions: Array
    """Where each row stands in the data that it came from."""
    is_sampled: bool
    target_names: list[str]
    weight_name: str | None
    suspicions: list[str]
    """Sentences on what may be wrong with the data."""
    notices: list[str]
    """Sentences on how columns and labels were read."""


@dataclasses.dataclass(frozen=True, eq=False)
class CountingRows:
    """The rows of a dataset that have a target and a weight above 0."""

    dataset: Dataset
    y: Array
    positions: Array
    every_y: Array

    @classmethod
    def of(cls, given: Dataset, classifies: bool) -> "CountingRows":
        y = np.asarray(given.y(classifies))
        require_same_rows(len(given), len(y) if y.ndim else 0)
        counts = np.ones(len(y), bool) if y.ndim < 2 or y.shape[1] < 2 else ~gaps_in(y).all(axis=1)
        if given.weights is not None:
            weights = checks.as_weights(given.weights, len(y), checks.FLOAT64)
            counts &= weights > 0
            given = dataclasses.replace(given, weights=weights / weights[counts].mean())
        rows = np.flatnonzero(counts)
        return cls(given, y, rows, y) if counts.all() else cls(given.take(rows), y[rows], rows, y)


def prepare(
    backend: Backend, settings: Settings, seed: int, classifies: bool, validation: Dataset | None = None
) -> Problem:
    """Everything is learned from the training rows whose weight is not 0."""
    training = CountingRows.of(backend.dataset, classifies)
    dataset, count = training.dataset, len(training.y)
    if count < 2:
        raise ValueError("Training needs at least two rows, one of them to hold out, but there is 1 sample.")
    task = _learn_task(training, settings, classifies)
    target, positions = task.encode(training.y, dataset.locate), training.positions
    by_class = class_weights(task, target, dataset.weights, settings.class_weight)
    weights = row_weights(target, dataset.weights, by_class)
    constant = task.best_constant(task.scale(target), weights)
    inputs, encoded = _learn_inputs(dataset, settings, seed, backend.is_sampled)
    monotonic.check_fit(settings, inputs, task)

    rng = np.random.default_rng([seed, 8])
    keys = backend.keys(rng)[positions]
    evidence, scarcest, balance = _class_balance(task, target)
    rows = Rows(
        dataset,
        encoded,
        target,
        signal_of(task, target),
        task.strata(target),
        scarcest,
        keys,
        backend.held_share,
    )
    found = find_structure(inputs, rows, settings, seed)
    suspicions = [] if classifies else list(suspects.fill_values(target, dataset.target_names))
    if isinstance(inputs, TableInputs):
        suspicions += suspects.leaks(inputs.schema, encoded, target, classifies, rng)
    if validation is None:
        splits = choose_splits(found, rows, settings, classifies)
    else:
        given = CountingRows.of(validation, classifies)
        locate = given.dataset.locate if given.dataset.target_names else "validation row {}".format
        held_target = task.encode(given.y, locate)
        weights = join_weights(
            weights, count, row_weights(held_target, given.dataset.weights, by_class), len(held_target)
        )
        encoded = join_encoded(encoded, inputs.encode(given.dataset.inputs))
        target, positions = np.concatenate([target, held_target]), np.r_[positions, given.positions]
        splits = [
            folds.on_validation(
                count,
                np.r_[found.ties("rows", dataset, rows.encoded, keys).units, rng.random(len(held_target))],
            )
        ]
    if validation is None and splits[0].basis != "time":
        found = dataclasses.replace(found, time_name=None)
    total, distinct = (
        backend.rows if backend.is_sampled else count,
        len(np.unique(splits[0].ties.units[:count])),
    )
    evidence, scarcest = (min(each, distinct) * total // count for each in (evidence, scarcest))
    size = Size(total, evidence, scarcest, balance, backend.is_sampled)
    if isinstance(inputs, TableInputs):
        inputs = _with_straight_features(inputs, found, wants_line(settings, task, size, inputs))
    x, terms = inputs.features_of(encoded), None
    if isinstance(inputs, TableInputs) and inputs.schema.bag_columns:
        units = splits[-1].ties.units[:count]
        terms = TermLearner(inputs.schema, encoded.bags, task, target, weights, units, settings.effort, seed)
        inputs = dataclasses.replace(inputs, terms=terms.fitted(np.arange(count)))
    # A sample also holds rows that were picked for being unusual, and those would bias a score.
    is_fair = np.ones(len(target), bool)
    is_fair[:count] = keys < 2 * (backend.held_share or 1)
    return Problem(
        settings=settings,
        seed=seed,
        inputs=inputs,
        task=task,
        constant=constant,
        structure=found,
        splits=[split.within(task.outputs, is_fair) for split in splits],
        encoded=encoded,
        x=x,
        terms=terms,
        target=target,
        weights=weights,
        training_rows=count,
        size=size,
        scored=validation or backend.dataset,
        positions=positions,
        is_sampled=backend.is_sampled,
        target_names=dataset.target_names,
        weight_name=dataset.weight_name,
        suspicions=suspicions,
        notices=_notices(inputs, dataset, classifies),
    )


def signal_of(task: Task, target: Array) -> Array:
    """The target as a few tame columns of mean 0 and variance 1, for statistics about it."""
    if isinstance(task, Classes) and not task.multilabel:
        commonest = np.argsort(-np.bincount(target[:, 0]), kind="stable")
        signal = (target == commonest[: 1 if len(task.classes) == 2 else MOST_SIGNALS]).astype(float)
    else:
        signal = task.scale(target)[:, :MOST_SIGNALS].astype(float)
        low, high = np.nanquantile(signal, [0.1, 0.9], axis=0)
        reach = np.where(high > low, _SIGNAL_REACH * (high - low), 1 / _SIGNAL_REACH)
        signal = np.clip(signal, low - reach, high + reach)
    deviations = np.nanstd(signal, axis=0)
    return np.asarray(
        np.nan_to_num(signal - np.nanmean(signal, axis=0)) / np.where(deviations, deviations, 1)
    )


def _class_balance(task: Task, target: Array) -> tuple[int, int, float]:
    """The `evidence`, `scarcest` and `balance` of a `Size`."""
    rows = len(target)
    if not isinstance(task, Classes):
        return rows, rows, 1.0
    if task.multilabel:
        positives = np.nansum(target, axis=0)
        counts, classes = np.r_[positives, rows - positives], 2
    else:
        counts, classes = np.bincount(target[:, 0]), len(task.classes)
    # A class of a few rows cannot be learned whatever is done for it.
    rarest = float(counts[counts >= min(_LEAST_ROWS_OF_A_CLASS, counts.max())].min())
    evidence = _ROWS_A_RARE_ROW * (rarest if task.multilabel else max(1, rows - counts.max()))
    evidence = min(rows, int(evidence))
    return evidence, min(evidence, int(_ROWS_A_ROW_OF_THE_RAREST * rarest)), min(1.0, rarest * classes / rows)


def _notices(inputs: Inputs, dataset: Dataset, classifies: bool) -> list[str]:
    notices = list(inputs.schema.notices) if isinstance(inputs, TableInputs) else []
    if classifies and isinstance(dataset.answers, Table):
        notices += [
            notice for name in dataset.target_names for notice in label_notices(dataset.answers, name)
        ]
    return notices


def _learn_task(training: CountingRows, settings: Settings, classifies: bool) -> Task:
    if not classifies:
        return Values.learn(training.y, chosen_loss(settings))
    y = training.every_y  # A class stays one even if all its rows weigh 0.
    is_labelled = np.array(~gaps_in(y.reshape(len(y), -1)).all(axis=1))
    is_labelled[training.positions] = True
    return Classes.learn(y if is_labelled.all() else y[is_labelled], chosen_loss(settings))


def _learn_inputs(dataset: Dataset, settings: Settings, seed: int, is_sample: bool) -> tuple[Inputs, Encoded]:
    table = dataset.inputs
    if not isinstance(table, Table):
        images = ImageInputs.learn(table)
        return images, images.encode(table)
    kinds: dict[Any, str] = dict(settings.column_kinds or {})
    if settings.group_column is not None:
        name = table.find(str(settings.group_column))
        if name not in map(table.find, map(str, kinds)):
            # Numbered groups are no amounts, and a group for almost every row tells the networks nothing.
            kinds[name] = "category" if len(table.counts(name)) <= len(table) / 2 else "ignore"
    schema = Schema.learn(table, kinds=kinds, date_order=settings.date_order)
    encoded = schema.encode(table)
    features = Features.learn(encoded.numbers, schema.level_counts, np.random.default_rng([seed, 0]))
    return TableInputs(schema.of_sample() if is_sample else schema, features), encoded


def _with_straight_features(inputs: TableInputs, found: Structure, for_line: bool) -> TableInputs:
    """A linear member reads every number unbent, and a trend reads the time so."""
    numbers = np.arange(len(inputs.features.medians))
    straight = numbers if for_line else numbers[numbers == found.time_number]
    return dataclasses.replace(inputs, features=dataclasses.replace(inputs.features, straight=straight))


def join_weights(
    first: Array | None, first_rows: int, second: Array | None, second_rows: int
) -> Array | None:
    if first is None and second is None:
        return None
    sides = [(first, first_rows), (second, second_rows)]
    return np.concatenate([np.ones(rows) if weights is None else weights for weights, rows in sides])
