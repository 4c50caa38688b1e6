"""Which rows each member trains on, and which it is judged on."""

import dataclasses
import math
from typing import Literal, NamedTuple

import numpy as np

from thalweg._base.checks import Array
from thalweg._training import splits

_FOLDS, _MOST_FOLDS_USED, _MOST_FOLDS = 5, 10, 20
_ROWS_TO_VALIDATE = 5000
_MOST_HELD_VALUES = 2**23  # Held-out outputs are kept, and there may be thousands a row.
_LATER_SHARES = (0.2, 0.4, 0.6)
"""The share of the rows that lies after the end of each fold's training rows."""
_GROUPS_HELD_IN_TIME = 0.4
_STREAMED_SHARE = 0.1

Basis = Literal["rows", "copies", "groups", "time", "validation"]


class Fold(NamedTuple):
    training: Array
    held: Array


class Ties(NamedTuple):
    """What ties each row to others."""

    units: Array
    """From 0 to 1, and as if at random. Rows with the same value stay on the same side."""
    times: Array | None = None
    """Minus infinity where it is missing, so that those rows always train."""


def scatter(keys: Array, seed: int) -> Array:
    """Whole numbers as units: equal ones alike, and others as if at random. The mixer is SplitMix64's."""
    mixed = keys.astype(np.uint64) + np.uint64(seed * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray((mixed >> np.uint64(11)) / 2**53)


@dataclasses.dataclass(frozen=True)
class Cut:
    """A fold as a rule, which can also place rows that are streamed."""

    unit_share: float = 1.0
    """Rows with units below this are held out."""
    start: float | None = None
    end: float = np.inf
    """If there is a `start`, only rows in this span of time are held out, and only earlier ones train."""

    def trains(self, ties: Ties) -> Array:
        if self.start is None:
            return np.asarray(ties.units >= self.unit_share)
        assert ties.times is not None
        return np.asarray(
            (ties.times < self.start) & ((ties.units >= self.unit_share) | (self.unit_share == 1))
        )

    def fold(self, ties: Ties) -> Fold:
        held = ties.units < self.unit_share
        if self.start is not None and ties.times is not None:
            held &= (ties.times >= self.start) & (ties.times < self.end)
        return Fold(np.flatnonzero(self.trains(ties)), np.flatnonzero(held))


@dataclasses.dataclass(frozen=True, eq=False)
class Split:
    basis: Basis
    folds: list[Fold]
    ties: Ties
    cuts: tuple[Cut, ...] = ()
    """The rule of each fold, where it has one."""

    def halves(self, fold: Fold) -> Array:
        """Which held-out rows are in the second half. What one half chooses is scored on the other."""
        if self.basis == "time":
            assert self.ties.times is not None
            return np.asarray(
                self.ties.times[fold.held].argsort(kind="stable").argsort() >= len(fold.held) / 2
            )
        ranks = np.unique(self.ties.units[fold.held], return_inverse=True)[1]
        return np.asarray(ranks % 2 == 1)

    def independent_share(self, rows: Array) -> float:
        """About how much evidence each of these rows is worth, given those that it is tied to."""
        if self.basis == "time":
            return float(len(rows) ** -0.5)  # Neighbours in time err alike.
        return len(np.unique(self.ties.units[rows])) / len(rows)

    def within(self, outputs: int, is_fair: Array) -> "Split":
        """Holding out fair rows where there are any, and no more than their outputs can be kept for."""
        most, folds = max(1, _MOST_HELD_VALUES // outputs // min(len(self.folds), _FOLDS)), []
        for training, held in self.folds:
            held = held[is_fair[held]] if is_fair[held].any() else held
            folds.append(Fold(training, held[:: math.ceil(len(held) / most)]))
        return dataclasses.replace(self, folds=folds)


def in_folds(
    basis: Basis, units: Array, strata: Array, evidence: int, rounds: int, rng: np.random.Generator
) -> Split:
    """Units dealt into folds, with the strata spread evenly. `rounds` is how many folds are asked for."""
    _, first, unit_of_row = np.unique(units, return_index=True, return_inverse=True)
    count = min(
        len(first),
        max(_FOLDS, min(rounds, _MOST_FOLDS_USED), min(evidence // _ROWS_TO_VALIDATE, _MOST_FOLDS)),
    )
    fold_of_row = splits.folds(len(first), count, rng, strata[first])[unit_of_row]
    held_by_fold = (fold_of_row == fold for fold in range(min(count, _MOST_FOLDS_USED)))
    return Split(
        basis, [Fold(np.flatnonzero(~held), np.flatnonzero(held)) for held in held_by_fold], Ties(units)
    )


def in_one_fold(basis: Basis, units: Array, most_share: float) -> Split:
    """For streamed rows, of which these are a sample."""
    distinct = np.unique(units)
    share = min(most_share, _STREAMED_SHARE if len(units) >= _ROWS_TO_VALIDATE else 1 / _FOLDS)
    share = float(np.clip(share, distinct[1], distinct[-1]))  # Each side has a unit.
    return Split(basis, [Cut(share).fold(Ties(units))], Ties(units), (Cut(share),))


def in_time(ties: Ties, *, by_group: bool, count: int) -> Split | None:
    """Folds that each train on earlier rows than they hold out, the latest first. None if there are none."""
    assert ties.times is not None
    known = ties.times[np.isfinite(ties.times)]
    distinct, cuts, end = np.unique(known), [], np.inf
    for share in _LATER_SHARES[:count] if len(distinct) > 1 else ():
        start = max(float(np.quantile(known, 1 - share, method="higher")), distinct[1])
        cut = Cut(_GROUPS_HELD_IN_TIME if by_group else 1.0, start, end)
        if all(map(len, cut.fold(ties))):
            cuts.append(cut)
            end = start
    return Split("time", [cut.fold(ties) for cut in cuts], ties, tuple(cuts)) if cuts else None


def on_validation(training_rows: int, units: Array) -> Split:
    """The validation rows follow the training rows."""
    return Split("validation", [Fold(*np.split(np.arange(len(units)), [training_rows]))], Ties(units))
