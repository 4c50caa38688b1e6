"""A CSV or TSV file as a table."""

from thalweg.tables._formats.delimited import Delimited
from thalweg.tables._formats.sheet import decimal_mark_in, drop_blank_rows, table_from_sheet
from thalweg.tables.table import Table


def read_csv(content: bytes, source: str) -> Table:
    file = Delimited.of(content, source)
    all_lines = file.lines_of(file.cells)
    rows, lines = drop_blank_rows(file.cells, all_lines)
    if rows.is_empty():
        raise ValueError(f"{source} is empty")
    header, header_line, body, lines = rows.row(0), lines[0], rows.slice(1), lines[1:]
    table = table_from_sheet(header, header_line, body, lines, source, decimal_mark_in(body))
    width = max(position for position, name in enumerate(header, 1) if name and name.strip())
    file.refuse_short_rows(width, body, lines, all_lines)
    return table
