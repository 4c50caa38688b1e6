"""Random choices as functions of a counter or of given words, so that no thread count changes them."""

import numpy as np
from llvmlite import ir

from thalweg._jit.language import Builder, Codes, Ints, Vector, inline, kernel, primitive
from thalweg._jit.simd import INT32, lane_numbers, spread


@inline
def mix(key: int, counter: int) -> int:
    """63 random bits: the SplitMix64 generator of Steele, Lea and Flood."""
    bits = np.uint64(key) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]


@primitive
def uniform(code: Builder, counter: int) -> Vector:
    """Numbers in [0, 1) for `counter`, `counter + 1`, …, by MurmurHash3's 32-bit finaliser."""
    words = ir.VectorType(INT32, code.lanes)
    bits = code.add(spread(code, code.trunc(counter, INT32)), lane_numbers(code))
    for shift, multiplier in [(16, 0x85EBCA6B), (13, 0xC2B2AE35)]:
        bits = code.mul(code.xor(bits, code.lshr(bits, words(shift))), words(multiplier))
    return code.fmul(code.sitofp(code.lshr(bits, words(8)), code.vector), code.vector(2.0**-24))


@kernel
def shuffle(rows: Ints, order: Ints, count: int, seed: int, epoch: int) -> None:
    """Fill `order` with a random permutation of `rows`, or of 0 to count − 1 if `rows` is null."""
    key = mix(seed, epoch)
    for position in range(count):
        other = int((mix(key, position) >> 11) * 2.0**-52 * (position + 1))
        order[position] = order[other]
        order[other] = rows[position] if rows else position


@kernel
def shuffle_by_words(order: Ints, progress: Ints, words: Codes, count: int) -> None:
    """Swap as NumPy's `RandomState.shuffle` does, given its random words, until they or the rows run out.

    `progress` holds the last position that is not yet settled, and how many words have been used.
    """
    position, used, mask = progress[0], progress[1], 2**32 - 1
    while position > 0 and used < count:
        while position <= mask >> 1:
            mask >>= 1
        for word in range(used, min(count, used + position - (mask >> 1))):
            # A word that is too large swaps a row with itself: a branch here would often be guessed wrong.
            drawn = words[word] & mask
            other = min(drawn, position)
            order[position], order[other] = order[other], order[position]
            position -= drawn <= position
            used += 1
    progress[0], progress[1] = position, used
