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
_NO_FOLDER = (OSError, RuntimeError)  # platformdirs raises the second for a user who has no home.


def _folder() -> Path:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen, "thalweg")
    import platformdirs

    return platformdirs.user_cache_path("thalweg", appauthor=False)


def _source_digest() -> bytes:
    digest = hashlib.sha256(f"{llvmlite.__version__} {sys.version}".encode())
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

    with contextlib.suppress(*_NO_FOLDER):
        stored = (_folder() / file_name).read_bytes()
        if stored == seal(stored[_DIGEST_BYTES:]):
            return stored[_DIGEST_BYTES:]
    code = build()
    if _source_digest() == _IMPORTED_SOURCES:  # Otherwise the code may be a mixture of two versions.
        with contextlib.suppress(*_NO_FOLDER):  # With nowhere to write, each process compiles for itself.
            _folder().mkdir(parents=True, exist_ok=True)
            write_atomically(_folder() / file_name, seal(code))
    return code
