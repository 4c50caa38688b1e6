"""Rounding a product's operands, so that each lane holds two or four neighbours in depth.

Integers have a scale for each row of the left side and each column of the right. It lies after the
values, as if the operand were one lane deeper.
"""

import math
from typing import Any

from llvmlite import ir

from thalweg._jit.language import Builder, Floats, Vector, inline, kernel, primitive
from thalweg._jit.simd import (
    absolute,
    at_least,
    call,
    first_lane,
    fma,
    full,
    lane_max,
    lanes,
    load,
    load_first,
    shuffle,
    store,
)
from thalweg._kernels.matmul import Matrix, row_of
from thalweg._kernels.tile import BFLOAT16, INT8, BFloat, has_form, integers, per_lane

_WHOLE = 1.5 * 2**23  # Adding this rounds a float32, and leaves the whole number in its lowest bits.
_LEAST_PEAK = 1e-30  # Keeps the reciprocal of a scale finite.


@inline
def rounded_depth(depth: int, form: int) -> int:
    return (depth + 3) >> 2 if form == INT8 else (depth + 1) >> 1


@inline
def _largest_whole(depth: int) -> float:
    """The largest magnitude that fits a byte, and whose products cannot overflow 32 bits when summed."""
    return float(min(127, int(math.sqrt((2**31 - 1) / depth))))


@inline
def _shift(form: int, is_left: bool) -> float:
    """The int8 instruction takes one side unsigned, so the left is stored 128 higher."""
    return _WHOLE + 128 if form == INT8 and is_left else _WHOLE


