"""Columns of categories."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg.tables._cells import BOOLEANS, level_key, loose_key, means_missing, parse_amount
from thalweg.tables._columns.base import IDENTIFIER_ROWS, Column, Ignored, Learning
from thalweg.tables.table import Table

UNSEEN = 0
_DISTINCT_SHARE = 0.98
_MOST_LEVELS_ALL_KEPT = 12
_MANY_SPELLINGS = 10_000
_MISSING_SPELLINGS = ("", "NA", "N/A", "<NA>", "nan", "NaN", "None", "null", "NULL")


@dataclass(frozen=True)
class Category(Column):
    """Words or codes, each of which becomes a whole number."""

    levels: tuple[str, ...] = ()
    """The level of code 1, 2, ...; the empty text is the level of missing cells."""
    rare_levels: int = 0
    """How many more levels training had, each in one row. They count as unseen."""

    kind = "category"
    fills = "codes"
    onnx_type = object

    def __post_init__(self) -> None:
        if len(set(self.levels)) < len(self.levels):
            raise ValueError("a level is listed twice")

    @property
    def _summary(self) -> str:
        count = len(self.levels) - ("" in self.levels) + self.rare_levels
        return f"category, {count:,} level{'' if count == 1 else 's'}"

    @classmethod
    def claims(cls, table: Table, name: str) -> bool:
        return True

    @classmethod
    def learn(cls, table: Table, name: str, learning: Learning) -> Column:
        spellings = table.counts(name)
        # Tidying a million distinct cells would take seconds, and would hardly merge any.
        are_distinct = len(spellings) > max(_MANY_SPELLINGS, _DISTINCT_SHARE * spellings.total())
        if are_distinct and not learning.is_asked:
            return Ignored(name, reason="identifier")
        counts: Counter[str] = Counter()
        for cell, rows in spellings.items():
            counts[level_key(cell)] += rows
        missing = counts[""]
        level_count, present = len(counts) - bool(missing), counts.total() - missing
        if not learning.is_asked:
            if len(counts) == 1:
                return Ignored(name, reason="empty" if missing else "constant")
            if present >= IDENTIFIER_ROWS and level_count > _DISTINCT_SHARE * present:
                return Ignored(name, reason="identifier")
        levels = sorted(counts, key=lambda level: (-counts[level], level))
        if len(levels) <= _MOST_LEVELS_ALL_KEPT:
            return cls(name, missing, tuple(levels))
        # Among many levels, those seen once teach the model what to make of unseen ones.
        common = tuple(level for level in levels if counts[level] > 1)
        return cls(name, missing, common, level_count - len(common) + ("" in common))

    def encode(self, table: Table, name: str) -> list[NDArray[Any]]:
        cells, positions = table.distinct(name)
        return [self.codes_of(cells).take(positions)]

    def export(self, cells: Any) -> list[Any]:
        """A graph cannot tidy text, so it is given the ways in which programs print the levels."""
        spellings = [*self.levels, *_MISSING_SPELLINGS]
        spellings += [f"{level}.0" for level in self.levels if level.removeprefix("-").isdecimal()]
        spellings += [respell(word) for word in BOOLEANS for respell in (str.title, str.upper)]
        codes = dict(zip(spellings, self.codes_of(spellings).tolist(), strict=True))
        return [cells.encode_strings(codes, UNSEEN)]

    def codes_of(self, cells: Iterable[Any]) -> NDArray[np.int32]:
        return np.array([self._code(level_key(cell)) for cell in cells], dtype=np.int32)

    def _code(self, level: str) -> int:
        if level in self._codes:
            return self._codes[level]
        if means_missing(level):
            return self._missing_code
        matches = (self._loose_codes[key] for key in _loose_keys(level) if key in self._loose_codes)
        return next(matches, UNSEEN)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels, start=1)}

    @cached_property
    def _loose_codes(self) -> dict[str, int]:
        """For a level retyped since training. If it could be several, it stays unseen."""
        codes: dict[str, int] = {}
        for level, code in self._codes.items():
            for key in set(_loose_keys(level)):
                codes[key] = UNSEEN if key in codes else code
        return codes

    @cached_property
    def _missing_code(self) -> int:
        """For a spelling of missing that training lacked: one file has NA where another has nothing."""
        spellings = (code for level, code in self._codes.items() if means_missing(level))
        return self._codes.get("") or next(spellings, UNSEEN)


def _loose_keys(level: str) -> list[str]:
    """The text as retyped, and the number as stored: without leading zeros, or in single precision."""
    amount = parse_amount(level) if level[-1:].isdigit() else None
    value = next(iter(amount.readings.values())) if amount else np.inf
    if not amount or amount.unit or amount.is_bound or abs(value) >= 2**53:
        return [loose_key(level)]
    return [loose_key(level), str(np.float32(value) if value % 1 else int(value))]
