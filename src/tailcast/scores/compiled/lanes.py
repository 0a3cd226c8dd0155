"""A SIMD value for numba: sixteen points side by side, used like one number.

Kernels written with it read as the formula for one point, and LLVM lowers them to whatever
vectors the CPU has. Numba's own vectoriser cannot keep a loop over members in registers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as typed_intrinsic
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 16
CACHE_LINE = 64  # Bytes.

# Numba's annotations describe how an intrinsic is defined, not how kernels call it.
intrinsic: Callable[[Any], Any] = typed_intrinsic


class LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


_MASK = LanesType(types.boolean)


def shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    indices = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(first, second, indices)


def pointer(context: Any, builder: Any, kind: Any, array: Any, offset: Any, width: int) -> Any:
    """A pointer to `width` elements, `offset` elements past the array's first."""
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_value_type(kind.dtype), width)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def emit_prefetch(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> None:
    """Ask ahead of time for the lanes at `offset`. Harmless past the end of an array."""
    word = ir.IntType(32)
    signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    first = builder.bitcast(pointer(context, builder, kind, array, offset, 1), cgutils.voidptr_t)
    read, level_two, data = word(0), word(2), word(1)
    for byte in range(0, WIDTH * kind.dtype.bitwidth // 8, CACHE_LINE):
        builder.call(function, [builder.gep(first, [word(byte)]), read, level_two, data])


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emit_prefetch(context, builder, array, *args)

    return types.void(array, types.intp), emit


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, lanes: LanesType) -> Any:
    if isinstance(kind, LanesType):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return shuffle(builder, first, empty, [0] * WIDTH)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(pointer(context, builder, array, args[0], args[1], WIDTH), align=1)

    return LanesType(array.dtype)(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes = _broadcast(context, builder, args[2], value, LanesType(array.dtype))
        builder.store(lanes, pointer(context, builder, array, args[0], args[1], WIDTH), align=1)

    return types.void(array, types.intp, value), emit


@intrinsic
def full(_: Any, array: Any, value: Any) -> Any:
    """`value` in every lane, in the array's precision."""
    lanes = LanesType(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(context, builder, args[1], value, lanes)

    return lanes(array, value), emit


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    lanes = chosen if isinstance(chosen, LanesType) else otherwise

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(
            args[0],
            _broadcast(context, builder, args[1], chosen, lanes),
            _broadcast(context, builder, args[2], otherwise, lanes),
        )

    return lanes(mask, chosen, otherwise), emit


@intrinsic
def any_lane(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(mask), emit


@intrinsic
def absolute(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, name = args[0].type, f"llvm.fabs.v{WIDTH}f{value.dtype.bitwidth}"
        fabs = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name)
        return builder.call(fabs, args)

    return value(value), emit


@intrinsic
def widen(_: Any, value: Any) -> Any:
    wide = LanesType(types.float64)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return args[0] if value == wide else builder.fpext(args[0], context.get_value_type(wide))

    return wide(value), emit


@intrinsic
def numbered(_: Any, array: Any) -> Any:
    """0 to 15, in the array's precision."""
    lanes = LanesType(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(lanes)([float(lane) for lane in range(WIDTH)])

    return lanes(array), emit


@intrinsic
def across(_: Any, value: Any) -> Any:
    """The sum of the lanes, in the same order on every CPU."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = args[0]
        while (half := total.type.count // 2) > 0:
            low, high = (
                shuffle(builder, total, total, [*range(at, at + half)]) for at in (0, half)
            )
            total = builder.fadd(low, high)
        return builder.extract_element(total, ir.IntType(32)(0))

    return value.dtype(value), emit


def _define(function: Any, build: Callable[[Any, Any, Any], Any], result: Any = None) -> None:
    """Make a two-argument Python function or operator work on lanes, broadcasting a scalar.

    An `overload` would have numba compile a function of its own for each use.
    """

    def typer(left: Any, right: Any) -> Any:
        lanes = left if isinstance(left, LanesType) else right
        return (result or lanes) if isinstance(lanes, LanesType) else None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = next(kind for kind in signature.args if isinstance(kind, LanesType))
        sides = zip(args, signature.args, strict=True)
        return build(builder, *(_broadcast(context, builder, *side, lanes) for side in sides))

    type_callable(function)(lambda _: typer)
    for kinds in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
        lower_builtin(function, *kinds)(emit)


def smaller(builder: Any, first: Any, second: Any) -> Any:
    """One instruction, unlike IEEE's minimum. A NaN on either side gives `second`."""
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


def larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


_FUSE = ("contract",)
for _add in (operator.add, operator.iadd):
    _define(_add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), _MASK)
_define(operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b), _MASK)
_define(operator.eq, lambda builder, a, b: builder.fcmp_ordered("==", a, b), _MASK)
_define(operator.and_, lambda builder, a, b: builder.and_(a, b))
_define(operator.or_, lambda builder, a, b: builder.or_(a, b))
_define(min, smaller)
_define(max, larger)
