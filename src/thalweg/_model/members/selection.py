"""Cheap trials that decide which designs earn their folds, how long they train, and how the time enters."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from thalweg._base.checks import Array
from thalweg._model.encoding.inputs import TableInputs
from thalweg._model.members.blend import fit_blend
from thalweg._model.members.candidates import Candidates, Order
from thalweg._model.members.design import Design, TimeView
from thalweg._model.members.member import SEASON
from thalweg._model.members.recipe import Recipe
from thalweg._model.members.scheduler import Scheduler

_TRIAL_SHARE = 0.2  # Of the time and the progress that are left.
_MOST_TIME_FOR_LENGTHS = 0.3
_LATE = 0.7  # A best epoch beyond this share of the schedule asks for a longer one.
_LONGER = 3
_FOLDS = 5  # A third design joins a given number of members only once each has so many.
_GAIN_TO_GO_ON, _LEAST_LOG_LIKELIHOOD = 0.015, 4.0
_WITHIN_REACH = 1.1  # A longer schedule will not save a design whose loss is further behind.
_LEAST_SHARE = 0.12
_SCHEDULE_OVER_BEST = 1.3
_LEAST_EPOCHS = 4
_GAIN_OF_TIME, _OVERWHELMING_GAIN = 0.03, 0.75
_DAYS_A_YEAR = 365


class Selection:
    """Trains the members of one split, in `share` of the time that is left."""

    def __init__(self, candidates: Candidates, recipe: Recipe, scheduler: Scheduler, share: float) -> None:
        self._candidates, self._recipe, self._scheduler, self._share = candidates, recipe, scheduler, share
        folds = candidates.split.folds
        self._refits = candidates.split.basis == "time"
        rounds = min(len(folds), recipe.rounds)
        needed = recipe.trial_rows * candidates.problem.size.rows / candidates.problem.size.evidence
        enough = int(np.searchsorted(np.cumsum([len(fold.held) for fold in folds]), needed)) + 1
        self._trial_folds = range(len(folds) if self._refits else min(rounds, enough))

    def run(self) -> None:
        designs = self._distinct(self._recipe.designs)
        if self._candidates.problem.structure.time_name is not None:
            designs = self._with_time(designs)
        if (members := self._recipe.members) is not None:
            designs = designs[: max(min(members, 2), members // _FOLDS)]
            if self._refits:
                self._try(designs)
            turns = ((turn, design) for turn in itertools.count() for design in designs)
            self._finish(designs, list(itertools.islice(turns, members)))
            return
        if self._recipe.trial_rows or self._refits:
            designs = self._best(self._lengthened(self._try(designs)), self._recipe.most_designs)
        self._finish(designs, [(turn, design) for turn in range(self._recipe.rounds) for design in designs])

    def _distinct(self, designs: Iterable[Design]) -> list[Design]:
        """Where the table has no target statistics, designs that differ only by those are the same."""
        if self._candidates.supervised.statistics_width:
            return list(designs)
        plain = {
            design.name: dataclasses.replace(design, statistics=False, most_levels=None) for design in designs
        }
        return list(plain.values())

    def _try(self, designs: Sequence[Design]) -> list[Design]:
        """Train the designs on the trial folds. Returns those that there was time for."""
        untried = [design for design in designs if not self._candidates.of(design)]
        orders = [
            Order(design, fold) for fold in self._trial_folds for design in untried if not design.is_line
        ]
        # One penalty is chosen for all of a line's folds.
        every_fold = range(min(len(self._candidates.split.folds), self._recipe.rounds))
        orders += [Order(design, fold) for design in untried if design.is_line for fold in every_fold]
        self._candidates.train(orders, self._scheduler, _TRIAL_SHARE * self._share)
        return self._candidates.judged(designs)

    def _with_time(self, designs: Sequence[Design]) -> list[Design]:
        """The designs, with the view of the time that forecasts best.

        What the time seems to tell is often a passing state, and the rows to come lie further off than any
        fold's. So it enters only in a way that is clearly better than leaving it out on every fold,
        or far better on most: the earliest fold may have too few rows to learn a trend from.
        """
        folds = self._folds_with_a_year()
        seasons = (False, True) if len(folds) >= min(2, len(self._trial_folds)) else (False,)
        views = [TimeView(trend, season) for season in seasons for trend in (False, True)]
        views.append(TimeView(season=seasons[-1], detail=True))
        networks = [design for design in designs if not design.is_line]
        without, *tried = self._try([dataclasses.replace(networks[0], time=view) for view in views])
        baseline, gains = self._fold_losses(without), {}
        units = np.array([self._candidates.problem.task.loss.information_unit(loss) for loss in baseline])
        for design in tried:
            gain = (baseline - self._fold_losses(design))[: len(folds) if len(seasons) > 1 else None]
            by_fold = gain / units[: len(gain)]
            if by_fold.min() > _GAIN_OF_TIME or np.median(by_fold) > _OVERWHELMING_GAIN:
                gains[design.time] = gain.sum()
        view = max(gains, key=gains.__getitem__, default=without.time)
        return [dataclasses.replace(design, time=view) for design in networks]

    def _fold_losses(self, design: Design) -> Array:
        """As high as can be on a fold that there was no time for."""
        losses = np.full(len(self._trial_folds), float(np.finfo(np.float32).max))
        for member, network, _ in self._candidates.of(design):
            losses[member.fold] = min(network.history.validation_loss)
        return losses

    def _folds_with_a_year(self) -> list[int]:
        """Within less, the day of the year would pass for a trend, and then wrap round at New Year."""
        problem = self._candidates.problem
        structure, inputs = problem.structure, problem.inputs
        names = inputs.schema.number_names if isinstance(inputs, TableInputs) else []
        if f"{structure.time_name} {SEASON}" not in names:
            return []
        days = (
            problem.encoded.numbers[fold.training, structure.time_number]
            for fold in self._candidates.split.folds
        )
        return [
            fold
            for fold, each in enumerate(days)
            if np.fmax.reduce(each) - np.fmin.reduce(each) >= _DAYS_A_YEAR
        ]

    def _lengthened(self, designs: list[Design]) -> list[Design]:
        """Each design at a longer schedule, for as long as its validation loss goes on falling."""
        growing = [design for design in designs if not design.is_line]
        while growing and self._scheduler.time_spent < _MOST_TIME_FOR_LENGTHS:
            losses, unit = self._losses(designs)
            growing = [
                design
                for design in sorted(growing, key=losses.__getitem__)[: self._recipe.most_lengthened]
                if design.epochs * _LONGER <= self._recipe.longest
                and self._best_epoch(design) > _LATE * design.epochs
                and losses[design] - min(losses.values()) <= (_WITHIN_REACH - 1) * unit
            ]
            longer = {self._longer(design): design for design in growing}
            tried, growing = self._try([*designs, *longer])[len(designs) :], []
            losses, unit = self._losses([*designs, *tried])
            # A large share of a loss that is all but 0 may be the luck of one row.
            evidence = self._candidates.held(designs).evidence(self._candidates.problem.task, unit)
            least_gain = max(_GAIN_TO_GO_ON, _LEAST_LOG_LIKELIHOOD / (evidence * unit))
            for design in tried:
                gain = (losses[longer[design]] - losses[design]) / unit
                if gain > least_gain / 2:
                    designs[designs.index(longer[design])] = design
                growing += [design] if gain > least_gain else []
            self._candidates.discard(keep=designs)
        return designs

    @staticmethod
    def _longer(design: Design) -> Design:
        return dataclasses.replace(design, epochs=design.epochs * _LONGER)

    def _losses(self, designs: Sequence[Design]) -> tuple[dict[Design, float], float]:
        """Each design's calibrated loss on the same rows, and the unit of their differences."""
        task, losses = self._candidates.problem.task, {}
        for design, alone in zip(designs, self._candidates.held(designs).each_design(), strict=True):
            raw = fit_blend(task, self._candidates.problem.constant, alone).apply(task, alone.raws)
            losses[design] = task.validation_loss.value(raw, alone.target, sample_weight=alone.weights)
        return losses, task.loss.information_unit(min(losses.values()))

    def _best_epoch(self, design: Design) -> float:
        judged = [each for each in self._candidates.of(design) if each.member.fold is not None]
        return float(np.mean([each.network.history.best_epoch or 1 for each in judged] or design.epochs))

    def _best(self, designs: list[Design], most: int) -> list[Design]:
        """Drop the design that adds least to the blend, until all that are left count. One network stays."""
        while len(designs) > 1:
            shares = self._candidates.blend(designs).shares
            ranked = [designs[index] for index in np.argsort(-shares, kind="stable")]
            networks = [design for design in ranked if not design.is_line]
            weakest = next(design for design in reversed(ranked) if [design] != networks)
            if len(designs) <= most and shares[designs.index(weakest)] >= _LEAST_SHARE / (most / 3):
                return ranked
            designs = [design for design in designs if design != weakest]
        return designs

    def _finish(self, designs: list[Design], turns: list[tuple[int, Design]]) -> None:
        """Train what the trials have not. In each turn a design holds out the next fold, or none."""
        candidates, orders = self._candidates, []
        candidates.chosen = designs
        candidates.discard(keep=designs)
        for turn, design in turns:
            if self._refits:
                orders.append(Order(design, None, self._length(design)))
            elif turn >= len(candidates.of(design)) and not design.is_line:
                orders.append(Order(design, turn % len(candidates.split.folds), self._length(design)))
        candidates.train(orders, self._scheduler, self._share)

    def _length(self, design: Design) -> int:
        """Less than the design's own, where trials were at their best early."""
        if self._candidates.problem.settings.epochs is not None:
            return design.epochs
        slack = _SCHEDULE_OVER_BEST if self._refits else 2 * _SCHEDULE_OVER_BEST
        return min(design.epochs, max(_LEAST_EPOCHS, round(slack * self._best_epoch(design))))
