"""Activations. Each gives its value and its slope."""

from collections.abc import Callable
from typing import Any

from thalweg._jit.language import Vector, inline, switch
from thalweg._jit.simd import fma, full, where
from thalweg._kernels import elementary

LEAK = 0.01


@inline
def identity(raw: Vector) -> tuple[Vector, Vector]:
    return raw, full(1)


@inline
def relu(raw: Vector) -> tuple[Vector, Vector]:
    return where(raw <= 0, 0, raw), where(raw > 0, 1, 0)  # NaN passes through, so that it is noticed.


@inline
def leaky_relu(raw: Vector) -> tuple[Vector, Vector]:
    slope = where(raw > 0, 1, LEAK)
    return raw * slope, slope


@inline
def gelu(raw: Vector) -> tuple[Vector, Vector]:
    """x·Φ(x) exactly, not the tanh approximation."""
    cumulative, density = elementary.normal_distribution(raw)
    return raw * cumulative, fma(raw, density, cumulative)


@inline
def silu(raw: Vector) -> tuple[Vector, Vector]:
    gate = elementary.logistic(raw)
    value = raw * gate
    return value, fma(value, 1 - gate, gate)


@inline
def tanh(raw: Vector) -> tuple[Vector, Vector]:
    value = elementary.tanh(raw)
    return value, 1 - value * value


@inline
def logistic(raw: Vector) -> tuple[Vector, Vector]:
    value = elementary.logistic(raw)
    return value, value * (1 - value)


_RULES: list[Callable[..., Any]] = [identity, relu, leaky_relu, gelu, silu, tanh, logistic]
activate = switch(_RULES)
ACTIVATIONS = {rule.__name__: code for code, rule in enumerate(_RULES)}
IDENTITY, RELU, GELU = ACTIVATIONS["identity"], ACTIVATIONS["relu"], ACTIVATIONS["gelu"]
RECTIFIERS = {"relu", "leaky_relu", "gelu", "silu"}
"""These pass about half their input's variance, so their weights start larger."""
