"""IDX files, the format in which MNIST is published."""

import math
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg.tables._formats.files import FilePath, open_bytes, source_name

__all__ = ["read_idx"]

_DTYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MAGIC_SIZE = 4


def read_idx(path: FilePath) -> NDArray[Any]:
    """Read an IDX file.

    Parameters
    ----------
    path : str or path-like
        A plain or gzipped file.

    Returns
    -------
    ndarray
        In its stored shape and type, and in native byte order.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from thalweg.tables import read_idx
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "labels").write_bytes(bytes([0, 0, 8, 1, 0, 0, 0, 2, 7, 9]))
    ...     read_idx(Path(folder, "labels")).tolist()
    [7, 9]
    """
    with open_bytes(path) as file:
        return parse_idx(file.read(), source_name(path))


def parse_idx(content: bytes, source: str) -> NDArray[Any]:
    if not starts_as_idx(content):
        raise ValueError(f"{source} is not an IDX file: it starts with {content[:_MAGIC_SIZE]!r}")
    dtype, sizes = np.dtype(_DTYPES[content[2]]), struct.Struct(f">{content[3]}I")
    start = _MAGIC_SIZE + sizes.size
    if len(content) < start:
        raise ValueError(f"{source} ends inside its IDX header")
    shape = sizes.unpack_from(content, _MAGIC_SIZE)
    expected, found = math.prod(shape) * dtype.itemsize, len(content) - start
    if found != expected:
        raise ValueError(
            f"{source} is damaged or incomplete: shape {shape} needs {expected:,} bytes, but it has {found:,}"
        )
    return np.frombuffer(content, dtype, offset=start).reshape(shape).astype(dtype.newbyteorder("="))


def starts_as_idx(start: bytes) -> bool:
    return len(start) >= _MAGIC_SIZE and start[:2] == b"\0\0" and start[2] in _DTYPES and start[3] > 0
