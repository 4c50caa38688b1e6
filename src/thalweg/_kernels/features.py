"""Kernels for a table's cells on their way to a network. Numbers are float64 until they are centred."""

import math
from typing import Any, NamedTuple

from thalweg._base.checks import FLOAT32, Array
from thalweg._jit.language import Codes, Doubles, Floats, Ints, Record, inline, kernel
from thalweg._jit.program import Program
from thalweg._jit.simd import fma, lanes, load_first, quick_sqrt, store_first

BREAKS = 33
SOFT_LIMIT = 3.0
STRAIGHT_LIMIT = 6.0
FAR = 1e9  # Beyond this the soft limit is flat, and squares might overflow.
FINGERPRINT_STEPS, MOST_FINGERPRINT_STEPS = 1e5, 2**26
"""A number enters a row's fingerprint in whole steps, of which its spread has this many."""
_ROWS_AT_ONCE = 32  # Their cells and features stay in the nearest cache, however either lies in memory.
_ROUNDER = 1.5 * 2.0**52  # Adding it pushes the fraction out.
_SIGN_BIT = -(2**63)


def strided(cells: Array, dtype: Any, columns: int) -> tuple[Array, int, int]:
    """Cells as these kernels take them, in any order: the array, and its steps by row and by column."""
    if cells.ndim != 2 or cells.shape[1] != columns:
        raise ValueError(f"The model reads {columns} columns of this kind, not the shape {cells.shape}.")
    if cells.dtype != dtype or not cells.flags.aligned:
        cells = cells.astype(dtype)
    return cells, cells.strides[0] // cells.itemsize, cells.strides[1] // cells.itemsize


class Scales(Record):
    """A `Features` as kernels see it. Each list follows its length."""

    numbers: int
    medians: Doubles
    spreads: Doubles
    flags: int
    flagged: Ints
    levels: int
    level_categories: Ints
    level_codes: Ints
    direct: int
    curves: int
    curved: Ints
    breaks: Doubles
    places: Doubles
    vectors: int
    embedded: Ints
    level_counts: Ints
    lines: int
    straight: Ints


class _Block(NamedTuple):
    """A few rows' features."""

    x: Floats
    stride: int
    rows: int


@inline
def _within(value: float, least: float, most: float) -> float:
    """NaN becomes `least`."""
    value = value if value > least else least
    return value if value < most else most


@inline
def _scale(scales: Scales, number: int, cells: Doubles, step: int, limit: float, to: _Block, at: int) -> None:
    median, spread = scales.medians[number], scales.spreads[number]
    for row in range(to.rows):
        value = cells[row * step]
        scaled = _within((value - median) / spread, -limit, limit)
        to.x[row * to.stride + at] = 0.0 if math.isnan(value) else scaled


@inline
def _bend(to: _Block, columns: int) -> None:
    for row in range(to.rows):
        for column in range(0, columns, lanes()):
            at = to.x + (row * to.stride + column)
            scaled = load_first(at, columns - column)
            root = quick_sqrt(fma(scaled * scaled, SOFT_LIMIT**-2, 1))
            store_first(at, scaled / root, columns - column)


@inline
def _piece(breaks: Doubles, value: float) -> int:
    """Bisection by arithmetic, as its branches would be guessed wrong half the time."""
    piece = 16 * (value >= breaks[16])
    piece += 8 * (value >= breaks[piece + 8])
    piece += 4 * (value >= breaks[piece + 4])
    piece += 2 * (value >= breaks[piece + 2])
    return int(piece + (value >= breaks[piece + 1]))


@inline
def _position(scales: Scales, curve: int, cells: Doubles, step: int, to: _Block) -> None:
    breaks, places = scales.breaks + curve * BREAKS, scales.places + curve * BREAKS
    median = scales.medians[scales.curved[curve]]
    for row in range(to.rows):
        value = cells[row * step]
        value = median if math.isnan(value) else value
        piece = _piece(breaks, value)
        share = _within((value - breaks[piece]) / (breaks[piece + 1] - breaks[piece]), 0, 1)
        place = places[piece] + share * (places[piece + 1] - places[piece])
        to.x[row * to.stride + scales.direct + curve] = place


@inline
def _of_numbers(scales: Scales, numbers: Doubles, step: int, column_step: int, to: _Block) -> None:
    for number in range(scales.numbers):
        _scale(scales, number, numbers + number * column_step, step, FAR, to, number)
    for flag in range(scales.flags):
        cells = numbers + scales.flagged[flag] * column_step
        for row in range(to.rows):
            to.x[row * to.stride + scales.numbers + flag] = math.isnan(cells[row * step])
    for curve in range(scales.curves):
        _position(scales, curve, numbers + scales.curved[curve] * column_step, step, to)
    for line in range(scales.lines):
        number, at = scales.straight[line], scales.direct + scales.curves + scales.vectors + line
        _scale(scales, number, numbers + number * column_step, step, STRAIGHT_LIMIT, to, at)
    _bend(to, scales.numbers)


