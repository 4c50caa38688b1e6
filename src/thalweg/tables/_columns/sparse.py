"""A SciPy sparse matrix as a table: its densest columns as numbers, and each whole row as one cell."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables._columns.base import Column, Learning
from thalweg.tables.table import Table, as_table

ENTRY = np.dtype([("column", "<i8"), ("value", "<f4")])
"""A cell is the bytes of its row's entries."""
_ALL_COLUMNS = "x0 to x"
_MOST_DENSE_COLUMNS = 256
_DENSEST_COLUMNS, _LEAST_DENSITY = 64, 0.05


@dataclass(frozen=True)
class Sparse(Column):
    """All the columns of a wide sparse matrix."""

    kind = "sparse"
    fills = "bags"

    @property
    def _summary(self) -> str:
        return f"sparse, {matrix_width([self.name]):,} columns"

    @classmethod
    def claims(cls, table: Table, name: str) -> bool:
        return matrix_width([name]) is not None and table.column(name).dtype == pl.Binary

    @classmethod
    def learn(cls, table: Table, name: str, learning: Learning) -> Column:
        cls(name).encode(table.between(0, 0), name)
        return cls(name)

    def encode(self, table: Table, name: str) -> list[NDArray[Any]]:
        if not self.claims(table, name):
            raise ValueError(f"column {name!r} is not a SciPy sparse matrix, so it cannot be read as one")
        return [np.asarray(table.column(name).to_numpy(), object)]


def matrix_width(names: Sequence[str]) -> int | None:
    """The columns of the wide sparse matrix from which a table of these names was made, if it was."""
    start, _, last = names[-1].rpartition("x") if names else ("", "", "")
    return int(last) + 1 if f"{start}x" == _ALL_COLUMNS and last.isdecimal() else None


def matrix_table(matrix: Any, like: Sequence[str] | None) -> Table:
    """Laid out as the training table was, if its names are given as `like`."""
    import scipy.sparse

    rows = scipy.sparse.csr_array(matrix if hasattr(matrix, "tocsr") else np.asarray(matrix, float))
    if rows.ndim != 2 or rows.dtype.kind == "c":
        raise ValueError(f"expected a 2-D matrix of real numbers, not {rows.dtype} of shape {rows.shape}")
    width = rows.shape[1]
    if like is not None and width != (expected := matrix_width(like) or len(like)):
        raise ValueError(f"X has {width} features, but the model is expecting {expected} features as input.")
    if width <= _MOST_DENSE_COLUMNS if like is None else matrix_width(like) is None:
        return as_table(rows.toarray())
    rows = rows.astype(float)  # A copy, as the next lines work in place.
    rows.sum_duplicates()
    rows.eliminate_zeros()
    dense = _densest(rows) if like is None else [int(name[1:]) for name in like[:-1]]
    row_of_entry = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    numbers, is_dense = np.zeros((len(dense), rows.shape[0])), np.isin(rows.indices, dense)
    numbers[np.searchsorted(dense, rows.indices[is_dense]), row_of_entry[is_dense]] = rows.data[is_dense]
    names = (*(f"x{column}" for column in dense), f"{_ALL_COLUMNS}{width - 1}")
    cells = [*map(pl.Series, numbers), _packed(rows)]
    return Table(names, cells, np.arange(rows.shape[0]), has_names=False)


def _densest(rows: Any) -> list[int]:
    columns, counts = np.unique(rows.indices, return_counts=True)
    first = np.argsort(-counts, kind="stable")[:_DENSEST_COLUMNS]
    return sorted(columns[first[counts[first] >= _LEAST_DENSITY * rows.shape[0]]].tolist())


def _packed(rows: Any) -> pl.Series:
    """A gap counts as 0 here."""
    largest = np.finfo(np.float32).max
    rows.data = np.nan_to_num(rows.data, posinf=0, neginf=0).clip(-largest, largest).astype(np.float32)
    rows.eliminate_zeros()
    entries = np.empty(rows.nnz, ENTRY)
    entries["column"], entries["value"] = rows.indices, rows.data
    spans = itertools.pairwise(rows.indptr.tolist())
    return pl.Series([entries[start:end].tobytes() for start, end in spans], dtype=pl.Binary)
