"""Files and folders of any size, read a bounded number of rows at a time."""

from __future__ import annotations

import itertools
import math
import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl
from numpy.typing import NDArray

from thalweg.tables._formats import files, typed
from thalweg.tables._formats.delimited import read_delimited
from thalweg.tables._formats.files import STANDARD_INPUT, FilePath, is_packed, source_name, suffix_of
from thalweg.tables._options import GUESS, ReadOptions
from thalweg.tables.idx import parse_idx, starts_as_idx
from thalweg.tables.table import Table, quoted, with_notices

__all__ = ["PARQUET_SUFFIXES", "STANDARD_INPUT", "Partition", "Paths", "read_chunks", "source_name"]

Paths = FilePath | Iterable[FilePath]

BLOCK_BYTES = 2**23
CHUNK_CELLS = 2**21
PARQUET_SUFFIXES = (".parquet", ".pq")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON_SUFFIXES = (".jsonl", ".ndjson")
_FOLDER_SUFFIXES = (".csv", ".tsv", *_JSON_SUFFIXES, *PARQUET_SUFFIXES)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_SECONDS_FOR_POLARS = 2.0

_forked = threading.Event()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forked.set)


def read_chunks(data: Paths, options: ReadOptions = GUESS) -> Iterator[Table | NDArray[Any]]:
    """Read files or folders a part at a time.

    Parameters
    ----------
    data : path or list of paths
        Files, and folders of them. Text and Parquet files come in parts, and other formats whole.
    options : ReadOptions, optional
        Overrules the reader's guesses.

    Yields
    ------
    Table or ndarray
        The rows in order, as `read_rows` would give them.

    Examples
    --------
    >>> from thalweg.tables import read_chunks
    >>> sum(len(chunk) for chunk in read_chunks("examples/penguins.csv"))
    344
    """
    is_empty, partitions = True, Partition.find(data, options)
    for chunk in itertools.chain.from_iterable(partition.chunks() for partition in partitions):
        is_empty = False
        yield chunk
    if is_empty:
        raise ValueError(f"{source_name(partitions[0].path)} has no rows of data")


def as_paths(data: Paths) -> list[str]:
    if hasattr(data, "columns"):  # Its column names would pass for paths.
        raise ValueError("Expected files. Give a data frame to `fit`, and a Dask one with its `client`.")
    return [os.fspath(data)] if isinstance(data, str | os.PathLike) else [os.fspath(path) for path in data]


def list_files(data: Paths) -> list[str]:
    """The files named, and the tables at any depth in the folders named, in order of name."""
    return [partition.path for partition in Partition.find(data)]


def is_chunked(path: str) -> bool:
    """Whether the file is of a format that need not be read whole."""
    whole = (*_WORKBOOK_SUFFIXES, *_JSON_SUFFIXES, *PARQUET_SUFFIXES, ".npy")
    return suffix_of(path) not in whole or _is_sliceable_parquet(path)


