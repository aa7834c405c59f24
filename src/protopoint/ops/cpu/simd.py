"""A vector of 16 floats for numba kernels. LLVM lowers it to AVX-512, AVX2 or NEON registers.

numba's own vectoriser won't hold a block of sums in registers, which is what a matrix product needs.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # its own annotations count the typing context as an argument

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("float32x16")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


vector = _VectorType()


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return cgutils.get_item_pointer(context, builder, signature.args[0], array, args[1:3], wraparound=False)


def _broadcast(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)([0] * LANES))


@intrinsic
def load(_typing: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column : column + 16]"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        return builder.load(builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return vector(array, types.intp, types.intp), emit


@intrinsic
def store(_typing: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """array[row, column : column + 16] = value"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        builder.store(args[3], builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return types.void(array, types.intp, types.intp, vector), emit


@intrinsic
def spread(_typing: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column] in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(builder, builder.load(_address(context, builder, signature, args)))

    return vector(array, types.intp, types.intp), emit


@intrinsic
def full(_typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(builder, args[0])

    return vector(types.float32), emit


@intrinsic
def fma(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(builder.fmul(args[0], args[1], flags=["contract"]), args[2], flags=["contract"])

    return vector(vector, vector, vector), emit


@intrinsic
def maximum(_typing: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return vector(vector, vector), emit


@intrinsic
def where_positive(_typing: Any, test: Any, value: Any) -> Any:
    """value where test > 0, else 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero = _FLOATS([0.0] * LANES)
        return builder.select(builder.fcmp_ordered(">", args[0], zero), args[1], zero)

    return vector(vector, vector), emit


@intrinsic
def total(_typing: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, index = args[0], ir.IntType(32)
        for half in (8, 4, 2, 1):
            low, high = (ir.VectorType(index, half)(list(range(at, at + half))) for at in (0, half))
            lanes = builder.fadd(*(builder.shuffle_vector(lanes, lanes, part) for part in (low, high)))
        return builder.extract_element(lanes, index(0))

    return types.float32(vector), emit


@intrinsic
def inverse_root(_typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        root = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_FLOATS, [_FLOATS]), "llvm.sqrt.v16f32")
        return builder.fdiv(_FLOATS([1.0] * LANES), builder.call(root, args))

    return vector(vector), emit


@intrinsic
def transpose(_typing: Any, source: Any, row: Any, column: Any, target: Any) -> Any:
    """target[column : column + 16, row : row + 16] = the block of source at (row, column), transposed.

    Past source's end, its last row is read again.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source_type, target_type = signature.args[0], signature.args[3]
        source = context.make_array(source_type)(context, builder, args[0])
        target = context.make_array(target_type)(context, builder, args[3])
        index, half = args[1].type, ir.VectorType(ir.FloatType(), 8)
        last = builder.sub(builder.extract_value(source.shape, 0), index(1))

        def address(kind: Any, array: Any, row: Any, column: Any) -> Any:
            return builder.bitcast(
                cgutils.get_item_pointer(context, builder, kind, array, [row, column]), half.as_pointer()
            )

        for down, across in ((0, 0), (0, 8), (8, 0), (8, 8)):  # 8 x 8 at a time fits in AVX2's registers
            top, left = builder.add(args[1], index(down)), builder.add(args[2], index(across))
            rows = [builder.add(top, index(step)) for step in range(8)]
            rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
            lines = [builder.load(address(source_type, source, row, left), align=4) for row in rows]
            for bit in (1, 2, 4):  # swaps that bit of the row's number with the same bit of the lane's
                masks = [[(lane & ~bit | side) + 8 * bool(lane & bit) for lane in range(8)] for side in (0, bit)]
                lines = [
                    builder.shuffle_vector(
                        lines[n & ~bit], lines[n | bit], ir.VectorType(ir.IntType(32), 8)(masks[bool(n & bit)])
                    )
                    for n in range(8)
                ]
            for step, line in enumerate(lines):
                builder.store(line, address(target_type, target, builder.add(left, index(step)), top), align=4)

    return types.void(source, types.intp, types.intp, target), emit


@intrinsic
def lowest_bit(_typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.intp(types.intp), emit
