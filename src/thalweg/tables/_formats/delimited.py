"""CSV, TSV, space-separated and ARFF text as tables, a block of rows at a time."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from thalweg.tables._cells import parse_amount, tidy
from thalweg.tables._formats.header import HEAD_ROWS, Row
from thalweg.tables._formats.layout import QUOTE_IT, Grid, Layout, decimal_mark_in, empty_table
from thalweg.tables._limits import check_columns
from thalweg.tables._options import ReadOptions
from thalweg.tables.table import Table

_SEPARATORS = ",;\t|"
_LONGEST_ROW = 2**26
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 30, 8192
_LONG_CELL = re.compile(f'([^{_SEPARATORS}"\\n]{{100}})[^{_SEPARATORS}"\\n]+')
_EXCEL_HINT = re.compile(r'"?sep=(.)"?(?=[\r\n])')
_ARFF = re.compile(r"(?:\s*+%.*+)*+\s*+@relation\b", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(?im)^[ \t]*@attribute\s+(?:'(.+?)'|"(.+?)"|([^\s{]+))\s*(\S)""")


@dataclass(frozen=True)
class Dialect:
    """How a file's text is cut into cells. A space as separator stands for any run of spaces and tabs."""

    separator: str
    quote: str = '"'
    escape: str | None = None

    @classmethod
    def sniff(cls, text: str, suffix: str, source: str) -> "Dialect":
        import clevercsv  # Only text files pay for this import.

        head = [line for line in text.split("\n", HEAD_ROWS)[:HEAD_ROWS] if line.strip()]
        check_columns(1 + max(map("".join(head[:1]).count, _SEPARATORS)), source)
        head = [line for line in head if not line.startswith("# ")] or head
        # The library's time grows with the square of a cell's length, and a cell's start tells it enough.
        lines = [_LONG_CELL.sub(r"\1", line.replace("\0", "")) for line in head[:_SNIFFED_LINES]]
        lines = lines[: max(4, int(np.searchsorted(np.cumsum([*map(len, lines)]), _SNIFFED_CHARACTERS)))]
        candidates = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in lines) >= len(lines)]
        if suffix in (".tsv", ".tab") and ("\t" in candidates or "," not in "".join(lines[:1])):
            separator = "\t"
        elif candidates in ([], ["\t"]) and _is_spaced(lines, suffix):
            separator = " "
        elif re.fullmatch(r"[^,\n]*(\n-?[\d.]+(,\d+)?)+", "\n".join(lines)):
            separator = ";"  # One column, perhaps with decimal commas.
        elif len(candidates) > 1:
            with contextlib.suppress(clevercsv.Error):
                found = clevercsv.Sniffer().sniff("\n".join(lines), delimiters=candidates)
                candidates = [found.delimiter] if found and found.delimiter else candidates
            separator = candidates[0]
        else:
            separator = next(iter(candidates), max(_SEPARATORS, key="".join(lines[-3:]).count))
        in_single_quotes = re.compile(f"(^|[{separator}]) *'[^']*' *([{separator}]|$)")
        is_single = any(map(in_single_quotes.search, lines)) and not any('"' in line for line in lines)
        return cls(separator, "'" if is_single else '"')

    def rows(self, lines: Sequence[str], start: int, source: str | None) -> Iterator[Row]:
        """Cut lines, of which the first is number `start`. With no `source`, a broken row is passed on."""
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_ROW))
        done = 0
        while done < len(lines):
            first, rest = done, (lines[at] + "\n" for at in range(done, len(lines)))
            reader = self._reader(rest, strict=True)
            with contextlib.suppress(csv.Error):
                for cells in reader:
                    end = first + reader.line_num
                    if end > done + 1 and self._are_whole_rows(lines[done:end]):
                        break
                    yield Row(start + done, cells)
                    done = end
            if done < len(lines):
                line = lines[done]
                if line.count(self.quote) % 2 == 0:
                    yield Row(start + done, next(self._reader(iter([line]), strict=False)))
                elif self.separator == "\t" or source is None:
                    yield Row(start + done, line.split(self.separator))
                else:
                    raise ValueError(f"{source}, line {start + done}: a quote is not closed; {QUOTE_IT}")
                done += 1

    def grid(self, text: str, start: int, width: int, source: str) -> Grid:
        """Polars reads the usual block, in which each line is one full row. It cannot place other rows."""
        count = text.count("\n")
        with contextlib.suppress(pl.exceptions.PolarsError):
            frame = pl.read_csv(
                f"\n{text}".encode(),  # Text that starts with x^ would be taken for a zlib stream.
                skip_lines=1,
                has_header=False,
                separator=self.separator,
                quote_char=self.quote,
                schema=dict.fromkeys(map(str, range(width)), pl.String),
            )
            extra = text.count(self.separator) - count * (width - 1)
            if extra > 0:
                inside = pl.all().str.count_matches(self.separator, literal=True).sum()
                extra -= sum(frame.select(inside).row(0))
            if frame.height == count and not extra and not (self.escape and self.escape in text):
                return Grid(frame.get_columns(), np.arange(start, start + count), np.full(count, width))
        rows = list(self.rows(text.split("\n")[:-1], start, source))
        # Empty cells past the last column are only a trailing separator.
        lengths = [len(row) if "".join(row[width:]).strip() else min(width, len(row)) for _, row in rows]
        by_column = itertools.zip_longest([""] * width, *(row[:width] for _, row in rows))
        columns = [pl.Series([cell or None for cell in cells[1:]], dtype=pl.String) for cells in by_column]
        return Grid(columns, np.array([row.line for row in rows], np.int64), np.array(lengths, np.int64))

    def with_line_feeds(self, text: str, width: int) -> str:
        """A carriage return ends a row, unless its line is one row of `width` cells only if it does not."""

        def mended(line: re.Match[str]) -> str:
            joined = line[0].replace("\r", " ")
            is_one_row = width > 1 and len(next(self.rows([joined], 0, None)).cells) == width
            return joined if is_one_row else line[0].replace("\r", "\n")

        return re.sub(r"(?m)^[^\r\n]*\r.*", mended, text) if "\r" in text else text

    def prepared(self, text: str) -> str:
        if self.separator == " ":
            return "\n".join(" ".join(line.split()) for line in text.split("\n"))
        return text

    def _reader(self, lines: Iterator[str], *, strict: bool) -> Any:
        marks: Any = {"delimiter": self.separator, "quotechar": self.quote, "escapechar": self.escape}
        return csv.reader(lines, skipinitialspace=True, strict=strict, **marks)

    def _are_whole_rows(self, lines: Sequence[str]) -> bool:
        """Most programs write TSV with no quoting, so a quote that opens a cell may be just a character."""
        return self.separator == "\t" and "\t" in lines[0] and len({line.count("\t") for line in lines}) == 1


