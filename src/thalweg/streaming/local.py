"""Training on this machine from buckets in a temporary file."""

import contextlib
import itertools
import math
import tempfile
from collections.abc import Iterator

import numpy as np

from thalweg._base.checks import FLOAT32
from thalweg._engine.data import Examples
from thalweg._engine.trainer import Progress
from thalweg._model.backend import Feeder, Portion
from thalweg._model.problem import Problem
from thalweg._training.fit import Feed, Fit
from thalweg.streaming.ahead import read_ahead
from thalweg.streaming.buckets import Buckets, changed_error
from thalweg.streaming.records import Decoding, Encoding
from thalweg.streaming.sample import Sample, require_enough
from thalweg.streaming.source import Source, files_title
from thalweg.streaming.survey import Surveyed
from thalweg.tables.chunks import Paths


class Streamed(Surveyed):
    """Rows in files on this machine."""

    def __init__(self, data: Paths, source: Source) -> None:
        partitions = source.partitions(data)
        files = [partition.path for partition in partitions]
        sample = Sample.of_partitions(source, enumerate(partitions))
        super().__init__(partitions, require_enough(sample, source, files_title(files)))
        if len(self.dataset) == self.rows:  # The sample is all the rows, so they train as in memory.
            self.held_share = None

    @contextlib.contextmanager
    def feeding(self, problem: Problem) -> Iterator[Feeder]:
        if not self.is_sampled:
            yield Feeder(problem.training_rows)
            return
        encoding, rows = Encoding.of(self.source, problem), self.rows
        chunks = (
            chunk
            for number, partition in enumerate(self.partitions)
            for chunk in self.source.chunks(partition, number)
        )
        # The file has no name, so even a killed process leaves nothing behind.
        with tempfile.TemporaryFile(prefix="thalweg") as file:
            buckets = Buckets(file, rows, encoding.width, np.random.default_rng([problem.seed, 5]))
            tally = np.zeros(1)
            for chunk in read_ahead(chunks):
                for records in encoding.records(chunk):
                    buckets.add(records)
                    tally = tally + encoding.tally(records)
            if sum(buckets.sizes) != rows:
                raise changed_error()
            yield _BucketFeeder(buckets, encoding.decoding(tally, rows, problem.settings.class_weight))


class _BucketFeeder(Feeder):
    def __init__(self, buckets: Buckets, decoding: Decoding) -> None:
        super().__init__(sum(buckets.sizes))
        self._buckets, self._decoding = buckets, decoding

    def feed(self, portion: Portion, number: int, steps: int, side_by_side: int) -> Feed:
        return _BucketFeed(self._buckets, self._decoding, portion)


class _BucketFeed(Feed):
    """Each epoch takes the buckets in a new order, and each bucket's rows in a new order."""

    def __init__(self, buckets: Buckets, decoding: Decoding, portion: Portion) -> None:
        self._buckets, self._decoding, self._portion = buckets, decoding, portion
        # New arrays for each bucket would fragment the heap, which then grows with every epoch.
        self._records = buckets.allocate()
        # One bucket is trained on while the next is read.
        self._rooms = itertools.cycle(np.empty((2, len(self._records), len(portion.columns)), FLOAT32))

    def batches(self, fit: Fit) -> int:
        """With held-out rows counted, so the schedule skips a few steps after each bucket."""
        return sum(math.ceil(size / fit.trainer.batch_size) for size in self._buckets.sizes)

    def epoch(self, fit: Fit, number: int, first_step: int) -> Iterator[Progress]:
        trainer, seed, count = fit.trainer, fit.state.seed, len(self._buckets.sizes)
        order = np.random.default_rng([seed, number]).permutation(count).tolist()
        so_far = Progress(0, 0, 0.0, 0.0)
        for turn, examples in enumerate(read_ahead(self._load(bucket, fit) for bucket in order)):
            trainer.bind(examples)
            trainer.shuffle(seed, number * count + turn)
            before = so_far
            for progress in trainer.run(first_step + before.steps):
                yield (so_far := combined(before, progress))
            so_far = so_far._replace(
                steps=before.steps + math.ceil(len(examples.target) / trainer.batch_size)
            )
        yield so_far

    def _load(self, bucket: int, fit: Fit) -> Examples:
        records = self._buckets.read(bucket, self._records)
        return self._decoding.examples(
            records, self._portion, fit.state.architecture, fit.loss, next(self._rooms)
        )


def combined(first: Progress, second: Progress) -> Progress:
    """Two stretches of an epoch as one."""
    rows = first.rows + second.rows
    if not rows:
        return first._replace(steps=first.steps + second.steps)
    return Progress(
        first.steps + second.steps,
        rows,
        (first.loss * first.rows + second.loss * second.rows) / rows,
        (first.penalty * first.rows + second.penalty * second.rows) / rows,
    )
