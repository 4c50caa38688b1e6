"""Monotone constraints, as bounds on a network's parameters.

Each hidden unit is rising, falling or free. No path from a constrained column leads to a free unit, and
every weight on the other paths has the sign that keeps a rising unit rising and a falling one falling.
So the output is monotone for any row. A rising ReLU is convex and a falling one, negated, is concave, so
both bends can be learned.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from thalweg._base.checks import Array
from thalweg._engine.architecture import Architecture
from thalweg._model.encoding.inputs import Inputs, TableInputs
from thalweg._model.task import Classes, ClassesByTarget, Task
from thalweg._settings import Settings
from thalweg.tables.table import Table

ACTIVATION = "relu"
_RISING_ACTIVATIONS = ("relu", "leaky_relu", "tanh", "logistic", "identity")
_LEAST_MONOTONE_SHARE = 0.5
_UNREAD = 2
"""Beside the directions 1, −1 and 0: the weekday and other parts of a constrained date, which wrap round."""


class Bounds(NamedTuple):
    """Each is laid out like a network's parameters."""

    lower: Array
    upper: Array


def is_constrained(settings: Settings) -> bool:
    return any(direction for _, direction in _given(settings))


def check_constraints(settings: Settings) -> None:
    """What can be refused before there is any data."""
    given = settings.monotonic_cst
    if not (given is None or isinstance(given, Mapping) or np.ndim(given) == 1):
        raise ValueError(f"monotonic_cst must be a dict, or a list with an entry a column; got {given!r}.")
    for column, direction in _given(settings):
        if np.ndim(direction) or direction not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst takes 1, -1 or 0; column {column!r} has {direction!r}.")
    if is_constrained(settings) and (settings.activation or ACTIVATION) not in _RISING_ACTIVATIONS:
        raise ValueError(
            f"{settings.activation} is not monotone, so it cannot keep a constraint. "
            f"Use one of {', '.join(_RISING_ACTIVATIONS)}."
        )


def check_fit(settings: Settings, inputs: Inputs, task: Task) -> None:
    """Refuse constraints that have no meaning for these columns or this target."""
    if not directions(settings, inputs) or not isinstance(task, Classes):
        return
    if isinstance(task, ClassesByTarget) or (len(task.classes) > 2 and not task.multilabel):
        raise ValueError(f"A monotone constraint needs values or two classes, but there are {task.meaning}.")


def directions(settings: Settings, inputs: Inputs) -> dict[str, int]:
    """1 or −1 for each constrained column, by the name that it has in the table."""
    given = settings.monotonic_cst
    if given is None:
        return {}
    if not isinstance(inputs, TableInputs):
        raise ValueError("A monotone constraint needs a table, but the data is images.")
    columns = {column.name: column for column in inputs.schema.columns}
    if isinstance(given, Mapping):
        header = Table(tuple(columns), np.empty((0, len(columns))), np.empty(0, np.int64), "the input")
        named = [(header.find(name), direction) for name, direction in given.items()]
    elif len(given) == len(columns):
        named = list(zip(columns, given, strict=True))
    else:
        raise ValueError(f"monotonic_cst has {len(given)} entries, but there are {len(columns)} columns.")
    found: dict[str, int] = {}
    for name, direction in named:
        if direction and found.setdefault(name, int(direction)) != direction:
            raise ValueError(f"Column {name!r} cannot be both increasing and decreasing.")
        if direction and any(column.kind == "sparse" for column in inputs.schema.bag_columns):
            raise ValueError("A monotone constraint needs dense columns, but this is a wide sparse matrix.")
        if direction and columns[name].fills not in ("numbers", None):
            raise ValueError(
                f"A monotone constraint needs numbers or dates, but column {name!r} is read as: "
                f"{columns[name].description}."
            )
    return found


