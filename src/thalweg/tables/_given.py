"""What an estimator takes as X beyond what `as_table` does: sparse matrices, and a bare list of texts."""

import itertools
from collections.abc import Sequence
from typing import Any

import polars as pl

from thalweg.tables._columns.sparse import matrix_table, matrix_width
from thalweg.tables.table import Table, as_table

_CELLS_LOOKED_AT = 100


def table_like(data: Any, like: Sequence[str] | None = None) -> Table:
    """`like` is the names of the training table, if there has been one."""
    if hasattr(data, "tocsr") or (like and matrix_width(like) and not isinstance(data, Table)):
        return matrix_table(data, like)
    if (like is None or len(like) == 1) and _is_list_of_texts(data):
        return as_table([[cell] for cell in data])
    return as_table(data)


def _is_list_of_texts(data: Any) -> bool:
    is_flat = isinstance(data, list | tuple | pl.Series) or getattr(data, "ndim", None) == 1
    return is_flat and any(isinstance(cell, str) for cell in itertools.islice(data, _CELLS_LOOKED_AT))
