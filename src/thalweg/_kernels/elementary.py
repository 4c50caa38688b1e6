"""exp, log and their relatives on vectors, accurate to a few units in the last place."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from thalweg._jit.language import Builder, Vector, inline, primitive
from thalweg._jit.simd import (
    absolute,
    at_least,
    at_most,
    can_permute,
    fma,
    lanewise,
    permute,
    real_bytes,
    where,
)

_LN2 = math.log(2)
_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.42860682030941723212e-6  # The first times an exponent is exact.
_TAIL_END, _TAIL_BEND = 13.0, 4.0
_FLOAT32_TAIL_END = 5.7  # From here on, even x·Φ(−x) is below the rounding of 1.
_TERMS_BY_PIECES = {16: 6, 8: 8}


def _polynomial(coefficients: Callable[[int], Sequence[float]], terms: tuple[int, int]) -> Any:
    """A primitive for a power series, with one number of terms for float32 and one for float64."""

    def evaluate(code: Builder, x: Vector) -> Vector:
        *lower, result = (code.vector(float(c)) for c in coefficients(terms[real_bytes(code) == 8]))
        for coefficient in reversed(lower):
            result = lanewise(code, "fmuladd", result, x, coefficient)
        return result

    return primitive(evaluate)


def _tail_coefficients(terms: int) -> Sequence[float]:
    """Φ(−x)·exp(x²/2) as a series in the variable that `_normal_tail_by_series` makes of x."""

    def scaled_tail(points: Any) -> list[float]:
        xs = (points + 1) * _TAIL_BEND / (2 * (_TAIL_END + _TAIL_BEND) / _TAIL_END - points - 1)
        return [math.erfc(x / math.sqrt(2)) * math.exp(x * x / 2) / 2 for x in xs]

    chebyshev: Any = np.polynomial.chebyshev
    return list(chebyshev.cheb2poly(chebyshev.chebinterpolate(scaled_tail, terms - 1)))


_expm1_over_x = _polynomial(lambda terms: [1 / math.factorial(n + 1) for n in range(terms)], (7, 13))
_atanh_series = _polynomial(lambda terms: [2 / (2 * n + 1) for n in range(terms)], (5, 11))
_scaled_tail = _polynomial(_tail_coefficients, (10, 20))


def _format(code: Builder) -> tuple[Any, Any]:
    """The integer vector of a float vector's bits, and NumPy's facts about the float."""
    size = real_bytes(code)
    return ir.VectorType(ir.IntType(8 * size), code.lanes), np.finfo(f"f{size}")


@primitive
def nearest_whole(code: Builder, x: Vector) -> Vector:
    # Adding a large number pushes the fraction out; plain SSE has no instruction for rounding.
    large = code.vector(1.5 * 2.0 ** _format(code)[1].nmant)
    return code.fsub(code.fadd(x, large), large)


@primitive
def _power_of_two(code: Builder, whole: Vector) -> Vector:
    bits, real = _format(code)
    biased = code.fadd(whole, code.vector(2.0**real.nmant + real.maxexp - 1))
    return code.bitcast(code.shl(code.bitcast(biased, bits), bits(int(real.nmant))), code.vector)


@primitive
def _exponent(code: Builder, x: Vector) -> Vector:
    """⌊log₂ x⌋ of a positive normal number."""
    bits, real = _format(code)
    field = code.lshr(code.bitcast(x, bits), bits(int(real.nmant)))
    large = code.vector(2.0**real.nmant)
    biased = code.bitcast(code.or_(field, code.bitcast(large, bits)), code.vector)
    return code.fsub(biased, code.vector(2.0**real.nmant + real.maxexp - 1))


@primitive
def _largest_exponent(code: Builder) -> Vector:
    return code.vector(float(_format(code)[1].maxexp))


@primitive
def epsilon(code: Builder) -> Vector:
    """The gap between 1 and the next larger float."""
    return code.vector(float(_format(code)[1].eps))


@inline
def _reduced(x: Vector) -> tuple[Vector, Vector]:
    """n and exp(r) − 1, where x = n·ln 2 + r."""
    whole = nearest_whole(x * (1 / _LN2))
    rest = fma(whole, -_LN2_LOW, fma(whole, -_LN2_HIGH, x))
    return whole, rest * _expm1_over_x(rest)


@inline
def exp_nonpositive(x: Vector) -> Vector:
    """exp(x) for x ≤ 0. What would be subnormal is zero."""
    whole, grown = _reduced(at_least(x, (1 - _largest_exponent()) * _LN2))
    scale = _power_of_two(whole)
    return fma(grown, scale, scale)


@inline
def exp(x: Vector) -> Vector:
    small = exp_nonpositive(-absolute(x))
    return where(x > 0, 1 / small, small)


@inline
def log(x: Vector) -> Vector:
    """ln x for finite x ≥ 0."""
    # Scaling towards 1 keeps subnormals and the largest numbers within the exponent's range.
    is_small = x < 1
    scaled = x * where(is_small, 2.0**60, 2.0**-4)
    exponent = _exponent(scaled * math.sqrt(2))
    mantissa = scaled * _power_of_two(-exponent)
    ratio = (mantissa - 1) / (mantissa + 1)
    result = fma(exponent + where(is_small, -60, 4), _LN2, ratio * _atanh_series(ratio * ratio))
    return where(x == 0, -math.inf, result)


@inline
def log1p(x: Vector) -> Vector:
    """ln(1 + x) for 0 ≤ x ≤ 1."""
    is_large = x > math.sqrt(2) - 1
    ratio = where(is_large, x - 1, x) / (x + where(is_large, 3, 2))
    return fma(ratio, _atanh_series(ratio * ratio), where(is_large, _LN2, 0))


@inline
def logistic(x: Vector) -> Vector:
    small = exp_nonpositive(-absolute(x))
    return where(x > 0, 1, small) / (1 + small)


@inline
def tanh(x: Vector) -> Vector:
    whole, grown = _reduced(2 * at_most(at_least(x, -20), 20))
    scale = _power_of_two(whole)
    expm1 = fma(grown, scale, scale - 1)
    return expm1 / (expm1 + 2)


@inline
def _normal_tail_by_series(x: Vector) -> tuple[Vector, Vector]:
    """Φ(−|x|) and the density."""
    distance = at_most(absolute(x), _TAIL_END)
    position = distance / (distance + _TAIL_BEND) * (2 * (_TAIL_END + _TAIL_BEND) / _TAIL_END) - 1
    bell = exp_nonpositive(-0.5 * x * x)
    return bell * _scaled_tail(position), bell * (1 / math.sqrt(2 * math.pi))


def _piece_width(pieces: int) -> float:
    """Piece k is centred on k widths, and the last, which is all zero, begins at the end of the tail."""
    return _FLOAT32_TAIL_END / (pieces - 1.5)


def _tail_pieces(pieces: int) -> Any:
    """Φ(−x) as a power series in the widths from a piece's centre: a row a power, and a column a piece."""
    chebyshev: Any = np.polynomial.chebyshev
    terms, width = _TERMS_BY_PIECES[pieces], _piece_width(pieces)
    table = np.zeros((terms, pieces))
    for piece in range(pieces - 1):

        def tail(points: Any, piece: int = piece) -> list[float]:
            return [math.erfc((piece + point / 2) * width / math.sqrt(2)) / 2 for point in points]

        table[:, piece] = chebyshev.cheb2poly(chebyshev.chebinterpolate(tail, terms - 1))
    return table * 2.0 ** np.arange(terms)[:, None]


