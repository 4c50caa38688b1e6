"""The bytes of a file or of standard input, unpacked, and their text."""

import codecs
import contextlib
import gzip
import io
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from thalweg.tables._limits import check_unpacked

FilePath = str | os.PathLike[str]

STANDARD_INPUT = "-"
_GZIP_MAGIC = b"\x1f\x8b"


def _as_windows_1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# Deciding byte by byte gives the same text wherever a chunk starts, and one bad byte spoils no other.
codecs.register_error("thalweg.cp1252", _as_windows_1252)


class _Watched(io.RawIOBase):
    """Counts the bytes read, which a pipe cannot tell."""

    def __init__(self, file: Any, check: Callable[[int], object] = int) -> None:
        self.file, self.check, self.count = file, check, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self.file.readinto(buffer)
        self.count += size
        self.check(self.count)
        return size


def source_name(path: FilePath) -> str:
    """What a message calls this file."""
    return "standard input" if path == STANDARD_INPUT else os.fspath(path)


def suffix_of(path: FilePath) -> str:
    return Path(re.sub(r"\.(gz|zip)$", "", Path(path).name.lower())).suffix


def is_packed(path: FilePath) -> bool:
    with open(path, "rb") as file:
        return _is_zip(path) or file.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC


@contextlib.contextmanager
def open_bytes(path: FilePath) -> Iterator[io.BufferedReader]:
    """The content, with gzip or zip undone."""
    source = source_name(path)
    try:
        with contextlib.ExitStack() as stack:
            opened: Any = (
                sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(open(path, "rb"))
            )
            packed = _Watched(opened)
            file: Any = io.BufferedReader(packed, 2**16)
            if _is_zip(path):
                archive = stack.enter_context(zipfile.ZipFile(opened))
                members = [
                    each for each in archive.infolist() if each.file_size and "/._" not in each.filename
                ]
                if len(members) != 1:
                    raise ValueError(f"{source} holds {len(members)} files; unpack it and name the table")
                check_unpacked(members[0].file_size, members[0].compress_size, source)
                file = io.BufferedReader(_Watched(stack.enter_context(archive.open(members[0]))), 2**16)
            elif file.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC):
                unpacked = stack.enter_context(gzip.GzipFile(fileobj=file))
                watched = _Watched(unpacked, lambda size: check_unpacked(size, packed.count, source))
                file = io.BufferedReader(watched, 2**16)
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        packing = "zip" if _is_zip(path) else "gzip"
        raise ValueError(f"{source} is a damaged or incomplete {packing} file: {error}") from error


def as_text(file: io.BufferedReader, source: str) -> io.TextIOWrapper:
    """UTF-16 with a byte-order mark, or else UTF-8. Line ends stay as they are."""
    start = file.peek(2**12)[: 2**12]
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return io.TextIOWrapper(file, "utf-16", "replace", newline="")
    if len(re.findall(rb"[\0-\x08\x0e-\x19]", start)) > max(2, len(start) // 20):
        raise ValueError(f"{source} is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV in UTF-8")
    return io.TextIOWrapper(file, "utf-8-sig", "thalweg.cp1252", newline="")


def _is_zip(path: FilePath) -> bool:
    return os.fspath(path).lower().endswith(".zip")
