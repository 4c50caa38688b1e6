"""Buffers for kernels."""

from typing import Any

import numpy as np

from thalweg._base.checks import Array
from thalweg._jit import cpu


def allocate(count: int, dtype: Any) -> Array:
    """Zeros that start on a cache line, so that vectors do not straddle two."""
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + cpu.CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % cpu.CACHE_LINE
    return np.asarray(raw[start : start + size].view(dtype))


def whole_lines(count: int, dtype: np.dtype[Any]) -> int:
    """`count` rounded up to whole cache lines, which are also whole vectors."""
    line = cpu.CACHE_LINE // dtype.itemsize
    return -(-count // line) * line


def row_stride(columns: int, dtype: np.dtype[Any]) -> int:
    """Floats from one row to the next. Avoids the powers of two that put a column in one cache set."""
    stride = whole_lines(columns, dtype)
    return whole_lines(stride + 1, dtype) if stride * dtype.itemsize % 512 == 0 else stride
