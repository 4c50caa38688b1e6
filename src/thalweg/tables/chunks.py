"""Files and folders of any size, read a bounded number of rows at a time."""

import codecs
import contextlib
import itertools
import math
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables._formats.files import GZIP_MAGIC, STANDARD_INPUT, FilePath, read_blocks, source_name
from thalweg.tables.idx import starts_as_idx
from thalweg.tables.read import PARQUET_SUFFIXES, is_delimited, parse_rows, suffix_of
from thalweg.tables.table import Table, as_table

Paths = FilePath | Iterable[FilePath]

BLOCK_BYTES = 2**23
CHUNK_CELLS = 2**21
_HEAD_BYTES = 2**16  # All that the separator and the decimal mark are told from.
_HEAD_LINES = 22
_LONGEST_ROW = 2**26
_FOLDER_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", *PARQUET_SUFFIXES)


def as_paths(data: Paths) -> list[str]:
    if hasattr(data, "columns"):  # Its column names would pass for paths.
        raise ValueError("Expected files. Give a data frame to `fit`, and a Dask one with its `client`.")
    return [os.fspath(data)] if isinstance(data, str | os.PathLike) else [os.fspath(path) for path in data]


def list_files(data: Paths) -> list[str]:
    """The files named, and the tables at any depth in the folders named, in order of name."""
    files: list[str] = []
    for path in as_paths(data):
        if path == STANDARD_INPUT or not os.path.isdir(path):
            files.append(path)
            continue
        found = [
            str(file)
            for file in sorted(Path(path).rglob("*"))
            if suffix_of(file) in _FOLDER_SUFFIXES
            and file.is_file()
            and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
        ]
        if not found:
            raise ValueError(f"The folder {path} holds no file ending in {', '.join(_FOLDER_SUFFIXES)}")
        files += found
    if not files:
        raise ValueError("The list of files is empty")
    return files


def read_chunks(data: Paths) -> Iterator[Table | NDArray[Any]]:
    """The rows of files or folders, in order. Formats other than CSV, TSV and Parquet come whole."""
    is_empty = True
    files = list_files(data)
    for chunk in itertools.chain.from_iterable(Partition(path).chunks() for path in files):
        is_empty = False
        yield chunk
    if is_empty:
        raise ValueError(f"{source_name(files[0])} has no rows of data")


def is_chunked(path: str) -> bool:
    """Whether the file is of a format that need not be read whole."""
    return is_delimited(path) or _is_sliceable_parquet(path)


