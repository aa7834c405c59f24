"""The full sparse convolution: a matrix for each tap, applied only where the tap has a row."""

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.dense import SLAB, product
from protopoint.ops.cpu.simd import LANES, fma, load, spread, store
from protopoint.threads import inlined, kernel

_CACHED_FLOATS = 1 << 17  # of a slab's inputs and outputs


@kernel
def _pairs(first: int, stop: int, table: ndarray, tap: int, rows: ndarray, sources: ndarray) -> int:
    count = 0
    for i in range(first, stop):
        rows[count], sources[count] = i, table[i, tap]
        count += table[i, tap] >= 0
    return count


@inlined
def _add_products(
    x: ndarray, sources: ndarray, panel: ndarray, out: ndarray, rows: ndarray, count: int, j0: int, j1: int
) -> None:
    """out[rows] += x[sources] @ panel at columns j0 and j1, in blocks of 4 x 32. A short block repeats its end."""
    for p in range(0, count, 4):
        p1, p2, p3 = min(p + 1, count - 1), min(p + 2, count - 1), min(p + 3, count - 1)
        i0, i1, i2, i3 = rows[p], rows[p1], rows[p2], rows[p3]
        s0, s1, s2, s3 = sources[p], sources[p1], sources[p2], sources[p3]
        a0, a1, a2, a3 = load(out, i0, j0), load(out, i1, j0), load(out, i2, j0), load(out, i3, j0)
        b0, b1, b2, b3 = load(out, i0, j1), load(out, i1, j1), load(out, i2, j1), load(out, i3, j1)
        for k in range(x.shape[1]):
            left, right = load(panel, k, 0), load(panel, k, LANES)
            x0, x1, x2, x3 = spread(x, s0, k), spread(x, s1, k), spread(x, s2, k), spread(x, s3, k)
            a0, a1, a2, a3 = fma(x0, left, a0), fma(x1, left, a1), fma(x2, left, a2), fma(x3, left, a3)
            b0, b1, b2, b3 = fma(x0, right, b0), fma(x1, right, b1), fma(x2, right, b2), fma(x3, right, b3)
        store(out, i0, j0, a0)
        store(out, i1, j0, a1)
        store(out, i2, j0, a2)
        store(out, i3, j0, a3)
        store(out, i0, j1, b0)
        store(out, i1, j1, b1)
        store(out, i2, j1, b2)
        store(out, i3, j1, b3)


@kernel
def convolve(first: int, stop: int, x: ndarray, table: ndarray, weight: ndarray, out: ndarray) -> None:
    taps, inputs, outputs = weight.shape
    slab = max(_CACHED_FLOATS // (inputs + outputs), 512)
    rows, sources = np.empty(slab, np.intp), np.empty(slab, np.intp)
    panel = np.empty((inputs, 2 * LANES), np.float32)
    for a in range(first, stop, slab):
        b = min(a + slab, stop)
        out[a:b] = 0
        for tap in range(taps):
            count, matrix = _pairs(a, b, table, tap, rows, sources), weight[tap]
            for j0 in range(0, outputs if count else 0, 2 * LANES):
                j1 = min(j0 + LANES, outputs - LANES)
                for k in range(inputs):
                    store(panel, k, 0, load(matrix, k, j0))
                    store(panel, k, LANES, load(matrix, k, j1))
                _add_products(x, sources, panel, out, rows, count, j0, j1)


@kernel
def weight_gradient(
    first_tap: int, stop_tap: int, x: ndarray, table: ndarray, gradient: ndarray, d_weight: ndarray
) -> None:
    rows, sources = np.empty(len(table), np.intp), np.empty(len(table), np.intp)
    for tap in range(first_tap, stop_tap):
        count, sums = _pairs(0, len(table), table, tap, rows, sources), d_weight[tap]
        sums[:] = 0
        for a in range(0, count, SLAB):
            b = min(a + SLAB, count)
            product(x[sources[a:b]].T, gradient[rows[a:b]], sums, np.float32(-np.inf), sums)
