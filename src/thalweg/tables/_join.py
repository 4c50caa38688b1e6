"""Tables with the same columns as one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from thalweg.tables._frames import as_floats, as_mixed, is_mixed, is_text
from thalweg.tables.table import LINES_A_FILE, Table, quoted

_MOST_NOTICES = 10


def numbered(table: Table, number: int) -> Table:
    """The table, such that its rows still name their file among those of others."""
    origins = {number: (table.source, table.line_word)}
    return replace(table, lines=table.lines + number * LINES_A_FILE, origins=origins)


def join(tables: Sequence[Table]) -> Table:
    first = tables[0]
    if len(tables) == 1:
        return first
    marked = next((table for table in tables if table.decimal_mark), first)
    for table in tables:
        require_alike(marked, table)
    notices = list(dict.fromkeys(notice for table in tables for notice in table.notices))
    if len(notices) > _MOST_NOTICES:
        notices[_MOST_NOTICES:] = ["There are more notices like these."]
    return replace(
        first,
        cells=[_join_column(tables, name) for name in first.names],
        lines=np.concatenate([table.lines for table in tables]),
        decimal_mark=marked.decimal_mark,
        notices=tuple(notices),
        origins={number: source for table in tables for number, source in table.origins.items()},
    )


def require_alike(first: Table, other: Table) -> None:
    fault = f"The columns of {first.title} and {other.title} disagree"
    for one, another in [(first, other), (other, first)]:
        if extra := [name for name in one.names if name not in another.positions]:
            raise ValueError(f"{fault}: only {one.title} has {quoted(extra)}.")
    if {first.decimal_mark, other.decimal_mark} == {".", ","}:
        raise ValueError(f"{fault}: one has decimal points and the other decimal commas.")


def _join_column(tables: Sequence[Table], name: str) -> pl.Series:
    parts = [table.stored(name) for table in tables]
    if len({part.dtype for part in parts}) == 1:
        return pl.concat(parts)
    filled = [part for part in parts if part.null_count() < len(part)]
    if any(map(is_mixed, parts)) or (any(map(is_text, filled)) and any(p.dtype.is_numeric() for p in filled)):
        return pl.concat(map(_as_mixed, parts))
    parts = [part if part.null_count() < len(part) else pl.Series([None] * len(part)) for part in parts]
    try:
        return pl.concat([part.to_frame("cells") for part in parts], how="vertical_relaxed").to_series()
    except pl.exceptions.PolarsError:
        other = next(table for table in tables if table.stored(name).dtype != filled[0].dtype)
        kinds = f"{filled[0].dtype} and {other.stored(name).dtype}"
        raise ValueError(
            f"The columns of {tables[0].title} and {other.title} disagree: {name!r} holds {kinds} cells."
        ) from None


def _as_mixed(part: pl.Series) -> pl.Series:
    numbers = as_floats(part) if part.dtype.is_numeric() else np.full(len(part), np.nan)
    return (part if is_mixed(part) else as_mixed(part.cast(pl.String), pl.Series(numbers))).alias("")
