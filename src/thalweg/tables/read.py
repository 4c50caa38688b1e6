"""Tables from files."""

import io
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables._formats.csv_table import read_csv
from thalweg.tables._formats.delimited import to_utf8
from thalweg.tables._formats.files import FilePath, read_bytes, source_name
from thalweg.tables.idx import parse_idx, starts_as_idx
from thalweg.tables.table import Table, as_table

PARQUET_SUFFIXES = (".parquet", ".pq")


def read_table(path: FilePath) -> Table:
    """Read Parquet, Excel, JSON Lines or .npy by the file's ending, and anything else as CSV or TSV.

    Any of them may be gzipped. The path "-" is CSV or TSV on standard input.
    """
    return _table_from(read_bytes(path), path)


def read_rows(path: FilePath) -> Table | NDArray[Any]:
    """As `read_table`, but IDX, and a .npy file that holds labels or images, come as arrays."""
    return parse_rows(read_bytes(path), path)


def is_delimited(path: FilePath) -> bool:
    """Whether the file's ending has it read as CSV or TSV."""
    return suffix_of(path) not in _READERS


def parse_rows(content: bytes, path: FilePath) -> Table | NDArray[Any]:
    """What `read_rows` makes of a file with this content."""
    source = source_name(path)
    if starts_as_idx(content):
        array = parse_idx(content, source)
    elif suffix_of(path) == ".npy":
        array = _parse_numpy(content, source)
        if array.size and (array.ndim == 2 or array.dtype.names):
            return _from_file(array, source)
    else:
        return _table_from(content, path)
    if not (array.ndim and array.size):
        raise ValueError(f"{source} has no rows of data")
    return array


def suffix_of(path: FilePath) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def _table_from(content: bytes, path: FilePath) -> Table:
    source, suffix = source_name(path), suffix_of(path)
    if not content:
        raise ValueError(f"{source} is empty")
    try:
        table = _READERS.get(suffix, read_csv)(content, source)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{source} cannot be read as a {suffix} file: {error}") from error
    if len(table) == 0:
        raise ValueError(f"{source} has no rows of data")
    return table


def _read_excel(content: bytes, source: str) -> Table:
    from thalweg.tables._formats.workbook import read_workbook  # Only workbooks pay for this import.

    return read_workbook(content, source)


def _read_parquet(content: bytes, source: str) -> Table:
    return _from_file(pl.read_parquet(content), source)


def _read_json_lines(content: bytes, source: str) -> Table:
    text = to_utf8(content, source)
    records = {number: line for number, line in enumerate(text.split(b"\n"), start=1) if line.strip()}
    try:
        table = as_table(pl.read_ndjson(b"\n".join(records.values()), infer_schema_length=None))
    except pl.exceptions.PolarsError as error:
        # Polars does not say on which line it gave up.
        if fault := next((number for number, line in records.items() if not _is_json_object(line)), None):
            raise ValueError(
                f"{source} cannot be read as JSON Lines: line {fault} is not one JSON object, "
                "with null for a missing value"
            ) from error
        raise
    if len(table) != len(records):
        raise ValueError(f"{source} must have one JSON object on each line")
    return replace(table, lines=np.array(list(records)), source=source, line_word="line")


def _is_json_object(line: bytes) -> bool:
    try:
        # int refuses NaN and Infinity, which Python writes but JSON lacks.
        return isinstance(json.loads(line, parse_constant=int), dict)
    except (ValueError, RecursionError):
        return False


def _read_numpy(content: bytes, source: str) -> Table:
    return _from_file(_parse_numpy(content, source), source)


def _parse_numpy(content: bytes, source: str) -> NDArray[Any]:
    try:
        return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except (ValueError, MemoryError) as error:
        raise ValueError(f"{source} cannot be read as a NumPy table: {error}") from error


def _from_file(data: object, source: str) -> Table:
    table = as_table(data)
    return replace(table, lines=table.lines + 1, source=source)


_READERS: dict[str, Callable[[bytes, str], Table]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _read_excel),
    **dict.fromkeys(PARQUET_SUFFIXES, _read_parquet),
    **dict.fromkeys((".jsonl", ".ndjson"), _read_json_lines),
    ".npy": _read_numpy,
}
