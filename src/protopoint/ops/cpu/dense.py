"""Row-wise layers, run in slabs small enough that hidden values never leave the cache."""

from typing import Any

import numpy as np
from numba import types
from numpy import ndarray

from protopoint.ops.cpu import simd
from protopoint.ops.cpu.simd import INDEX, LANES, Operand, fma, full, load, maximum, store, times
from protopoint.ops.plain import NORM_EPSILON
from protopoint.support.threads import inlined, kernel

# The block of sums that fits in the registers: its rows, and the widths to cover a row with.
_ROWS = 8 if "+avx512f" in simd.FEATURES else 6 if "+avx" in simd.FEATURES else 4
_PANELS = (48, 32, 16) if "+avx512f" in simd.FEATURES else (16,)
SLAB = 48
NO_FLOOR = np.float32(-np.inf)
RELU = np.float32(0)


@simd.emitted(types.void)
def _product(code: Any, a: Operand, b: Operand, start: Operand, floor: Any, out: Operand) -> None:
    for columns in simd.panels(code, b.shape[1], _PANELS):
        with simd.loop(code, INDEX(0), a.shape[0], _ROWS) as top:
            rows = [a.row_or_last(code.add(top, INDEX(step))) for step in range(_ROWS)]
            sums = {(i, j): simd.Sum(code, start.load(start.row_or_last(i), j)) for i in rows for j in columns}
            with simd.loop(code, INDEX(0), a.shape[1]) as k:
                line = {j: b.load(k, j) for j in columns}
                for (i, j), held in sums.items():
                    held.add(full.emit(code, a[i, k]), line[j])
            for (i, j), held in sums.items():
                out.store(i, j, maximum.emit(code, held.value(), full.emit(code, floor)))


@kernel
def product(a: ndarray, b: ndarray, start: ndarray, floor: np.float32, out: ndarray) -> None:
    """out = max(start + a @ b, floor). A `start` of one row serves every row."""
    _product(a, b, start, floor, out)


@kernel
def scratch(rows: int, columns: int) -> ndarray:
    """Zeros that start on a cache line: a vector that straddles two takes twice as long."""
    floats = np.zeros(rows * columns + LANES, np.float32)
    first = -np.intp(floats.ctypes.data) // 4 % LANES
    return floats[first : first + rows * columns].reshape(rows, columns)


@kernel
def _slab_of(start: ndarray, first: int, stop: int) -> ndarray:
    return start if len(start) == 1 else start[first:stop]


@inlined
def row_dot(a: ndarray, b: ndarray, row: int) -> float:
    sums = full(0.0)
    for j in range(0, a.shape[1], LANES):
        sums = fma(load(a, row, j), load(b, row, j), sums)
    return simd.total(sums)


@kernel
def _normalise(x: ndarray, scales: ndarray, out: ndarray) -> None:
    for i in range(len(x)):
        scales[i] = row_dot(x, x, i)
    for i in range(len(x)):
        scales[i] = np.float32(1) / np.sqrt(scales[i] / np.float32(x.shape[1]) + np.float32(NORM_EPSILON))
    for i in range(len(x)):
        for j in range(0, x.shape[1], LANES):
            store(out, i, j, times(load(x, i, j), full(scales[i])))


@kernel
def linear(first: int, stop: int, x: ndarray, weight: ndarray, start: ndarray, out: ndarray) -> None:
    for a in range(first, stop, SLAB):
        b = min(a + SLAB, stop)
        product(x[a:b], weight, _slab_of(start, a, b), NO_FLOOR, out[a:b])


@kernel
def weight_gradient(first: int, stop: int, x: ndarray, gradient: ndarray) -> ndarray:
    sums = scratch(x.shape[1], gradient.shape[1])
    for a in range(first, stop, SLAB):
        b = min(a + SLAB, stop)
        product(x[a:b].T, gradient[a:b], sums, NO_FLOOR, sums)
    return sums


@kernel
def mlp(first: int, stop: int, x: ndarray, w1: ndarray, b1: ndarray, w2: ndarray, start: ndarray, out: ndarray) -> None:
    scales = np.empty(SLAB, np.float32)
    normal, hidden = scratch(SLAB, x.shape[1]), scratch(SLAB, w1.shape[1])
    for a in range(first, stop, SLAB):
        b = min(a + SLAB, stop)
        _normalise(x[a:b], scales, normal)
        product(normal[: b - a], w1, b1, RELU, hidden)
        product(hidden[: b - a], w2, _slab_of(start, a, b), NO_FLOOR, out[a:b])


@kernel
def mlp_gradients(
    first: int, stop: int, x: ndarray, weights: tuple[ndarray, ...], gradient: ndarray, d_x: ndarray
) -> tuple[ndarray, ndarray, ndarray]:
    """Fills d_x and returns the weights' gradients. Computing `hidden` again is cheaper than storing it."""
    w1, b1, w1_transposed, w2_transposed = weights
    width, hidden_width = w1.shape
    scales = np.empty(SLAB, np.float32)
    normal, d_normal = scratch(SLAB, width), scratch(SLAB, width)
    hidden, d_hidden = scratch(SLAB, hidden_width), scratch(SLAB, hidden_width)
    zero = scratch(1, max(width, hidden_width))
    d_w1, d_b1 = scratch(width, hidden_width), scratch(1, hidden_width)
    d_w2 = scratch(hidden_width, gradient.shape[1])
    for a in range(first, stop, SLAB):
        b = min(a + SLAB, stop)
        rows = b - a
        _normalise(x[a:b], scales, normal)
        product(normal[:rows], w1, b1, RELU, hidden)
        product(hidden[:rows].T, gradient[a:b], d_w2, NO_FLOOR, d_w2)
        product(gradient[a:b], w2_transposed, zero, NO_FLOOR, d_hidden)
        for i in range(rows):
            for j in range(0, hidden_width, LANES):
                passed = simd.where_positive(load(hidden, i, j), load(d_hidden, i, j))
                store(d_hidden, i, j, passed)
                store(d_b1, 0, j, fma(passed, full(1.0), load(d_b1, 0, j)))
        product(normal[:rows].T, d_hidden, d_w1, NO_FLOOR, d_w1)
        product(d_hidden[:rows], w1_transposed, zero, NO_FLOOR, d_normal)
        for i in range(rows):
            along = full(-row_dot(normal, d_normal, i) / np.float32(width))
            for j in range(0, width, LANES):
                across = fma(load(normal, i, j), along, load(d_normal, i, j))
                store(d_x, a + i, j, times(across, full(scales[i])))
    return d_w1, d_b1, d_w2
