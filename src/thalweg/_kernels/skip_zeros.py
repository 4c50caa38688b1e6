"""Products that skip the zeros of their left side, of which a rectifier makes about half.

A *strip* is eight vectors of the result's columns. Its right side is copied a *run* of 64 rows at a time,
and a word of *marks* says which of those a row of the left side needs. The sums are the tile's, in the
tile's order, so it changes no result which of the two is chosen.
"""

from typing import Any

from llvmlite import ir

from thalweg._jit import cpu
from thalweg._jit.language import Builder, Floats, Ints, Record, Vector, inline, kernel, primitive
from thalweg._jit.simd import (
    INT64,
    emit_load,
    emit_store,
    lanes,
    lanewise,
    line_floats,
    load,
    load_first,
    prefetch_beside,
    spread,
)
from thalweg._kernels.matmul import (
    LeftOperand,
    Matrix,
    copy_rows,
    prefetch_rows_to_write,
    row_of,
    rows_from,
    transpose,
)
from thalweg._kernels.tile import FLOAT, opaque

SKIPS_ZEROS = cpu.VECTOR_BYTES == 32
"""The one width at which strips are known to gain. At the next, a run would fill the nearest cache."""
STRIP_VECTORS, STRIP_ROWS, RUN = 8, 256, 64
_LEAST_ROWS, _LEAST_DEPTH = 16, 48
_SAMPLES, _MOST_FILLED = 16, 2 / 3


class StripScratch(Record):
    marks: Ints
    """For each run, a word for each of `STRIP_ROWS` rows."""
    run: Floats
    sums: Floats
    """`STRIP_ROWS` rows, and a last one that stays zero."""


@inline
def strip_width() -> int:
    return STRIP_VECTORS * lanes()


def _is_not_zero(code: Builder, x: Any) -> Any:
    return code.fcmp_unordered("!=", x, code.vector(None))  # NaN counts, so that it is noticed.


@primitive
def _marks_of(code: Builder, x: Vector) -> int:
    """A bit for each lane that is not zero."""
    bits = code.bitcast(_is_not_zero(code, x), ir.IntType(code.lanes))
    return code.zext(bits, INT64)  # type: ignore[no-any-return]


@primitive
def _count_bits(code: Builder, word: int) -> int:
    return code.ctpop(word)  # type: ignore[no-any-return]


@primitive
def _mark_lanes(code: Builder, words: Ints, x: Vector, bit: int) -> None:
    """Set a bit in the word of each lane that is not zero."""
    kind = ir.VectorType(INT64, code.lanes)
    at, ones = code.bitcast(words, kind.as_pointer()), spread(code, code.shl(INT64(1), bit))
    marked = code.or_(code.load(at, align=8), code.select(_is_not_zero(code, x), ones, kind(None)))
    code.store(marked, at, align=8)


@primitive
def _add_marked(
    code: Builder, marks: int, left: Floats, stride: int, run: Floats, start: Floats, out: Floats
) -> None:
    """out = start + Σ left[k·stride]·run[k] over the bits k of `marks`."""
    offsets = [INT64(vector * code.lanes) for vector in range(STRIP_VECTORS)]
    starts: list[Any] = [marks, *(emit_load(code, code.gep(start, [offset])) for offset in offsets)]
    before, test, body, end = code.block, *(code.append_basic_block() for _ in range(3))
    code.branch(test)
    code.position_at_end(test)
    bits, *sums = carried = [code.phi(value.type) for value in starts]
    code.cbranch(code.icmp_unsigned("!=", bits, INT64(0)), body, end)
    code.position_at_end(body)
    index = code.cttz(bits, ir.IntType(1)(1))
    factor = spread(code, code.load(code.gep(left, [code.mul(index, stride)])))
    # With an index register, Intel's cores split each multiply-add from its load.
    row = opaque(code, code.gep(run, [code.mul(index, INT64(STRIP_VECTORS * code.lanes))]))
    following = [code.and_(bits, code.sub(bits, INT64(1)))] + [
        lanewise(code, "fmuladd", factor, emit_load(code, code.gep(row, [offset])), value)
        for offset, value in zip(offsets, sums, strict=True)
    ]
    for value, first, after in zip(carried, starts, following, strict=True):
        value.add_incoming(first, before)
        value.add_incoming(after, body)
    code.branch(test)
    code.position_at_end(end)
    for offset, value in zip(offsets, sums, strict=True):
        emit_store(code, code.gep(out, [offset]), value)


