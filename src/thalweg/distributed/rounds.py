"""Local steps with periodic averaging.

In a round, each of a member's lanes takes the member's state to a worker and steps through a slice of a
block that is there. The member then becomes the mean of what comes back.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from thalweg._base.checks import Array
from thalweg._engine.state import State
from thalweg._engine.trainer import Progress
from thalweg._model import member
from thalweg._model.checkpoint import Checkpoint
from thalweg._model.ensemble import Ensemble
from thalweg._model.problem import Problem
from thalweg._model.recipe import Kind
from thalweg._model.task import Task
from thalweg._training.fit import Feed, Fit, Plan
from thalweg._training.history import History
from thalweg.distributed.connection import Client, Future
from thalweg.streaming.local import combined
from thalweg.streaming.records import as_examples

STEPS_A_ROUND = 1000
LEAST_STEPS_A_LANE = 10_000  # Averaging takes noise away, but cannot make up for too few steps.
_SECONDS_A_WAIT = 0.5


class Blocks(NamedTuple):
    client: Client
    futures: Sequence[Future]
    """Shuffled records. Neighbours in this list live in different slots."""
    sizes: Sequence[int]
    weighting: Array | None
    slots: int


class ClusterEnsemble(Ensemble):
    """Members share the slots out between them. One that gets a single slot needs no averaging."""

    def __init__(self, problem: Problem, checkpoint: Checkpoint | None, blocks: Blocks) -> None:
        super().__init__(problem, checkpoint, rows=sum(blocks.sizes))
        self._blocks, self._workers = blocks, min(self.recipe.members, blocks.slots)

    def _feed(self, index: int) -> Feed:
        kind, rows = self.recipe.kinds[self._kind(index)], sum(self._blocks.sizes)
        steps = kind.epochs * rows // self.recipe.batch_size(kind, rows, self.problem.options)
        lanes = max(1, min(self._blocks.slots // self._workers, steps // LEAST_STEPS_A_LANE))
        return _Rounds(self._blocks, self.problem.task, kind, lanes, index * lanes)


@dataclass(frozen=True, eq=False)
class _Lane:
    """What a worker needs to go on with a member's fit."""

    state: State
    history: History
    plan: Plan
    task: Task
    kind: Kind
    weighting: Array | None
    first_step: int
    planned_steps: int

    def run(self, block: Array, start: int, end: int, seed: int) -> tuple[State, Progress]:
        state, plan = self.state.copy(), dataclasses.replace(self.plan, n_jobs=1, averaging=0.0)
        state.seed = seed
        examples = as_examples(block[start:end], self.weighting, state.architecture, self.task)
        fit = Fit(state, self.task.training_loss(self.kind.label_smoothing), plan, examples, None)
        fit.history = self.history
        member.set_rates(fit, self.kind)
        member.fade(fit, self.kind)
        fit.trainer.job.set(course=plan.schedule.course(plan.learning_rate, 0, self.planned_steps))
        fit.trainer.shuffle(seed, 0)
        return state, fit.trainer.finish(self.first_step)


@dataclass(frozen=True, eq=False)
class _Rounds(Feed):
    blocks: Blocks
    task: Task
    kind: Kind
    lanes: int
    first_block: int
    """Members start at different blocks, and so in different slots."""

    def batches(self, fit: Fit) -> int:
        return len(self._rounds(fit, np.random.default_rng(0))) * self._steps_a_round(fit)

    def epoch(self, fit: Fit, number: int, first_step: int) -> Iterator[Progress]:
        client, steps = self.blocks.client, self._steps_a_round(fit)
        rng = np.random.default_rng([fit.state.seed, number])
        settings = (fit.history, fit.plan, self.task, self.kind, self.blocks.weighting)
        planned_steps = fit.history.planned_epochs * self.batches(fit)
        so_far = Progress(0, 0, 0.0, 0.0)
        for slices in self._rounds(fit, rng):
            lane = _Lane(fit.state, *settings, first_step + so_far.steps, planned_steps)
            futures = [
                client.submit(lane.run, block, start, end, int(rng.integers(2**62)), pure=False)
                for block, start, end in slices
            ]
            while not _are_done(futures):
                if fit.deadline == -math.inf:  # Ctrl-C must be heard even when no worker is left.
                    yield so_far
            states, progresses = zip(*client.gather(futures), strict=True)
            _average(fit.state, states, [progress.rows for progress in progresses])
            so_far = combined(so_far, functools.reduce(combined, progresses)._replace(steps=steps))
            yield so_far

    def _slices_a_block(self, fit: Fit) -> int:
        return math.ceil(max(self.blocks.sizes) / fit.plan.batch_size / STEPS_A_ROUND)

    def _steps_a_round(self, fit: Fit) -> int:
        return math.ceil(max(self.blocks.sizes) / self._slices_a_block(fit) / fit.plan.batch_size)

    def _rounds(self, fit: Fit, rng: np.random.Generator) -> list[list[tuple[Future, int, int]]]:
        """An epoch's rounds, each with a block and a range of its rows for every lane."""
        count, blocks = self._slices_a_block(fit), self.blocks
        # Shuffling among a slot's own blocks keeps neighbours in different slots.
        order = rng.permuted(np.arange(len(blocks.sizes)).reshape(-1, blocks.slots), axis=0).ravel()
        slices = [
            (blocks.futures[block], start, end)
            for part in rng.permutation(count).tolist()
            for block in np.roll(order, -self.first_block).tolist()
            for start, end in [[blocks.sizes[block] * edge // count for edge in (part, part + 1)]]
            if start < end
        ]
        return [slices[first : first + self.lanes] for first in range(0, len(slices), self.lanes)]


def _are_done(futures: Sequence[Future]) -> bool:
    """Wait a little for the tasks to end, well or badly."""
    try:
        for future in futures:
            future.exception(_SECONDS_A_WAIT)
    except TimeoutError:
        return False
    return True


def _average(state: State, others: Sequence[State], rows: Sequence[int]) -> None:
    """The parameters and the optimiser's running means, with each lane counting by its rows."""
    arrays = ([each.parameters, *(each.moments or ())] for each in (state, *others))
    for ours, *theirs in zip(*arrays, strict=True):
        ours[...] = sum(array * (count / sum(rows)) for array, count in zip(theirs, rows, strict=True))
