"""The first sheet of a workbook as a table."""

import io
import logging
import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from xml.etree import ElementTree

import fastexcel
import numpy as np
import polars as pl

from thalweg.tables._cells import means_missing
from thalweg.tables._formats.sheet import decimal_mark_in, drop_blank_rows, table_from_sheet
from thalweg.tables._limits import check_unpacked
from thalweg.tables.table import Table

# Otherwise every empty column of a sheet prints a notice about its type.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())

_BOOK = "xl/workbook.xml"
_REFERENCE = re.compile(r"([A-Z]+)(\d+)")
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)\d+"[^>/]*>')
_CELLS_ALWAYS_READ, _MOST_EMPTINESS = 2**24, 50

_Errors = dict[int, dict[int, str]]
"""The text of error cells by column and then by row, both counted from 0."""


def read_workbook(content: bytes, source: str) -> Table:
    try:
        errors, workbook = _error_cells(_checked_markup(content, source)), fastexcel.read_excel(content)
        if len(workbook.sheet_names) > 1:
            source += f" (first sheet, {workbook.sheet_names[0]!r})"
        # Names and cells are read apart, because numbers read as text lose digits.
        text = _cells(workbook.load_sheet(0, header_row=None, skip_rows=0, dtypes="string"), errors, 0)
        text, lines = drop_blank_rows(text, np.arange(1, text.height + 1))
        if text.height < 2:
            raise ValueError(f"{source} has no rows of data on its first sheet")
        header_line = int(lines[0])
        body = workbook.load_sheet(0, header_row=None, skip_rows=header_line, schema_sample_rows=None)
        cells = _cells(body, errors, header_line)[lines[1:] - header_line - 1]
    except (fastexcel.FastExcelError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        raise ValueError(f"{source} cannot be read as a workbook: {error}") from error
    return table_from_sheet(text.row(0), header_line, cells, lines[1:], source, decimal_mark_in(cells))


def _cells(sheet: fastexcel.ExcelSheet, errors: _Errors, skipped: int) -> pl.DataFrame:
    """A column with an error cell becomes text, as it would in CSV, and is then judged in the same way."""
    frame = sheet.to_polars()
    for column in sheet.selected_columns:
        found = {row - skipped: text for row, text in errors[column.absolute_index].items() if row >= skipped}
        if found:
            written = frame[column.name].cast(pl.String).scatter(list(found), list(found.values()))
            frame = frame.with_columns(written)
    return frame


def _checked_markup(content: bytes, source: str) -> bytes:
    """The XML of the first sheet of an .xlsx file, and nothing for other formats."""
    if not zipfile.is_zipfile(stream := io.BytesIO(content)):
        return b""
    with zipfile.ZipFile(stream) as archive:
        check_unpacked(sum(part.file_size for part in archive.infolist()), len(content), source)
        sheet = archive.read(_first_sheet(archive)) if _BOOK in archive.namelist() else b""
    _refuse_stray_cells(sheet, source)
    return sheet


def _refuse_stray_cells(sheet: bytes, source: str) -> None:
    """fastexcel allocates the whole rectangle, and ends the process if it cannot."""
    filled = _FILLED_CELL.findall(sheet)
    last = _FILLED_CELL.match(sheet, sheet.rfind(b"<c ", 0, sheet.rfind(b"</c>")))
    if not last:
        return
    column = max((letters.decode() for letters in set(filled)), key=_column_index)
    row = int(_REFERENCE.findall(last[0].decode())[0][1])
    if row * (_column_index(column) + 1) > max(_CELLS_ALWAYS_READ, _MOST_EMPTINESS * len(filled)):
        raise ValueError(
            f"{source} has {len(filled):,} filled cells, but they reach column {column} and row {row}. "
            "Delete any stray cells outside the table, or save it as CSV"
        )


def _error_cells(sheet: bytes) -> _Errors:
    """fastexcel reads them as empty, and needs pyarrow to say where they were."""
    errors: _Errors = defaultdict(dict)
    if b't="e"' in sheet:
        for cell in ElementTree.fromstring(sheet).iterfind(".//{*}c[@t='e']"):
            text, place = cell.findtext("{*}v") or "", _REFERENCE.fullmatch(cell.get("r", ""))
            if place and not means_missing(text):
                errors[_column_index(place[1])][int(place[2]) - 1] = text
    return errors


def _first_sheet(archive: zipfile.ZipFile) -> str:
    sheet = ElementTree.fromstring(archive.read(_BOOK)).findall(".//{*}sheet")[0]
    link = {name.rpartition("}")[2]: value for name, value in sheet.items()}["id"]
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {each.get("Id"): each.get("Target", "") for each in links}[link]
    return posixpath.join("/xl", target).lstrip("/")


def _column_index(letters: Sequence[str]) -> int:
    return sum(26**place * (ord(letter) - ord("@")) for place, letter in enumerate(reversed(letters))) - 1
