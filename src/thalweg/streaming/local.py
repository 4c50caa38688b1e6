"""Training on this machine from buckets in a temporary file."""

import contextlib
import itertools
import tempfile
from collections.abc import Callable, Iterator

import numpy as np

from thalweg._base.checks import FLOAT32, Array
from thalweg._engine.data import Examples
from thalweg._engine.trainer import Progress
from thalweg._model.checkpoint import Checkpoint
from thalweg._model.ensemble import Ensemble
from thalweg._model.problem import ClassWeight, Problem
from thalweg._training.fit import Feed, Fit
from thalweg.streaming.ahead import read_ahead
from thalweg.streaming.buckets import Buckets, changed_error
from thalweg.streaming.records import as_examples
from thalweg.streaming.sample import Sample, require_enough
from thalweg.streaming.source import Source, files_title, rereadable_files
from thalweg.streaming.survey import Survey
from thalweg.tables.chunks import Partition, Paths


class Local:
    """The `Backend` for one machine."""

    def survey(self, data: Paths, source: Source) -> Survey:
        files = rereadable_files(data)
        partitions = [Partition(path) for path in files]
        sample = Sample.of_partitions(source, enumerate(partitions))
        return Survey(source, partitions, require_enough(sample, source, files_title(files)))

    @contextlib.contextmanager
    def ensemble(
        self,
        survey: Survey,
        problem: Problem,
        class_weight: ClassWeight,
        checkpoint: Checkpoint | None = None,
    ) -> Iterator[Ensemble]:
        encoding, rows = survey.encoding(problem), survey.training_rows
        chunks = (
            chunk
            for number, partition in enumerate(survey.partitions)
            for chunk in survey.source.chunks(partition, number)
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
            weighting = encoding.weighting(tally, rows, class_weight)
            yield _BucketEnsemble(problem, checkpoint, buckets, weighting)


class _BucketEnsemble(Ensemble):
    def __init__(
        self, problem: Problem, checkpoint: Checkpoint | None, buckets: Buckets, weighting: Array | None
    ) -> None:
        super().__init__(problem, checkpoint, rows=sum(buckets.sizes))
        self._buckets, self._weighting = buckets, weighting

    def _feed(self, index: int) -> Feed:
        # New arrays for each bucket would fragment the heap, which then grows with every epoch.
        room, architecture = self._buckets.allocate(), self.architectures[0]
        # One bucket is trained on while the next is read.
        turns = itertools.cycle(np.empty((2, len(room), architecture.inputs), FLOAT32))

        def load(bucket: int) -> Examples:
            records = self._buckets.read(bucket, room)
            return as_examples(records, self._weighting, architecture, self.problem.task, next(turns))

        return _BucketFeed(self._buckets.sizes, load)


class _BucketFeed(Feed):
    """Each epoch takes the buckets in a new order, and each bucket's rows in a new order."""

    def __init__(self, sizes: list[int], load: Callable[[int], Examples]) -> None:
        self._sizes, self._load = sizes, load

    def batches(self, fit: Fit) -> int:
        return sum(-(-size // int(fit.trainer.job.batch_size)) for size in self._sizes)

    def epoch(self, fit: Fit, number: int, first_step: int) -> Iterator[Progress]:
        trainer, seed, count = fit.trainer, fit.state.seed, len(self._sizes)
        order = np.random.default_rng([seed, number]).permutation(count).tolist()
        so_far = Progress(0, 0, 0.0, 0.0)
        for turn, examples in enumerate(read_ahead(map(self._load, order))):
            trainer.bind(examples)
            trainer.shuffle(seed, number * count + turn)
            before = so_far
            for progress in trainer.run(first_step + before.steps):
                yield (so_far := combined(before, progress))


def combined(first: Progress, second: Progress) -> Progress:
    """Two stretches of an epoch as one."""
    rows = first.rows + second.rows
    return Progress(
        first.steps + second.steps,
        rows,
        (first.loss * first.rows + second.loss * second.rows) / rows,
        (first.penalty * first.rows + second.penalty * second.rows) / rows,
    )