def chunk_rows(columns: int) -> int:
    return max(1, CHUNK_CELLS // max(1, columns))


def estimate_cells(path: str) -> int:
    """Roughly how many cells the file holds."""
    if not os.path.isfile(path):
        return 0
    if _is_sliceable_parquet(path):
        with _parquet_errors(path):
            return math.prod(_parquet_shape(path))
    return os.path.getsize(path) // (2 if _is_packed(path) else 6)


@dataclass(frozen=True)
class Partition:
    """One of `count` runs of rows that together make up a file."""

    path: str
    number: int = 0
    count: int = 1

    @classmethod
    def split(cls, path: str, cells: int) -> list["Partition"]:
        """Partitions of about this many cells, if the format allows more than one."""
        divisible = is_chunked(path) and not _is_packed(path)
        count = max(1, math.ceil(estimate_cells(path) / cells)) if divisible else 1
        return [cls(path, number, count) for number in range(count)]

    def chunks(self) -> Iterator[Table | NDArray[Any]]:
        if _is_sliceable_parquet(self.path):
            yield from self._parquet_chunks()
            return
        blocks = read_blocks(self.path, BLOCK_BYTES)
        start = list(itertools.islice(blocks, 2))
        if len(start) == 2 and is_delimited(self.path) and not starts_as_idx(start[0]):
            yield from self._delimited_chunks(itertools.chain(start, blocks), start[0][:2])
        elif self.number == 0:
            yield parse_rows(b"".join([*start, *blocks]), self.path)

    def _parquet_chunks(self) -> Iterator[Table]:
        with _parquet_errors(self.path):
            rows, columns = _parquet_shape(self.path)
            first, end = (rows * number // self.count for number in (self.number, self.number + 1))
            size = chunk_rows(columns)
            for start in range(first, end, size):
                table = as_table(_scan(self.path).slice(start, min(size, end - start)).collect())
                yield replace(table, lines=table.lines + start + 1, source=self.path)

    def _delimited_chunks(self, blocks: Iterator[bytes], mark: bytes) -> Iterator[Table]:
        """Each block is parsed below the file's own first lines, and so by the same rules as those."""
        if mark in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            blocks = (text.encode() for text in codecs.iterdecode(blocks, "utf-16"))
        size = os.path.getsize(self.path) if self.count > 1 else 1
        head, offset, lines = b"", 0, 0
        for block in _whole_rows(blocks):
            owner = min(offset * self.count // size, self.count - 1)
            if owner > self.number:
                return
            if owner == self.number and len(table := self._parse(head, block, lines)):
                yield table
            if not head:
                line_bytes = len(block) // (_count_lines(block) + 1)
                head = block[: _last_row_end(block[: max(_HEAD_BYTES, _HEAD_LINES * line_bytes)])] or block
            offset, lines = offset + len(block), lines + _count_lines(block)

    def _parse(self, head: bytes, block: bytes, lines_before: int) -> Table:
        head_lines = _count_lines(head)
        shift = lines_before - head_lines

        def renumber(found: re.Match[str]) -> str:
            return str(int(found[0]) + shift * (int(found[0]) > head_lines))

        try:
            table = as_table(parse_rows(head + block, self.path))
        except ValueError as error:
            before, name, fault = str(error).partition(source_name(self.path))
            raise ValueError(before + name + re.sub(r"(?<=\bline )\d+", renumber, fault)) from error
        table = table.between(int(np.searchsorted(table.lines, head_lines, "right")), len(table))
        return replace(table, lines=table.lines + shift)


def _whole_rows(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, cut between rows."""
    rest = b""
    for block in blocks:
        text = rest + block
        # A quote that is never closed must reach the parser, which names it, before it fills the memory.
        end = _last_row_end(text) or (len(text) if len(text) > _LONGEST_ROW else 0)
        rest = text[end:]
        if end:
            yield text[:end]
    if rest:
        yield rest


def _last_row_end(text: bytes) -> int:
    """The position after the last line end that is outside quotes, or 0."""
    line_end = b"\n" if b"\n" in text else b"\r"
    end, quotes = len(text), text.count(b'"')
    # A last \r may be half of \r\n.
    while (previous := text.rfind(line_end, 0, min(end, len(text) - (line_end == b"\r")))) >= 0:
        quotes -= text.count(b'"', previous, end)
        if quotes % 2 == 0:
            return previous + 1
        end = previous
    return 0


def _count_lines(text: bytes) -> int:
    return text.count(b"\n") + (text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0)


def _is_packed(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(len(GZIP_MAGIC)) == GZIP_MAGIC


def _is_sliceable_parquet(path: str) -> bool:
    is_file = suffix_of(path) in PARQUET_SUFFIXES and os.path.isfile(path)
    return is_file and os.path.getsize(path) > 0 and not _is_packed(path)


def _scan(path: str) -> pl.LazyFrame:
    return pl.scan_parquet(os.path.abspath(path), glob=False, hive_partitioning=False)


def _parquet_shape(path: str) -> tuple[int, int]:
    return _scan(path).select(pl.len()).collect().item(), len(_scan(path).collect_schema())


@contextlib.contextmanager
def _parquet_errors(path: str) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{path} cannot be read as a {suffix_of(path)} file: {error}") from error
