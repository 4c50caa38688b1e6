"""Texts and sparse rows as bags: distinct codes, each with a count or a value. Model files depend on them."""

import functools
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from thalweg._base.checks import FLOAT32, Array
from thalweg._kernels import terms
from thalweg.tables._columns.sparse import ENTRY
from thalweg.tables._columns.text import IDEOGRAPHS, UNSPACED_LETTERS

CODES = 2 ** (terms.GROUP_BITS + 1)
PRINT_MODULUS, PRINT_FACTORS, PRINT_STEPS = 2**24 - 3, (48271, 69621), 2**10
_LENGTH_A_RUN = 2**19
# By ranges of our own, as Python's tables of Unicode differ between its versions.
_SPACES = [(0, 0x20), (0x7F, 0xA0), (0x2000, 0x200B), (0x2028, 0x2029), (0x3000, 0x3000), (0xFE0F, 0xFE0F)]
_MARKS = [
    (0x21, 0x2F),
    (0x3A, 0x40),
    (0x5B, 0x60),
    (0x7B, 0x7E),
    (0xA1, 0xBF),
    (0x60C, 0x60C),
    (0x61F, 0x61F),
]
_SYMBOLS = [(0x964, 0x965), (0x2010, 0x2BFF), (0x3001, 0x303F), (0x1F000, 0x1FFFF)]


class Bags(NamedTuple):
    """Row i has the entries from `starts[i]` to `starts[i + 1]`."""

    starts: Array
    codes: Array
    values: Array

    def sums(self, entries: Array) -> Array:
        """For each row, the sum of what is given for its entries."""
        sums, is_filled = np.zeros(len(self.starts) - 1, entries.dtype), np.diff(self.starts) > 0
        sums[is_filled] = np.add.reduceat(entries, self.starts[:-1][is_filled])
        return sums

    def spread(self, by_row: Array) -> Array:
        """For each entry, what is given for its row."""
        return np.repeat(by_row, np.diff(self.starts))

    def padded(self) -> tuple[Array, Array]:
        """The codes and the values as matrices, filled up with 0."""
        lengths = np.diff(self.starts)
        is_used = np.arange(lengths.max(initial=1)) < lengths[:, None]
        codes, values = np.zeros(is_used.shape, np.int64), np.zeros(is_used.shape, FLOAT32)
        codes[is_used], values[is_used] = self.codes, self.values
        return codes, values


def bags_of(cells: Array) -> Bags:
    """Of one column of `Encoded.bags`."""
    if len(cells) and isinstance(cells[0], bytes):
        entries = np.frombuffer(b"".join(cells), ENTRY)
        codes = (entries["column"] % CODES).astype(np.int32)
        return Bags(_starts(cells) // ENTRY.itemsize, codes, entries["value"].copy())
    return _hashed([unicodedata.normalize("NFKC", cell).lower() for cell in cells])


def runs_of(cells: Array) -> Iterator[tuple[slice, list[Bags]]]:
    """The bags of each column, a few rows at a time, as their codes take many times the room of the texts."""
    starts = np.sum([_starts(column)[:-1] for column in cells.T], axis=0)
    firsts = np.unique(starts // _LENGTH_A_RUN, return_index=True)[1].tolist()
    for first, end in zip(firsts, [*firsts[1:], len(cells)], strict=False):
        yield slice(first, end), [bags_of(column) for column in cells[first:end].T]


def bag_prints(cells: Array) -> Array:
    """A whole number for each bag, whatever the order of its entries, by arithmetic that ONNX has too."""
    prints = np.zeros(len(cells), np.int64)
    for rows, [bags] in runs_of(cells[:, None]):
        steps = np.round(np.abs(bags.values).clip(max=PRINT_MODULUS) * PRINT_STEPS).astype(np.int64)
        mixed = bags.codes * np.int64(PRINT_FACTORS[0]) + (2 * steps + (bags.values < 0)) * PRINT_FACTORS[1]
        prints[rows] = bags.sums(np.square(mixed % PRINT_MODULUS))
    return prints


def _starts(cells: Array | list[str]) -> Array:
    return np.asarray(np.r_[0, np.fromiter(map(len, cells), np.int64, len(cells)).cumsum()])


@functools.cache
def _roles() -> Array:
    roles = np.full(IDEOGRAPHS[-1][0] + 1, terms.JOINING, np.int32)
    alone = _MARKS + _SYMBOLS + IDEOGRAPHS + UNSPACED_LETTERS
    for role, ranges in [(terms.ALONE, alone), (terms.SPACE, _SPACES)]:
        for first, last in ranges:
            roles[first : last + 1] = role
    return roles


def _hashed(texts: list[str]) -> Bags:
    characters = np.frombuffer("".join(texts).encode("utf-32-le"), "<i4").astype(np.int32)
    starts, ends = _starts(texts), np.zeros(len(texts) + 1, np.int64)
    lengths = np.diff(starts)
    most = terms.CODES_A_CHARACTER * lengths + terms.CODES_A_LETTER * lengths.clip(
        max=terms.SPELLED_CHARACTERS
    )
    codes, counts = np.empty(most.sum(), np.int32), np.empty(most.sum(), FLOAT32)
    slots = np.zeros(2 ** int(2 * min(most.max(initial=0), CODES)).bit_length(), np.int64)
    job = terms.Hashing(characters=characters, roles=_roles(), last_role=len(_roles()) - 1)
    job.set(codes=codes, counts=counts, slots=slots, slot_mask=len(slots) - 1)
    terms.PROGRAM[FLOAT32].hash_texts(job, starts, len(texts), ends)
    return Bags(ends, codes[: ends[-1]], counts[: ends[-1]])
