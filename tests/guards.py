"""Buffers that end at an unreadable page and begin after a canary, so that a stray access cannot pass."""

import contextlib
import ctypes
import mmap
import sys
from unittest import mock

import numpy as np

from thalweg._kernels import memory

_CANARY = 0xFF  # As a float of either size, NaN.
_system = ctypes.CDLL("kernel32" if sys.platform == "win32" else None)


def _forbid_page(address):
    page = ctypes.c_void_p(address), ctypes.c_size_t(mmap.PAGESIZE)
    if sys.platform == "win32":
        no_access, previous = 1, ctypes.c_ulong()
        assert _system.VirtualProtect(*page, no_access, ctypes.byref(previous))
    else:
        assert _system.mprotect(*page, 0) == 0


@contextlib.contextmanager
def guarded():
    """Guard every buffer that the engine allocates. Yields a function that guards a copy of an array."""
    fronts = []

    def allocate(count, dtype):
        size = count * np.dtype(dtype).itemsize
        end = (size // mmap.PAGESIZE + 2) * mmap.PAGESIZE
        whole = np.frombuffer(mmap.mmap(-1, end + mmap.PAGESIZE), np.uint8)
        _forbid_page(whole.ctypes.data + end)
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
