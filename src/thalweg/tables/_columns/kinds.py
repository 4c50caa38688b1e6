"""The kinds of column, how one is chosen, and their records in a model file."""

import re
from dataclasses import fields
from typing import Any

import msgspec

from thalweg.tables._columns.base import Column, Ignored, Learning
from thalweg.tables._columns.category import Category
from thalweg.tables._columns.date import Date
from thalweg.tables._columns.identifiers import why_only_a_label
from thalweg.tables._columns.number import Number
from thalweg.tables._columns.sparse import Sparse
from thalweg.tables._columns.text import Text
from thalweg.tables.table import Table

# A column is of the first kind that claims it.
KINDS: dict[str, type[Column]] = {each.kind: each for each in (Sparse, Ignored, Number, Date, Text, Category)}


def guess_kind(table: Table, name: str) -> type[Column]:
    return next(kind for kind in KINDS.values() if kind.claims(table, name))


def learn_column(table: Table, name: str, kind: str | None, learning: Learning) -> Column:
    """Understand one column, as this kind or else as it looks."""
    if kind is None and (reason := why_only_a_label(table, name)):
        if reason != "identifier":
            learning.notices.append(f"Ignored column {name!r}, which is a {reason}; set its kind to use it.")
        return Ignored(name, reason=reason)
    chosen = guess_kind(table, name) if kind is None else KINDS[kind]
    if chosen.fills and chosen is not Sparse and table.is_nested(name):
        raise ValueError(f"column {name!r} holds {table.column(name).dtype} cells, which cannot be a {kind}")
    return chosen.learn(table, name, learning)


def to_record(column: Column) -> dict[str, Any]:
    return {"kind": column.kind, **msgspec.json.decode(msgspec.json.encode(column))}


def from_record(record: dict[str, Any], version: int) -> Column:
    try:
        kind = KINDS[record["kind"]]
        if version == 1:
            record = _from_version_1(record)
        elif unknown := record.keys() - {"kind", *(field.name for field in fields(kind))}:
            raise KeyError(*unknown)
        return msgspec.convert(record, kind)
    except (KeyError, TypeError, msgspec.ValidationError) as error:
        raise ValueError(f"the record of column {record.get('name')!r} is not valid: {error}") from error


def _from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """It had one record for all kinds, and some facts only in the description."""
    words = record["description"]
    gaps = re.search(r"(?:([\d,]+)|some) missing$", words)
    return record | {
        "missing": (gaps[1] and int(gaps[1].replace(",", ""))) if gaps else 0,
        "reason": words.removeprefix("ignored: "),
        "is_boolean": "true or false" in words,
        "decimal_marks": "",
    }