def chunk_rows(columns: int) -> int:
    return max(1, CHUNK_CELLS // max(1, columns))


def estimate_cells(path: str) -> int:
    """Roughly how many cells the file holds."""
    if not os.path.isfile(path):
        return 0
    if _is_sliceable_parquet(path):
        _require_polars()
        return math.prod(typed.parquet_shape(path, path))
    return os.path.getsize(path) // (2 if is_packed(path) else 6)


@dataclass(frozen=True)
class Partition:
    """One of `count` runs of rows that together make up a file."""

    path: str
    number: int = 0
    count: int = 1
    options: ReadOptions = GUESS
    keys: tuple[tuple[str, str | None], ...] = ()
    """The columns that folders such as region=EU stand for."""
    notices: tuple[str, ...] = ()

    @classmethod
    def find(cls, data: Paths, options: ReadOptions = GUESS) -> list[Partition]:
        """One for each file named, and for each table at any depth in the folders named."""
        found = []
        for path in as_paths(data):
            is_folder = path != STANDARD_INPUT and os.path.isdir(path)
            found += cls._in_folder(Path(path), options) if is_folder else [cls(path, options=options)]
        if not found:
            raise ValueError("The list of files is empty")
        return found

    def split(self, cells: int) -> list[Partition]:
        """A whole file in partitions of about this many cells, if the format allows more than one."""
        divisible = is_chunked(self.path) and not is_packed(self.path)
        count = max(1, math.ceil(estimate_cells(self.path) / cells)) if divisible else 1
        return [replace(self, number=number, count=count) for number in range(count)]

    def chunks(self, *, whole: bool = False) -> Iterator[Table | NDArray[Any]]:
        """Runs of rows, none of them empty. `whole` allows longer runs, for a caller who keeps them all."""
        _require_polars()
        notices = list(self.notices)
        for rows in self._parquet_chunks(whole) if _is_sliceable_parquet(self.path) else self._read():
            if not isinstance(rows, Table):
                yield rows
            elif len(rows):
                yield self._with_keys(with_notices(replace(rows, options=self.options), notices))
                notices = []
            else:
                notices += rows.notices

    @classmethod
    def _in_folder(cls, folder: Path, options: ReadOptions) -> list[Partition]:
        found, seen = [], set()
        for parent, folders, names in os.walk(folder, followlinks=True):
            is_new = (real := os.path.realpath(parent)) not in seen
            seen.add(real)
            folders[:] = sorted(name for name in folders if is_new and _is_visible(name))
            found += [Path(parent, name) for name in names if is_new and _is_visible(name)]
        found.sort(key=lambda file: file.parts)  # Paths themselves ignore case on Windows only.
        tables = [file for file in found if suffix_of(file) in _FOLDER_SUFFIXES]
        if not tables:
            raise ValueError(f"The folder {folder} holds no file ending in {', '.join(_FOLDER_SUFFIXES)}")
        skipped = [str(file.relative_to(folder)) for file in sorted(set(found) - set(tables))]
        notice = f"Skipped {quoted(skipped)} in {folder}: only CSV, TSV, JSON Lines and Parquet are read."
        notices = (notice,) if skipped else ()
        return [cls(str(file), 0, 1, options, _keys(file.relative_to(folder)), notices) for file in tables]

    def _read(self) -> Iterator[Table | NDArray[Any]]:
        source, suffix = source_name(self.path), suffix_of(self.path)
        with files.open_bytes(self.path) as file:
            if not file.peek(1):
                raise ValueError(f"{source} is empty")
            is_array = starts_as_idx(file.peek(4)) or suffix == ".npy"
            if is_chunked(self.path) and not is_array:
                size = os.path.getsize(self.path) if self.count > 1 else 1

                def wanted(offset: int) -> int:
                    return min(offset * self.count // size, self.count - 1) - self.number

                text = files.as_text(file, source)
                yield from read_delimited(text, source, suffix, self.options, BLOCK_BYTES, wanted)
            elif self.number > 0:
                return
            elif is_array:
                yield _read_array(file.read(), source)
            elif suffix in _JSON_SUFFIXES:
                yield typed.read_json_lines(files.as_text(file, source).read(), source)
            elif suffix in PARQUET_SUFFIXES:
                yield typed.read_parquet(file.read(), source)
            else:
                from thalweg.tables._formats.workbook import read_workbook  # Only workbooks pay for this.

                yield read_workbook(file.read(), source, self.options)

    def _parquet_chunks(self, whole: bool) -> Iterator[Table]:
        rows, columns = typed.parquet_shape(self.path, self.path)
        first, end = (rows * number // self.count for number in (self.number, self.number + 1))
        size = max(1, rows) if whole else chunk_rows(columns)
        for start in range(first, end, size):
            yield typed.read_parquet(self.path, self.path, start, min(size, end - start))

    def _with_keys(self, table: Table) -> Table:
        keys = {name: value for name, value in self.keys if name not in table.positions}
        if not keys:
            return table
        columns = [pl.repeat(value, len(table), dtype=pl.String, eager=True) for value in keys.values()]
        return replace(table, names=(*table.names, *keys), cells=[*table.cells, *columns])


def _is_visible(name: str) -> bool:
    """Spark and others mark their own files so."""
    return "=" in name or not name.startswith((".", "_"))


def _keys(file: Path) -> tuple[tuple[str, str | None], ...]:
    pairs = (map(unquote, part.split("=", 1)) for part in file.parent.parts if "=" in part)
    return tuple((name, None if value == _HIVE_NULL else value) for name, value in pairs)


def _read_array(content: bytes, source: str) -> Table | NDArray[Any]:
    is_idx = starts_as_idx(content)
    array = parse_idx(content, source) if is_idx else typed.read_numpy(content, source)
    if not (array.ndim and array.size):
        raise ValueError(f"{source} has no rows of data")
    return typed.from_file(array, source) if not is_idx and (array.ndim == 2 or array.dtype.names) else array


def _is_sliceable_parquet(path: str) -> bool:
    is_file = suffix_of(path) in PARQUET_SUFFIXES and os.path.isfile(path)
    return is_file and os.path.getsize(path) > 0 and not is_packed(path)


def _require_polars() -> None:
    """Polars waits for ever in a child whose parent had started its threads, and only trying tells."""
    if _forked.is_set():
        probe = threading.Thread(target=pl.read_csv, args=(b"a\n1\n",), daemon=True)
        probe.start()
        probe.join(_SECONDS_FOR_POLARS)
        if probe.is_alive():
            raise RuntimeError(
                "Files cannot be read in this process: it was forked from one that had used Polars, whose "
                "threads do not survive a fork. Read them before forking, or start processes by 'spawn'."
            )
        _forked.clear()
