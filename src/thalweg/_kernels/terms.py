"""Kernels for bags of terms: hashing text, and fitting many linear models of sparse rows at once."""

from thalweg._jit.language import Codes, Floats, Ints, Record, inline, kernel
from thalweg._jit.program import Program
from thalweg._jit.simd import at_least, at_most, fma, full, lanes, load, store
from thalweg._kernels.random import mix

SPACE, JOINING, ALONE = range(3)
"""What a character does: part words, belong to one, or make a word by itself."""
GROUP_BITS = 21
"""Codes of words and pairs lie below 2 to this power, and those of letter groups in as many above."""
CODES_A_CHARACTER, CODES_A_LETTER = 2, 3
SPELLED_CHARACTERS = 600
"""Only so much of a text gives letter groups. They cost the most, and a long text has words enough."""
LANES = 16
"""The widest vector. The number of models is a multiple of it."""
_SHORTEST_GROUP, _LONGEST_GROUP = 3, 5
_BLANK = 32


class Hashing(Record):
    characters: Codes
    roles: Codes
    last_role: int
    """Characters beyond it have its role."""
    codes: Codes
    counts: Floats
    slots: Ints
    """A hash table of places in `codes`, counted from 1. Those of earlier texts count as empty."""
    slot_mask: int


@inline
def _role(job: Hashing, at: int) -> int:
    role: int = job.roles[min(job.characters[at], job.last_role)]
    return role


@inline
def _count(job: Hashing, key: int, group: int, first: int, end: int) -> int:
    """Add a term to the text whose codes lie from `first` to `end`. Returns the new end."""
    code = (key & (2**GROUP_BITS - 1)) + (group << GROUP_BITS)
    slot = code & job.slot_mask
    while job.slots[slot] > first:
        if job.codes[job.slots[slot] - 1] == code:
            job.counts[job.slots[slot] - 1] += 1
            return end
        slot = (slot + 1) & job.slot_mask
    job.slots[slot], job.codes[end], job.counts[end] = end + 1, code, 1
    return end + 1


@inline
def _count_words(job: Hashing, start: int, stop: int, first: int) -> int:
    end, previous, word = first, 0, 0
    for at in range(start, stop):
        role = _role(job, at)
        if role == SPACE:
            continue
        word = mix(word, job.characters[at])
        if role == ALONE or at + 1 == stop or _role(job, at + 1) != JOINING:
            end = _count(job, word, 0, first, end)
            if previous:
                end = _count(job, mix(previous, word >> 1), 0, first, end)
            previous, word = word, 0
    return end


@inline
def _count_letter_groups(job: Hashing, start: int, stop: int, first: int, end: int) -> int:
    """Within each run between spaces, and with a space at either end of it."""
    for at in range(start - 1, stop):
        key = 0
        for length in range(1, _LONGEST_GROUP + 1):
            place = at + length - 1
            is_blank = place < start or place >= stop or _role(job, place) == SPACE
            key = mix(key, _BLANK if is_blank else job.characters[place])
            if length >= _SHORTEST_GROUP:
                end = _count(job, key, 1, first, end)
            if is_blank and length > 1:
                break
    return end


@kernel
def hash_texts(job: Hashing, starts: Ints, texts: int, ends: Ints) -> None:
    """List each text's distinct codes with their counts. `ends[0]` is 0, and the others are filled."""
    for text in range(texts):
        start, stop, first = starts[text], starts[text + 1], ends[text]
        end = _count_words(job, start, stop, first)
        ends[text + 1] = _count_letter_groups(job, start, min(stop, start + SPELLED_CHARACTERS), first, end)


class Descent(Record):
    starts: Ints
    places: Codes
    values: Floats
    """With `starts` and `places`, a matrix in compressed rows."""
    models: int
    weights: Floats
    """A row for each of the matrix's columns. Those below have one for each of its rows."""
    duals: Floats
    targets: Floats
    least: Floats
    most: Floats
    penalties: Floats


@kernel
def descend(job: Descent, order: Ints, rows: int) -> None:
    """A pass of dual coordinate descent (Hsieh and others, 2008), with a model in each lane.

    The loss is a square while the dual lies within its bounds. So the bounds make it a squared hinge or
    Huber's, and bounds of 0 leave the row out.
    """
    models, places, values = job.models, job.places, job.values
    for turn in range(rows):
        row = order[turn]
        first, end = job.starts[row], job.starts[row + 1]
        for lane in range(0, models, lanes()):
            weights, at = job.weights + lane, row * models + lane
            output, squares = full(0.0), full(0.0)
            for entry in range(first, end):
                value = full(values[entry])
                output = fma(value, load(weights + places[entry] * models), output)
                squares = fma(value, value, squares)
            old, penalty = load(job.duals + at), load(job.penalties + at)
            new = old + (load(job.targets + at) - output - penalty * old) / (squares + penalty)
            new = at_most(at_least(new, load(job.least + at)), load(job.most + at))
            store(job.duals + at, new)
            for entry in range(first, end):
                own = weights + places[entry] * models
                store(own, fma(full(values[entry]), new - old, load(own)))


PROGRAM = Program("terms", hash_texts, descend)
