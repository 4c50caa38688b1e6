"""Random choices, drawn from `random_state` in the order in which scikit-learn draws them."""

import copy
import functools
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state

from thalweg._base.checks import Array
from thalweg._engine.program import PROGRAM
from thalweg.neural_network.settings import Seed

SMALL_CHUNK_ROWS = 4096
"""Above this, setting up for a chunk costs little beside training on it, so nothing is kept."""
_MOST_WORDS = 2**15


def split(
    rows: int, fraction: float, strata: Array | None, rng: np.random.RandomState
) -> tuple[Array, Array]:
    """Training rows and validation rows."""
    kept, held = train_test_split(np.arange(rows), test_size=fraction, stratify=strata, random_state=rng)
    if len(held) < 2:
        raise ValueError(
            f"The validation set is too small: a validation_fraction of {fraction} takes {len(held)} of "
            f"{rows} rows, and a score needs 2. Raise it, or give more rows."
        )
    return np.ascontiguousarray(kept, np.int64), held


def dropout_seed(random_state: Seed) -> int:
    """Drawn from a copy, so that dropout changes no other random choice."""
    return int(copy.deepcopy(check_random_state(random_state)).randint(2**31))


def epoch_shuffler(
    random_state: Seed, rng: np.random.RandomState, dtype: np.dtype[Any]
) -> Callable[[Array], None]:
    """`rng.shuffle`, quicker if nobody else holds `rng`, as its numbers can then be drawn ahead in bulk."""
    if not isinstance(random_state, numbers.Integral):
        return rng.shuffle
    swap, words, progress = PROGRAM[dtype].shuffle_by_words, np.empty(0, np.uint32), np.zeros(2, np.int64)

    def shuffle(order: Array) -> None:
        nonlocal words
        progress[0] = len(order) - 1
        while progress[0] > 0:
            if progress[1] == len(words):
                count = min(2 * len(words) + len(order), _MOST_WORDS)
                words, progress[1] = rng.randint(2**32, size=count, dtype=np.uint32), 0
            swap(order, progress, words, len(words))

    return shuffle


def chunk_shuffler(random_state: Seed, rows: int) -> Callable[[Array], None]:
    """The one shuffle of a later `partial_fit`, for which a whole-number seed starts afresh each time."""
    if isinstance(random_state, numbers.Integral) and rows <= SMALL_CHUNK_ROWS:
        return lambda order: np.copyto(order, _first_permutation(random_state, rows))
    shuffle: Callable[[Array], None] = check_random_state(random_state).shuffle
    return shuffle


@functools.lru_cache(maxsize=16)
def _first_permutation(seed: int, rows: int) -> Array:
    """Remembered, because seeding a generator takes longer than a small chunk's step."""
    return np.random.RandomState(seed).permutation(rows)
