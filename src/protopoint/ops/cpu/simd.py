"""Vectors of floats for numba kernels. LLVM lowers them to AVX-512, AVX2 or NEON registers.

numba's own vectoriser won't hold a block of sums in registers, which is what a matrix product needs.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen

LANES = 16
INDEX, _INT32 = ir.IntType(64), ir.IntType(32)
_FEATURES = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
FEATURES = (codegen.get_host_cpu_features() if _FEATURES is None else _FEATURES).split(",")


def _floats(lanes: int) -> Any:
    return ir.VectorType(ir.FloatType(), lanes)


class _VectorType(types.Type):
    pass


@extending.register_model(_VectorType)
class _VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _floats(LANES))


vector = _VectorType("float32x16")


class Operand:
    """An array as emitted code sees it."""

    def __init__(self, context: Any, code: Any, kind: Any, value: Any) -> None:
        self._code, array = code, context.make_array(kind)(context, code, value)
        self.shape = cgutils.unpack_tuple(code, array.shape)
        self._address = lambda *at: cgutils.get_item_pointer(context, code, kind, array, at)

    def __getitem__(self, at: Any) -> Any:
        return self._code.load(self._address(*at))

    def row_or_last(self, row: Any) -> Any:
        last = self._code.sub(self.shape[0], INDEX(1))
        return self._code.select(self._code.icmp_signed("<", row, last), row, last)

    def load(self, row: Any, column: Any, lanes: int = LANES) -> Any:
        return self._code.load(self._code.bitcast(self._address(row, column), _floats(lanes).as_pointer()), align=4)

    def store(self, row: Any, column: Any, value: Any) -> None:
        self._code.store(value, self._code.bitcast(self._address(row, column), value.type.as_pointer()), align=4)

    def prefetch(self, *at: Any) -> None:
        """Asks for a cache line that will soon be needed. One outside the array does no harm."""
        address = self._code.bitcast(self._address(*at), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(self._code.module, kind, "llvm.prefetch.p0")
        self._code.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])


def emitted(result: Any) -> Callable[[Any], Any]:
    """Makes a kernel's instruction of a function that writes it with an LLVM builder, its first argument.

    The function's own loops run when it is compiled, so they come out unrolled. Other emitters call it as `.emit`.
    """

    def instruction(emit: Any) -> Any:
        def lower(context: Any, code: Any, signature: Any, values: Any) -> Any:
            def operand(kind: Any, value: Any) -> Any:
                if isinstance(kind, types.UniTuple | types.Tuple):
                    return tuple(map(operand, kind.types, cgutils.unpack_tuple(code, value)))
                return Operand(context, code, kind, value) if isinstance(kind, types.Array) else value

            return emit(code, *map(operand, signature.args, values))

        @wraps(emit)
        def typed(_typing: Any, *kinds: Any) -> Any:
            scalars: Any = {types.Integer: types.intp, types.Float: types.float32}
            return result(*(scalars.get(type(types.unliteral(kind)), kind) for kind in kinds)), lower

        made: Any = extending.intrinsic(typed)
        made.emit = emit
        return made

    return instruction


@contextmanager
def loop(code: Any, start: Any, stop: Any, step: int = 1) -> Iterator[Any]:
    with cgutils.for_range_slice(code, start, stop, INDEX(step)) as (index, _):
        yield index


def panels(code: Any, width: Any, sizes: tuple[int, ...]) -> Iterator[list[Any]]:
    """Covers `width` with panels, each a list of its vectors' columns. The caller's body is emitted for each size."""
    first = INDEX(0)
    for lanes in sizes:
        stop = code.sub(width, code.urem(code.sub(width, first), INDEX(lanes)))
        with loop(code, first, stop, lanes) as column:
            yield [code.add(column, INDEX(step)) for step in range(0, lanes, LANES)]
        first = stop


def _shuffled(code: Any, a: Any, b: Any, lanes: Any) -> Any:
    return code.shuffle_vector(a, b, ir.VectorType(_INT32, len(lanes))(list(lanes)))


class Sum:
    """A vector that a loop adds to, held in a register."""

    def __init__(self, code: Any, start: Any) -> None:
        self._code, self._slot = code, cgutils.alloca_once_value(code, start)

    def add(self, a: Any, b: Any) -> None:
        self._code.store(fma.emit(self._code, a, b, self.value()), self._slot)

    def value(self) -> Any:
        return self._code.load(self._slot)


@emitted(vector)
def load(code: Any, array: Operand, row: Any, column: Any) -> Any:
    """array[row, column : column + 16]"""
    return array.load(row, column)


@emitted(types.void)
def store(code: Any, array: Operand, row: Any, column: Any, value: Any) -> None:
    array.store(row, column, value)


@emitted(types.void)
def prefetch(code: Any, array: Operand, row: Any) -> None:
    """Up to three cache lines of a row."""
    if len(array.shape) == 1:
        array.prefetch(row)
    else:
        array.prefetch(row, INDEX(0))
        array.prefetch(row, code.sub(array.shape[1], INDEX(1)))
        array.prefetch(row, code.lshr(array.shape[1], INDEX(1)))


@emitted(vector)
def full(code: Any, value: Any) -> Any:
    first = code.insert_element(_floats(LANES)(ir.Undefined), value, _INT32(0))
    return _shuffled(code, first, first, [0] * LANES)


@emitted(vector)
def fma(code: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c"""
    return code.fadd(code.fmul(a, b, flags=["contract"]), c, flags=["contract"])


