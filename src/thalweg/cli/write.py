"""A frame of results as the bytes of a file, in which users' text stays text."""

import gzip
import io
import sys
from collections.abc import Callable
from pathlib import Path

import polars as pl

from thalweg.cli.terminal import printable

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_SIGNED_NUMBER = r"^ *[-+][\d.,]*([eE][-+]?\d+)?%? *$"


def serialiser_for(path: str) -> Callable[[pl.DataFrame], bytes]:
    """The writer that the file's ending asks for."""
    ending = Path(path).suffix.lower()
    if ending == ".gz":
        unpacked = serialiser_for(Path(path).stem)
        return lambda frame: gzip.compress(unpacked(frame), compresslevel=6)
    if ending in (".parquet", ".pq"):
        return _parquet
    if ending in (".csv", ".tsv", ".txt", ""):
        return lambda frame: _delimited(frame, "\t" if ending == ".tsv" else ",")
    raise ValueError(f"Cannot write {path}: predictions go to a .csv, .tsv or .parquet file.")


def print_frame(frame: pl.DataFrame) -> None:
    """CSV on standard output."""
    content = _delimited(frame, ",")
    if sys.stdout.isatty():
        content = "\n".join(map(printable, content.decode().split("\n"))).encode()
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def _parquet(frame: pl.DataFrame) -> bytes:
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def _delimited(frame: pl.DataFrame, separator: str) -> bytes:
    for name, dtype in frame.schema.items():
        if dtype.is_nested() or dtype in (pl.Binary, pl.Duration):
            raise ValueError(f"Column {name!r} holds {dtype} cells, which CSV cannot. Write a .parquet file.")
    texts = pl.selectors.by_dtype(pl.String) | pl.selectors.categorical() | pl.selectors.enum()
    header = pl.DataFrame([[name] for name in frame.columns], orient="col")
    buffer = io.BytesIO()
    for part in (header, frame):
        inert = part.with_columns(_inert(texts.cast(pl.String)))
        inert.write_csv(buffer, separator=separator, include_header=False)
    return buffer.getvalue()


def _inert(text: pl.Expr) -> pl.Expr:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)