def read_delimited(
    file: io.TextIOWrapper,
    source: str,
    suffix: str,
    options: ReadOptions,
    size: int,
    wanted: Callable[[int], int],
) -> Iterator[Table]:
    """Tables of about `size` characters. `wanted(offset)` is below 0 to skip a block, and above 0 to stop."""
    blocks = _blocks(file, size)
    first, is_last = next(blocks)
    if hint := _EXCEL_HINT.match(first):
        first = first[hint.end() :]
    text = first.replace("\r", "\n")
    nominal: list[bool] = []
    if _ARFF.match(text):
        dialect = Dialect(",", "'" if "'" in text or '"' not in text else '"', "\\")
        layout, nominal = _arff(text, source, options)
    else:
        dialect = Dialect(hint[1]) if hint and hint[1].isascii() else Dialect.sniff(text, suffix, source)
        head = dialect.prepared("\n".join(text.split("\n", 10 * HEAD_ROWS)[:-1])).split("\n")
        rows = itertools.islice(dialect.rows(head, 1, None), HEAD_ROWS)
        tidied = [Row(line, list(map(tidy, cells))) for line, cells in rows]
        # Whoever separates cells by commas does not put one before decimals.
        usual = "." if dialect.separator == "," else None
        mark = decimal_mark_in((cell for row in tidied for cell in row.cells), usual)
        layout = Layout.find(tidied, source, options, mark)
        layout = replace(layout, empty=replace(layout.empty, separator=dialect.separator))
    line, offset = layout.first_line, 0
    start = len(text) - len(text.split("\n", line - 1)[-1])
    # Where the header ends in a carriage return, every one ends a line.
    width = 0 if "\r" in first[:start] else len(layout.header)
    blocks = itertools.chain([(first[start:], is_last)], blocks)
    for text, is_last in blocks:
        if wanted(offset) > 0:
            return
        text = dialect.with_line_feeds(text, width)
        if wanted(offset) == 0:
            body = re.sub(r"(?m)^%.*", "", text) if nominal else dialect.prepared(text)
            body = (body.rstrip("\n") if is_last else body.removesuffix("\n")) + "\n"
            grid = dialect.grid(body, line, len(layout.header), source)
            table = layout.table(grid, is_first=not offset, is_last=is_last)
            yield _with_arff_types(table, nominal) if nominal else table
        line, offset = line + text.count("\n"), offset + len(text)


