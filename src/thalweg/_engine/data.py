"""Rows of inputs and targets, checked and in the form that kernels read."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from thalweg._base import checks
from thalweg._base.checks import Array
from thalweg._engine.architecture import Architecture
from thalweg._engine.program import PROGRAM
from thalweg.losses import Loss


@dataclass(frozen=True)
class SparseRows:
    starts: Array
    indices: Array
    values: Array

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: slice) -> "SparseRows":
        first, last, _ = rows.indices(len(self))
        return SparseRows(self.starts[first : last + 1], self.indices, self.values)


Rows = Array | SparseRows


def is_sparse(x: object) -> bool:
    return hasattr(x, "tocsr")


def check_width(name: str, shape: tuple[int, ...], inputs: int) -> None:
    if len(shape) != 2 or shape[1] != inputs:
        raise ValueError(f"The network takes rows of {inputs} inputs, but the shape of {name} is {shape}.")


def as_sparse_rows(name: str, x: Any, inputs: int, dtype: np.dtype[Any]) -> SparseRows:
    """A SciPy sparse matrix, with every index checked."""
    check_width(name, x.shape, inputs)
    x = x.tocsr()
    # Kernels read copies, as the matrix may be edited, or sort itself, during a fit.
    starts, count = np.array(x.indptr, np.int64), min(len(x.indices), len(x.data))
    in_order = (
        len(starts) == x.shape[0] + 1
        and starts[0] == 0
        and starts[-1] <= count
        and (np.diff(starts) >= 0).all()
    )
    indices, values = x.indices[: starts[-1]], checks.as_numbers(name, x.data[: starts[-1]])
    if not in_order or (len(indices) and not 0 <= indices.min() <= indices.max() < inputs):
        raise ValueError(f"{name} is a damaged sparse matrix: its indices point outside it.")
    ready = checks.for_kernel(values.copy() if values.dtype == dtype else values, dtype)
    if not all_finite(ready):
        entry = int(np.argmin(np.isfinite(ready)))
        where = f"row {np.searchsorted(starts, entry, 'right') - 1}, column {indices[entry]}"
        raise ValueError(f"{name} is {values[entry]} at {where}: values must be finite in {dtype}.")
    return SparseRows(starts, indices.astype(np.int32), ready)


def as_rows(name: str, x: Any, inputs: int, dtype: np.dtype[Any]) -> Rows:
    if is_sparse(x):
        return as_sparse_rows(name, x, inputs, dtype)
    given = checks.as_matrix(name, x)
    if given.shape[1] != inputs:
        check_width(name, np.shape(x), inputs)
    ready = checks.for_kernel(given, dtype)
    if not all_finite(ready):
        checks.require_within(name, given, dtype)
    return ready


def all_finite(ready: Array) -> bool:
    return bool(PROGRAM[ready.dtype].all_finite(ready, ready.size))


@dataclass(frozen=True)
class Examples:
    x: Rows
    target: Array
    weights: Array | None = None
    rows: Array | None = None
    """Which rows count, if not all."""

    def __len__(self) -> int:
        return len(self.target if self.rows is None else self.rows)

    @classmethod
    def check(
        cls,
        x: Any,
        target: ArrayLike,
        sample_weight: ArrayLike | None,
        architecture: Architecture,
        loss: Loss,
        dtype: np.dtype[Any],
        suffix: str = "",
    ) -> "Examples":
        """Rows of weight 0 are left out, and the other weights are scaled to a mean of 1."""
        rows = as_rows(f"x{suffix}", x, architecture.inputs, dtype)
        target = loss.as_target(target, len(rows), architecture.outputs, f"y{suffix}")
        loss.check_target(target, architecture.outputs, dtype, f"y{suffix}")
        target = checks.for_kernel(target, dtype).view()  # Keeps its shape if the caller's is changed.
        if sample_weight is None:
            return cls(rows, target)
        weights = checks.as_weights(sample_weight, len(rows), checks.FLOAT64, f"sample_weight{suffix}")
        return cls(rows, target, weights).subset(np.flatnonzero(weights.astype(dtype)))

    def subset(self, rows: Array) -> "Examples":
        """Some of the rows, with no copy of the inputs."""
        weights = self.weights
        if weights is not None:
            kept = weights[rows].astype(checks.FLOAT64)
            weights = np.zeros(len(weights), self.target.dtype)
            weights[rows] = kept * (len(rows) / math.fsum(kept))
        return Examples(self.x, self.target, weights, rows.astype(np.int64))
