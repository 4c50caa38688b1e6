"""How one column was understood."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg.tables.cells import level_key, loose_key, means_missing
from thalweg.tables.dates import DATE_PARTS
from thalweg.tables.distinct import Distinct

KINDS = ("number", "category", "date", "ignore")
UNSEEN = 0


@dataclass(frozen=True)
class Column:
    """A column's name, its kind, a description for people, and what its kind needs for encoding."""

    name: str
    kind: str
    description: str
    # Numbers: what may be written beside each.
    unit: str = ""
    # Categories: the level of code 1, 2, ...; the empty text is the level of missing cells.
    levels: tuple[str, ...] = ()
    # Dates: the keys of DATE_PARTS in use, and how training data wrote 01/02/2024.
    parts: tuple[str, ...] = ()
    day_first: bool | None = None

    def __post_init__(self) -> None:
        texts = (self.name, self.kind, self.description, self.unit, *self.levels, *self.parts)
        is_valid = (
            all(isinstance(text, str) for text in texts)
            and isinstance(self.levels, tuple)
            and isinstance(self.day_first, bool | None)
            and self.kind in KINDS
            and len(set(self.levels)) == len(self.levels)
            and set(self.parts) <= DATE_PARTS.keys()
            and bool(self.parts) == (self.kind == "date")
        )
        if not is_valid:
            raise ValueError(f"the record of column {self.name!r}, of kind {self.kind!r}, is not valid")

    @property
    def number_names(self) -> tuple[str, ...]:
        """The names of the numbers that this column becomes."""
        if self.kind == "number":
            return (self.name,)
        return tuple(f"{self.name} ({part})" for part in self.parts)

    def encode_levels(self, distinct: Distinct, out: NDArray[np.int32] | None = None) -> NDArray[np.int32]:
        """The code of each row."""
        codes = [self._code(level_key(cell)) for cell in distinct.cells]
        # No position is out of range, but checking for one would cost a copy.
        return np.array(codes, dtype=np.int32).take(distinct.positions, out=out, mode="clip")

    def to_json(self) -> dict[str, Any]:
        """This record in JSON's types."""
        record = {field.name: getattr(self, field.name) for field in fields(self)}
        return record | {"levels": list(self.levels), "parts": list(self.parts)}

    @classmethod
    def from_json(cls, record: object) -> "Column":
        """The inverse of `to_json`."""
        expected = [field.name for field in fields(cls)]
        if not isinstance(record, dict) or set(record) != set(expected):
            raise ValueError(f"a column's record must have exactly the keys {', '.join(expected)}")
        if not (isinstance(record["levels"], list) and isinstance(record["parts"], list)):
            raise ValueError(f"the levels and parts of column {record['name']!r} must be lists")
        values: dict[str, Any] = record | {key: tuple(record[key]) for key in ("levels", "parts")}
        return cls(**values)

    def _code(self, level: str) -> int:
        if level in self._codes:
            return self._codes[level]
        return self._missing_code if means_missing(level) else self._loose_codes.get(loose_key(level), UNSEEN)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels, start=1)}

    @cached_property
    def _loose_codes(self) -> dict[str, int]:
        """For a level retyped since training. If it could be several, it stays unseen."""
        codes: dict[str, int] = {}
        for level, code in self._codes.items():
            key = loose_key(level)
            codes[key] = UNSEEN if key in codes else code
        return codes

    @cached_property
    def _missing_code(self) -> int:
        """For a spelling of missing that training lacked: one file has NA where another has nothing."""
        spellings = (code for level, code in self._codes.items() if means_missing(level))
        return self._codes.get("") or next(spellings, UNSEEN)
