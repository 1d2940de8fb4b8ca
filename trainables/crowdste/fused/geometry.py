"""From vectors to one number per pair that occurs, and gradients back again.

Rows are too short for the compiler to vectorise. So the points are cut into strips of four
columns, and a pass over the pairs holds a strip's row in one register. The operations on registers
live in this file because numba's cache does not notice a change to code inlined from another.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, models, register_model

from trainables.data.answers import Floats

_WIDTH = 4
_REGISTER = ir.VectorType(ir.DoubleType(), _WIDTH)


class _LanesType(types.Type):
    """Four floats in a register."""


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _REGISTER))
_operation: Callable[[Any], Any] = intrinsic


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Of a strip's row; the strip and the row's number are the first two values."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, _REGISTER.as_pointer()), [values[1]])


@_operation
def _load(typing: Any, strip: Any, row: Any) -> Any:
    """strip[row]"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return _LANES(strip, types.intp), emit


@_operation
def _add_to(typing: Any, strip: Any, row: Any, weight: Any, lanes: Any) -> Any:
    """strip[row] += weight * lanes"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, weights = _address(context, builder, signature, values), _REGISTER(None)
        for lane in range(_WIDTH):
            weights = builder.insert_element(weights, values[2], ir.IntType(32)(lane))
        total = builder.fadd(builder.load(address, align=8), builder.fmul(weights, values[3]))
        builder.store(total, address, align=8)

    return types.void(strip, types.intp, types.float64, _LANES), emit


@_operation
def _minus(typing: Any, first: Any, second: Any) -> Any:
    return _LANES(_LANES, _LANES), lambda context, builder, _, values: builder.fsub(*values)


@_operation
def _dot(typing: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        product = builder.fmul(*values)
        kind = ir.FunctionType(_REGISTER.element, [_REGISTER.element, _REGISTER])
        total = builder.module.declare_intrinsic("llvm.vector.reduce.fadd.v4f64", (), kind)
        return builder.call(total, [_REGISTER.element(-0.0), product], fastmath=("fast",))

    return types.float64(_LANES, _LANES), emit


class PairForm:
    """|p_i - p_j|^2, or else p_i . p_j, for each row (i, j) of `ends`."""

    def __init__(self, points: Floats, ends: np.ndarray, distance: bool) -> None:
        self._dim, self._ends, self._distance = points.shape[1], ends, distance
        self._strips, values = _forward(points, ends, distance)
        self.values: Floats = values

    def backward(self, by_values: Floats) -> Floats:
        """The gradient by the points."""
        return _backward(self._strips, self._dim, self._ends, self._distance, by_values)


@njit(fastmath=True, cache=True)
def _forward(points: Floats, ends: np.ndarray, distance: bool) -> tuple[Floats, Floats]:
    count, dim = points.shape
    strips, values = np.zeros((-(-dim // _WIDTH), count, _WIDTH)), np.zeros(len(ends))
    for point in range(count):
        for axis in range(dim):
            strips[axis // _WIDTH, point, axis % _WIDTH] = points[point, axis]
    for number in range(len(strips)):
        strip = strips[number]
        for pair in range(len(ends)):
            first, second = _load(strip, ends[pair, 0]), _load(strip, ends[pair, 1])
            if distance:
                first = second = _minus(first, second)
            values[pair] += _dot(first, second)
    return strips, values


@njit(fastmath=True, cache=True)
def _backward(
    strips: Floats, dim: int, ends: np.ndarray, distance: bool, by_values: Floats
) -> Floats:
    by_strips, by_points = np.zeros(strips.shape), np.empty((strips.shape[1], dim))
    for number in range(len(strips)):
        strip, by_strip = strips[number], by_strips[number]
        for pair in range(len(ends)):
            i, j, weight = ends[pair, 0], ends[pair, 1], by_values[pair]
            first, second = _load(strip, i), _load(strip, j)
            if distance:
                difference = _minus(first, second)
                _add_to(by_strip, i, 2 * weight, difference)
                _add_to(by_strip, j, -2 * weight, difference)
            else:
                _add_to(by_strip, i, weight, second)
                _add_to(by_strip, j, weight, first)
    for point in range(len(by_points)):
        for axis in range(dim):
            by_points[point, axis] = by_strips[axis // _WIDTH, point, axis % _WIDTH]
    return by_points
