"""Class labels to targets, and outputs back to classes."""

import numpy as np
from sklearn.utils.multiclass import type_of_target, unique_labels

from thalweg._base.checks import Array


def classes_in(y: Array) -> Array:
    """The sorted labels, or the columns' numbers for multilabel targets."""
    if y.ndim == 1 and y.dtype.kind in "iubU":
        return np.unique(y)
    kind = type_of_target(y, input_name="y", raise_unknown=True)
    if kind not in ("binary", "multiclass", "multilabel-indicator"):
        raise ValueError(
            f"Unknown label type: {kind}. A classifier needs one label a row, or a matrix of 0 and 1."
        )
    return np.asarray(unique_labels(y))


def indices(y: Array, classes: Array, name: str) -> Array:
    """A column of each label's place in `classes`."""
    if y.ndim != 1:
        raise ValueError(f"{name} must have one label a row; its shape is {y.shape}.")
    try:
        places = classes.searchsorted(y)
        known = classes.take(places, mode="clip") == y
    except TypeError:  # Labels of another type cannot even be ordered among the classes.
        places = known = np.zeros(len(y), np.intp)
    if not known.all():
        unknown = list(dict.fromkeys(y[np.logical_not(known)].tolist()))[:10]
        raise ValueError(f"`{name}` has classes not in `self.classes_`: {unknown} are not among {classes}.")
    return places[:, None]


def indicators(y: Array, classes: Array, name: str) -> Array:
    """Whether each row has each label."""
    if y.shape[1:] != classes.shape or not (((present := y == 1) | (y == 0)).all()):
        raise ValueError(f"{name} must hold only 0 and 1, in a column for each of {len(classes)} labels.")
    return np.asarray(present)


def decide(prediction: Array, link: str) -> Array:
    """The choices, in the form of `indices` or `indicators`."""
    return np.asarray(prediction.argmax(axis=1)[:, None] if link == "softmax" else prediction > 0.5, int)
