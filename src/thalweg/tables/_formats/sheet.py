"""From a grid as people lay it out to a table: blank rows go; titles, totals and a lost header are named."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables._cells import parse_amount, proven_marks, tidy
from thalweg.tables._columns.number import read_numbers
from thalweg.tables.table import Table

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal|average|mean):?", re.IGNORECASE)
_SAMPLE_CELLS = 2000


def drop_blank_rows(grid: pl.DataFrame, lines: NDArray[np.int64]) -> tuple[pl.DataFrame, NDArray[np.int64]]:
    """The rows that hold anything but spaces, and their lines."""
    if any(series.dtype != pl.String and not series.has_nulls() for series in grid):
        return grid, lines
    blank = np.ones(grid.height, dtype=bool)
    for series in grid.iter_columns():
        # A comparison is much cheaper than stripping, and the first column usually settles every row.
        maybe_blank = (series < "!").fill_null(True) if series.dtype == pl.String else series.is_null()
        blank &= maybe_blank.to_numpy()
        rows = np.flatnonzero(blank)
        blank[rows] = _is_blank(series.gather(rows)).to_numpy()
        if not blank.any():
            return grid, lines
    return grid.filter(~blank), lines[~blank]


def table_from_sheet(
    header: Sequence[str | None],
    header_line: int,
    body: pl.DataFrame,
    lines: NDArray[np.int64],
    source: str,
    decimal_mark: str | None,
) -> Table:
    """Name the columns of `body`, and refuse a layout that is not one header above rows of data."""
    columns: list[tuple[str, pl.Series]] = []
    for position, (cell, series) in enumerate(zip(header, body.iter_columns(), strict=True)):
        name = tidy(cell or "")
        if not name:
            filled = series.is_not_null() if series.null_count() == len(series) else ~_is_blank(series)
            if not filled.any():
                continue
            if position > 0:
                row = int(filled.to_numpy().argmax())
                raise ValueError(
                    f"{source}, line {header_line} has no name for column {position + 1}, but line "
                    f"{lines[row]} has {str(series[row])!r} there. Delete any title or notes above the "
                    "column names, name every column, and put cells that hold the separator in quotes"
                )
            # pandas and R write row numbers under no name.
            name = "Unnamed: 0"
        columns.append((name, series))
    names, cells = tuple(name for name, _ in columns), [series for _, series in columns]
    table = Table(names, cells, lines, source, "line", decimal_mark=decimal_mark)
    _refuse_data_as_header(table, header_line)
    _refuse_totals(table)
    return table


def sample_rows(columns: int) -> int:
    """How many rows `decimal_mark_in` looks at."""
    return max(20, _SAMPLE_CELLS // max(1, columns))


def decimal_mark_in(body: pl.DataFrame) -> str | None:
    """The decimal mark that the text in the first rows proves, if any."""
    sample = body.head(sample_rows(body.width)).select(pl.selectors.string())
    cells = {cell for row in sample.iter_rows() for cell in row if cell}
    marks = proven_marks(parse_amount(cell) for cell in cells if not cell.isalnum())
    return marks if len(marks) == 1 else None


def _is_blank(series: pl.Series) -> pl.Series:
    if series.dtype != pl.String:
        return series.is_null()
    return (series.str.strip_chars() == "").fill_null(True)


def _refuse_data_as_header(table: Table, header_line: int) -> None:
    amounts = {name: amount for name in table.names if (amount := parse_amount(name)) and not amount.unit}
    numbers = [min(amount.readings.values()) for amount in amounts.values()]
    words = [name for name in table.names if name not in amounts]
    # Years, wavelengths or 0, 1, 2 do name columns, but then they rise.
    if not numbers or (not words and len(numbers) > 1 and numbers == sorted(numbers)):
        return
    if all((table.column(word).cast(pl.String).str.strip_chars() == word).any() for word in words):
        raise ValueError(
            f"{table.source}, line {header_line} looks like data ({next(iter(amounts))!r}); "
            "add a first line with the column names"
        )


def _refuse_totals(table: Table) -> None:
    if len(table) < 3:
        return
    problem = "looks like the start of a row of totals; delete that row"
    last_cells = {name: table.column(name)[-1] for name in table.names}
    for name, cell in last_cells.items():
        is_label = isinstance(cell, str) and _TOTAL.fullmatch(cell.strip())
        # Totals leave text columns empty or add a column up; a category that is called Total does neither.
        is_only_here = is_label and (table.column(name) == cell).sum() == 1
        if is_only_here and (None in last_cells.values() or _count_sums(table)):
            raise table.cell_error(name, len(table) - 1, problem)
    if last_cells[table.names[0]] is None and _count_sums(table) > 1:
        raise table.cell_error(table.names[0], len(table) - 1, problem)


def _count_sums(table: Table) -> int:
    """How many columns end in the sum of their other cells."""
    count = 0
    for name in table.names:
        if parse_amount(str(table.column(name)[-1])) is None:
            continue
        try:
            values = read_numbers(table, name)
        except ValueError:
            continue
        others = np.nan_to_num(values[:-1])
        if np.count_nonzero(others) > 1 and np.isclose(others.sum(), values[-1], rtol=1e-3, atol=0):
            count += 1
    return count
