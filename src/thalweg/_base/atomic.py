"""Writing a file so that no failure can damage the one it replaces."""

import contextlib
import os
import secrets
import shutil
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Put `content` at `path` whole, or leave `path` as it was."""
    if os.path.exists(path) and not os.path.isfile(path):  # A device or pipe must not be replaced.
        Path(path).write_bytes(content)
        return
    target = Path(os.path.realpath(path))  # Write through a link, as `open` would.
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
