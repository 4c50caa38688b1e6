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


class ParallelPlan(NamedTuple):
    tasks: int
    threads: int
    data_parallel: bool
    """Each task forms the whole gradient of its own rows, and not its share of the whole batch's."""
    steps_per_call: int
    trial_steps: int


def plan_parallel(
    architecture: Architecture,
    batch_size: int,
    n_jobs: int | None,
    sparse: bool,
    may_be_data_parallel: bool,
    most_threads: int | None = None,
) -> ParallelPlan:
    if sparse:  # The first layer's products cost little, but each of its weights is still updated.
        products = architecture.products - architecture.sizes[0] * architecture.sizes[1]
        work = batch_size * products + _PRODUCTS_PER_UPDATE * architecture.parameter_count
    else:
        work = batch_size * architecture.products
    useful = min(work // _PRODUCTS_PER_THREAD, batch_size // _ROWS_PER_THREAD)
    threads = min(thread_count(n_jobs, useful), most_threads or sys.maxsize)
    may_be_data_parallel &= not (sparse or architecture.embedding)
    partials = _partial_count(architecture, batch_size, useful) if may_be_data_parallel else 0
    threads = min(threads, partials or threads)
    cost = 3 * work + _PRODUCTS_PER_UPDATE * (architecture.products + 1000)
    in_doubt = n_jobs is None and cost < _PRODUCTS_SURE_TO_GAIN * threads
    return ParallelPlan(
        tasks=partials or threads,
        threads=threads,
        data_parallel=bool(partials),
        steps_per_call=max(1, _PRODUCTS_PER_CALL * threads // cost),
        trial_steps=max(_LEAST_TRIAL_STEPS, _PRODUCTS_PER_TRIAL // cost) if in_doubt else sys.maxsize,
    )


def _partial_count(architecture: Architecture, batch_size: int, useful: int) -> int:
    """Few weights and many rows: cores then pass less between them as gradients than as activations.

    Partial gradients change how sums round, so their number must not depend on the threads at hand.
    """
    if useful < 2:
        return 0
    count = max(2, 2 ** useful.bit_length() // 4)
    return count if count**2 * architecture.parameter_count <= batch_size * sum(architecture.sizes) else 0
