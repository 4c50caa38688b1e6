"""The card that shows which way the main columns push the prediction: their partial dependence."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from thalweg import plots
from thalweg._base.checks import Array
from thalweg._base.markup import Html, counted, tag
from thalweg._model.insight.importances import encoded_places
from thalweg._model.task import Classes
from thalweg.report.cards import card, svg
from thalweg.report.evidence import Evidence
from thalweg.report.timeline import as_dates
from thalweg.tables import Column, Table
from thalweg.tables._columns.category import UNSEEN, Category
from thalweg.tables._columns.date import DAY, Date
from thalweg.tables._columns.number import Number

_MOST_COLUMNS = 6
_MOST_CURVES = 5
_MOST_LEVELS = 8
_QUANTILES = np.linspace(0.02, 0.98, 13)
_ROWS_SURVEYED = 5000
_LEAST_ROWS, _MOST_ROWS = 4, 200
_VALUES_IN_ALL = 2_000_000


class Grid(NamedTuple):
    """The values at which a column is tried. Each is taken from rows that hold it, as they wrote it."""

    values: Array
    donors: list[Array]


class Effect(NamedTuple):
    values: Array
    means: Array
    """For each value, the mean of each class's probability or of each target."""


def cards(evidence: Evidence, n_jobs: int | None) -> Iterator[Html]:
    found, count = effects(evidence, n_jobs)
    if not found:
        return
    outputs, y_label, note = _outputs_to_draw(evidence, list(found.values()))
    figures = [
        plots.partial_dependence(
            values, {label: means[:, at] for at, label in outputs.items()}, name=name, y_label=y_label
        )
        for name, (values, means) in found.items()
    ]
    limits = np.array([figure.axes[0].get_ylim() for figure in figures])
    for figure in figures:
        figure.axes[0].set_ylim(limits.min(), limits.max())
    caption = (
        f"The mean prediction for {counted(count, f'{evidence.kind} row')}, with one column set to each "
        "value in turn and the others left as they are. It shows what the model does, not what causes what. "
        f"A category shows up to {_MOST_LEVELS} of its commonest levels.{note}"
    )
    panels = tag("div", *map(svg, figures), kind="panels")
    yield card("Which way the main columns push", caption, panels, wide=True)


def effects(evidence: Evidence, n_jobs: int | None = None) -> tuple[dict[str, Effect], int]:
    """Of the main columns, by name, and the number of rows that each mean is over."""
    model, schema, data, in_data = evidence.model, evidence.schema, evidence.data, evidence.main_columns()
    if schema is None or not isinstance(data, Table):
        return {}, 0
    rng = np.random.default_rng(0)
    most = max(_VALUES_IN_ALL // (len(data.names) + model.task.outputs), _LEAST_ROWS)
    sample = rng.permutation(len(evidence.rows))[: min(_ROWS_SURVEYED, max(most, _MOST_ROWS))]
    table = data.take(evidence.rows[sample])
    encoded, places = schema.encode(table), encoded_places(schema)
    columns, grids = {column.name: column for column in schema.used}, dict[str, Grid]()
    for name in in_data:
        column, (part, place) = columns[name], places[name]
        if len(grids) < _MOST_COLUMNS and isinstance(column, Number | Date | Category):
            grid = _grid(column, getattr(encoded, part)[:, place.start])
            if len(grid.values) > 1:
                grids[name] = grid
    if not grids:
        return {}, 0

    # One table holds a copy of the same few rows for every value of every column.
    copies = sum(len(grid.values) for grid in grids.values())
    count = min(len(table), _MOST_ROWS, max(most // copies, _LEAST_ROWS))
    unchanged, sources, spans, first = np.tile(np.arange(count), (copies, 1)), {}, {}, 0
    for name, grid in grids.items():
        spans[name], first = slice(first, first + len(grid.values)), first + len(grid.values)
        source = unchanged.copy()
        source[spans[name]] = [rng.choice(donors, count) for donors in grid.donors]
        sources[in_data[name]] = source.ravel()
    prediction = model.predict(_recombined(table, unchanged.ravel(), sources), n_jobs)
    points = prediction if isinstance(model.task, Classes) else model.task.decide(prediction)
    weights = None if evidence.weights is None else evidence.weights[sample[:count]]
    means = np.average(points.reshape(copies, count, -1), axis=1, weights=weights)
    return {name: Effect(grid.values, means[spans[name]]) for name, grid in grids.items()}, count


def _grid(column: Column, encoded: Array) -> Grid:
    if isinstance(column, Category):
        counts = np.bincount(encoded)
        counts[UNSEEN] = 0
        codes = [code for code in np.argsort(-counts, kind="stable")[:_MOST_LEVELS] if counts[code]]
        levels = np.array([column.levels[code - 1] or "(missing)" for code in codes], object)
        return Grid(levels, [np.flatnonzero(encoded == code) for code in codes])
    rows = np.argsort(encoded)[: np.isfinite(encoded).sum()]
    values = np.unique(encoded[rows])
    if len(values) > len(_QUANTILES):
        if isinstance(column, Date):
            # One moment would bring its weekday and hour along, so each point mixes those of a period.
            periods = np.array_split(rows, len(_QUANTILES))
            return Grid(_from_days([np.median(encoded[period]) for period in periods]), periods)
        values = np.unique(np.quantile(encoded[rows], _QUANTILES, method="nearest"))
    donors = [np.flatnonzero(encoded == value) for value in values]
    if isinstance(column, Number) and column.is_boolean and np.isin(values, (0, 1)).all():
        values = np.where(values, "true", "false")
    return Grid(_from_days(values) if isinstance(column, Date) else values, donors)


def _from_days(days: Array | list[float]) -> Array:
    """A date's first number is its days since 1970."""
    return as_dates(np.multiply(days, DAY))


def _recombined(table: Table, rows: Array, sources: dict[str, Array]) -> Table:
    """Those rows of the table, but with each named column's cells taken from rows of its own."""
    taken = table.take(rows)
    cells = taken.cells if isinstance(taken.cells, np.ndarray) else list(taken.cells)
    for name, source in sources.items():
        donated = table.only([name]).take(source).cells
        if isinstance(cells, np.ndarray):
            cells[:, [table.positions[name]]] = donated
        else:
            cells[table.positions[name]] = donated[0]
    return dataclasses.replace(taken, cells=cells)


def _outputs_to_draw(evidence: Evidence, found: list[Effect]) -> tuple[dict[int, str], str, str]:
    """Their places and names, the label of their axis, and a note on any that are left out."""
    task, names = evidence.model.task, evidence.names
    if not isinstance(task, Classes):
        note = f" Of {len(names):,} targets, the first is drawn." if len(names) > 1 else ""
        return {0: names[0]}, f"predicted {names[0]}", note
    if not task.multilabel:
        names = list(map(str, task.classes.tolist()))
        if len(names) == 2:
            return {1: names[1]}, f"probability of {names[1]}", ""
    movement = np.sum([np.ptp(effect.means, axis=0) for effect in found], axis=0)
    drawn = np.sort(np.argsort(-movement, kind="stable")[:_MOST_CURVES])
    note = f" The {len(drawn)} classes that move most are drawn." if len(drawn) < len(names) else ""
    return {at: names[at] for at in drawn.tolist()}, "probability", note
