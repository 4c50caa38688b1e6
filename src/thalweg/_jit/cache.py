"""Machine code on disk: what a wheel brought, and what earlier processes compiled.

Numba's own cache watches only the file that defines a function, and trusts what it reads. Here each file
is sealed with a checksum of its code and of all that the code depends on, checked before any of it runs.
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


def _source_digest() -> bytes:
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py")):
        with contextlib.suppress(OSError):  # Such as an editor's lock, which is a link to nothing.
            digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.digest()


_IMPORTED_SOURCES = _source_digest()  # Now, as an upgrade may replace the files under a running process.


def cached(name: str, build: Callable[[], bytes]) -> bytes:
    """The code stored under `name` for these sources and this CPU, built and stored if there is none."""
    with contextlib.suppress(OSError):
        if code := _unsealed(_prebuilt_path(name, _PACKAGE).read_bytes(), name):
            return code
    label = f"{name} {llvmlite.__version__} {sys.version}"  # A new compiler gets to compile again.
    with contextlib.suppress(*_NO_FOLDER):
        if code := _unsealed(_cache_path(name).read_bytes(), label):
            return code
    code = build()
    if _source_digest() == _IMPORTED_SOURCES:  # Otherwise the code may be a mixture of two versions.
        with contextlib.suppress(*_NO_FOLDER):  # With nowhere to write, each process compiles for itself.
            _write(_cache_path(name), _sealed(code, label))
    return code


def store_prebuilt(name: str, code: bytes, package: Path) -> None:
    """Put code where a copy of these sources at `package` finds it, under any Python and llvmlite."""
    _write(_prebuilt_path(name, package), _sealed(code, name))


def _prebuilt_path(name: str, package: Path) -> Path:
    return package / "_jit" / "prebuilt" / f"{name}-{cpu.NAME}.bin"


def _cache_path(name: str) -> Path:
    import platformdirs

    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        folder = Path(chosen, "thalweg")
    else:
        folder = platformdirs.user_cache_path("thalweg", appauthor=False)
    # Installs and machines that share the folder must not keep replacing each other's code.
    owner = hashlib.sha256(os.fsencode(f"{_PACKAGE} {sys.prefix} {_target()}")).hexdigest()[:16]
    return folder / f"{name}-{owner}.bin"


def _target() -> str:
    """All that machine code assumes of the process that runs it.

    Of Python that is only the size of an object's header, behind which kernels find an array's address.
    The rest of LLVM's triple is left out, as it differs between builds of llvmlite.
    """
    architecture = cpu.TRIPLE.partition("-")[0]
    return f"{sys.platform} {architecture} {cpu.NAME} {cpu.FEATURES} {object.__basicsize__}"


def _sealed(code: bytes, label: str) -> bytes:
    return hashlib.sha256(_IMPORTED_SOURCES + f"{label} {_target()}".encode() + code).digest() + code


def _unsealed(stored: bytes, label: str) -> bytes | None:
    code = stored[_DIGEST_BYTES:]
    return code if stored == _sealed(code, label) else None


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
