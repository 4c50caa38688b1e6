"""Random choices, drawn from `random_state` in the order in which scikit-learn draws them."""

import copy
import functools
import numbers
from collections.abc import Callable

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state

from thalweg.checks import Array
from thalweg.neural_network.settings import Seed

SMALL_CHUNK_ROWS = 4096
"""Above this, setting up for a chunk costs little beside training on it, so nothing is kept."""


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