@emitted(vector)
def times(code: Any, a: Any, b: Any) -> Any:
    return code.fmul(a, b)


@emitted(vector)
def maximum(code: Any, a: Any, b: Any) -> Any:
    return code.select(code.fcmp_ordered(">", a, b), a, b)


@emitted(vector)
def minimum(code: Any, a: Any, b: Any) -> Any:
    return code.select(code.fcmp_ordered("<", a, b), a, b)


@emitted(vector)
def where_positive(code: Any, test: Any, value: Any) -> Any:
    """value where test > 0, else 0."""
    return code.select(code.fcmp_ordered(">", test, test.type(None)), value, value.type(None))


@emitted(types.float32)
def total(code: Any, value: Any) -> Any:
    """The sum of the lanes."""
    for half in (8, 4, 2, 1):
        value = code.fadd(*(_shuffled(code, value, value, range(at, at + half)) for at in (0, half)))
    return code.extract_element(value, _INT32(0))


@emitted(vector)
def inverse_root(code: Any, value: Any) -> Any:
    root = cgutils.get_or_insert_function(code.module, ir.FunctionType(value.type, [value.type]), "llvm.sqrt.v16f32")
    return code.fdiv(value.type([1.0] * LANES), code.call(root, [value]))


@emitted(types.void)
def transpose(code: Any, source: Operand, row: Any, column: Any, target: Operand) -> None:
    """target[column : column + 8, row : row + 8] = the block of source at (row, column), transposed.

    Past source's end, its last row is read again.
    """
    lines = [source.load(source.row_or_last(code.add(row, INDEX(step))), column, 8) for step in range(8)]
    for bit in (1, 2, 4):  # swaps that bit of the row's number with the same bit of the lane's
        masks = [[(lane & ~bit | side) + 8 * bool(lane & bit) for lane in range(8)] for side in (0, bit)]
        lines = [_shuffled(code, lines[n & ~bit], lines[n | bit], masks[bool(n & bit)]) for n in range(8)]
    for step, line in enumerate(lines):
        target.store(code.add(column, INDEX(step)), row, line)


@emitted(types.intp)
def lowest_bit(code: Any, bits: Any) -> Any:
    return code.cttz(bits, ir.IntType(1)(1))
