"""Short float32 vectors for kernels.

The compiler vectorises long loops by itself, but not the 8 or 32 ticks that one node has in a block. These work
inside kernels only, on C-contiguous float32 arrays, and check no bounds. Vectors have `+`, `-` and `*`, and a
float32 may stand on the left of `*`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model


class _Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width, self.machine = width, ir.VectorType(ir.FloatType(), width)
        super().__init__(f"float32x{width}")


register_model(_Vector)(lambda manager, vector: models.PrimitiveModel(manager, vector, vector.machine))
_FLAGS = ("contract", "reassoc", "nsz")


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: _Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), vector.machine.as_pointer())


def _spread(builder: Any, value: Any, vector: _Vector) -> Any:
    """One float32 in every lane."""
    first = builder.insert_element(vector.machine(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.width)(None))


def _is_flat(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def _load(_: Any, array: Any, start: Any, width: Any) -> Any:
    if not (_is_flat(array) and isinstance(width, types.IntegerLiteral)):
        return None
    vector = _Vector(width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, vector), align=4)

    return vector(array, start, width), generate


def _store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments, vector), align=4)
        return context.get_dummy_value()

    return (types.none(array, start, vector), generate) if _is_flat(array) else None


def _total(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), vector.machine])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{vector.width}f32")
        return builder.call(reduce, [ir.FloatType()(-0.0), arguments[0]], fastmath=_FLAGS)

    return types.float32(vector), generate


def _bits_above(_: Any, vector: Any, limit: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        above = builder.fcmp_ordered(">", arguments[0], _spread(builder, arguments[1], vector))
        return builder.zext(builder.bitcast(above, ir.IntType(vector.width)), ir.IntType(64))

    return types.int64(vector, types.float32), generate


def _lowest_bit(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


def _prefetch(_: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, whole = _address(context, builder, signature, arguments, _Vector(1)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, whole, whole, whole])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, whole(0), whole(3), whole(1)])  # to be read, kept close, data
        return context.get_dummy_value()

    return (types.none(array, start), generate) if _is_flat(array) else None


def _define(operation: Callable[..., Any], instruction: str) -> None:
    def typed(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            a, b = arguments
            a = _spread(builder, a, right) if left == types.float32 else a
            return getattr(builder, instruction)(a, b, flags=_FLAGS)

        return right(left, right), generate

    apply = intrinsic(typed)

    def choose(left, right):  # type: ignore[no-untyped-def]  # numba wants the lambda's signature, unannotated
        if isinstance(right, _Vector) and left in (right, types.float32):
            return lambda left, right: apply(left, right)
        return None

    overload(operation)(choose)


for _operation, _instruction in ((operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul")):
    _define(_operation, _instruction)

load: Callable[[Any, Any, int], Any] = intrinsic(prefer_literal=True)(_load)
"""`load(array, start, width)`: `width` values from flat position `start`. The width must be a constant."""
store: Callable[[Any, Any, Any], None] = intrinsic(_store)
"""`store(array, start, vector)`"""
prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
"""`prefetch(array, start)`: ask for a cache line that will be needed soon."""
total: Callable[[Any], Any] = intrinsic(_total)
"""The sum of a vector's values."""
bits_above: Callable[[Any, Any], int] = intrinsic(_bits_above)
"""`bits_above(vector, limit)`: a bit for each of up to 64 values that is above the limit."""
lowest_bit: Callable[[int], int] = intrinsic(_lowest_bit)
"""The place of the lowest bit that is set."""
