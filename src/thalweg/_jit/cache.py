"""Machine code kept on disk between processes.

Numba's own cache watches only the file that defines a function, and trusts what it reads. This one is
keyed on every source file of the package and checks each entry before any of it runs.
"""

import contextlib
import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path

import llvmlite

from thalweg._base.atomic import write_atomically
from thalweg._jit import cpu

_PACKAGE = Path(__file__).parent.parent
_DIGEST_BYTES = hashlib.sha256().digest_size


def _folders() -> list[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "thalweg")]
    personal = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "thalweg")
    return [_PACKAGE / "__pycache__", *([personal] if personal.is_absolute() else [])]


def _source_digest() -> bytes:
    digest = hashlib.sha256(f"{llvmlite.__version__} {sys.version} {sys.abiflags}".encode())
    for path in sorted(_PACKAGE.rglob("*.py")):
        with contextlib.suppress(OSError):  # Such as an editor's lock, which is a link to nothing.
            digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.digest()


_IMPORTED_SOURCES = _source_digest()  # Now, as an upgrade may replace the files under a running process.


def cached(name: str, build: Callable[[], bytes]) -> bytes:
    """The code stored under `name` for these sources and this CPU, built and stored if there is none."""
    target = f"{_PACKAGE} {cpu.TRIPLE} {cpu.NAME} {cpu.FEATURES}"
    file_name = f"{name}-{hashlib.sha256(os.fsencode(target)).hexdigest()[:16]}.bin"

    def seal(code: bytes) -> bytes:
        return hashlib.sha256(_IMPORTED_SOURCES + file_name.encode() + code).digest() + code

    for folder in _folders():
        with contextlib.suppress(OSError):
            stored = (folder / file_name).read_bytes()
            if stored == seal(stored[_DIGEST_BYTES:]):
                return stored[_DIGEST_BYTES:]
    code = build()
    if _source_digest() != _IMPORTED_SOURCES:  # The code may be a mixture of two versions.
        return code
    for folder in _folders():
        with contextlib.suppress(OSError):  # With nowhere to write, each process compiles for itself.
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / file_name, seal(code))
            break
    return code
