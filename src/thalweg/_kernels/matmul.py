"""Matrix products, a block at a time, and the copies that lay their operands out for the tile.

A product's right side is cut into *panels*, each as wide as the tile. A *block* is a few rows of one
panel of the result; the caller finishes it (bias, activation, update) while it is in the nearest cache.
"""

from typing import NamedTuple

from thalweg._jit.language import Builder, Floats, inline, kernel, primitive
from thalweg._jit.simd import (
    INT64,
    emit_load,
    emit_store,
    lanes,
    line_floats,
    load,
    load_first,
    local_vector,
    null,
    prefetch_to_write,
    shuffle,
    store,
)
from thalweg._kernels.tile import (
    INT8,
    MOST_ROWS,
    PANEL_VECTORS,
    multiply_tile,
    per_lane,
    unsigned_zeros,
    whole_difference,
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
    form: int
    """One of `tile.FORMS`, which the right side has too. If it is rounded, `depth` counts lanes."""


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


@inline
def _rescale(left: LeftOperand, first: int, rows: int, right: Matrix, columns: int, block: Floats) -> None:
    """Turn a block of integer sums into floats, by the scales that follow both operands."""
    row_scales = left.data + (first * left.row_stride + left.depth * left.depth_stride)
    for column in range(0, columns, lanes()):
        scales = load(row_of(right, left.depth) + column)
        excess = load(row_of(right, left.depth + 1) + column)
        for row in range(rows):
            at = block + (row * panel_width() + column)
            store(at, whole_difference(load(at), excess) * scales * row_scales[row * left.row_stride])


@kernel
def find_excess(panel: Matrix, depth: int, columns: int) -> None:
    """After an int8 panel's scales, put what a row of zeros sums to: the left is stored 128 higher."""
    zeros, vectors = local_vector(), (columns + lanes() - 1) // lanes()
    store(zeros, unsigned_zeros())
    multiply_tile(
        INT8, zeros, 0, 0, panel.data, panel.stride, depth, 1, vectors, row_of(panel, depth + 1), zeros, 0
    )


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
    data, row_stride, depth_stride, depth, form = left
    vectors = (columns + lanes() - 1) // lanes()
    sweeps = per_lane(form)  # A rounded tile takes fewer turns than the source has rows.
    row, claimed, asked = 0, 0, prefetches.asked
    while row < rows:
        if prefetches.written_stride:
            ahead = min(rows, row + 2 * MOST_ROWS)
            for written in prefetches.written:
                prefetch_rows_to_write(written, prefetches.written_stride, claimed, ahead, columns)
            claimed = ahead
        coming = Matrix(block, 0)  # With nothing to fetch, the tile asks for what it already has.
        if prefetches.coming.data and asked * line_floats() < sweeps * (panel_width() + line_floats()):
            line, sweep = asked >> (sweeps >> 1), asked & (sweeps - 1)
            start = row_of(prefetches.coming, sweep) + line * line_floats()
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
        row += multiply_tile(form, *operands)
    if form == INT8:
        _rescale(left, first, rows, right, columns, block)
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
