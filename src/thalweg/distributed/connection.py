"""Reaching a scheduler, and what its workers offer."""

import contextlib
import importlib.metadata
import time
from collections.abc import Iterator, Sequence
from typing import Any

import distributed

Client = Any
"""A `distributed.Client`, most of whose methods have no annotations."""
Future = Any

_SECONDS_FOR_A_WORKER = 30
_SECONDS_FOR_A_REPLACEMENT = 600  # A job queue may take minutes to start another worker.
_SECONDS_A_WAIT = 0.5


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
    require_same_version(client)
    return [address for address, threads in sorted(client.nthreads().items()) for _ in range(threads)]


def require_same_version(client: Client) -> None:
    """Tasks name our private functions, which another version may lack or mean otherwise."""
    ours = importlib.metadata.version("thalweg")
    answers = client.run(importlib.metadata.version, "thalweg", on_error="return")
    for address, theirs in sorted(answers.items()):
        if isinstance(theirs, importlib.metadata.PackageNotFoundError):
            found = "no thalweg"
        elif isinstance(theirs, str) and theirs != ours:
            found = f"thalweg {theirs}"
        else:
            continue  # It agrees, or it has just left.
        raise ConnectionError(
            f"The Dask worker at {address} has {found}, and this machine has thalweg {ours}. "
            "Install the same version on every worker, and restart them."
        )


def gather(client: Client, futures: Sequence[Future]) -> list[Any]:
    """The tasks' results. No time limit runs before training, and little is lost by giving up soon."""
    for _ in waits(client, futures, is_patient=False):
        pass
    return list(client.gather(futures))


def waits(client: Client, futures: Sequence[Future], *, is_patient: bool) -> Iterator[None]:
    """Yield now and then until the tasks end. Dask itself would wait for ever once no worker is left."""
    patience = _SECONDS_FOR_A_REPLACEMENT if is_patient else _SECONDS_FOR_A_WORKER
    last_seen = time.monotonic()
    while not _are_done(futures):
        if client.nthreads():
            last_seen = time.monotonic()
        elif time.monotonic() - last_seen > patience:
            raise ConnectionError(f"The Dask scheduler has had no workers for {patience} seconds.")
        yield


def _are_done(futures: Sequence[Future]) -> bool:
    """Wait a little for the tasks to end, well or badly."""
    try:
        for future in futures:
            future.exception(_SECONDS_A_WAIT)
    except TimeoutError:
        return False
    return True
