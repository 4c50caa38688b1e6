"""The register tile: a few rows by a few vectors of a product, summed without leaving the registers.

One generator writes it for every shape, vector width and precision.
"""

from typing import Any

from llvmlite import ir

from thalweg._jit import cpu
from thalweg._jit.language import Builder, Floats, Vector, inline, primitive, switch
from thalweg._jit.simd import INT64, call, emit_load, emit_prefetch, emit_store, lanewise, spread

PANEL_VECTORS = cpu.VECTOR_REGISTERS // 8
"""The widest tile, in vectors."""
_SUM_REGISTERS = cpu.VECTOR_REGISTERS * 3 // 4
MOST_ROWS = 8  # Each row takes an address register.

FORMS = ("float", "bfloat16", "int8")
"""What a product's operands can be. Its sums are floats or 32-bit integers."""
FLOAT, BFLOAT16, INT8 = range(len(FORMS))
HAS_INT8 = ("+avx512vnni" if cpu.VECTOR_BYTES == 64 else "+avxvnni") in cpu.FEATURES.split(",")


@inline
def per_lane(form: int) -> int:
    """How many neighbours in depth share a lane."""
    return 1 if form == FLOAT else 4 if form == INT8 else 2


def _shapes() -> list[tuple[int, int]]:
    """(rows, vectors) of every tile, tallest first. The short ones finish a product with no padding."""
    return [
        (rows, vectors)
        for vectors in range(PANEL_VECTORS, 0, -1)
        for rows in (min(_SUM_REGISTERS // vectors, MOST_ROWS), 4, 2, 1)
    ]


def _multiply_add(code: Builder, left: Any, right: Any, sums: Any) -> Any:
    return lanewise(code, "fmuladd", left, right, sums)


def _multiply_add_bfloat16(code: Builder, left: Any, right: Any, sums: Any) -> Any:
    """Each 32-bit lane holds two bfloat16 values, whose two products are added in float32."""
    halves = ir.VectorType(BFloat(), 2 * code.lanes)
    left, right = code.bitcast(left, halves), code.bitcast(right, halves)
    return call(code, "llvm.x86.avx512bf16.dpbf16ps.512", code.vector, sums, left, right)


def integers(code: Builder, bits: int) -> Any:
    """The vector type that fills a register with integers of this size."""
    return ir.VectorType(ir.IntType(bits), 8 * cpu.VECTOR_BYTES // bits)


def _multiply_add_int8(code: Builder, left: Any, right: Any, sums: Any) -> Any:
    """Each 32-bit lane holds four bytes, which are unsigned on the left."""
    words = integers(code, 32)
    operands = (code.bitcast(each, words) for each in (sums, left, right))
    return code.bitcast(
        call(code, f"llvm.x86.avx512.vpdpbusd.{8 * cpu.VECTOR_BYTES}", words, *operands), code.vector
    )


@primitive
def whole_difference(code: Builder, sums: Vector, excess: Vector) -> Vector:
    """sums − excess as floats, for two vectors that hold 32-bit integers."""
    if not has_form(code, INT8):
        return sums
    words = integers(code, 32)
    return code.sitofp(code.sub(code.bitcast(sums, words), code.bitcast(excess, words)), code.vector)


@primitive
def unsigned_zeros(code: Builder) -> Vector:
    """Every byte 128, which is 0 on the left of an int8 product."""
    return code.bitcast(integers(code, 8)(-128), code.vector)


class BFloat(ir.Type):  # type: ignore[misc]
    """LLVM's bfloat16, which llvmlite has no class for."""

    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BFloat)

    def __hash__(self) -> int:
        return hash(BFloat)


def has_form(code: Builder, form: int) -> bool:
    if form == FLOAT:
        return True
    return code.real == ir.FloatType() and {BFLOAT16: cpu.HAS_BFLOAT16, INT8: HAS_INT8}[form]


def opaque(code: Builder, value: Any) -> Any:
    """Hide how an integer or address was made, so that LLVM keeps it in a register as it is."""
    return code.asm(ir.FunctionType(value.type, [value.type]), "", "=r,0", [value], side_effect=False)


def _generator(form: int, multiply_add: Any) -> Any:
    def tile(
        code: Builder,
        left: Floats,
        row_stride: int,
        depth_stride: int,
        right: Floats,
        right_stride: int,
        depth: int,
        rows: int,
        vectors: int,
        out: Floats,
        coming: Floats,
        coming_stride: int,
    ) -> int:
        """Multiply as many of `rows` as fit the registers into the panel `out`, and say how many.

        At each depth it also asks for one cache line of `coming`, so that the fetch hides behind the sums.
        """

        def emit(height: int, width: int) -> None:
            # LLVM would reach the rows by a chain of additions that outlasts the sums.
            offsets = [
                opaque(code, code.mul(row_stride, INT64(row))) if row else INT64(0) for row in range(height)
            ]
            before, loop = code.block, code.append_basic_block()
            code.branch(loop)
            code.position_at_end(loop)
            starts: list[Any] = [depth, left, right, coming, *[code.vector(None)] * (height * width)]
            remaining, left_at, right_at, coming_at, *sums = carried = [
                code.phi(start.type) for start in starts
            ]
            columns = [emit_load(code, code.gep(right_at, [INT64(v * code.lanes)])) for v in range(width)]
            emit_prefetch(code, coming_at, level=2)
            for row, offset in enumerate(offsets):
                factor = spread(code, code.load(code.gep(left_at, [offset])))
                for index, column in enumerate(columns, row * width):
                    sums[index] = multiply_add(code, factor, column, sums[index])
            remaining = code.sub(remaining, INT64(1))
            walks = [(left_at, depth_stride), (right_at, right_stride), (coming_at, coming_stride)]
            following = [remaining, *(code.gep(at, [stride]) for at, stride in walks), *sums]
            for value, start, after in zip(carried, starts, following, strict=True):
                value.add_incoming(start, before)
                value.add_incoming(after, loop)
            finished = code.append_basic_block()
            code.cbranch(code.icmp_signed(">", remaining, INT64(0)), loop, finished)
            code.position_at_end(finished)
            for index, value in enumerate(sums):
                row, column = divmod(index, width)
                emit_store(code, code.gep(out, [INT64((row * PANEL_VECTORS + column) * code.lanes)]), value)

        end, heights = code.append_basic_block(), []
        for height, width in _shapes() if has_form(code, form) else []:
            tall_enough = code.icmp_signed(">=", rows, INT64(height))
            with code.if_then(code.and_(code.icmp_signed("==", vectors, INT64(width)), tall_enough)):
                emit(height, width)
                heights.append((INT64(height), code.block))
                code.branch(end)
        heights.append((rows, code.block))
        code.branch(end)
        code.position_at_end(end)
        done = code.phi(INT64)
        for incoming in heights:
            done.add_incoming(*incoming)
        return done  # type: ignore[no-any-return]

    return primitive(tile)


multiply_tile = switch(
    [
        _generator(FLOAT, _multiply_add),
        _generator(BFLOAT16, _multiply_add_bfloat16),
        _generator(INT8, _multiply_add_int8),
    ]
)
"""`multiply_tile(form, ...)`"""
