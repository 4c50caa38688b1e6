"""Reaching a scheduler, and what its workers offer."""

import contextlib
from collections.abc import Iterator
from typing import Any

import distributed

Client = Any
"""A `distributed.Client`, most of whose methods have no annotations."""
Future = Any

_SECONDS_FOR_A_WORKER = 30


@contextlib.contextmanager
def connect(address: str, timeout: float = 10) -> Iterator[Client]:
    """Connect to a Dask scheduler, for the length of a ``with`` block.

    Parameters
    ----------
    address : str
        Such as ``tcp://HOST:8786``.
    timeout : float, default 10
        Seconds to wait for an answer, after which `ConnectionError` names the address.

    Yields
    ------
    distributed.Client
        For `fit_files` and `predict`.
    """
    open_client: Any = distributed.Client
    try:
        client = open_client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"No Dask scheduler answers at {address}. Check the address, and that `dask scheduler` "
            f"is running there. ({error})"
        ) from None
    with client:
        yield client


def slots(client: Client) -> list[str]:
    """A worker's address for each of its threads. Every task of ours keeps to one thread."""
    try:
        client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
    except TimeoutError:
        raise ConnectionError("The Dask scheduler has no workers. Start some with `dask worker`.") from None
    return [address for address, threads in sorted(client.nthreads().items()) for _ in range(threads)]
