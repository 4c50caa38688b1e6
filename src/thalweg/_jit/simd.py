"""Vectors as wide as the CPU's registers. LLVM maps these few instructions to AVX-512, AVX2, NEON or SSE."""

from typing import Any

from llvmlite import ir

from thalweg._jit import cpu
from thalweg._jit.language import Builder, Floats, Ints, Mask, Vector, inline, primitive

INT32, INT64 = ir.IntType(32), ir.IntType(64)
HAS_AVX2 = "+avx2" in cpu.FEATURES.split(",")
SHORT_BYTES = 16
"""The size of a short vector, the narrowest that any of these CPUs has."""


def call(code: Builder, name: str, result: Any, *values: Any) -> Any:
    """Emit a call to an LLVM intrinsic or a C function."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return code.call(code.module.globals.get(name) or ir.Function(code.module, kind, name), values)


def lanewise(code: Builder, name: str, *values: Any) -> Any:
    """Emit an LLVM intrinsic whose arguments and result are vectors."""
    return call(code, f"llvm.{name}.{_suffix(code)}", code.vector, *values)


def _suffix(code: Builder) -> str:
    return f"v{code.lanes}{code.real.intrinsic_name}"


def shuffle(code: Builder, first: Any, second: Any, indices: list[int]) -> Any:
    return code.shuffle_vector(first, second, ir.VectorType(INT32, len(indices))(indices))


def can_permute(code: Builder) -> bool:
    """Whether one instruction looks every lane up in a table of float32 that fills a vector."""
    return real_bytes(code) == 4 and HAS_AVX2


def permute(code: Builder, table: Any, indices: Any) -> Any:
    """Emit `table[indices % lanes]` by lane, if `can_permute`."""
    name = {16: "llvm.x86.avx512.permvar.sf.512", 8: "llvm.x86.avx2.permps"}[code.lanes]
    return call(code, name, code.vector, table, indices)


def spread(code: Builder, scalar: Any) -> Any:
    """Emit `scalar` in every lane."""
    single = code.insert_element(ir.VectorType(scalar.type, code.lanes)(ir.Undefined), scalar, INT32(0))
    return shuffle(code, single, single, [0] * code.lanes)


def compare(code: Builder, left: Any, right: Any, symbol: str) -> Any:
    return code.fcmp_ordered(symbol, left, right)


def real_bytes(code: Builder) -> int:
    return int(cpu.VECTOR_BYTES // code.lanes)


def lane_numbers(code: Builder) -> Any:
    return ir.VectorType(INT32, code.lanes)(list(range(code.lanes)))


@primitive
def lanes(code: Builder) -> int:
    """How many floats a vector holds."""
    return INT64(code.lanes)  # type: ignore[no-any-return]


@primitive
def no_order(code: Builder) -> Ints:
    """A null list of rows: take them as they lie."""
    return INT64.as_pointer()(None)


@primitive
def full(code: Builder, value: Vector) -> Vector:
    """A number as a vector."""
    return value


def emit_load(code: Builder, at: Any) -> Any:
    return code.load(code.bitcast(at, code.vector.as_pointer()), align=real_bytes(code))


def emit_store(code: Builder, at: Any, value: Any) -> None:
    code.store(value, code.bitcast(at, code.vector.as_pointer()), align=real_bytes(code))


@primitive
def load(code: Builder, at: Floats) -> Vector:
    return emit_load(code, at)


@primitive
def store(code: Builder, at: Floats, value: Vector) -> None:
    emit_store(code, at, value)


def _short_vector(code: Builder) -> Any:
    return ir.VectorType(code.real, SHORT_BYTES // real_bytes(code))


@primitive
def short_lanes(code: Builder) -> int:
    """How many floats a short vector holds. At any address, it seldom straddles two cache lines."""
    return INT64(_short_vector(code).count)  # type: ignore[no-any-return]


@primitive
def load_short(code: Builder, at: Floats) -> Vector:
    """Read a short vector into the first lanes. The others are for `store_short` to drop."""
    short = code.load(code.bitcast(at, _short_vector(code).as_pointer()), align=real_bytes(code))
    return shuffle(code, short, short, [lane % short.type.count for lane in range(code.lanes)])


@primitive
def store_short(code: Builder, at: Floats, value: Vector) -> None:
    short = shuffle(code, value, value, list(range(_short_vector(code).count)))
    code.store(short, code.bitcast(at, short.type.as_pointer()), align=real_bytes(code))


@primitive
def _lanes_below(code: Builder, count: int) -> Mask:
    return code.icmp_signed("<", lane_numbers(code), spread(code, code.trunc(count, INT32)))


@inline
def first_lanes(count: int) -> Mask:
    """True in the first `count` lanes."""
    return _lanes_below(min(count, lanes()))


@primitive
def _load_masked(code: Builder, at: Floats, mask: Mask) -> Vector:
    name = f"llvm.masked.load.{_suffix(code)}.p0"
    return call(code, name, code.vector, at, INT32(real_bytes(code)), mask, code.vector(None))


@primitive
def _store_masked(code: Builder, at: Floats, value: Vector, mask: Mask) -> None:
    call(
        code, f"llvm.masked.store.{_suffix(code)}.p0", ir.VoidType(), value, at, INT32(real_bytes(code)), mask
    )


@inline
def load_first(at: Floats, count: int) -> Vector:
    """Read at most `count` floats. The other lanes are zero, and their memory is not touched."""
    return load(at) if count >= lanes() else _load_masked(at, _lanes_below(count))


@inline
def store_first(at: Floats, value: Vector, count: int) -> None:
    """Write at most `count` floats."""
    if count >= lanes():
        store(at, value)
    else:
        _store_masked(at, value, _lanes_below(count))


def emit_prefetch(code: Builder, at: Any, to_write: bool = False, level: int = 1) -> None:
    byte = code.bitcast(at, ir.IntType(8).as_pointer())
    call(code, "llvm.prefetch.p0", ir.VoidType(), byte, INT32(int(to_write)), INT32(4 - level), INT32(1))


@primitive
def prefetch(code: Builder, at: Floats) -> None:
    """Start fetching a cache line. Any address is safe."""
    emit_prefetch(code, at)


@primitive
def prefetch_beside(code: Builder, at: Floats) -> None:
    """Fetch only as far as the second cache, so that the nearest keeps what it has."""
    emit_prefetch(code, at, level=2)


@primitive
def prefetch_to_write(code: Builder, at: Floats) -> None:
    """Also start taking the line from any other core that has read it."""
    emit_prefetch(code, at, to_write=True)


@primitive
def line_floats(code: Builder) -> int:
    """How many floats a cache line holds."""
    return INT64(cpu.CACHE_LINE // real_bytes(code))  # type: ignore[no-any-return]


@primitive
def local_vector(code: Builder) -> Floats:
    """Room on the stack for one vector, for reaching its lanes one by one."""
    with code.goto_entry_block():
        return code.bitcast(code.alloca(code.vector), code.real.as_pointer())


@primitive
def null(code: Builder) -> Floats:
    return code.real.as_pointer()(None)


@primitive
def fma(code: Builder, x: Vector, y: Vector, z: Vector) -> Vector:
    """x·y + z, in one instruction where the CPU has it."""
    return lanewise(code, "fmuladd", x, y, z)


@primitive
def quick_sqrt(code: Builder, x: Vector) -> Vector:
    """√x to about one unit in the last place, for finite x ≥ 0. It leaves the divider free where it can."""
    if code.lanes != 16:
        return lanewise(code, "sqrt", x)
    positive = code.fadd(x, code.vector(2.0**-126))
    guess = call(code, "llvm.x86.avx512.rsqrt14.ps.512", code.vector, positive, x, ir.IntType(16)(-1))
    root = code.fmul(x, guess)
    error = lanewise(code, "fmuladd", code.fneg(root), root, x)
    return lanewise(code, "fmuladd", error, code.fmul(guess, code.vector(0.5)), root)


@primitive
def largest_root(code: Builder) -> Vector:
    """About the largest number whose square is finite."""
    return code.vector(1e19 if real_bytes(code) == 4 else 1e153)


@primitive
def absolute(code: Builder, x: Vector) -> Vector:
    return lanewise(code, "fabs", x)


@primitive
def where(code: Builder, mask: Mask, if_true: Vector, if_false: Vector) -> Vector:
    return code.select(mask, if_true, if_false)


@inline
def at_least(x: Vector, floor: Vector) -> Vector:
    """The larger of the two. NaN in `x` stays NaN, so that it is noticed."""
    return where(floor > x, floor, x)


@inline
def at_most(x: Vector, ceiling: Vector) -> Vector:
    return where(ceiling < x, ceiling, x)


@primitive
def lane_index(code: Builder) -> Vector:
    """0, 1, 2, …"""
    return code.vector([float(lane) for lane in range(code.lanes)])


def _fold(code: Builder, x: Any, combine: Any) -> Any:
    for level in range(1, code.lanes.bit_length()):
        x = combine(x, shuffle(code, x, x, [lane ^ (code.lanes >> level) for lane in range(code.lanes)]))
    return x


@primitive
def lane_sum(code: Builder, x: Vector) -> Vector:
    """The sum of the lanes, in every lane."""
    return _fold(code, x, code.fadd)


@primitive
def lane_max(code: Builder, x: Vector) -> Vector:
    return _fold(code, x, lambda a, b: code.select(compare(code, a, b, ">"), a, b))


@primitive
def first_lane(code: Builder, x: Vector) -> float:
    return code.fpext(code.extract_element(x, INT32(0)), ir.DoubleType())  # type: ignore[no-any-return]


@inline
def total(x: Vector) -> float:
    return first_lane(lane_sum(x))
