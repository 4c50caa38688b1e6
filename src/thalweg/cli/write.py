"""Frames of results as one file, in which users' text stays text."""

import contextlib
import gzip
import io
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from thalweg._base.atomic import replacing
from thalweg.cli.terminal import printable
from thalweg.tables.read import PARQUET_SUFFIXES

_CELLS_A_ROW_GROUP = 2**22
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_SIGNED_NUMBER = r"^ *[-+][\d.,]*([eE][-+]?\d+)?%? *$"


def write_frames(path: str, frames: Iterable[pl.DataFrame]) -> int:
    """Write one file, in the format of its ending, and say how many rows. A failure leaves it as it was."""
    is_packed = Path(path).suffix.lower() == ".gz"
    ending = Path(Path(path).stem if is_packed else path).suffix.lower()
    if ending not in (*PARQUET_SUFFIXES, ".csv", ".tsv", ".txt", ""):
        raise ValueError(f"Cannot write {path}: predictions go to a .csv, .tsv or .parquet file.")
    with (
        replacing(path) as plain,
        gzip.GzipFile("", "wb", 6, plain) if is_packed else contextlib.nullcontext(plain) as file,
    ):
        if ending in PARQUET_SUFFIXES:
            return _write_parquet(file, frames)
        rows = 0
        for frame in frames:
            file.write(_delimited(frame, "\t" if ending == ".tsv" else ",", has_header=not rows))
            rows += len(frame)
        return rows


def print_frames(frames: Iterable[pl.DataFrame]) -> None:
    """CSV on standard output."""
    for number, frame in enumerate(frames):
        content = _delimited(frame, ",", has_header=not number)
        if sys.stdout.isatty():
            content = "\n".join(map(printable, content.decode().split("\n"))).encode()
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()


def _write_parquet(file: Any, frames: Iterable[pl.DataFrame]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        parts, rows = [], 0
        for number, frame in enumerate(frames):
            frame.write_ipc(part := Path(folder, f"{number}.arrow"), compression="lz4")
            parts.append(pl.scan_ipc(part, glob=False))
            rows += len(frame)
        joined, whole = pl.concat(parts, how="vertical_relaxed"), Path(folder, "whole.parquet")
        # A row group is held in memory, and by default has as many rows however many the columns.
        joined.sink_parquet(whole, row_group_size=_CELLS_A_ROW_GROUP // len(joined.collect_schema()) + 1)
        with whole.open("rb") as written:
            shutil.copyfileobj(written, file)
    return rows


def _delimited(frame: pl.DataFrame, separator: str, *, has_header: bool) -> bytes:
    for name, dtype in frame.schema.items():
        if dtype.is_nested() or dtype in (pl.Binary, pl.Duration):
            raise ValueError(f"Column {name!r} holds {dtype} cells, which CSV cannot. Write a .parquet file.")
    texts = pl.selectors.by_dtype(pl.String) | pl.selectors.categorical() | pl.selectors.enum()
    header = pl.DataFrame([[name] for name in frame.columns], orient="col")
    buffer = io.BytesIO()
    for part in (header, frame) if has_header else (frame,):
        inert = part.with_columns(_inert(texts.cast(pl.String)))
        inert.write_csv(buffer, separator=separator, include_header=False)
    return buffer.getvalue()


def _inert(text: pl.Expr) -> pl.Expr:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)
