"""Optional dependencies."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needed(extra: str) -> Iterator[None]:
    """Wrap the imports of an extra's packages, so that a missing one says how to get it."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or extra).partition(".")[0]
        raise ImportError(
            f'This needs {package}. In your clone of thalweg, run: pip install ".[{extra}]"', name=package
        ) from None
