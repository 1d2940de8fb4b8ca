"""SIMD vectors of float32 for compiled code, and pointers to load them from.

A lane is one element of a vector. LLVM maps the vectors to the registers that the CPU has. They
support +, -, * and / with each other and with scalars. Nothing here checks bounds, so arrays must
be padded to whole vectors.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

#: The two vector widths. A wide vector holds answers or parameters, and a strip holds some of one
#: point's coordinates.
WIDE, STRIP = 16, 8

Singles = NDArray[np.float32]
Lanes = Any
Pointer = Any

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FUSE = ("contract",)
_operation: Callable[[Any], Any] = intrinsic


def rounded_up(count: Any, multiple: int) -> Any:
    return -(-count // multiple) * multiple


def aligned(count: int) -> Singles:
    """Return at least `count` zeros, as whole vectors that are aligned to cache lines."""
    count = rounded_up(count, WIDE)
    block = np.zeros(count + WIDE, np.float32)
    start = -block.ctypes.data // 4 % WIDE
    return block[start : start + count]


class _Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes{width}")


register_model(_Lanes)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(_FLOAT, kind.width))
)


def _integers(values: Any) -> ir.Constant:
    return ir.Constant(ir.VectorType(_INT, len(values)), list(values))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, width: int) -> Any:
    """Return a value as a vector. A scalar is broadcast to every lane."""
    if isinstance(kind, _Lanes):
        return value
    single = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.VectorType(_FLOAT, width)(None), single, _INT(0))
    return builder.shuffle_vector(first, first, _integers([0] * width))


def _among(*kinds: Any) -> _Lanes | None:
    return next((kind for kind in kinds if isinstance(kind, _Lanes)), None)


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lowered(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        width, typed = signature.return_type.width, zip(values, signature.args, strict=True)
        return emit(builder, *(_as_lanes(context, builder, *each, width) for each in typed))

    return lowered


def _arithmetic(instruction: str, *operators: Any) -> None:
    lowered = _lanewise(lambda builder, *both: getattr(builder, instruction)(*both, flags=_FUSE))
    for each in operators:
        type_callable(each)(lambda context: lambda first, second: _among(first, second))
        for kinds in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
            lower_builtin(each, *kinds)(lowered)


_arithmetic("fadd", operator.add, operator.iadd)
_arithmetic("fsub", operator.sub, operator.isub)
_arithmetic("fmul", operator.mul, operator.imul)
_arithmetic("fdiv", operator.truediv)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Emit the address given by the first two values: an array or pointer, and an offset."""
    base, kind = values[0], signature.args[0]
    if isinstance(kind, types.Array):
        base = context.make_array(kind)(context, builder, base).data
    return builder.gep(base, [context.cast(builder, values[1], signature.args[1], types.intp)])


@_operation
def at(typing: Any, memory: Any, offset: Any) -> Any:
    """Return a pointer to an element. Indexing a pointer skips the test for a negative index."""
    return types.CPointer(memory.dtype)(memory, offset), _address


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address = _address(context, builder, signature, values)
    kind = context.get_value_type(signature.return_type)
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=4)


@_operation
def like(typing: Any, memory: Any, offset: Any, model: Any) -> Any:
    """Load a vector as wide as `model`."""
    return model(memory, offset, model), _load


def _makers(width: int) -> tuple[Any, Any]:
    def load(typing: Any, memory: Any, offset: Any) -> Any:
        return _Lanes(width)(memory, offset), _load

    def fill(typing: Any, number: Any) -> Any:
        return _Lanes(width)(number), _lanewise(lambda builder, lanes: lanes)

    return _operation(load), _operation(fill)


#: wide(memory, offset) loads a vector, and wide_of(number) fills one.
wide, wide_of = _makers(WIDE)
strip, strip_of = _makers(STRIP)


@_operation
def store(typing: Any, memory: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=4)

    return types.void(memory, offset, lanes), emit


@_operation
def if_less(typing: Any, first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, first: Any, second: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", first, second), then, otherwise)

    return first(first, second, then, otherwise), _lanewise(emit)


@_operation
def two_to(typing: Any, whole: Any) -> Any:
    """Return 2^k, for whole k from -126 to 127."""

    def emit(builder: Any, lanes: Any) -> Any:
        width = lanes.type.count
        biased = builder.add(
            builder.fptosi(lanes, ir.VectorType(_INT, width)), _integers([127] * width)
        )
        return builder.bitcast(builder.shl(biased, _integers([23] * width)), lanes.type)

    return whole(whole), _lanewise(emit)


@_operation
def nearest_exponent(typing: Any, positive: Any) -> Any:
    """Return the k for which x / 2^k lies between the square roots of 1/2 and 2."""

    def emit(builder: Any, lanes: Any) -> Any:
        width, root_half = lanes.type.count, int(np.float32(0.5**0.5).view(np.int32))
        bits = builder.bitcast(lanes, ir.VectorType(_INT, width))
        above = builder.sub(bits, _integers([root_half] * width))
        return builder.sitofp(builder.ashr(above, _integers([23] * width)), lanes.type)

    return positive(positive), _lanewise(emit)


@_operation
def total(typing: Any, lanes: Any) -> Any:
    """Return the sum of the lanes, as a float64."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(_FLOAT, [_FLOAT, values[0].type])
        name = f"llvm.vector.reduce.fadd.v{lanes.width}f32"
        add_up = cgutils.get_or_insert_function(builder.module, kind, name)
        single = builder.call(add_up, [_FLOAT(-0.0), values[0]], fastmath=("reassoc",))
        return builder.fpext(single, ir.DoubleType())

    return types.float64(lanes), emit


@_operation
def totals(typing: Any, strips: Any) -> Any:
    """Return the sums of a tuple of eight strips, as one strip."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, values[0])
        neighbours = ([0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15])
        halves = ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15])
        for masks in (neighbours, neighbours, halves):
            rows = [
                builder.fadd(*(builder.shuffle_vector(*two, _integers(mask)) for mask in masks))
                for two in zip(rows[::2], rows[1::2], strict=True)
            ]
        return rows[0]

    return _Lanes(STRIP)(strips), emit


@_operation
def transpose(typing: Any, square: Any) -> Any:
    """Transpose a square of WIDE rows of WIDE floats, in offset."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first, half = (
            builder.bitcast(values[0], ir.VectorType(_FLOAT, WIDE).as_pointer()),
            WIDE // 2,
        )
        addresses = [builder.gep(first, [_INT(row)]) for row in range(WIDE)]
        rows = [builder.load(address, align=4) for address in addresses]
        zipped = [lane + WIDE * side for lane in range(WIDE) for side in (0, 1)]
        for _ in range(half.bit_length()):  # Each round is a perfect shuffle of the rows.
            rows = [
                builder.shuffle_vector(rows[row], rows[row + half], _integers(mask))
                for row in range(half)
                for mask in (zipped[:WIDE], zipped[WIDE:])
            ]
        for row, address in zip(rows, addresses, strict=True):
            builder.store(row, address, align=4)

    return types.void(square), emit