@inline
def _of_codes(scales: Scales, codes: Codes, step: int, column_step: int, to: _Block) -> None:
    for level in range(scales.levels):
        cells, code = codes + scales.level_categories[level] * column_step, scales.level_codes[level]
        for row in range(to.rows):
            to.x[row * to.stride + scales.numbers + scales.flags + level] = cells[row * step] == code
    for vector in range(scales.vectors):
        category = scales.embedded[vector]
        cells, count = codes + category * column_step, scales.level_counts[category]
        for row in range(to.rows):
            code = cells[row * step]
            to.x[row * to.stride + scales.direct + scales.curves + vector] = code * (code < count)


@kernel
def make_features(
    scales: Scales,
    numbers: Doubles,
    number_step: int,
    number_column_step: int,
    codes: Codes,
    code_step: int,
    code_column_step: int,
    rows: int,
    x: Floats,
    stride: int,
) -> None:
    """Fill the start of each row of x."""
    for first in range(0, rows, _ROWS_AT_ONCE):
        to = _Block(x + first * stride, stride, min(_ROWS_AT_ONCE, rows - first))
        for row in range(to.rows):
            to.x[row * stride] = 0  # The one direct feature of a table that has none.
        _of_codes(scales, codes + first * code_step, code_step, code_column_step, to)
        _of_numbers(scales, numbers + first * number_step, number_step, number_column_step, to)


@kernel
def add_fingerprints(
    scales: Scales, numbers: Doubles, step: int, column_step: int, rows: int, factors: Ints, prints: Ints
) -> None:
    for first in range(0, rows, _ROWS_AT_ONCE):
        for number in range(scales.numbers):
            median, spread = scales.medians[number], scales.spreads[number]
            for row in range(first, min(first + _ROWS_AT_ONCE, rows)):
                steps = (numbers[row * step + number * column_step] - median) / spread * FINGERPRINT_STEPS
                whole = _within(steps, -MOST_FINGERPRINT_STEPS, MOST_FINGERPRINT_STEPS) + _ROUNDER - _ROUNDER
                code = MOST_FINGERPRINT_STEPS + 1 if math.isnan(steps) else int(whole)
                prints[row] += code * factors[number]


@kernel
def count_unusual(
    numbers: Doubles, step: int, column_step: int, rows: int, columns: int, usual: Doubles, counts: Ints
) -> None:
    """`usual` is each column's least value, then its greatest. `counts` is those outside, then the gaps."""
    for first in range(0, rows, 8 * _ROWS_AT_ONCE):
        for column in range(columns):
            least, most, outside, gaps = usual[column], usual[columns + column], 0, 0
            for row in range(first, min(first + 8 * _ROWS_AT_ONCE, rows)):
                value = numbers[row * step + column * column_step]
                if not (value >= least) & (value <= most):
                    outside += (value < least) | (value > most)
                    gaps += math.isnan(value)
            counts[column] += outside
            counts[columns + column] += gaps


@inline
def _ordered(bits: int, is_float: bool) -> int:
    """A float's bits as a whole number of the same rank, with one for both zeros."""
    return _SIGN_BIT - bits if is_float & (bits < 0) else bits


@kernel
def find_places(known: Ints, size: int, values: Ints, count: int, are_floats: bool, places: Ints) -> None:
    """Bisect for many values in step, so that none waits for memory alone. `places` begins as zeros."""
    for first in range(0, count, _ROWS_AT_ONCE):
        end, left = min(first + _ROWS_AT_ONCE, count), size
        while left > 1:
            half = left >> 1
            for row in range(first, end):
                middle = _ordered(known[places[row] + half], are_floats)
                places[row] += half * (middle <= _ordered(values[row], are_floats))
            left -= half
        for row in range(first, end):
            is_known = _ordered(known[places[row]], are_floats) == _ordered(values[row], are_floats)
            places[row] = (places[row] + 1) * is_known


@kernel
def take_columns(
    x: Floats, step: int, column_step: int, rows: int, columns: Ints, count: int, to: Floats
) -> None:
    """A column below 0 gives zeros."""
    for row in range(rows):
        for place in range(count):
            column = columns[place]
            to[row * count + place] = x[row * step + column * column_step] if column >= 0 else 0


@kernel
def hold_within(
    cells: Doubles,
    step: int,
    rows: int,
    least: float,
    most: float,
    slopes: Doubles,
    outputs: int,
    beyond: Doubles,
) -> None:
    """Clip a column, and add what is cut off to `beyond`, at the slopes below the range and then above it."""
    for row in range(rows):
        value = cells[row * step]
        if (value < least) | (value > most):
            held = cells[row * step] = _within(value, least, most)
            excess, side = _within(value - held, least - most, most - least), outputs * (value > most)
            for output in range(outputs):
                beyond[row * outputs + output] += excess * slopes[side + output]


PROGRAM = Program(
    "features", make_features, add_fingerprints, count_unusual, find_places, take_columns, hold_within
)


def kernels() -> Any:
    return PROGRAM[FLOAT32]
