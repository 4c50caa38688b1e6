"""What the first pass over files found: the back end that streaming and clusters share."""

from thalweg._model.backend import Backend
from thalweg._model.dataset import Dataset
from thalweg._model.problem import Problem
from thalweg.streaming.records import Encoding
from thalweg.streaming.sample import Sample
from thalweg.streaming.source import Source
from thalweg.tables.chunks import Partition
from thalweg.tables.table import quoted


class Surveyed(Backend):
    is_sampled = True

    def __init__(self, source: Source, partitions: list[Partition], sample: Sample) -> None:
        super().__init__(source.dataset(sample.table))
        self.source, self.partitions, self._sample, self.rows = source, partitions, sample, sample.rows
        self._held_out_below = 0.0
        if sample.unanswered:
            self.notices.append(f"Left out {sample.unanswered:,} rows that have no {quoted(source.targets)}.")

    def held_out(self) -> Dataset:
        self._held_out_below = self._sample.validation_limit
        return self.source.dataset(self._sample.held_out)

    @property
    def training_rows(self) -> int:
        return self.rows - int((self._sample.keys < self._held_out_below).sum())

    def encoding(self, problem: Problem) -> Encoding:
        return Encoding(self.source, problem.inputs, problem.task, problem.constant, self._held_out_below)
