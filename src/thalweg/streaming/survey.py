"""What the first pass over files found: the back end that streaming and clusters share."""

import numpy as np

from thalweg._base.checks import Array
from thalweg._model.backend import Backend
from thalweg.streaming.sample import Sample
from thalweg.tables.chunks import Partition
from thalweg.tables.table import quoted


class Surveyed(Backend):
    def __init__(self, partitions: list[Partition], sample: Sample) -> None:
        source = sample.source  # It reads every chunk's labels as the sample's were read.
        super().__init__(source.dataset(sample.table))
        self.notices += sample.table.notices
        self.source, self.partitions, self._keys, self.rows = source, partitions, sample.keys, sample.rows
        self.held_share = sample.size / 2 / sample.rows
        if sample.unanswered:
            self.notices.append(f"Left out {sample.unanswered:,} rows that have no {quoted(source.targets)}.")

    def keys(self, rng: np.random.Generator) -> Array:
        return self._keys if self.is_sampled else super().keys(rng)
