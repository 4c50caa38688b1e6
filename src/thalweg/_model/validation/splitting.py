"""Choosing how rows are held out, from the user's settings and from what the rows show."""

import dataclasses
import hashlib
from typing import Any, NamedTuple

import numpy as np

from thalweg._base.checks import Array
from thalweg._model.dataset import Dataset
from thalweg._model.encoding.inputs import Inputs, TableInputs
from thalweg._model.members.recipe import least_folds
from thalweg._model.validation import folds, structure
from thalweg._model.validation.folds import Basis, Split, Ties
from thalweg._settings import Settings
from thalweg.tables._cells import level_key
from thalweg.tables._columns.identifiers import is_named_as_group
from thalweg.tables.schema import Encoded
from thalweg.tables.table import Table


@dataclasses.dataclass(frozen=True, eq=False)
class Structure:
    """How the rows depend on each other. It can find the ties of any row, also of one that is streamed."""

    inputs: Inputs
    seed: int
    time_name: str | None = None
    group_name: str | None = None
    has_groups: bool = False
    """They are in the column `group_name`, or were given beside the rows."""
    expects_new_groups: bool = False
    has_copies: bool = False

    @property
    def time_number(self) -> int | None:
        """Which of the encoded numbers is the time."""
        if self.time_name is None or not isinstance(self.inputs, TableInputs):
            return None
        return structure.time_numbers(self.inputs.schema)[self.time_name]

    @property
    def group_category(self) -> int | None:
        """Which of the encoded categories is the group, if the networks read it."""
        names = self.inputs.schema.category_names if isinstance(self.inputs, TableInputs) else []
        return names.index(self.group_name) if self.group_name in names else None

    def ties(self, basis: Basis, dataset: Dataset, encoded: Encoded, keys: Array) -> Ties:
        """`keys` is a random number from 0 to 1 for each row."""
        times = None
        if basis == "time":
            times = np.nan_to_num(encoded.numbers[:, self.time_number], nan=-np.inf, neginf=-np.inf)
        if basis in ("groups", "time") and self.has_groups:
            groups: Any = dataset.groups
            if self.group_name is not None and isinstance(dataset.inputs, Table):
                groups = dataset.inputs.column(self.group_name).to_list()
            return Ties(folds.scatter(_stable_keys(groups), self.seed), times)
        if self.has_copies and isinstance(self.inputs, TableInputs):
            return Ties(folds.scatter(self.inputs.fingerprints(encoded), self.seed), times)
        return Ties(keys, times)


def _stable_keys(groups: Any) -> Array:
    """A whole number for each group, the same in every process and however a file stores it."""
    cells = groups.tolist() if isinstance(groups, np.ndarray) else groups
    cells = [cell if cell == cell else None for cell in cells]
    digests = {cell: hashlib.blake2b(level_key(cell).encode(), digest_size=8).digest() for cell in set(cells)}
    return np.frombuffer(b"".join(map(digests.__getitem__, cells)), "<u8")


class Clues(NamedTuple):
    """What a split is chosen from."""

    dataset: Dataset
    encoded: Encoded
    target: Array
    signal: Array
    strata: Array
    evidence: int
    """What the rows are worth, where a class is rare."""
    keys: Array
    held_share: float | None
    """If the rows are a sample of streamed ones, the largest share of all rows that it can hold out."""


def find_structure(inputs: Inputs, clues: Clues, settings: Settings, seed: int) -> Structure:
    has_given_groups = clues.dataset.groups is not None or settings.group_column is not None
    if settings.split == "random" and (has_given_groups or settings.time_column is not None):
        raise ValueError('split="random" ignores time and groups, so it cannot go with a time or groups.')
    if clues.dataset.groups is not None and settings.group_column is not None:
        raise ValueError("Give groups or group_column, but not both.")
    found = Structure(inputs, seed, has_groups=has_given_groups, expects_new_groups=has_given_groups)
    table = clues.dataset.inputs
    if not (isinstance(inputs, TableInputs) and isinstance(table, Table)):
        if settings.time_column is not None or settings.group_column is not None:
            raise ValueError("A column of times or groups needs a table, but the data is images.")
        return found
    if settings.split == "random":
        return found
    copies = structure.has_copies(inputs, clues.encoded, clues.target, np.random.default_rng([seed, 7]))
    group = None if settings.group_column is None else table.find(str(settings.group_column))
    found = dataclasses.replace(found, has_copies=copies, group_name=group)
    if settings.time_column is not None:
        time = table.find(str(settings.time_column))
        if time not in structure.time_numbers(inputs.schema):
            raise ValueError(f"The time column {time!r} must hold dates or numbers, and not all the same.")
        return dataclasses.replace(found, time_name=time)
    if has_given_groups:
        return found
    if (time_name := structure.find_time(inputs.schema, clues.encoded)) is not None:
        return dataclasses.replace(found, time_name=time_name)
    if (category := structure.find_group(inputs, clues.encoded, clues.signal)) is None:
        return found
    name = inputs.schema.category_names[category]
    is_new = is_named_as_group(name) or structure.stands_in_runs(clues.encoded.codes[:, category])
    return dataclasses.replace(found, group_name=name, has_groups=True, expects_new_groups=is_new)


def choose_splits(found: Structure, clues: Clues, settings: Settings, classifies: bool) -> list[Split]:
    """One split or, if the networks read a column of groups, one for known groups and one for new ones."""

    def ties(basis: Basis) -> Ties:
        return found.ties(basis, clues.dataset, clues.encoded, clues.keys)

    def dealt(basis: Basis) -> Split:
        units = ties(basis).units
        if units.min() == units.max():
            raise ValueError("There is only one group, and at least two are needed: one is held out.")
        if clues.held_share is not None:
            return folds.in_one_fold(basis, units, clues.held_share if basis == "rows" else 1)
        rng = np.random.default_rng([found.seed, 1])
        return folds.in_folds(
            basis, units, clues.strata, clues.evidence, least_folds(settings, clues.evidence), rng
        )

    if found.time_name is not None:
        count = 3 if clues.held_share is None else 1  # Streamed records mark one fold.
        split = folds.in_time(ties("time"), by_group=found.has_groups, count=count)
        if settings.time_column is not None and split is None:
            raise ValueError(f"The column {found.time_name!r} leaves no later rows to hold out.")
        # Rows sorted by their class can be in the order of a date by accident.
        if split and (
            settings.time_column is not None or not classifies or _has_varied_sides(split, clues.target)
        ):
            return [split]
    ordinary: Basis = "copies" if found.has_copies else "rows"
    if not found.has_groups:
        return [dealt(ordinary)]
    return [dealt("groups")] if found.group_category is None else [dealt(ordinary), dealt("groups")]


def _has_varied_sides(split: Split, target: Array) -> bool:
    training, held = (set(np.unique(target[side]).tolist()) for side in split.folds[0])
    return len(training & held) > 1


def describe(found: Structure, basis: Basis) -> str:
    """How rows were held out, and so what a score on them means."""
    groups = "groups" if found.group_name is None else f"values of {found.group_name!r}"
    if basis == "time":
        unseen = f", and of {groups} that it lacked" if found.has_groups else ""
        return (
            f"Held-out rows are later by {found.time_name!r} than those trained on{unseen}, "
            "so the score is a forecast's. The final networks train on all rows."
        )
    return {
        "validation": "The score is on the validation rows.",
        "groups": f"Whole groups are held out, so the score is for new {groups}.",
        "copies": "Copies of a row are held out together, so the score is for rows unlike any in training.",
        "rows": "Rows are held out at random, so the score is for new rows drawn like these.",
    }[basis]
