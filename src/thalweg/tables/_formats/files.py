"""The bytes of a file or of standard input, unpacked."""

import contextlib
import functools
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from thalweg.tables._limits import check_unpacked

FilePath = str | os.PathLike[str]

STANDARD_INPUT = "-"
GZIP_MAGIC = b"\x1f\x8b"
_UNPACKED_AT_ONCE = 2**24


@dataclass
class _Counted:
    """Counts the bytes read, which a pipe cannot tell."""

    file: io.BufferedReader
    count: int = 0

    def read(self, size: int) -> bytes:
        self.count += len(block := self.file.read(size))
        return block


def source_name(path: FilePath) -> str:
    """What a message calls this file."""
    return "standard input" if path == STANDARD_INPUT else os.fspath(path)


def read_bytes(path: FilePath) -> bytes:
    """The whole content, with gzip undone."""
    # Asked for by its size, a file is read with one copy fewer.
    size = 0 if path == STANDARD_INPUT else os.path.getsize(path)
    return b"".join(read_blocks(path, max(size, _UNPACKED_AT_ONCE)))


def read_blocks(path: FilePath, size: int) -> Iterator[bytes]:
    """The content `size` bytes at a time, with gzip undone."""
    try:
        with contextlib.ExitStack() as stack:
            file: Any = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(open(path, "rb"))
            if not hasattr(file, "peek"):
                file = io.BufferedReader(io.BytesIO(file.read()))
            if not file.peek(len(GZIP_MAGIC)).startswith(GZIP_MAGIC):
                yield from iter(functools.partial(file.read, size), b"")
                return
            packed: Any = _Counted(file)
            unpacked = stack.enter_context(gzip.GzipFile(fileobj=packed))
            while block := unpacked.read(min(size, _UNPACKED_AT_ONCE)):
                check_unpacked(unpacked.tell(), packed.count, source_name(path))
                yield block
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{source_name(path)} is a damaged or incomplete gzip file: {error}") from error
