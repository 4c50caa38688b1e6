"""Formats that store each cell's type: Parquet, JSON Lines and NumPy."""

import contextlib
import io
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables._frames import any_time_zone
from thalweg.tables.table import Table, as_table


class _PandasMetadata(msgspec.Struct):
    index_columns: list[str | dict[str, Any]] = []


def parquet_shape(file: str | bytes, source: str) -> tuple[int, int]:
    with _scan(file, source) as frame:
        return frame.select(pl.len()).collect().item(), len(frame.collect_schema())


def read_parquet(file: str | bytes, source: str, start: int = 0, count: int | None = None) -> Table:
    """Some rows of the file at this path, or with this content."""
    with _scan(file, source) as frame:
        table = from_file(frame.slice(start, count).collect(), source)
        with io.BytesIO(file) if isinstance(file, bytes) else open(file, "rb") as opened:
            stored = pl.read_parquet_metadata(opened)
    index: list[Any] = []
    with contextlib.suppress(msgspec.DecodeError):
        index = msgspec.json.decode(stored.get("pandas", "{}"), type=_PandasMetadata).index_columns
    names = tuple(name for name in table.names if name in index)
    return replace(table, lines=table.lines + start, index=names)


def read_json_lines(text: str, source: str) -> Table:
    records = {number: line for number, line in enumerate(io.StringIO(text, None), 1) if line.strip()}
    try:
        table = as_table(pl.read_ndjson("".join(records.values()).encode(), infer_schema_length=None))
    except pl.exceptions.PolarsError as error:
        # Polars does not say on which line it gave up.
        fault = next((number for number, line in records.items() if not _is_json_object(line)), None)
        cause = f"line {fault} is not one JSON object, with null for a missing value" if fault else error
        raise ValueError(f"{source} cannot be read as JSON Lines: {cause}") from error
    if len(table) != len(records):
        raise ValueError(f"{source} must have one JSON object on each line")
    return replace(table, lines=np.array(list(records)), source=source, line_word="line")


def read_numpy(content: bytes, source: str) -> NDArray[Any]:
    try:
        return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except (ValueError, MemoryError) as error:
        raise ValueError(f"{source} cannot be read as a NumPy table: {error}") from error


def from_file(data: object, source: str) -> Table:
    table = as_table(data)
    return replace(table, lines=table.lines + 1, source=source)


@contextlib.contextmanager
def _scan(file: str | bytes, source: str) -> Iterator[pl.LazyFrame]:
    try:
        with any_time_zone():
            place = os.path.abspath(file) if isinstance(file, str) else file
            yield pl.scan_parquet(place, glob=False, hive_partitioning=False)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{source} cannot be read as a Parquet file: {error}") from error


def _is_json_object(line: str) -> bool:
    try:
        return isinstance(msgspec.json.decode(line), dict)
    except (msgspec.DecodeError, RecursionError):
        return False
