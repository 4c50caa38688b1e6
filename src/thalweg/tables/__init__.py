"""Files and frames to arrays: a `Table` holds cells as written, and a `Schema` says what they mean."""

from thalweg.tables._columns.base import Column
from thalweg.tables._options import ReadOptions
from thalweg.tables.chunks import read_chunks
from thalweg.tables.idx import read_idx
from thalweg.tables.read import read_rows, read_table
from thalweg.tables.schema import Encoded, Schema
from thalweg.tables.table import Table, as_table
from thalweg.tables.target import (
    guess_task,
    label_notices,
    match_labels,
    missing_targets,
    read_labels,
    read_target,
    read_values,
    read_weights,
)

__all__ = [
    "Column",
    "Encoded",
    "ReadOptions",
    "Schema",
    "Table",
    "as_table",
    "guess_task",
    "label_notices",
    "match_labels",
    "missing_targets",
    "read_chunks",
    "read_idx",
    "read_labels",
    "read_rows",
    "read_table",
    "read_target",
    "read_values",
    "read_weights",
]
