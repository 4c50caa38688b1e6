"""Records on disk, dealt at random into buckets that each fit in memory and are each a fair sample."""

import math
import tempfile
import threading
from io import BufferedRandom

import numpy as np

from thalweg._base.checks import FLOAT32, Array

BUCKET_BYTES = 2**24


class Buckets:
    """`file` has room for `rows` records of `width` numbers, a stretch for each bucket."""

    def __init__(self, file: BufferedRandom, rows: int, width: int, rng: np.random.Generator) -> None:
        self._file, self._width, self._rng = file, width, rng
        self._row_bytes = width * FLOAT32.itemsize
        count = min(rows, math.ceil(rows * self._row_bytes / BUCKET_BYTES))
        self._room, self._expected = math.ceil(rows / count), rows
        self.sizes = [0] * count
        self._lock = threading.Lock()

    def add(self, records: Array) -> None:
        count, dealt, order = len(self.sizes), sum(self.sizes), self._rng.permutation(len(records))
        if dealt + len(records) > self._expected:
            raise changed_error()
        for turn in range(min(count, len(records))):
            bucket, hand = (dealt + turn) % count, records[order[turn::count]]
            try:
                self._file.seek((bucket * self._room + self.sizes[bucket]) * self._row_bytes)
                self._file.write(hand.data)
                self._file.flush()
            except OSError as error:
                raise OSError(
                    f"Streaming needs {self._expected * self._row_bytes / 1e6:,.0f} MB in "
                    f"{tempfile.gettempdir()}: {error.strerror}. Set TMPDIR to a folder with more room."
                ) from error
            self.sizes[bucket] += len(hand)

    def allocate(self) -> Array:
        """Room for any bucket's records."""
        return np.empty((self._room, self._width), FLOAT32)

    def read(self, bucket: int, room: Array) -> Array:
        records = room[: self.sizes[bucket]]
        with self._lock:
            self._file.seek(bucket * self._room * self._row_bytes)
            self._file.readinto(records.data)
        return records


def changed_error() -> ValueError:
    return ValueError("The data changed while it was being read. Train again once it is complete.")