def _packer(form: int, woven: bool) -> Any:
    """A primitive that packs vectors one after another or, if `woven`, lane beside lane."""

    def pack(code: Builder, first: Vector, second: Vector, third: Vector, fourth: Vector) -> Vector:
        if not has_form(code, form):
            return first
        if form == BFLOAT16:
            halves = ir.VectorType(BFloat(), 2 * code.lanes)
            both = call(code, "llvm.x86.avx512bf16.cvtne2ps2bf16.512", halves, second, first)
            if woven:
                both = shuffle(code, both, both, [i // 2 + i % 2 * code.lanes for i in range(2 * code.lanes)])
            return code.bitcast(both, code.vector)
        words, bits = integers(code, 32), 8
        vectors = [code.bitcast(vector, words) for vector in (first, second, third, fourth)]
        if woven:
            packed = words(0)
            for index, vector in enumerate(vectors):
                packed = code.or_(
                    packed, code.shl(code.and_(vector, words(2**bits - 1)), words(index * bits))
                )
            return code.bitcast(packed, code.vector)
        vectors = [code.trunc(vector, ir.VectorType(ir.IntType(bits), code.lanes)) for vector in vectors]
        while len(vectors) > 1:
            order = list(range(2 * vectors[0].type.count))
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [shuffle(code, low, high, order) for low, high in pairs]
        return code.bitcast(vectors[0], code.vector)

    return primitive(pack)


_join_bfloat16, _join_int8 = (_packer(form, False) for form in (BFLOAT16, INT8))
_weave_bfloat16, _weave_int8 = (_packer(form, True) for form in (BFLOAT16, INT8))


@inline
def _pack(
    values: tuple[Vector, Vector, Vector, Vector], form: int, woven: bool, gain: Vector, shift: Vector
) -> Vector:
    if form == BFLOAT16:
        return _weave_bfloat16(*values) if woven else _join_bfloat16(*values)
    first, second, third, fourth = values
    wholes = (
        fma(first, gain, shift),
        fma(second, gain, shift),
        fma(third, gain, shift),
        fma(fourth, gain, shift),
    )
    return _weave_int8(*wholes) if woven else _join_int8(*wholes)


@inline
def _four_along(at: Floats, count: int) -> tuple[Vector, Vector, Vector, Vector]:
    """The next four vectors of a row that has `count` values left, with zeros after its end."""
    if count >= 4 * lanes():
        return load(at), load(at + lanes()), load(at + 2 * lanes()), load(at + 3 * lanes())
    return (
        load_first(at, count),
        load_first(at + lanes(), count - lanes()),
        load_first(at + 2 * lanes(), count - 2 * lanes()),
        load_first(at + 3 * lanes(), count - 3 * lanes()),
    )


@inline
def _four_down(at: Floats, stride: int, count: int) -> tuple[Vector, Vector, Vector, Vector]:
    """A vector from each of the next four rows, of which `count` are left, with zeros after the last."""
    if count >= 4:
        return load(at), load(at + stride), load(at + 2 * stride), load(at + 3 * stride)
    second = load(at + stride) if count > 1 else full(0)
    third = load(at + 2 * stride) if count > 2 else full(0)
    return load(at), second, third, full(0)


@inline
def _peak(values: tuple[Vector, Vector, Vector, Vector], peak: Vector) -> Vector:
    first, second, third, fourth = values
    pairs = at_least(absolute(first), absolute(second)), at_least(absolute(third), absolute(fourth))
    return at_least(at_least(*pairs), peak)


@inline
def _round_columns(source: Matrix, rows: int, columns: int, copy: Matrix, form: int, is_left: bool) -> None:
    depth, largest = rounded_depth(columns, form), _largest_whole(columns)
    shift, gain, peak = full(_shift(form, is_left)), full(1), full(1)
    for row in range(rows):
        at, to = row_of(source, row), row_of(copy, row)
        if form != BFLOAT16:
            peak = full(_LEAST_PEAK)
            for column in range(0, columns, 4 * lanes()):
                peak = _peak(_four_along(at + column, columns - column), peak)
            peak = lane_max(peak)
            gain = largest / peak
        for lane in range(0, depth, lanes()):
            column = lane * per_lane(form)
            store(to + lane, _pack(_four_along(at + column, columns - column), form, False, gain, shift))
        if form != BFLOAT16:
            to[depth] = first_lane(peak * (1 / largest))


@inline
def _round_rows(source: Matrix, rows: int, columns: int, copy: Matrix, form: int, is_left: bool) -> None:
    depth, largest = rounded_depth(rows, form), _largest_whole(rows)
    shift, scales = full(_shift(form, is_left)), row_of(copy, depth)
    if form != BFLOAT16:  # The place of the scales holds the peaks first, and then the gains.
        for column in range(0, columns, lanes()):
            store(scales + column, _LEAST_PEAK)
        for row in range(0, rows, 4):
            for column in range(0, columns, lanes()):
                values = _four_down(row_of(source, row) + column, source.stride, rows - row)
                store(scales + column, _peak(values, load(scales + column)))
        for column in range(0, columns, lanes()):
            store(scales + column, largest / load(scales + column))
    for lane in range(depth):
        row = lane * per_lane(form)
        for column in range(0, columns, lanes()):
            values = _four_down(row_of(source, row) + column, source.stride, rows - row)
            store(row_of(copy, lane) + column, _pack(values, form, True, load(scales + column), shift))
    if form != BFLOAT16:
        for column in range(0, columns, lanes()):
            store(scales + column, 1 / load(scales + column))


@kernel
def round_columns(source: Matrix, rows: int, columns: int, copy: Matrix, form: int, is_left: bool) -> None:
    """Round an operand whose depth runs along its rows, packing neighbouring columns."""
    if form == INT8:  # As a constant, the form leaves no branch in the loops.
        _round_columns(source, rows, columns, copy, INT8, is_left)
    else:
        _round_columns(source, rows, columns, copy, BFLOAT16, is_left)


@kernel
def round_rows(source: Matrix, rows: int, columns: int, copy: Matrix, form: int, is_left: bool) -> None:
    """Round an operand whose depth runs down its columns. `source` is read in whole vectors."""
    if form == INT8:
        _round_rows(source, rows, columns, copy, INT8, is_left)
    else:
        _round_rows(source, rows, columns, copy, BFLOAT16, is_left)
