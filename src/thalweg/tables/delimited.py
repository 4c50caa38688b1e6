"""From the bytes of a CSV or TSV file to a grid of text with line numbers."""

import csv
import io
import re
from typing import NamedTuple

import charset_normalizer
import clevercsv
import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables.limits import check_columns

# In order of preference: the library's own ranking can put garbled Windows-1252 above valid UTF-8.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = [",", ";", "\t", "|"]
_SAMPLE_BYTES = 8192
_EXCEL_HINT = re.compile(rb'"?sep=."?(?=\n)')


class Grid(NamedTuple):
    """Every row, the header and blank ones included, the line on which each starts, and their text."""

    cells: pl.DataFrame
    lines: NDArray[np.int64]
    text: bytes
    separator: str


def to_utf8(content: bytes, source: str) -> bytes:
    """Text as UTF-8, with no byte-order mark and with \\n for every line end."""
    # Where no byte is above 127, the start shows all there is to see, and a long file need not be decoded.
    evidence = content[:_SAMPLE_BYTES] if content.isascii() else content
    matches = charset_normalizer.from_bytes(
        evidence, cp_isolation=_ENCODINGS, threshold=np.inf, preemptive_behaviour=False
    )
    encoding = min((match.encoding for match in matches), key=_ENCODINGS.index, default=None)
    if encoding and encoding != "utf_8":
        content = content.decode(encoding).encode()
    if encoding is None or content.count(b"\0", 0, _SAMPLE_BYTES) > min(len(content), _SAMPLE_BYTES) / 4:
        raise ValueError(f"{source} is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV in UTF-8")
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content.removeprefix("\ufeff".encode())


def read_grid(content: bytes, source: str) -> Grid:
    text = to_utf8(content, source)
    if hint := _EXCEL_HINT.match(text):
        text = text[hint.end() :]
    sample = _whole_lines(text)
    bare_lines = re.sub(r'"[^"]*"', "", sample).split("\n")
    check_columns(1 + max(line.count(mark) for line in bare_lines for mark in _SEPARATORS), source)
    separator = _find_separator(sample, source)
    # As wide as the widest early line, so that a title above the header can be told from a broken row.
    width = 1 + max(line.count(separator) for line in bare_lines)
    try:
        grid = pl.read_csv(
            text,
            has_header=False,
            separator=separator,
            schema={str(position): pl.String for position in range(width)},
            missing_columns="insert",
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{source}, {_find_fault(text, separator, width) or error}") from error
    lines = np.arange(1, grid.height + 1)
    if b'"' in text and text.count(b"\n", 0, -1) >= grid.height:
        breaks = grid.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True)))
        lines[1:] += breaks.to_series().cum_sum().to_numpy()[:-1]
    return Grid(grid, lines, text, separator)


def refuse_short_rows(written: Grid, rows: pl.DataFrame, lines: NDArray[np.int64], source: str) -> None:
    """Polars pads a row that ends before the header does, which would hide a lost cell or a cut-off file."""
    width = max(position for position, name in enumerate(rows.row(0), 1) if name and name.strip())
    ends_empty = rows.to_series(width - 1).is_null()
    if not ends_empty.any():
        return
    text = np.frombuffer(written.text, np.uint8)
    separator = ord(written.separator)
    if b'"' not in written.text and (
        np.count_nonzero(text == separator) == written.cells.height * (written.cells.width - 1)
    ):
        return
    suspects = lines[ends_empty.to_numpy()]
    breaks = np.flatnonzero(text == ord("\n"))
    starts = np.r_[np.r_[0, breaks + 1][written.lines - 1], len(text)]
    separators, at = np.flatnonzero(text == separator), np.searchsorted(written.lines, suspects)
    counts = 1 + np.searchsorted(separators, starts[at + 1]) - np.searchsorted(separators, starts[at])
    quoted = pl.sum_horizontal(pl.all().str.count_matches(written.separator, literal=True))
    counts -= rows.filter(ends_empty).select(quoted).to_series().to_numpy()
    if (short := counts < width).any():
        raise ValueError(
            f"{source}, line {suspects[short][0]}: {counts[short][0]} of {width} cells. The file may be cut "
            "short; if not, delete the row or end it with a separator for each empty cell"
        )


def _find_separator(sample: str, source: str) -> str:
    try:
        dialect = clevercsv.Sniffer().sniff(sample.replace("\0", ""), delimiters=_SEPARATORS)
    except clevercsv.Error as error:
        raise ValueError(f"{source} does not start like a CSV or TSV file: {error}") from error
    return (dialect and dialect.delimiter) or ","


def _whole_lines(text: bytes) -> str:
    """The start of the text: two lines at least, however wide the table."""
    end = text.find(b"\n", max(_SAMPLE_BYTES, text.find(b"\n") + 1))
    return (text if end < 0 else text[:end]).decode(errors="replace")


def _find_fault(text: bytes, separator: str, width: int) -> str | None:
    """Polars does not say on which line it gave up."""
    reader = csv.reader(io.StringIO(text.decode(errors="replace")), delimiter=separator, strict=True)
    quoting = 'put a cell that holds a quote or a separator in quotes, and write each " inside it twice'
    written, line = text.split(b"\n"), 1
    try:
        for row in reader:
            if len(row) > width:
                return f"line {line}: {len(row)} cells, where earlier lines have {width}; {quoting}"
            if sum(part.count(b'"') for part in written[line - 1 : reader.line_num]) % 2:
                return f"line {line}: a quote is not closed; {quoting}"
            line = reader.line_num + 1
    except csv.Error:
        return f"line {line}: a quote is not closed, or text follows it; {quoting}"
    return None
