"""Loops over arrays whose `size` is a multiple of STRIP, and vectorised exp and log.

The C library's exp and log take one value at a time. The versions here take a SIMD vector, and are
accurate to float32's precision.
"""

import math

import numpy as np

from trainables.compiling.functions import compiled, inlined
from trainables.compiling.lanes import (
    STRIP,
    Lanes,
    Pointer,
    if_less,
    nearest_exponent,
    store,
    strip,
    strip_of,
    total,
    two_to,
)

_STRETCH = 512  # Partial sums of this many values are accumulated in float64.
#: The argument of exp is clipped at this magnitude, so that products of its smallest results are
#: not denormal, which would be slow.
LARGEST_EXPONENT = 35.0
_LN2 = math.log(2)
_ROUNDER = 1.5 * 2**23  # A float32 of this size has no fractional part.


@inlined
def clear(target: Pointer, size: int) -> None:
    for n in range(0, size, STRIP):
        store(target, n, strip_of(0))


@inlined
def add(target: Pointer, weight: float, source: Pointer, size: int) -> None:
    for n in range(0, size, STRIP):
        store(target, n, strip(target, n) + weight * strip(source, n))


@inlined
def times(target: Pointer, first: Pointer, second: Pointer, size: int) -> None:
    for n in range(0, size, STRIP):
        store(target, n, strip(first, n) * strip(second, n))


@compiled
def dot(first: Pointer, second: Pointer, size: int) -> float:
    result = 0.0
    for start in range(0, size, _STRETCH):
        part = strip_of(0)
        for n in range(start, min(start + _STRETCH, size), STRIP):
            part += strip(first, n) * strip(second, n)
        result += total(part)
    return result


def _series(function: object, low: float, high: float, degree: int) -> tuple[float, ...]:
    """Return the polynomial through a function's Chebyshev points, highest power first."""
    fitted = np.polynomial.Chebyshev.interpolate(function, degree, [low, high])  # type: ignore[call-overload]
    return tuple(fitted.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist())


_EXP = _series(lambda r: np.expm1(r) / r, -_LN2 / 2, _LN2 / 2, 5)
_LOG = _series(lambda f: (np.log1p(f) / f - 1) / f, 0.5**0.5 - 1, 2**0.5 - 1, 7)


@inlined
def exp(x: Lanes) -> Lanes:
    """Return exp(x), computed as 2^k exp(r), for x up to LARGEST_EXPONENT."""
    x = if_less(x, -LARGEST_EXPONENT, -LARGEST_EXPONENT, x)
    k = (x * (1 / _LN2) + _ROUNDER) - _ROUNDER
    r = x - k * _LN2
    series = ((((_EXP[0] * r + _EXP[1]) * r + _EXP[2]) * r + _EXP[3]) * r + _EXP[4]) * r + _EXP[5]
    return (series * r + 1) * two_to(k)


@inlined
def log1p(x: Lanes) -> Lanes:
    """Return log(1 + x) for x >= 0, as k log(2) + log(1 + f). Where k is 0, f is exactly x."""
    k = nearest_exponent(1 + x)
    shrink = two_to(0 - k)
    f = x * shrink + (shrink - 1)
    square = f * f
    high = (_LOG[0] * f + _LOG[1]) * square + (_LOG[2] * f + _LOG[3])
    low = (_LOG[4] * f + _LOG[5]) * square + (_LOG[6] * f + _LOG[7])
    return k * _LN2 + ((high * (square * square) + low) * square + f)
