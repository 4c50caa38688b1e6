"""Matrix products, a block at a time, and the copies that lay their operands out for the tile.

A product's right side is cut into *panels*, each as wide as the tile. A *block* is a few rows of one
panel of the result; the caller finishes it (bias, activation, update) while it is in the nearest cache.
"""

from typing import Any, NamedTuple

from llvmlite import ir

from thalweg._jit.language import Builder, Floats, Vector, inline, kernel, primitive
from thalweg._jit.simd import (
    INT64,
    call,
    emit_load,
    emit_store,
    full,
    lanes,
    line_floats,
    load,
    load_first,
    null,
    prefetch_to_write,
    shuffle,
    store,
)
from thalweg._kernels.tile import (
    MOST_ROWS,
    PANEL_VECTORS,
    BFloat,
    has_bfloat16,
    multiply_bfloat16_tile,
    multiply_tile,
)

BLOCK_ROWS = 24
"""A multiple of every tile's height."""


class Matrix(NamedTuple):
    """Rows of floats, `stride` apart."""

    data: Floats
    stride: int


class LeftOperand(NamedTuple):
    """The left side of a product. With free strides, one product serves a matrix and its transpose."""

    data: Floats
    row_stride: int
    depth_stride: int
    depth: int
    bfloat16: bool
    """Each float is two bfloat16 values that are neighbours in depth, and so is the right side's."""


@inline
def panel_width() -> int:
    return PANEL_VECTORS * lanes()


@inline
def row_of(matrix: Matrix, row: int) -> Floats:
    return matrix.data + row * matrix.stride


@inline
def rows_from(matrix: Matrix, row: int, column: int) -> Matrix:
    return Matrix(row_of(matrix, row) + column, matrix.stride)


class Prefetches(NamedTuple):
    """What to fetch during a block's product. A line from a distant core costs as much as 80 sums."""

    coming: Matrix
    """What the next panel will be copied from, or null."""
    asked: int
    """How many of its columns of cache lines earlier blocks have asked for."""
    written: tuple[Floats, Floats, Floats]
    """Where the finished block will be written. Any may be null."""
    written_stride: int


@inline
def no_prefetches() -> Prefetches:
    return Prefetches(Matrix(null(), 0), 0, (null(), null(), null()), 0)


@inline
def prefetch_rows_to_write(at: Floats, stride: int, first: int, last: int, columns: int) -> None:
    """Start taking rows `first` to `last` from other cores, to write them. `at` may be null."""
    if at:
        for row in range(first, last):
            for column in range(0, columns, line_floats()):
                prefetch_to_write(at + (row * stride + column))


@kernel
def multiply_block(
    left: LeftOperand,
    first: int,
    rows: int,
    right: Matrix,
    columns: int,
    block: Floats,
    prefetches: Prefetches,
) -> int:
    """block = left[first : first + rows] @ right[:, :columns]. Returns the next block's `prefetches.asked`.

    `right` is read in whole vectors.
    """
    data, row_stride, depth_stride, depth, bfloat16 = left
    vectors = (columns + lanes() - 1) // lanes()
    sweeps = 2 if bfloat16 else 1  # A bfloat16 tile takes half as many turns as the source has rows.
    row, claimed, asked = 0, 0, prefetches.asked
    while row < rows:
        if prefetches.written_stride:
            ahead = min(rows, row + 2 * MOST_ROWS)
            for written in prefetches.written:
                prefetch_rows_to_write(written, prefetches.written_stride, claimed, ahead, columns)
            claimed = ahead
        coming = Matrix(block, 0)  # With nothing to fetch, the tile asks for what it already has.
        if prefetches.coming.data and asked * line_floats() < sweeps * (panel_width() + line_floats()):
            line, odd = (asked >> 1, asked & 1) if bfloat16 else (asked, 0)
            start = row_of(prefetches.coming, odd) + line * line_floats()
            coming = Matrix(start, sweeps * prefetches.coming.stride)
            asked += 1
        operands = (
            data + (first + row) * row_stride,
            row_stride,
            depth_stride,
            right.data,
            right.stride,
            depth,
            rows - row,
            vectors,
            block + row * panel_width(),
            coming.data,
            coming.stride,
        )
        row += multiply_bfloat16_tile(*operands) if bfloat16 else multiply_tile(*operands)
    return asked


@kernel
def copy_rows(source: Matrix, rows: int, columns: int, copy: Matrix) -> None:
    """Copy, filling the last vector of each row with zeros."""
    for row in range(rows):
        for column in range(0, columns, lanes()):
            value = load_first(row_of(source, row) + column, columns - column)
            store(row_of(copy, row) + column, value)


@primitive
def _transpose_square(
    code: Builder, source: Floats, source_stride: int, copy: Floats, copy_stride: int
) -> None:
    count, half = code.lanes, code.lanes // 2
    rows = [emit_load(code, code.gep(source, [code.mul(source_stride, INT64(i))])) for i in range(count)]
    weaves = [[start + i // 2 + i % 2 * count for i in range(count)] for start in (0, half)]
    for _ in range(count.bit_length() - 1):
        rows = [shuffle(code, rows[i], rows[i + half], weave) for i in range(half) for weave in weaves]
    for i, row in enumerate(rows):
        emit_store(code, code.gep(copy, [code.mul(copy_stride, INT64(i))]), row)


@kernel
def transpose(source: Matrix, rows: int, columns: int, copy: Matrix) -> None:
    """Transpose in squares of one vector's side: both matrices need room up to the next whole square."""
    for row in range(0, rows, lanes()):
        for column in range(0, columns, lanes()):
            at, to = rows_from(source, row, column), rows_from(copy, column, row)
            _transpose_square(at.data, at.stride, to.data, to.stride)


def _rounded(code: Builder, first: Any, second: Any, order: list[int]) -> Any:
    if not has_bfloat16(code):
        return first
    halves = ir.VectorType(BFloat(), 2 * code.lanes)
    both = call(code, "llvm.x86.avx512bf16.cvtne2ps2bf16.512", halves, second, first)
    return code.bitcast(shuffle(code, both, both, order), code.vector)


@primitive
def _round_joined(code: Builder, first: Vector, second: Vector) -> Vector:
    return _rounded(code, first, second, list(range(2 * code.lanes)))


@primitive
def _round_woven(code: Builder, first: Vector, second: Vector) -> Vector:
    return _rounded(code, first, second, [i // 2 + i % 2 * code.lanes for i in range(2 * code.lanes)])


@kernel
def round_columns(source: Matrix, rows: int, columns: int, copy: Matrix) -> None:
    """Round to bfloat16, two neighbouring columns to a float."""
    for row in range(rows):
        at, to = row_of(source, row), row_of(copy, row)
        for column in range(0, columns, 2 * lanes()):
            first = load_first(at + column, columns - column)
            second = load_first(at + column + lanes(), columns - column - lanes())
            store(to + (column >> 1), _round_joined(first, second))


@kernel
def round_rows(source: Matrix, rows: int, columns: int, copy: Matrix) -> None:
    """Round to bfloat16, two neighbouring rows to a float. `source` is read in whole vectors."""
    for row in range(0, rows, 2):
        at, to = row_of(source, row), copy.data + (row >> 1) * copy.stride
        for column in range(0, columns, lanes()):
            second = load(at + source.stride + column) if row + 1 < rows else full(0)
            store(to + column, _round_woven(load(at + column), second))
