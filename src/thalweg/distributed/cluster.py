"""Both passes over the data as Dask tasks, so that whatever a lost worker held can be made again."""

import contextlib
import functools
import math
import operator
from collections.abc import Iterator

import numpy as np

from thalweg._base.checks import FLOAT32, Array
from thalweg._model.backend import Feeder
from thalweg._model.problem import Problem
from thalweg.distributed.connection import Client, Future, gather, slots
from thalweg.distributed.partitions import find_partitions
from thalweg.distributed.rounds import Blocks
from thalweg.streaming.buckets import changed_error
from thalweg.streaming.records import Encoding
from thalweg.streaming.sample import Sample, require_enough
from thalweg.streaming.source import Source
from thalweg.streaming.survey import Surveyed
from thalweg.tables.chunks import Partition, Paths

_SAMPLES_A_MERGE = 8
_PARTITIONS_A_MIX = 16


class OnCluster(Surveyed):
    """Rows that the workers of a `distributed.Client` read and hold."""

    def __init__(self, data: Paths, source: Source, client: Client) -> None:
        self._client = client
        self._submit = functools.partial(client.submit, pure=False)
        partitions, title = find_partitions(self._client, data, source.reading)
        samples = [self._submit(_sample, source, each, number) for number, each in enumerate(partitions)]
        while len(samples) > 1:
            samples = [
                self._submit(Sample.merge, source, *samples[start : start + _SAMPLES_A_MERGE])
                for start in range(0, len(samples), _SAMPLES_A_MERGE)
            ]
        [sample] = gather(client, samples)
        super().__init__(partitions, require_enough(sample, source, title))

    @contextlib.contextmanager
    def feeding(self, problem: Problem) -> Iterator[Feeder]:
        encoding, homes = Encoding.of(self.source, problem), slots(self._client)
        shared = self._submit(_same, encoding)
        blocks = self._mix(self.partitions, shared, homes)
        try:
            summaries = gather(self._client, [self._submit(_summary, shared, block) for block in blocks])
            sizes, tallies = zip(*summaries, strict=True)
            if sum(sizes) != self.rows:
                raise changed_error()
            decoding = encoding.decoding(np.sum(tallies, axis=0), sum(sizes), problem.settings.class_weight)
            yield Blocks(self._client, blocks, sizes, decoding, len(homes))
        finally:
            for future in [shared, *blocks]:
                future.release()

    def _mix(self, partitions: list[Partition], encoding: Future, homes: list[str]) -> list[Future]:
        """Blocks of records, equally many for each slot. Each draws on partitions from all over the data."""
        mixes = math.ceil(len(partitions) / _PARTITIONS_A_MIX)
        count = len(homes) * math.ceil(len(partitions) / mixes / len(homes))
        blocks: list[Future] = []
        for mix in range(mixes):
            dealt = [
                self._submit(_deal, encoding, partitions[number], number, count)
                for number in range(mix, len(partitions), mixes)
            ]
            for turn in range(count):
                hands = [self._submit(operator.getitem, each, turn) for each in dealt]
                home = {"workers": [homes[turn % len(homes)]], "allow_other_workers": True}
                blocks.append(self._submit(_shuffled, encoding, len(blocks), *hands, **home))
        return blocks


def _same(encoding: Encoding) -> Encoding:
    return encoding


def _sample(source: Source, partition: Partition, number: int) -> Sample | None:
    return Sample.of_partitions(source, [(number, partition)])


def _deal(encoding: Encoding, partition: Partition, number: int, count: int) -> list[Array]:
    parts = [part for chunk in encoding.source.chunks(partition, number) for part in encoding.records(chunk)]
    records = np.concatenate([np.empty((0, encoding.width), FLOAT32), *parts])
    order = np.random.default_rng([encoding.source.seed, 5, number]).permutation(len(records))
    return [records[order[(turn + number) % count :: count]] for turn in range(count)]


def _shuffled(encoding: Encoding, number: int, *hands: Array) -> Array:
    records = np.concatenate(hands)
    return records[np.random.default_rng([encoding.source.seed, 6, number]).permutation(len(records))]


def _summary(encoding: Encoding, records: Array) -> tuple[int, Array]:
    return len(records), encoding.tally(records)
