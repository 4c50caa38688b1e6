"""How a training step is divided between threads."""

import sys
from typing import NamedTuple

from thalweg._engine.architecture import Architecture
from thalweg._engine.threads import thread_count

_PRODUCTS_PER_CALL = 2**30  # Tens of milliseconds, after which Ctrl-C and the time limit are heard.
_PRODUCTS_PER_THREAD = 350_000  # In a smaller share of a step, threads lose more in waiting than they gain.
_PRODUCTS_SURE_TO_GAIN = 2**25  # In a larger share, they gain however far apart the cores are.
_PRODUCTS_PER_TRIAL, _LEAST_TRIAL_STEPS = 2**27, 6
_ROWS_PER_THREAD = 16
_PRODUCTS_PER_UPDATE = 100  # What updating one parameter costs, in a forward pass's multiplications.


class Division(NamedTuple):
    tasks: int
    threads: int
    parts: bool
    """Each task forms the whole gradient of its own rows, and not its share of the whole batch's."""
    steps_per_call: int
    trial_steps: int


def divide(
    architecture: Architecture, batch_size: int, n_jobs: int | None, sparse: bool, may_part: bool
) -> Division:
    products = architecture.products - sparse * architecture.sizes[0] * architecture.sizes[1]
    work = batch_size * products + sparse * _PRODUCTS_PER_UPDATE * architecture.parameter_count
    useful = min(work // _PRODUCTS_PER_THREAD, batch_size // _ROWS_PER_THREAD)
    threads = thread_count(n_jobs, useful)
    may_part &= not (sparse or architecture.embedding)
    parts = _part_count(architecture, batch_size, useful) if may_part else 0
    threads = min(threads, parts or threads)
    cost = 3 * work + _PRODUCTS_PER_UPDATE * (architecture.products + 1000)
    in_doubt = n_jobs is None and cost < _PRODUCTS_SURE_TO_GAIN * threads
    return Division(
        tasks=parts or threads,
        threads=threads,
        parts=bool(parts),
        steps_per_call=max(1, _PRODUCTS_PER_CALL * threads // cost),
        trial_steps=max(_LEAST_TRIAL_STEPS, _PRODUCTS_PER_TRIAL // cost) if in_doubt else sys.maxsize,
    )


def _part_count(architecture: Architecture, batch_size: int, useful: int) -> int:
    """Few weights and many rows: cores then pass less between them as gradients than as activations.

    Parts change how sums round, so their number must not depend on the threads at hand.
    """
    if useful < 2:
        return 0
    count = max(2, 2 ** useful.bit_length() // 4)
    return count if count**2 * architecture.parameter_count <= batch_size * sum(architecture.sizes) else 0
