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
from protopoint.threads import kernel

_PANELS = (96, 64, 48, 32, 16) if "+avx512f" in simd.FEATURES else (48, 32, 16)
_AHEAD = 768  # rows


def _look_ahead(code: Any, source: Operand, table: Operand, row: Any, columns: list[Any]) -> None:
    """Within a level, a row's neighbours lie about it in an order that the CPU can't foresee."""
    within = code.icmp_signed("==", source.shape[0], table.shape[0])
    for j in columns:
        source.prefetch(code.select(within, code.add(row, INDEX(_AHEAD)), INDEX(0)), j)
    for tap in (0, 16):
        table.prefetch(code.add(row, INDEX(32)), INDEX(tap))


@contextmanager
def _taps(code: Any, table: Operand, row: Any, mask: Any) -> Iterator[tuple[Any, Any]]:
    """A loop over a row's taps, each with the row under it."""
    left = cgutils.alloca_once_value(code, mask)
    with simd.loop(code, INDEX(0), code.ctpop(mask)):
        taps = code.load(left)
        code.store(code.and_(taps, code.sub(taps, INDEX(1))), left)
        tap = simd.lowest_bit.emit(code, taps)
        yield tap, code.zext(table[row, tap], INDEX)


@simd.emitted(types.void)
def _gather(
    code: Any,
    first: Any,
    stop: Any,
    x: Operand,
    table: Operand,
    masks: Operand,
    weight: Operand,
    start: Operand,
    out: Operand,
) -> None:
    for columns in simd.panels(code, x.shape[1], _PANELS):
        with simd.loop(code, first, stop) as i:
            _look_ahead(code, x, table, i, columns)
            sums = {j: simd.Sum(code, start.load(start.row_or_last(i), j)) for j in columns}
            with _taps(code, table, i, code.zext(masks[i,], INDEX)) as (tap, source):
                for j in columns:
                    sums[j].add(x.load(source, j), weight.load(tap, j))
            for j in columns:
                out.store(i, j, sums[j].value())


@simd.emitted(types.void)
def _gather_gradients(
    code: Any,
    first: Any,
    stop: Any,
    x: Operand,
    table: Operand,
    masks: Operand,
    weight: Operand,
    gradient: Operand,
    d_x: Operand,
    d_weight: Operand,
) -> None:
    for columns in simd.panels(code, x.shape[1], _PANELS):
        with simd.loop(code, first, stop) as i:
            _look_ahead(code, gradient, table, i, columns)
            values = {j: x.load(i, j) for j in columns}
            sums = {j: simd.Sum(code, values[j].type(None)) for j in columns}
            with _taps(code, table, i, code.zext(masks[i,], INDEX)) as (tap, source):
                for j in columns:
                    incoming = gradient.load(source, j)
                    sums[j].add(incoming, weight.load(tap, j))
                    d_weight.store(tap, j, fma.emit(code, incoming, values[j], d_weight.load(tap, j)))
            for j in columns:
                d_x.store(i, j, sums[j].value())


@kernel
def convolve(
    first: int, stop: int, x: ndarray, table: ndarray, masks: ndarray, weight: ndarray, start: ndarray, out: ndarray
) -> None:
    _gather(first, stop, x, table, masks, weight, start, out)


@kernel
def block(
    first: int,
    stop: int,
    x: ndarray,
    table: ndarray,
    masks: ndarray,
    weight: ndarray,
    w1: ndarray,
    b1: ndarray,
    w2: ndarray,
    out: ndarray,
) -> None:
    """x + mlp(convolve(x)), a few rows at a time, so that they are still in the cache for the second step."""
    zero = scratch(1, x.shape[1])
    for a in range(first, stop, 5 * SLAB):
        b = min(a + 5 * SLAB, stop)
        convolve(a, b, x, table, masks, weight, zero, out)
        mlp(a, b, out, w1, b1, w2, x, out)


@kernel
def convolve_gradients(
    first: int, stop: int, x: ndarray, table: ndarray, masks: ndarray, weight: ndarray, gradient: ndarray, d_x: ndarray
) -> ndarray:
    """One pass over the reversed links fills d_x and returns the weight's gradient."""
    d_weight = scratch(*weight.shape)
    _gather_gradients(first, stop, x, table, masks, weight, gradient, d_x, d_weight)
    return d_weight