@kernel
def columns_in_strips(left: LeftOperand, rows: int, columns: int) -> int:
    """How many of a product's first columns are better done in strips, by a sample of the left side."""
    if not SKIPS_ZEROS or left.form != FLOAT:
        return 0
    if rows < _LEAST_ROWS or left.depth < _LEAST_DEPTH or columns < strip_width():
        return 0
    if left.depth_stride == 1:  # Each sample is a vector, which lies along the depth or across it.
        last_row, last_depth = rows - 1, left.depth - lanes()
    else:
        last_row, last_depth = rows - lanes(), left.depth - 1
    filled = 0
    for sample in range(_SAMPLES):
        row, depth = last_row * sample // _SAMPLES, last_depth * sample // _SAMPLES
        filled += _count_bits(
            _marks_of(load(left.data + (row * left.row_stride + depth * left.depth_stride)))
        )
    return columns - columns % strip_width() if filled < _MOST_FILLED * _SAMPLES * lanes() else 0


@kernel
def _mark(at: Floats, left: LeftOperand, rows: int, depth: int, marks: Ints) -> None:
    if left.depth_stride == 1:
        for row in range(rows):
            word = 0
            for bit in range(0, depth, lanes()):
                word |= _marks_of(load_first(at + (row * left.row_stride + bit), depth - bit)) << bit
            marks[row] = word
        return
    for row in range(rows):
        marks[row] = 0
    for bit in range(depth):
        for row in range(0, rows, lanes()):
            _mark_lanes(marks + row, load_first(at + (bit * left.depth_stride + row), rows - row), bit)


@inline
def _run_of(right: Matrix, transposed: bool, start: int, column: int) -> Matrix:
    return rows_from(right, column, start) if transposed else rows_from(right, start, column)


@kernel
def multiply_strip(
    left: LeftOperand,
    first: int,
    rows: int,
    right: Matrix,
    transposed: bool,
    column: int,
    strips: StripScratch,
    written: Matrix,
) -> Matrix:
    """left[first : first + rows] @ the strip at `column` of `right` or its transpose.

    The same rows' strips must come in order: the first one finds the marks. `written` is where the caller
    will put the finished strip, or null.
    """
    run, sums = Matrix(strips.run, strip_width()), Matrix(strips.sums, strip_width())
    zeros = row_of(sums, STRIP_ROWS)
    for start in range(0, left.depth, RUN):
        depth, marks = min(RUN, left.depth - start), strips.marks + start // RUN * STRIP_ROWS
        at = left.data + (first * left.row_stride + start * left.depth_stride)
        if column == 0:
            _mark(at, left, rows, depth, marks)
        source, is_last = _run_of(right, transposed, start, column), start + RUN >= left.depth
        if transposed:
            transpose(source, strip_width(), depth, run)
        else:
            copy_rows(source, depth, strip_width(), run)
        coming = _run_of(right, transposed, 0 if is_last else start + RUN, column + is_last * strip_width())
        for row in range(rows):
            # A few lines a row, so that fetching from a distant core hides behind the sums.
            if row < RUN:
                for offset in range(0, strip_width(), line_floats()):
                    prefetch_beside(row_of(coming, row) + offset)
            if is_last:
                prefetch_rows_to_write(written.data, written.stride, row, row + 1, strip_width())
            out = row_of(sums, row)
            _add_marked(
                marks[row],
                at + row * left.row_stride,
                left.depth_stride,
                run.data,
                out if start else zeros,
                out,
            )
    return sums
