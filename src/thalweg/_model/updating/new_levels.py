"""Making room in a fitted model for levels that training did not have. They start out as unseen ones."""

import dataclasses
from collections import Counter

import numpy as np

from thalweg._base.checks import FLOAT32, Array
from thalweg._engine.layers.embedding import Embedding
from thalweg._engine.state import State
from thalweg._model.encoding.features import MOST_ONE_HOT_LEVELS
from thalweg._model.encoding.inputs import TableInputs
from thalweg._model.fitted import Model
from thalweg._model.members.committee import Network
from thalweg._model.members.member import BLANK
from thalweg.tables._cells import level_key
from thalweg.tables._columns.category import UNSEEN, Category
from thalweg.tables.table import Table

FeatureKey = tuple[str, int, int]
"""A feature's kind, its number or category, and a flag's code."""
_NEW_FLAG_SCALE = 8.0  # Its weights start from nothing, and must keep up at the low rate of the others.
_ALWAYS_ZERO: FeatureKey = ("blank", 0, 0)


def feature_keys(inputs: TableInputs) -> list[FeatureKey]:
    """A name for each feature, which stays the same when others come or go."""
    features = inputs.features

    def keys(kind: str, indices: Array) -> list[FeatureKey]:
        return [(kind, index, 0) for index in indices.tolist()]

    direct = keys("bent", np.arange(len(features.medians))) + keys("gap", features.flagged)
    direct += [("flag", category, code) for category, code in np.transpose(features.one_hot).tolist()]
    return [
        *(direct or [_ALWAYS_ZERO]),
        *keys("position", features.curved),
        *keys("code", features.embedded),
        *keys("straight", features.straight),
        *keys("term", np.arange(inputs.terms_width)),
        *keys("statistic", np.arange(inputs.statistics.width if inputs.statistics else 0)),
    ]


def keys_read(network: Network, keys: list[FeatureKey]) -> list[FeatureKey]:
    return [_ALWAYS_ZERO if column == BLANK else keys[column] for column in network.read_columns.tolist()]


def with_new_levels(model: Model, table: Table) -> tuple[Model, dict[str, int]]:
    """The model that can learn the table's new levels, and how many each column gained."""
    old = model.inputs
    assert isinstance(old, TableInputs)
    added = {
        column.name: levels
        for column, name in old.schema.match(table)
        if isinstance(column, Category) and (levels := _new_levels(column, table, name))
    }
    if not added:
        return model, {}
    columns = tuple(
        dataclasses.replace(column, levels=column.levels + added[column.name])
        if isinstance(column, Category) and column.name in added
        else column
        for column in old.schema.columns
    )
    schema = dataclasses.replace(old.schema, columns=columns)
    has_grown = [name in added for name in schema.category_names]
    counts = np.where(has_grown, schema.level_counts, old.features.level_counts).astype(np.int64)
    new = dataclasses.replace(
        old, schema=schema, features=dataclasses.replace(old.features, level_counts=counts)
    )
    committees = [
        dataclasses.replace(each, networks=[_grown(network, old, new) for network in each.networks])
        for each in model.committees
    ]
    grown = dataclasses.replace(model.with_committees(committees), inputs=new)
    return grown, {name: len(levels) for name, levels in added.items()}


def _new_levels(column: Category, table: Table, name: str) -> tuple[str, ...]:
    """As in training, a level of one row among many levels stays unseen."""
    rows_of_cell, counts = table.counts(name), Counter[str]()
    for (cell, rows), code in zip(rows_of_cell.items(), column.codes_of(rows_of_cell), strict=True):
        if code == UNSEEN:
            counts[level_key(cell)] += rows
    least = 1 if len(column.levels) + len(counts) <= MOST_ONE_HOT_LEVELS else 2
    return tuple(sorted(level for level, rows in counts.items() if rows >= least))


def _grown(network: Network, old: TableInputs, new: TableInputs) -> Network:
    """The same function of the old levels. A category that outgrows its flags gets vectors in their place."""
    architecture, keys = network.architecture, keys_read(network, feature_keys(old))
    embedding = architecture.embedding or Embedding(architecture.inputs)
    views = {"scales": np.ones(embedding.direct)} | architecture.views(network.state.parameters)
    ends = np.cumsum([embedding.direct, embedding.curves * embedding.curve_width])
    direct_weights, curve_weights, level_weights = np.split(views["weights.0"], ends)
    units, counts = architecture.sizes[1], new.features.level_counts
    places = {key: place for place, key in enumerate(feature_keys(new))}

    # For each direct feature a scale and a row of weights; for each code, vectors and their rows of weights.
    direct = dict(zip(keys, zip(views["scales"], direct_weights, strict=True), strict=False))
    coded: dict[int, tuple[Array, Array]] = {}
    for place, (_, category, _) in enumerate(keys[embedding.direct + embedding.curves :]):
        vectors = views["levels"][sum(embedding.levels[:place]) :][: embedding.levels[place]]
        coded[category] = vectors, level_weights[place * embedding.level_width :][: embedding.level_width]
    flagged = {category for kind, category, _ in direct if kind == "flag"}
    for category in sorted(flagged | set(np.flatnonzero(old.features.level_counts == 1).tolist())):
        flags = [("flag", category, code) for code in range(1, counts[category])]
        if category in new.features.embedded:
            had = [direct.pop(flag) for flag in flags if flag in direct]
            weights = np.reshape([row for _, row in had], (len(had), units))
            coded[category] = np.eye(len(had) + 1, len(had), -1) * [scale for scale, _ in had], weights
        else:
            direct |= {flag: (_NEW_FLAG_SCALE, np.zeros(units)) for flag in flags if flag not in direct}
    direct = direct or {_ALWAYS_ZERO: (1.0, np.zeros(units))}

    width = max([embedding.level_width, *(len(weights) for _, weights in coded.values())])
    levels = tuple(int(counts[category]) for category in coded)
    embedding = dataclasses.replace(embedding, direct=len(direct), levels=levels, level_width=width)
    sizes = (embedding.outputs, *architecture.sizes[1:])
    state = State(
        dataclasses.replace(architecture, sizes=sizes, embedding=embedding), FLOAT32, network.state.seed
    )
    rng = np.random.default_rng(state.seed)
    padded = [_padded(*each, count, width, rng) for each, count in zip(coded.values(), levels, strict=True)]
    views |= {
        "scales": np.array([scale for scale, _ in direct.values()]),
        "levels": np.vstack([np.empty((0, width)), *(vectors for vectors, _ in padded)]),
        "weights.0": np.vstack(
            [*(row for _, row in direct.values()), curve_weights, *(weights for _, weights in padded)]
        ),
    }
    for name, view in state.architecture.views(state.parameters).items():
        view[...] = views.get(name, 0)
    read = [*direct, *(key for key in keys if key[0] == "position"), *(("code", each, 0) for each in coded)]
    columns = np.array([BLANK if key == _ALWAYS_ZERO else places[key] for key in read], np.int64)
    return dataclasses.replace(network, state=state, columns=columns)


def _padded(
    vectors: Array, weights: Array, count: int, width: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """New levels copy the unseen one. New entries are 0, but their weights are not, so they can learn."""
    vectors = np.vstack([vectors, np.repeat(vectors[:1], count - len(vectors), axis=0)])
    more = rng.standard_normal((width - len(weights), weights.shape[1])) / np.sqrt(width)
    return np.pad(vectors, [(0, 0), (0, len(more))]), np.vstack([weights, more])