@primitive
def _has_pieces(code: Builder) -> bool:
    return ir.IntType(1)(can_permute(code))  # type: ignore[no-any-return]


@primitive
def _normal_tail_by_pieces(code: Builder, distance: Vector) -> tuple[Vector, Vector]:
    """Φ(−distance) and the density, which is its slope, with no exponential and no division."""
    both = ir.ArrayType(code.vector, 2)(None)
    if not can_permute(code):
        return both  # type: ignore[no-any-return]
    bits, real = _format(code)
    per_width, last = 1 / _piece_width(code.lanes), code.vector(code.lanes - 1.0)
    place = code.fmul(distance, code.vector(per_width))
    place = code.select(code.fcmp_ordered("<", last, place), last, place)
    large = code.vector(2.0**real.nmant)
    rounded = code.fadd(place, large)  # Its lowest bits are the number of the piece.
    offset = code.fsub(place, code.fsub(rounded, large))
    piece = code.bitcast(rounded, bits)
    coefficients = [permute(code, code.vector(row.tolist()), piece) for row in _tail_pieces(code.lanes)]
    *lower, second, slope = coefficients
    tail = lanewise(code, "fmuladd", slope, offset, second)
    for coefficient in reversed(lower):
        slope = lanewise(code, "fmuladd", slope, offset, tail)
        tail = lanewise(code, "fmuladd", tail, offset, coefficient)
    both = code.insert_value(both, tail, 0)
    return code.insert_value(both, code.fmul(slope, code.vector(-per_width)), 1)  # type: ignore[no-any-return]


@inline
def normal_distribution(x: Vector) -> tuple[Vector, Vector]:
    """The standard normal's cumulative probability and density. Far out, their error is absolute."""
    tail, density = _normal_tail_by_pieces(absolute(x)) if _has_pieces() else _normal_tail_by_series(x)
    return where(x > 0, 1 - tail, tail), density
