"""From the bytes of a CSV or TSV file to a grid of cells with line numbers."""

import csv
import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables._limits import check_columns

# In order of preference: the library's own ranking can put garbled Windows-1252 above valid UTF-8.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = [",", ";", "\t", "|"]
_SAMPLE_BYTES = 8192
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 30, 100
_CELL_TEXT = re.compile(f'[^{"".join(_SEPARATORS)}"\\n]+')
_EXCEL_HINT = re.compile(rb'"?sep=."?(?=\r?\n)')
_LONE_RETURN = re.compile(rb"\r(?!\n)")  # Polars reads \r\n itself, sooner than it can be replaced.


def to_utf8(content: bytes, source: str) -> bytes:
    """Text as UTF-8, with no byte-order mark. Each line ends in \\n, and no cell holds a \\r."""
    import charset_normalizer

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
    if b"\r" in content and (b'"' in content or _LONE_RETURN.search(content)):
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content.removeprefix("\ufeff".encode())


@dataclass(frozen=True, eq=False)
class Delimited:
    """A file's text, and how it is cut into cells."""

    text: bytes
    separator: str
    width: int
    source: str

    @classmethod
    def of(cls, content: bytes, source: str) -> "Delimited":
        text = to_utf8(content, source)
        if hint := _EXCEL_HINT.match(text):
            text = text[hint.end() :]
        sample = _whole_lines(text)
        bare_lines = re.sub(r'"[^"]*"', "", sample).split("\n")
        check_columns(1 + max(line.count(mark) for line in bare_lines for mark in _SEPARATORS), source)
        separator = _find_separator(sample, source)
        # As wide as the widest early line, so that a title above the header can be told from a broken row.
        return cls(text, separator, 1 + max(line.count(separator) for line in bare_lines), source)

    def parse(self, types: Mapping[str, Any] | None = None, **options: Any) -> pl.DataFrame:
        """Columns "0", "1" and so on, as text unless among `types`. `options` are for `polars.read_csv`."""
        return pl.read_csv(
            self.text,
            has_header=False,
            separator=self.separator,
            schema={**dict.fromkeys(map(str, range(self.width)), pl.String), **(types or {})},
            missing_columns="insert",
            raise_if_empty=False,
            **options,
        )

    @cached_property
    def cells(self) -> pl.DataFrame:
        """Every row as text, the header and blank ones included."""
        try:
            return self.parse()
        except pl.exceptions.PolarsError as error:
            fault = _find_fault(self.text, self.separator, self.width)
            raise ValueError(f"{self.source}, {fault or error}") from error

    def lines_of(self, *runs: pl.DataFrame) -> NDArray[np.int64]:
        """The line on which each row starts, given all the rows in consecutive runs."""
        lines = np.arange(1, sum(map(len, runs)) + 1)
        if b'"' in self.text and self.text.count(b"\n", 0, -1) >= len(lines):
            lines[1:] += np.concatenate([_count_in_rows(run, "\n") for run in runs]).cumsum()[:-1]
        return lines

    def refuse_short_rows(
        self, width: int, rows: pl.DataFrame, lines: NDArray[np.int64], all_lines: NDArray[np.int64]
    ) -> None:
        """Polars pads a row of fewer than `width` cells, which would hide a lost cell or a cut-off file."""
        if not rows.to_series(width - 1).has_nulls():
            return
        text, separator = np.frombuffer(self.text, np.uint8), ord(self.separator)
        if b'"' not in self.text and np.count_nonzero(text == separator) == len(all_lines) * (self.width - 1):
            return
        ends_empty = rows.to_series(width - 1).is_null()
        suspects = lines[ends_empty.to_numpy()]
        breaks = np.flatnonzero(text == ord("\n"))
        starts = np.r_[np.r_[0, breaks + 1][all_lines - 1], len(text)]
        separators, at = np.flatnonzero(text == separator), np.searchsorted(all_lines, suspects)
        counts = 1 + np.searchsorted(separators, starts[at + 1]) - np.searchsorted(separators, starts[at])
        counts -= _count_in_rows(rows.filter(ends_empty), self.separator)
        if (short := counts < width).any():
            raise ValueError(
                f"{self.source}, line {suspects[short][0]}: {counts[short][0]} of {width} cells. The file "
                "may be cut short; if not, delete the row or end it with a separator for each empty cell"
            )


def _count_in_rows(rows: pl.DataFrame, mark: str) -> NDArray[np.int64]:
    """How often each row's text cells hold the mark."""
    counts = np.zeros(rows.height, np.int64)
    for series in rows.select(pl.selectors.string().str.count_matches(mark, literal=True).fill_null(0)):
        counts += series.to_numpy()
    return counts


def _find_separator(sample: str, source: str) -> str:
    import clevercsv

    # The library's time grows with the square of a cell's length, and a cell's start tells it enough.
    shortened = _CELL_TEXT.sub(lambda text: text[0][:_SNIFFED_CHARACTERS], sample.replace("\0", ""))
    lines = [line for line in shortened.split("\n") if line][:_SNIFFED_LINES]
    try:
        dialect = clevercsv.Sniffer().sniff("\n".join(lines), delimiters=_SEPARATORS)
    except clevercsv.Error as error:
        raise ValueError(f"{source} does not start like a CSV or TSV file: {error}") from error
    return (dialect and dialect.delimiter) or ","


def _whole_lines(text: bytes) -> str:
    """The start of the text: two lines at least, however wide the table."""
    end = text.find(b"\n", max(_SAMPLE_BYTES, text.find(b"\n") + 1))
    return (text if end < 0 else text[:end]).decode(errors="replace").replace("\r", "")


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
