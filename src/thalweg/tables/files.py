"""The bytes of a file or of standard input, unpacked."""

import gzip
import os
import sys
import zlib
from pathlib import Path

FilePath = str | os.PathLike[str]

STANDARD_INPUT = "-"
GZIP_MAGIC = b"\x1f\x8b"


def source_name(path: FilePath) -> str:
    """What a message calls this file."""
    return "standard input" if path == STANDARD_INPUT else os.fspath(path)


def read_bytes(path: FilePath) -> bytes:
    """The whole content, with gzip undone."""
    content = sys.stdin.buffer.read() if path == STANDARD_INPUT else Path(path).read_bytes()
    if not content.startswith(GZIP_MAGIC):
        return content
    try:
        return gzip.decompress(content)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{source_name(path)} is a damaged or incomplete gzip file: {error}") from error
