"""Tables from files."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from thalweg.tables._formats.files import FilePath, source_name
from thalweg.tables._formats.typed import from_file
from thalweg.tables._join import join, numbered
from thalweg.tables._options import GUESS, ReadOptions
from thalweg.tables.chunks import PARQUET_SUFFIXES, Partition
from thalweg.tables.table import Table

__all__ = ["PARQUET_SUFFIXES", "read_rows", "read_table"]


def read_table(path: FilePath, options: ReadOptions = GUESS) -> Table:
    """Read a file, or a folder of files with the same columns, into memory.

    Parameters
    ----------
    path : str or path-like
        Parquet, a workbook, JSON Lines or .npy by its ending, and otherwise CSV, TSV, ARFF or text parted by
        spaces. It may be gzipped or zipped. ``"-"`` is text on standard input.
    options : ReadOptions, optional
        Overrules the reader's guesses.

    Returns
    -------
    Table
        Its `notices` say what was passed over.

    Examples
    --------
    >>> from thalweg.tables import read_table
    >>> read_table("examples/penguins.csv")
    <Table of 344 rows and 8 columns>
    """
    rows = read_rows(path, options)
    return rows if isinstance(rows, Table) else from_file(rows, source_name(path))


def read_rows(path: FilePath, options: ReadOptions = GUESS) -> Table | NDArray[Any]:
    """Read a table, or a file of images or labels.

    Parameters
    ----------
    path : str or path-like
        As for `read_table`, or an IDX file.
    options : ReadOptions, optional
        Overrules the reader's guesses.

    Returns
    -------
    Table or ndarray
        An array for IDX, and for a .npy file that holds labels or images.

    Examples
    --------
    >>> from thalweg.tables import read_rows
    >>> len(read_rows("examples/penguins.csv"))
    344
    """
    partitions, tables = Partition.find(path, options), []
    for number, partition in enumerate(partitions):
        for rows in partition.chunks(whole=True):
            if not isinstance(rows, Table):
                return rows
            tables.append(rows if len(partitions) == 1 else numbered(rows, number))
    if not tables:
        raise ValueError(f"{source_name(path)} has no rows of data")
    return join(tables) if len(partitions) == 1 else replace(join(tables), source=source_name(path))
