"""Local steps with periodic averaging.

In a round, each of a member's lanes takes the member's state to a worker and steps through a slice of a
block that is there. The member then becomes the mean of what comes back.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from thalweg._base.checks import Array
from thalweg._engine.state import State
from thalweg._engine.trainer import Progress
from thalweg._model.backend import Feeder, Portion
from thalweg._training.fit import Feed, Fit, Plan, anneal, trainer_for
from thalweg.distributed.connection import Client, Future, waits
from thalweg.losses import Loss
from thalweg.streaming.local import combined
from thalweg.streaming.records import Decoding

STEPS_A_ROUND = 1000
LEAST_STEPS_A_LANE = 10_000  # Averaging takes noise away, but cannot make up for too few steps.


class Blocks(Feeder):
    """Shuffled records on the workers. Neighbours among the `futures` live in different slots."""

    slots: int

    def __init__(
        self,
        client: Client,
        futures: Sequence[Future],
        sizes: Sequence[int],
        decoding: Decoding,
        slots: int,
    ) -> None:
        super().__init__(sum(sizes))
        self.client, self.futures, self.sizes = client, futures, sizes
        self.decoding, self.slots = decoding, slots

    def feed(self, portion: Portion, number: int, steps: int, side_by_side: int) -> Feed:
        """Members share the slots out between them. One that gets a single slot needs no averaging."""
        lanes = max(1, min(self.slots // side_by_side, steps // LEAST_STEPS_A_LANE))
        return _Rounds(self, portion, lanes, number * lanes)


@dataclass(frozen=True, eq=False)
class _Lane:
    """What a worker needs to go on with a member's fit."""

    state: State
    loss: Loss
    plan: Plan
    decoding: Decoding
    portion: Portion
    done: float
    first_step: int
    planned_steps: int

    def run(self, block: Array, start: int, end: int, seed: int) -> tuple[State, Progress]:
        state, plan = self.state.copy(), dataclasses.replace(self.plan, n_jobs=1)
        state.seed = seed
        examples = self.decoding.examples(block[start:end], self.portion, state.architecture, self.loss)
        if not len(examples):
            return state, Progress(0, 0, 0.0, 0.0)
        trainer = trainer_for(state, self.loss, plan, examples)
        anneal(trainer, plan, self.done)
        trainer.set_schedule(plan.schedule, plan.learning_rate, 0, self.planned_steps)
        trainer.shuffle(seed, 0)
        return state, trainer.finish(self.first_step)


@dataclass(frozen=True, eq=False)
class _Rounds(Feed):
    blocks: Blocks
    portion: Portion
    lanes: int
    first_block: int
    """Members start at different blocks, and so in different slots."""

    def batches(self, fit: Fit) -> int:
        return len(self._rounds(fit, np.random.default_rng(0))) * self._steps_a_round(fit)

    def epoch(self, fit: Fit, number: int, first_step: int) -> Iterator[Progress]:
        client, steps = self.blocks.client, self._steps_a_round(fit)
        rng = np.random.default_rng([fit.state.seed, number])
        settings = (fit.loss, fit.plan, self.blocks.decoding, self.portion, fit.done)
        planned_steps = fit.history.planned_epochs * self.batches(fit)
        so_far = Progress(0, 0, 0.0, 0.0)
        for slices in self._rounds(fit, rng):
            lane = _Lane(fit.state, *settings, first_step + so_far.steps, planned_steps)
            futures = [
                client.submit(lane.run, block, start, end, int(rng.integers(2**62)), pure=False)
                for block, start, end in slices
            ]
            for _ in waits(client, futures, is_patient=True):
                if fit.must_stop:  # Ctrl-C and the time limit must be heard even when no worker is left.
                    if not (so_far.rows or len(fit.history) or client.nthreads()):
                        raise ConnectionError("The time ran out while the Dask scheduler had no workers.")
                    yield so_far
            states, progresses = zip(*client.gather(futures), strict=True)
            if any(rows := [progress.rows for progress in progresses]):
                _average(fit.state, states, rows)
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


def _average(state: State, others: Sequence[State], rows: Sequence[int]) -> None:
    """The parameters and the optimiser's running means, with each lane counting by its rows."""
    arrays = ([each.parameters, *(each.moments or ())] for each in (state, *others))
    for ours, *theirs in zip(*arrays, strict=True):
        ours[...] = sum(array * (count / sum(rows)) for array, count in zip(theirs, rows, strict=True))
