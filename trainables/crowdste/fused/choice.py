"""The pass over the answers: from squared distances to the likelihood and its gradient.

The C library's exp and log would take most of the time, one value at a go. The two below are
polynomials, which the compiler spreads over vector lanes. They live in this file because numba's
cache does not notice a change to a function that it inlined from another one.
"""

import math
from typing import Any

import numpy as np
from numba import float64, int64, njit
from numba.extending import intrinsic

from trainables.data.answers import Floats

# Answers at a time: the scratch rows stay in the first-level cache, and a product of as many
# normalisers, each at most 3, stays finite, so that one logarithm serves them all.
_BLOCK = 512
_LN2 = math.log(2)
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


def _bit_cast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


def _float_to_int(context: Any, value: Any) -> Any:
    return int64(float64), _bit_cast


def _int_to_float(context: Any, bits: Any) -> Any:
    return float64(int64), _bit_cast


_bits_of: Any = intrinsic(_float_to_int)
_float_of: Any = intrinsic(_int_to_float)


@njit(fastmath=True, error_model="numpy", inline="always")
def exp(x: float) -> float:
    """exp(x) for x <= 0, as 2^k exp(r) with |r| <= ln(2) / 2. Flat below -700."""
    x = max(x, -700.0)
    k = np.floor(x / _LN2 + 0.5)
    r = x - k * _LN2
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * r + coefficient
    return float(series * _float_of((np.int64(np.int32(k)) + _EXPONENT_BIAS) << _MANTISSA_BITS))


@njit(fastmath=True, error_model="numpy", inline="always")
def log(x: float) -> float:
    """log(x) for finite x >= 1, as k ln(2) + 2 atanh((m - 1) / (m + 1)) with x = 2^k m."""
    k = (_bits_of(x) - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    m = _float_of(_bits_of(x) - (k << _MANTISSA_BITS))
    s = (m - 1) / (m + 1)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = series * (s * s) + coefficient
    return float(np.int32(k) * _LN2 + s * series)


@njit(fastmath=True, error_model="numpy", cache=True)
def _student(energy: Floats, slope: Floats, count: int, alpha: float) -> None:
    """Turn distances into -log K, in place, and set its derivative."""
    half = (alpha + 1) / 2
    for n in range(count):
        slope[n] = half / (alpha + energy[n])
        energy[n] = half * log(1 + energy[n] / alpha)


@njit(fastmath=True, error_model="numpy", cache=True)
def _choose_of_two(chosen: Floats, other: Floats, count: int) -> float:
    """The summed loss; the energies become its derivatives."""
    total, product = 0.0, 1.0
    for n in range(count):
        margin = chosen[n] - other[n]
        odds = exp(-abs(margin))
        total += max(margin, 0.0)
        product *= 1 + odds
        miss = (1.0 if margin > 0 else odds) / (1 + odds)
        chosen[n], other[n] = miss, -miss
    return total + log(product)


@njit(fastmath=True, error_model="numpy", cache=True)
def _choose_of_three(chosen: Floats, second: Floats, third: Floats, count: int) -> float:
    total, product = 0.0, 1.0
    for n in range(count):
        least = min(chosen[n], min(second[n], third[n]))
        odds2, odds3 = exp(least - second[n]), exp(least - third[n])
        odds = exp(least - chosen[n]) + odds2 + odds3
        total += chosen[n] - least
        product *= odds
        chosen[n], second[n], third[n] = (odds2 + odds3) / odds, -odds2 / odds, -odds3 / odds
    return total + log(product)


@njit(fastmath=True, error_model="numpy", cache=True)
def likelihood(
    distance: Floats, ability: Floats, pair: np.ndarray, worker: np.ndarray, alpha: float
) -> tuple[float, Floats, Floats]:
    """The negative log likelihood, and its gradients by `distance` and by log `ability`.

    `pair` is (2 or 3, answers) and indexes `distance`; row 0 is the pair chosen. An `alpha` of 0
    stands for the Gaussian kernel.
    """
    options, answers = pair.shape
    by_distance, by_ability = np.zeros(len(distance)), np.zeros(len(ability))
    energy, slope = np.empty((options, _BLOCK)), np.ones((options, _BLOCK))
    weight, pull = np.empty(_BLOCK), np.empty(_BLOCK)
    total = 0.0
    for start in range(0, answers, _BLOCK):
        who = worker[start : start + _BLOCK]
        count = len(who)
        for n in range(count):
            weight[n], pull[n] = ability[who[n]], 0.0
        for option in range(options):
            which, row = pair[option, start:], energy[option]
            for n in range(count):
                row[n] = weight[n] * distance[which[n]]
            if alpha > 0:
                _student(row, slope[option], count, alpha)
        if options == 2:
            total += _choose_of_two(energy[0], energy[1], count)
        else:
            total += _choose_of_three(energy[0], energy[1], energy[2], count)
        for option in range(options):
            which, row, rate = pair[option, start:], energy[option], slope[option]
            for n in range(count):
                step = row[n] * rate[n] * weight[n]
                by_distance[which[n]] += step
                pull[n] += step * distance[which[n]]
        for n in range(count):
            by_ability[who[n]] += pull[n]
    return total, by_distance, by_ability
