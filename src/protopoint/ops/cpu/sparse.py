"""The depthwise sparse convolution. A row's bit mask lists its taps, so that empty ones cost nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba import types
from numba.core import cgutils
from numpy import ndarray

from protopoint.ops.cpu import simd
from protopoint.ops.cpu.dense import SLAB, mlp, scratch
from protopoint.ops.cpu.simd import INDEX, Operand, fma
from protopoint.support.threads import kernel

_PANELS = (96, 64, 48, 32, 16) if "+avx512f" in simd.FEATURES else (48, 32, 16)
_AHEAD = 768  # rows
Table = tuple[ndarray, ndarray]  # of taps, and its masks


@contextmanager
def _taps(code: Any, taps: tuple[Operand, Operand], row: Any, x: Operand, columns: list[Any]) -> Iterator[Any]:
    """A loop over a row's taps, each with the row of x under it."""
    table, masks = taps
    # Within a level, a row's neighbours lie about it in an order that the CPU can't foresee.
    within = code.icmp_signed("==", x.shape[0], table.shape[0])
    for j in columns:
        x.prefetch(code.select(within, code.add(row, INDEX(_AHEAD)), INDEX(0)), j)
    for first in (0, 16):
        table.prefetch(code.add(row, INDEX(32)), INDEX(first))
    left = cgutils.alloca_once_value(code, code.zext(masks[row,], INDEX))
    with simd.loop(code, INDEX(0), code.ctpop(code.load(left))):
        bits = code.load(left)
        code.store(code.and_(bits, code.sub(bits, INDEX(1))), left)
        tap = simd.lowest_bit.emit(code, bits)
        yield tap, code.zext(table[row, tap], INDEX)


@simd.emitted(types.void)
def _gather(code: Any, rows: Any, x: Operand, taps: Any, weight: Operand, start: Operand, out: Operand) -> None:
    for columns in simd.panels(code, x.shape[1], _PANELS):
        with simd.loop(code, *rows) as i:
            sums = {j: simd.Sum(code, start.load(start.row_or_last(i), j)) for j in columns}
            with _taps(code, taps, i, x, columns) as (tap, source):
                for j in columns:
                    sums[j].add(x.load(source, j), weight.load(tap, j))
            for j in columns:
                out.store(i, j, sums[j].value())


@simd.emitted(types.void)
def _gather_gradients(code: Any, rows: Any, x: Operand, taps: Any, weight: Operand, gradients: Any) -> None:
    gradient, d_x, d_weight = gradients
    for columns in simd.panels(code, x.shape[1], _PANELS):
        with simd.loop(code, *rows) as i:
            values = {j: x.load(i, j) for j in columns}
            sums = {j: simd.Sum(code, values[j].type(None)) for j in columns}
            with _taps(code, taps, i, gradient, columns) as (tap, source):
                for j in columns:
                    incoming = gradient.load(source, j)
                    sums[j].add(incoming, weight.load(tap, j))
                    d_weight.store(tap, j, fma.emit(code, incoming, values[j], d_weight.load(tap, j)))
            for j in columns:
                d_x.store(i, j, sums[j].value())


@kernel
def convolve(first: int, stop: int, x: ndarray, taps: Table, weight: ndarray, start: ndarray, out: ndarray) -> None:
    _gather((first, stop), x, taps, weight, start, out)


@kernel
def block(first: int, stop: int, x: ndarray, taps: Table, weight: ndarray, mix: Any, out: ndarray) -> None:
    """x + mlp(convolve(x)), a few rows at a time, so that they are still in the cache for the second step."""
    zero, (w1, b1, w2) = scratch(1, x.shape[1]), mix
    for a in range(first, stop, 5 * SLAB):
        b = min(a + 5 * SLAB, stop)
        convolve(a, b, x, taps, weight, zero, out)
        mlp(a, b, out, w1, b1, w2, x, out)


@kernel
def convolve_gradients(
    first: int, stop: int, x: ndarray, taps: Table, weight: ndarray, gradient: ndarray, d_x: ndarray
) -> ndarray:
    """One pass over the reversed links fills d_x and returns the weight's gradient."""
    d_weight = scratch(*weight.shape)
    _gather_gradients((first, stop), x, taps, weight, (gradient, d_x, d_weight))
    return d_weight
