"""Buffers that end at an unreadable page and begin after a canary, so that a stray access cannot pass."""

import contextlib
import ctypes
import mmap
from unittest import mock

import numpy as np

from thalweg._kernels import memory

_CANARY = 0xFF  # As a float of either size, NaN.
_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


@contextlib.contextmanager
def guarded():
    """Guard every buffer that the engine allocates. Yields a function that guards a copy of an array."""
    fronts = []

    def allocate(count, dtype):
        size = count * np.dtype(dtype).itemsize
        end = (size // mmap.PAGESIZE + 2) * mmap.PAGESIZE
        whole = np.frombuffer(mmap.mmap(-1, end + mmap.PAGESIZE), np.uint8)
        assert _protect(whole.ctypes.data + end, mmap.PAGESIZE, 0) == 0
        fronts.append(whole[: end - size])
        fronts[-1][...] = _CANARY
        return whole[end - size : end].view(dtype)

    def copy(array):
        placed = allocate(array.size, array.dtype).reshape(array.shape)
        placed[...] = array
        return placed

    with mock.patch.object(memory, "allocate", allocate):
        yield copy
    assert all((front == _CANARY).all() for front in fronts)
