"""A group of kernels that Python can call, compiled once for each precision."""

import ctypes
import os
import sys
import threading
import typing
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from llvmlite import binding

from thalweg._jit import cpu
from thalweg._jit.cache import cached
from thalweg._jit.language import Record

NULL = ctypes.py_object()
"""What to pass for a pointer that has no array."""

_C_TYPES = {int: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_bool, type(None): None}
_loading = threading.RLock()
if sys.platform != "win32":  # A child must not inherit the lock from a thread that does not exist there.
    os.register_at_fork(
        before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
    )


class Program(dict[np.dtype[Any], Any]):
    """`program[dtype].name(...)` runs the entry `name`, without the GIL.

    Pointer parameters take arrays, and nothing checks them: the caller vouches for their type, their
    size and their C order.
    """

    def __init__(self, name: str, *entries: Callable[..., Any], companion: "Program | None" = None) -> None:
        """A `companion` is compiled at the same time, so that users wait only once."""
        self.name, self.entries, self._companion = name, entries, companion

    def __missing__(self, dtype: np.dtype[Any]) -> Any:
        with _loading:
            if dtype not in self:
                _check_executable_memory()
                self[dtype] = self._load(self._code(dtype))
        return self[dtype]

    def _code(self, dtype: np.dtype[Any]) -> bytes:
        if not all(entry.__module__.startswith("thalweg.") for entry in self.entries):
            return self.object_code(dtype.name)  # The cache would not notice an edit outside the package.
        return cached(self.key(dtype.name), lambda: self._compile(dtype))

    def key(self, precision: str) -> str:
        """The name under which the machine code is stored."""
        return f"{self.name}-{precision}"

    def llvm_ir(self, precision: str) -> Any:
        """The optimised LLVM module. Print it to read it."""
        from thalweg._jit.compiler import optimised_module

        return optimised_module(self.entries, precision, _target_machine())

    def assembly(self, precision: str) -> str:
        return str(_target_machine().emit_assembly(self.llvm_ir(precision)))

    def object_code(self, precision: str) -> bytes:
        return bytes(_target_machine().emit_object(self.llvm_ir(precision)))

    def _compile(self, dtype: np.dtype[Any]) -> bytes:
        if sys.stderr is not None and sys.stderr.isatty():
            print(f"thalweg: compiling the {dtype} {self.name} for this CPU, once", file=sys.stderr)
        code = self.object_code(dtype.name)
        if self._companion is not None:
            self._companion[dtype]
        return code

    def _load(self, code: bytes) -> SimpleNamespace:
        linker = binding.create_mcjit_compiler(binding.parse_assembly(""), _target_machine())
        linker.add_object_file(binding.ObjectFileRef.from_data(code))
        linker.finalize_object()
        functions = SimpleNamespace()
        for entry in self.entries:
            *parameters, result = map(_c_type, typing.get_type_hints(entry).values())
            address = linker.get_function_address(f"thalweg_{entry.__name__}")
            setattr(functions, entry.__name__, ctypes.CFUNCTYPE(result, *parameters)(address))
        linker.detach()  # The code must outlive any thread that is still in it when Python exits.
        return functions


def _check_executable_memory() -> None:
    try:
        binding.check_jit_execution()
    except OSError as error:
        raise OSError(
            error.errno,
            "thalweg loads machine code, and this process may not make memory executable. Allow that "
            "in the policy that forbids it, such as systemd's MemoryDenyWriteExecute or SELinux's execmem.",
        ) from None


def _target_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    binding.initialize_native_asmparser()
    target = binding.Target.from_triple(cpu.TRIPLE)
    reloc = "static" if cpu.IS_X86 else "default"
    return target.create_target_machine(cpu.NAME, cpu.FEATURES, reloc=reloc, jit=True)


def _c_type(kind: Any) -> Any:
    if isinstance(kind, type) and issubclass(kind, Record):
        return ctypes.POINTER(kind)
    return _C_TYPES.get(kind, ctypes.py_object)
