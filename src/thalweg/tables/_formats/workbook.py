"""One sheet of a workbook as a table."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import numpy as np
import python_calamine as calamine

from thalweg.tables._cells import loose_key, tidy
from thalweg.tables._formats.header import HEAD_ROWS, Row
from thalweg.tables._formats.layout import Grid, Layout, decimal_mark_in
from thalweg.tables._frames import Percent, series_from_objects
from thalweg.tables._limits import check_unpacked
from thalweg.tables._options import ReadOptions
from thalweg.tables.table import Table, quoted, with_notices

_BOOK, _STYLES = "xl/workbook.xml", "xl/styles.xml"
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"([^>/]*)>')
_PERCENT_FORMATS = {"9", "10"}
_CELLS_ALWAYS_READ, _MOST_EMPTINESS = 2**24, 50
# A sheet with under this share of the largest one's cells is a cover, a key or notes.
_COVER_SHARE = 0.25

_Cells = list[list[Any]]


def read_workbook(content: bytes, source: str, options: ReadOptions) -> Table:
    try:
        archive = zipfile.ZipFile(io.BytesIO(content)) if zipfile.is_zipfile(io.BytesIO(content)) else None
        if archive:
            check_unpacked(sum(part.file_size for part in archive.infolist()), len(content), source)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        is_ods = archive is not None and "content.xml" in archive.namelist()
        xlsx = archive if archive and _BOOK in archive.namelist() else None
        names = _candidates(book, source, options)
        sheets = {name: _cells(book, name, xlsx, is_ods, source) for name in names}
    except (calamine.CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        raise ValueError(f"{source} cannot be read as a workbook: {error}") from error
    name = _choose(sheets, options)
    notices = []
    if others := [other for other in book.sheet_names if other != name and sheets.get(other) != []]:
        if options.sheet is None:
            remedy = "--sheet, or in Python ReadOptions(sheet=...), chooses another"
            notices = [f"Read sheet {name!r} of {source}, and not {quoted(others)}; {remedy}."]
        source += f" (sheet {name!r})"
    texts = (cell for row in sheets[name][:HEAD_ROWS] for cell in row if isinstance(cell, str))
    layout = Layout.find(_head(sheets[name]), source, options, decimal_mark_in(texts))
    body = sheets[name][layout.first_line - 1 :]
    columns = [series_from_objects(list(cells)) for cells in zip(*body, strict=True)]
    grid = Grid(columns, layout.first_line + np.arange(len(body)), np.full(len(body), len(columns)))
    return with_notices(layout.table(grid), notices)


def _candidates(book: Any, source: str, options: ReadOptions) -> list[str]:
    names: list[str] = book.sheet_names
    if options.sheet is None:
        sheets = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
        return [each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible] or names
    by_key = {str(number): name for number, name in enumerate(names, start=1)}
    by_key |= {loose_key(name): name for name in names}
    if loose_key(str(options.sheet)) not in by_key:
        raise ValueError(f"{source} has no sheet {options.sheet!r}; its sheets are {quoted(names)}")
    return [by_key[loose_key(str(options.sheet))]]


def _choose(sheets: dict[str, _Cells], options: ReadOptions) -> str:
    """The first sheet that is no cover, among those with a row of the expected names if any have one."""
    wanted = set(map(loose_key, options.names))
    named = [
        name
        for name, rows in sheets.items()
        if wanted and any(wanted <= set(map(loose_key, row.cells)) for row in _head(rows))
    ]
    sizes = {name: sum(len(row) - row.count(None) for row in sheets[name]) for name in named or sheets}
    return next(name for name, size in sizes.items() if size >= _COVER_SHARE * max(sizes.values()))


def _head(rows: _Cells) -> list[Row]:
    top = next((at for at, row in enumerate(rows) if row.count(None) < len(row)), 0)
    head = enumerate(rows[top : top + HEAD_ROWS], start=top + 1)
    return [Row(line, ["" if cell is None else tidy(str(cell)) for cell in row]) for line, row in head]


def _cells(book: Any, name: str, xlsx: zipfile.ZipFile | None, is_ods: bool, source: str) -> _Cells:
    """Each row from the first, and each column from the first that holds anything."""
    markup = xlsx.read(_part(xlsx, name)) if xlsx else b""
    filled = _FILLED_CELL.findall(markup)
    _refuse_stray_cells(filled, f"{source} (sheet {name!r})")
    sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
    if sheet.start is None:
        return []
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    for row, column in _percent_cells(xlsx, filled) if xlsx else ():
        if row < len(rows) and column < len(rows[row]) and type(rows[row][column]) in (int, float):
            rows[row][column] = Percent(rows[row][column])
    for (top, left), (bottom, _) in [] if is_ods else sheet.merged_cell_ranges:
        for below in rows[top + 1 : bottom + 1]:
            below[left : left + 1] = rows[top][left : left + 1]
    return [list(map(_plain, row[sheet.start[1] :])) for row in rows]


def _plain(cell: Any) -> Any:
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    return cell.value if isinstance(cell, calamine.CellError) else cell


def _percent_cells(xlsx: zipfile.ZipFile, filled: list[tuple[bytes, ...]]) -> Iterator[tuple[int, int]]:
    """calamine does not tell a cell's format."""
    if _STYLES not in xlsx.namelist():
        return
    styles = ElementTree.fromstring(xlsx.read(_STYLES))
    formats = _PERCENT_FORMATS | {
        each.get("numFmtId", "")
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
        if "%" in re.sub(r'"[^"]*"|\\.', "", each.get("formatCode", ""))
    }
    cell_styles = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    wanted = {f's="{number}"'.encode() for number, each in cell_styles if each.get("numFmtId") in formats}
    for letters, row, attributes in filled if wanted else ():
        if not wanted.isdisjoint(attributes.split()):
            yield int(row) - 1, _column_index(letters)


def _refuse_stray_cells(filled: list[tuple[bytes, ...]], source: str) -> None:
    """calamine allocates the whole rectangle, and ends the process if it cannot."""
    column = max({cell[0] for cell in filled}, key=_column_index, default=b"A")
    row = max(map(int, {cell[1] for cell in filled}), default=0)
    if row * (_column_index(column) + 1) > max(_CELLS_ALWAYS_READ, _MOST_EMPTINESS * len(filled)):
        raise ValueError(
            f"{source} has {len(filled):,} filled cells, but they reach column {column.decode()} and row "
            f"{row}. Delete any stray cells outside the table, or save it as CSV"
        )


def _part(xlsx: zipfile.ZipFile, name: str) -> str:
    """The name of a sheet's file in the archive."""
    book = ElementTree.fromstring(xlsx.read(_BOOK))
    sheets = {each.get("name"): each for each in book.iterfind(".//{*}sheet")}
    link = {key.rpartition("}")[2]: value for key, value in sheets[name].items()}["id"]
    links = ElementTree.fromstring(xlsx.read("xl/_rels/workbook.xml.rels"))
    target = {each.get("Id"): each.get("Target", "") for each in links}[link]
    return posixpath.join("/xl", target).lstrip("/")


def _column_index(letters: bytes) -> int:
    return sum(26**place * (letter - ord("@")) for place, letter in enumerate(reversed(letters))) - 1
