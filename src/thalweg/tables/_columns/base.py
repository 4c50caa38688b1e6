"""What every kind of column does, and the kind that does nothing."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from thalweg.tables._cells import is_blank
from thalweg.tables.table import Table

Floats = NDArray[np.float64]

# With fewer rows, an ordinary column is often all distinct by chance.
IDENTIFIER_ROWS = 20
_SPELLINGS_JUDGED = 2000


@dataclass(frozen=True)
class Learning:
    """What a column is told while it learns, and where it says what it did."""

    is_asked: bool = False
    """The user chose the kind, so the column is kept even if it looks useless."""
    day_first: bool | None = None
    notices: list[str] = field(default_factory=list)

    def tell(self, table: Table, name: str, rows_read_as: dict[str, NDArray[np.bool_]]) -> None:
        """Add one notice on the cells that were not read as they stand, if there are any."""
        phrases = []
        for outcome, rows in rows_read_as.items():
            if count := int(rows.sum()):
                first, many = int(rows.argmax()), f"{count:,} cells such as " if count > 1 else ""
                cell = str(table.column(name)[first])[:40]
                phrases.append(f"{many}{cell!r} ({table.line_word} {table.line_of(first)}) as {outcome}")
        if phrases:
            self.notices.append(f"In column {name!r}, read {' and '.join(phrases)}.")


@dataclass(frozen=True)
class Column:
    """How one column was understood. Each kind is a subclass, whose fields a model file stores.

    Parameters
    ----------
    name : str
        The column's name in the training table.
    missing : int or None
        How many training cells were missing; None if some were, but only a sample was counted.

    Examples
    --------
    >>> from thalweg.tables import Schema, as_table
    >>> [column] = Schema.learn(as_table([{"size": 1.5}, {"size": 2}, {"size": None}])).columns
    >>> column.name, column.kind, column.missing, column.description
    ('size', 'number', 1, 'number, 1 missing')
    """

    name: str
    missing: int | None = 0

    kind: ClassVar[str]
    fills: ClassVar[str | None] = "numbers"
    """The part of `Encoded` that the column goes to."""
    onnx_type: ClassVar[type] = np.float64

    @property
    def description(self) -> str:
        """The column in a few words, for people."""
        gaps = "some" if self.missing is None else f"{self.missing:,}"
        return self._summary if self.missing == 0 else f"{self._summary}, {gaps} missing"

    @property
    def encoded_names(self) -> tuple[str, ...]:
        """A name for each array that `encode` gives."""
        return (self.name,)

    @property
    def _summary(self) -> str:
        return self.kind

    @classmethod
    def claims(cls, table: Table, name: str) -> bool:
        """Whether the column looks like this kind."""
        raise NotImplementedError

    @classmethod
    def learn(cls, table: Table, name: str, learning: Learning) -> "Column":
        """Decide how the column is read, now and in every later table, or that it is to be ignored."""
        raise NotImplementedError

    @classmethod
    def telling_rows(cls, table: Table, name: str) -> list[int]:
        """The few rows that a sample of these must have, for `learn` to decide as it would from them all."""
        return []

    def encode(self, table: Table, name: str) -> list[NDArray[Any]]:
        """Read the column that `table` calls `name`. No row's result depends on another row."""
        raise NotImplementedError

    def export(self, cells: Any) -> list[Any]:
        """Do in an ONNX graph what `encode` does, given the input as a value of that graph."""
        return [cells]


@dataclass(frozen=True)
class Ignored(Column):
    """A column that the model does not read. None of its cells is kept."""

    reason: str = "as asked"

    kind = "ignore"
    fills = None

    @property
    def _summary(self) -> str:
        return f"ignored: {self.reason}"

    @classmethod
    def claims(cls, table: Table, name: str) -> bool:
        return table.is_nested(name)

    @classmethod
    def learn(cls, table: Table, name: str, learning: Learning) -> Column:
        return cls(name) if learning.is_asked else cls(name, reason="cells are not single values")


def why_useless(values: Floats) -> str:
    """One value with gaps is not constant: being missing may itself tell something."""
    if not len(values) or np.isnan(values[0]):
        return "empty" if np.isnan(values).all() else ""
    return "constant" if values[0] == values[-1] and (values == values[0]).all() else ""


def extreme_rows(values: Floats, *others: NDArray[np.bool_]) -> list[int]:
    """The rows of the least and greatest value, of the first gap, and of the first under each other mask."""
    present = np.flatnonzero(is_present := np.isfinite(values))
    ends = present[[values[present].argmin(), values[present].argmax()]].tolist() if len(present) else []
    return [*ends, *(int(mask.argmax()) for mask in (~is_present, *others) if mask.any())]


def common_spellings(table: Table, name: str) -> Counter[str]:
    """A text column's filled cells and their rows. Of very many, the commonest and a spread of the rest."""
    counts = table.counts(name)
    spread = list(counts.items())[:: len(counts) // _SPELLINGS_JUDGED + 1]
    judged = dict(counts.most_common(200) + spread)
    return Counter({cell: rows for cell, rows in judged.items() if not is_blank(cell)})
