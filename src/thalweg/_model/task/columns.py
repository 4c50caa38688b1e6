"""Checks and names for a target of several columns."""

from collections.abc import Sequence

from thalweg import losses
from thalweg._base import checks
from thalweg._base.checks import Array


def by_target(prefix: str, columns: Array, target_names: Sequence[str]) -> dict[str, Array]:
    """Name each column of a matrix, after its target if there are several."""
    if columns.shape[1] == 1:
        return {prefix: columns[:, 0]}
    names = target_names or range(columns.shape[1])
    return {f"{prefix}_{name}": column for name, column in zip(names, columns.T, strict=True)}


def require_columns(target: Array, count: int) -> None:
    if target.shape[1:] != (count,):
        raise ValueError(
            f"The target must have {count} columns, as in training; its shape is {target.shape}."
        )


def require_each_target(known_counts: Sequence[int]) -> None:
    if 0 in known_counts:
        raise ValueError(f"Column {known_counts.index(0)} of the target is missing in every row.")


def require_usable_gaps(gaps: Array, loss: losses.Loss) -> None:
    if gaps.any() and not loss.skips_gaps:
        place = checks.position(gaps.shape, int(gaps.argmax()))
        raise ValueError(f"The target is missing at {place}, and a custom loss cannot skip gaps.")
