"""A user's class labels: as an array, and the classes among them."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg.tables.target import match_labels

MOST_CLASSES = 10_000
_WIDEST_FIXED_BYTES = 128
_MISSING = {"None", "nan", "<NA>", "NaT"}  # As they print: pandas' NA cannot be compared.


def as_labels(y: ArrayLike) -> Array:
    """`y` as an array. Words become objects, as a fixed width would make each as large as the longest."""
    if isinstance(y, pl.Series):
        y = y.to_numpy()
    if isinstance(y, list | tuple):
        objects = np.array(y, object)
        if any(isinstance(label, str) for label in objects.flat):
            return objects
    labels = np.asarray(y)
    return labels.astype(object) if labels.dtype.kind == "T" else labels


def pick_labels(classes: Array, indices: Array) -> Array:
    """`classes[indices]`, as objects if a fixed width would waste memory."""
    is_wide = classes.dtype.itemsize > _WIDEST_FIXED_BYTES
    return np.asarray((classes.astype(object) if is_wide else classes)[indices])


def _is_missing(label: object) -> bool:
    return not isinstance(label, str) and str(label) in _MISSING


def gaps_in(labels: Array) -> Array:
    if labels.dtype.kind == "O":
        if set(map(type, labels.ravel().tolist())) <= {str, int, bool}:  # Far quicker than asking each.
            return np.zeros(labels.shape, bool)
        return np.vectorize(_is_missing, [bool])(labels)  # type: ignore[no-any-return]
    return np.isnan(labels) if labels.dtype.kind == "f" else np.zeros(labels.shape, bool)


def distinct_labels(labels: Array, name: str = "The target") -> Array:
    """The classes of a flat array, in order."""
    if labels.dtype.kind not in "biufUO":
        raise ValueError(f"Labels must be words, numbers or booleans, not {labels.dtype.name}.")
    if labels.dtype.kind == "f":
        checks.require_within(name, labels, checks.FLOAT64)
    classes = _distinct_objects(labels, name) if labels.dtype.kind == "O" else np.unique(labels)
    if not len(classes):
        raise ValueError(f"{name} has no labels.")
    if len(classes) < 2:
        raise ValueError(f"{name} has only one class, {classes.tolist()[0]!r}; at least two are needed.")
    if len(classes) > MOST_CLASSES:
        raise ValueError(f"{name} has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}.")
    if len(set(match_labels(classes, classes))) < len(classes):
        raise ValueError(
            f"{name} spells one class in two ways, such as 1 and 1.0, among {classes.tolist()[:12]}."
        )
    return classes


def _distinct_objects(labels: Array, name: str) -> Array:
    try:
        found: list[Any] = list(dict.fromkeys(labels.tolist()))
    except TypeError as error:
        raise ValueError(f"{name} must be one word, number or boolean a row: {error}.") from None
    if any(map(_is_missing, found)):
        row = int(gaps_in(labels).argmax())
        raise ValueError(f"{name} is missing at row {row} ({labels[row]!r}). Fill it in or drop the row.")
    if all(isinstance(label, int | float | np.number | np.bool_) for label in found):
        return np.array(sorted(found))
    try:
        # A model file holds no objects, so intervals, dates and the like go by their text.
        return np.array([str(label) for label in sorted(found)], object)
    except TypeError:
        raise ValueError(
            f"{name} mixes words and numbers, or has labels with no order: {found[:8]}."
        ) from None
