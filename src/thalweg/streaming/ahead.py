"""Reading while the caller computes."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")


def read_ahead(items: Iterable[_Item]) -> Iterator[_Item]:
    """The same items, each made on another thread while the one before is in use. None ends them."""
    source = iter(items)

    def fetch() -> _Item | None:
        return next(source, None)

    with ThreadPoolExecutor(1, "thalweg-read") as pool:
        coming = pool.submit(fetch)
        while (item := coming.result()) is not None:
            coming = pool.submit(fetch)
            yield item
