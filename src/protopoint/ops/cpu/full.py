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
def _add_products(x: ndarray, sources: ndarray, panel: ndarray, out: ndarray, rows: ndarray, j: int) -> None:
    """out[rows, j : j + 16] += x[sources] @ panel. Six rows of sums fill AVX2's registers."""
    last = len(rows) - 1
    for p in range(0, len(rows), 6):
        # Past the end, the last row is computed again.
        p1, p2, p3 = min(p + 1, last), min(p + 2, last), min(p + 3, last)
        p4, p5 = min(p + 4, last), min(p + 5, last)
        s0, s1, s2, s3, s4, s5 = sources[p], sources[p1], sources[p2], sources[p3], sources[p4], sources[p5]
        a0, a1, a2 = load(out, rows[p], j), load(out, rows[p1], j), load(out, rows[p2], j)
        a3, a4, a5 = load(out, rows[p3], j), load(out, rows[p4], j), load(out, rows[p5], j)
        for k in range(x.shape[1]):
            w = load(panel, k, 0)
            a0, a1 = fma(spread(x, s0, k), w, a0), fma(spread(x, s1, k), w, a1)
            a2, a3 = fma(spread(x, s2, k), w, a2), fma(spread(x, s3, k), w, a3)
            a4, a5 = fma(spread(x, s4, k), w, a4), fma(spread(x, s5, k), w, a5)
        store(out, rows[p], j, a0)
        store(out, rows[p1], j, a1)
        store(out, rows[p2], j, a2)
        store(out, rows[p3], j, a3)
        store(out, rows[p4], j, a4)
        store(out, rows[p5], j, a5)


@kernel
def convolve(first: int, stop: int, x: ndarray, table: ndarray, weight: ndarray, out: ndarray) -> None:
    taps, inputs, outputs = weight.shape
    slab = max(_CACHED_FLOATS // (inputs + outputs), 512)
    rows, sources = np.empty(slab, np.intp), np.empty(slab, np.intp)
    panel = np.empty((inputs, LANES), np.float32)
    for a in range(first, stop, slab):
        b = min(a + slab, stop)
        out[a:b] = 0
        for tap in range(taps):
            count, matrix = _pairs(a, b, table, tap, rows, sources), weight[tap]
            live = rows[:count]
            for j in range(0, outputs if count else 0, LANES):
                for k in range(inputs):
                    store(panel, k, 0, load(matrix, k, j))
                _add_products(x, sources, panel, out, live, j)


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
