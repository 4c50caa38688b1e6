"""What kernels need of the processor besides arithmetic: shared counters and the floating-point mode."""

import sys
from typing import Any

from llvmlite import ir

from thalweg._jit import cpu
from thalweg._jit.language import Builder, Ints, inline, primitive
from thalweg._jit.simd import INT32, INT64, call

_SPINS_BEFORE_YIELDING = 200
_FULL_BARRIER = 15
_FLUSH_TO_ZERO = 0x8040 if cpu.IS_X86 else 1 << 24


@primitive
def read_shared(code: Builder, at: Ints) -> int:
    """Read a counter, and see everything that its writer did before `write_shared`."""
    return code.load_atomic(at, "acquire", 8)  # type: ignore[no-any-return]


@primitive
def write_shared(code: Builder, at: Ints, value: int) -> None:
    code.store_atomic(value, at, "release", 8)


@primitive
def exchange_if(code: Builder, at: Ints, expected: int, value: int) -> bool:
    """Replace `expected` by `value`. Of several threads that try, one succeeds."""
    return code.extract_value(code.cmpxchg(at, expected, value, "acq_rel", "acquire"), 1)  # type: ignore[no-any-return]


@primitive
def _pause(code: Builder) -> None:
    if cpu.IS_X86:
        call(code, "llvm.x86.sse2.pause", ir.VoidType())
    elif cpu.IS_ARM:  # Arm's own `yield` takes no time on most cores; this barrier does pause.
        call(code, "llvm.aarch64.isb", ir.VoidType(), INT32(_FULL_BARRIER))


@primitive
def _yield_core(code: Builder) -> None:
    call(code, "SwitchToThread" if sys.platform == "win32" else "sched_yield", INT32)


@inline
def relax(spins: int) -> None:
    """One turn of a wait. A long wait gives way, since the thread waited for may need this core."""
    if spins < _SPINS_BEFORE_YIELDING:
        _pause()
    else:
        _yield_core()


def _mode_slot(code: Builder) -> Any:
    with code.goto_entry_block():
        return code.alloca(INT32)


@primitive
def float_mode(code: Builder) -> int:
    mode = INT64(0)
    if cpu.IS_X86:
        slot = _mode_slot(code)
        call(code, "llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
        mode = code.zext(code.load(slot), INT64)
    elif cpu.IS_ARM:
        mode = call(code, "llvm.aarch64.get.fpcr", INT64)
    return mode  # type: ignore[no-any-return]


@primitive
def set_float_mode(code: Builder, mode: int) -> None:
    if cpu.IS_X86:
        slot = _mode_slot(code)
        code.store(code.trunc(mode, INT32), slot)
        call(code, "llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)
    elif cpu.IS_ARM:
        call(code, "llvm.aarch64.set.fpcr", ir.VoidType(), mode)


@inline
def flush_subnormals() -> int:
    """Treat subnormal numbers, which can be a hundred times slower, as zero. Returns the mode to restore."""
    mode = float_mode()
    set_float_mode(mode | _FLUSH_TO_ZERO)
    return mode


@primitive
def call_back(code: Builder, address: int, start: int, first: int, rows: int, scale: float) -> float:
    """Call the C function at `address`."""
    values = [start, first, rows, scale]
    kind = ir.FunctionType(ir.DoubleType(), [INT64, INT64, INT64, ir.DoubleType()])
    return code.call(code.inttoptr(address, kind.as_pointer()), values)  # type: ignore[no-any-return]