def _blocks(file: io.TextIOWrapper, size: int) -> Iterator[tuple[str, bool]]:
    """Runs of whole rows, and whether each is the last. The last is never so short as to be all footer."""

    def read() -> str:
        parts = [file.read(size), file.readline()]
        quotes, length = sum(part.count('"') for part in parts), 0
        # A quote that is never closed must reach the parser, which names it, before it fills the memory.
        while quotes % 2 and length < max(size, 2**22) and (line := file.readline()):
            parts.append(line)
            quotes, length = quotes + line.count('"'), length + len(line)
        return "".join(parts)

    block = read()
    while len(following := read()) >= size:
        yield block.replace("\r\n", "\n"), False
        block = following
    last = (block + following).rstrip("\x1a").replace("\r\n", "\n")
    yield last if last.endswith(("\r", "\n")) else f"{last}\n", True


def _is_spaced(lines: Sequence[str], suffix: str) -> bool:
    """Whether spaces part the cells, rather than the words of one column."""
    rows = [re.findall(r"""'[^']*'|"[^"]*"|\S+""", line) for line in lines]
    body = rows[len(rows) // 2 :]
    if len({len(row) for row in body}) != 1 or len(body[0]) < 2:
        return False
    numbers = [parse_amount(cell) is not None for row in body for cell in row]
    if any("\t" in line for line in lines):
        is_ragged = len({line.count("\t") for line in lines[len(rows) // 2 :]}) > 1 and all(numbers)
        return is_ragged or all(re.search(r"\d\.?  +-?\d", line) for line in lines[len(rows) // 2 :])
    has_header = any(len(row) == len(body[0]) for row in rows[:1])
    return 2 * sum(numbers) > len(numbers) or (suffix not in (".csv", "") and has_header)


def _arff(text: str, source: str, options: ReadOptions) -> tuple[Layout, list[bool]]:
    """The layout, and which columns are declared as categories."""
    data = re.search(r"(?im)^[ \t]*@data[ \t]*\n(?:[ \t]*(?:%.*)?\n)*", text)
    attributes = _ATTRIBUTE.findall(text, 0, data.start()) if data else []
    if not data or not attributes or text.startswith("{", data.end()):
        raise ValueError(f"{source} must have @attribute lines, and @data in dense rows")
    names = ["".join(attribute[:3]) for attribute in attributes]
    first_line = text.count("\n", 0, data.end()) + 1
    layout = Layout(empty_table(names, source, options, "."), names, list(range(len(names))), first_line)
    return layout, [attribute[3] == "{" for attribute in attributes]


def _with_arff_types(table: Table, nominal: list[bool]) -> Table:
    columns = [table.column(name).str.strip_chars().replace("?", None) for name in table.names]
    for position in np.flatnonzero(nominal):
        columns[position] = columns[position].cast(pl.Categorical)
    return replace(table, cells=columns)
