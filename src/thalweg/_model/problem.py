"""The one route from rows and settings to what training needs."""

import dataclasses
from typing import Any

import numpy as np

from thalweg._base.checks import Array
from thalweg._model.backend import Backend
from thalweg._model.dataset import Dataset
from thalweg._model.encoding.features import Features
from thalweg._model.encoding.inputs import ImageInputs, Inputs, TableInputs
from thalweg._model.encoding.term_learner import TermLearner
from thalweg._model.members import monotonic
from thalweg._model.members.recipe import wants_line
from thalweg._model.rows import CountingRows, EncodedRows, signal_of
from thalweg._model.settings import chosen_loss
from thalweg._model.size import Size
from thalweg._model.task import Classes, Task, Values, gaps_in
from thalweg._model.validation import folds, suspects
from thalweg._model.validation.splitting import Clues, Structure, choose_splits, find_structure
from thalweg._model.validation.structure import has_copies
from thalweg._model.weights import class_weights
from thalweg._settings import Settings
from thalweg.tables.schema import Encoded, Schema
from thalweg.tables.table import Table
from thalweg.tables.target import label_notices

_DISTINCT_SHARE = 0.95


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


def prepare(
    backend: Backend, settings: Settings, seed: int, classifies: bool, validation: Dataset | None = None
) -> Problem:
    """Everything is learned from the training rows whose weight is not 0."""
    training = CountingRows.of(backend.dataset, classifies)
    dataset, count, rng = training.dataset, len(training.y), np.random.default_rng([seed, 8])
    if count < 2:
        raise ValueError("Training needs at least two rows, one of them to hold out, but there is 1 sample.")
    task = _learn_task(training, settings, classifies)
    target = task.encode(training.y, dataset.locate)
    by_class = class_weights(task, target, dataset.weights, settings.class_weight)
    inputs, encoded = _learn_inputs(dataset, target, settings, seed, backend.is_sampled)
    monotonic.check_fit(settings, inputs, task)
    rows = training.encoded(encoded, target, by_class)
    constant = task.best_constant(task.scale(target), rows.weights)

    size, keys = Size.of(task, target), backend.keys(rng)[training.positions]
    clues = Clues(
        dataset,
        encoded,
        target,
        signal_of(task, target),
        task.strata(target),
        size.scarcest,
        keys,
        backend.held_share,
    )
    structure, suspicions = (
        find_structure(inputs, clues, settings, seed),
        _suspicions(inputs, clues, classifies, rng),
    )
    if validation is None:
        splits = choose_splits(structure, clues, settings, classifies)
        if splits[0].basis != "time":
            structure = dataclasses.replace(structure, time_name=None)
    else:
        rows = rows.followed_by(_validation_rows(validation, task, inputs, by_class))
        units = structure.ties("rows", dataset, encoded, keys).units
        splits = [folds.on_validation(count, np.r_[units, rng.random(len(rows.target) - count)])]
    size = size.with_distinct(len(np.unique(splits[0].ties.units[:count])))
    size = size.of_stream(backend.rows) if backend.is_sampled else size
    # A sample also holds rows that were picked for being unusual, and those would bias a score.
    is_fair = np.ones(len(rows.target), bool)
    is_fair[:count] = keys < 2 * (backend.held_share or 1)

    if isinstance(inputs, TableInputs):
        inputs = _with_straight_features(inputs, structure, wants_line(settings, task, size, inputs))
    x, terms = inputs.features_of(rows.encoded), None
    if isinstance(inputs, TableInputs) and inputs.schema.bag_columns:
        bags, units = rows.encoded.bags, splits[-1].ties.units[:count]
        terms = TermLearner(
            inputs.schema, bags, task, rows.target, rows.weights, units, settings.effort, seed
        )
        inputs = dataclasses.replace(inputs, terms=terms.fitted(np.arange(count)))
    return Problem(
        settings=settings,
        seed=seed,
        inputs=inputs,
        task=task,
        constant=constant,
        structure=structure,
        splits=[split.within(task.outputs, is_fair) for split in splits],
        x=x,
        terms=terms,
        training_rows=count,
        size=size,
        scored=validation or backend.dataset,
        is_sampled=backend.is_sampled,
        target_names=dataset.target_names,
        weight_name=dataset.weight_name,
        suspicions=suspicions,
        notices=_notices(inputs, dataset, classifies),
        **rows._asdict(),
    )


def _validation_rows(validation: Dataset, task: Task, inputs: Inputs, by_class: Array | None) -> EncodedRows:
    given = CountingRows.of(validation, isinstance(task, Classes))
    locate = given.dataset.locate if given.dataset.target_names else "validation row {}".format
    return given.encoded(inputs.encode(given.dataset.inputs), task.encode(given.y, locate), by_class)


def _suspicions(inputs: Inputs, clues: Clues, classifies: bool, rng: np.random.Generator) -> list[str]:
    found = [] if classifies else list(suspects.fill_values(clues.target, clues.dataset.target_names))
    if isinstance(inputs, TableInputs):
        found += suspects.leaks(inputs.schema, clues.encoded, clues.target, classifies, rng)
    return found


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


def _learn_inputs(
    dataset: Dataset, target: Array, settings: Settings, seed: int, is_sample: bool
) -> tuple[Inputs, Encoded]:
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
    inputs, encoded = _with_features(schema.of_sample() if is_sample else schema, table, seed)
    if is_sample or settings.split == "random" or not len(inputs.features.embedded):
        return inputs, encoded
    # A level that only copies repeat would mark the copied class, so levels are counted on distinct rows.
    first = np.unique(inputs.fingerprints(encoded), return_index=True)[1]
    if len(first) > _DISTINCT_SHARE * len(table) or not has_copies(
        inputs, encoded, target, np.random.default_rng([seed, 7])
    ):
        return inputs, encoded
    names = [schema.category_names[category] for category in inputs.features.embedded]
    distinct = table.only(names).take(np.sort(first))
    again = {
        column.name: column
        for column in Schema.learn(distinct, kinds=dict.fromkeys(names, "category")).columns
    }
    columns = tuple(again.get(column.name, column) for column in schema.columns)
    return _with_features(dataclasses.replace(schema, columns=columns), table, seed)


def _with_features(schema: Schema, table: Table, seed: int) -> tuple[TableInputs, Encoded]:
    encoded = schema.encode(table)
    features = Features.learn(encoded.numbers, schema.level_counts, np.random.default_rng([seed, 0]))
    return TableInputs(schema, features), encoded


def _with_straight_features(inputs: TableInputs, found: Structure, for_line: bool) -> TableInputs:
    """A linear member reads every number unbent, and a trend reads the time so."""
    numbers = np.arange(len(inputs.features.medians))
    straight = numbers if for_line else numbers[numbers == found.time_number]
    return dataclasses.replace(inputs, features=dataclasses.replace(inputs.features, straight=straight))