def constrained_numbers(settings: Settings, inputs: Inputs) -> list[int]:
    """The encoded numbers that may reach the output only through bounded networks."""
    return [int(number) for number in np.flatnonzero(_of_numbers(settings, inputs))]


def bounds_for(
    architecture: Architecture, columns: Array, settings: Settings, inputs: Inputs, task: Task
) -> Bounds | None:
    """For a network that reads these `columns` of the features. None if nothing is constrained."""
    of_numbers, embedding = _of_numbers(settings, inputs), architecture.embedding
    if not (of_numbers.any() and embedding and isinstance(inputs, TableInputs)):
        return None
    bounds = Bounds(*(np.full(architecture.parameter_count, end, np.float32) for end in (-np.inf, np.inf)))
    lower, upper = map(architecture.views, bounds)

    of_features = np.zeros(
        max(inputs.features.width, columns.max() + 1) + 1, np.int64
    )  # The last is BLANK's.
    sources = inputs.features.sources
    is_number = (sources >= 0) & (sources < len(of_numbers))
    is_number[len(of_numbers) : inputs.features.direct] = False  # Being missing has no place in the order.
    of_features[np.flatnonzero(is_number)] = of_numbers[sources[is_number]]
    direct, curved, _ = np.split(of_features[columns], np.cumsum([embedding.direct, embedding.curves]))
    curves = np.repeat(curved, embedding.curve_width)
    lower["scales"][direct != 0] = 0
    lower["curves"][:, curves != 0] = 0

    below = np.r_[direct, curves, np.zeros(len(embedding.levels) * embedding.level_width, np.int64)]
    constrained_share = np.isin(of_numbers, (-1, 1)).sum() / len(inputs.schema.used)
    for index, units in enumerate(architecture.sizes[1:]):
        is_output = index == architecture.depth - 1
        above = _of_outputs(task) if is_output else _of_units(units, constrained_share)
        signs = np.outer(below, above)
        is_pinned = (below == _UNREAD)[:, None] | np.outer(below != 0, (above == 0) & (not is_output))
        lower[f"weights.{index}"][(signs > 0) | is_pinned] = 0
        upper[f"weights.{index}"][(signs < 0) | is_pinned] = 0
        if not is_output:  # Blended further with the identity, an activation would turn back.
            upper[f"blends.{index}"][above != 0] = 1
        below = above
    return bounds


def reflect(parameters: Array, bounds: Bounds | None) -> None:
    """Bring random starting values within the bounds. Clipping alone would leave half of them at 0."""
    if bounds is not None:
        parameters[(parameters < bounds.lower) | (parameters > bounds.upper)] *= -1
        np.clip(parameters, *bounds, out=parameters)


def _given(settings: Settings) -> list[tuple[Any, Any]]:
    given = settings.monotonic_cst
    if given is None:
        return []
    return list(given.items() if isinstance(given, Mapping) else enumerate(given))


def _of_numbers(settings: Settings, inputs: Inputs) -> Array:
    by_name = directions(settings, inputs)
    if not (by_name and isinstance(inputs, TableInputs)):
        return np.empty(0, np.int64)
    names = inputs.schema.number_sources
    of_numbers = np.array([by_name.get(name, 0) for name in names], np.int64)
    for place in np.flatnonzero(of_numbers):
        if place and names[place - 1] == names[place]:  # A date's first number is its days since 1970.
            of_numbers[place] = _UNREAD
    return of_numbers


def _of_units(units: int, constrained_share: float) -> Array:
    """Free units see only free columns, so the fewer of those there are, the fewer units they need."""
    monotone = math.ceil(units * (_LEAST_MONOTONE_SHARE + (1 - _LEAST_MONOTONE_SHARE) * constrained_share))
    return np.pad(np.resize([1, -1], monotone), (0, units - monotone))


def _of_outputs(task: Task) -> Array:
    if task.loss.link == "softmax":
        return np.array([-1, 1])
    return np.resize([1, 0] if task.loss.predicts_spread else [1], task.outputs)
