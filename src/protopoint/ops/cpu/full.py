"""The full sparse convolution: a matrix for each tap, applied only where the tap has a row."""

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.dense import NO_FLOOR, SLAB, product, scratch
from protopoint.ops.cpu.simd import LANES, load, store
from protopoint.support.threads import kernel

_CACHED_FLOATS = 1 << 17  # of a slab's inputs and outputs


@kernel
def _pairs(first: int, stop: int, table: ndarray, tap: int, rows: ndarray, sources: ndarray) -> int:
    count = 0
    for i in range(first, stop):
        rows[count], sources[count] = i, table[i, tap]
        count += table[i, tap] >= 0
    return count


@kernel
def _take(source: ndarray, rows: ndarray, out: ndarray) -> None:
    for i in range(len(rows)):
        for j in range(0, source.shape[1], LANES):
            store(out, i, j, load(source, rows[i], j))


@kernel
def convolve(first: int, stop: int, x: ndarray, table: ndarray, weight: ndarray, out: ndarray) -> None:
    taps, inputs, outputs = weight.shape
    slab = max(_CACHED_FLOATS // (inputs + outputs), 512)
    rows, sources = np.empty(slab, np.intp), np.empty(slab, np.intp)
    gathered, sums = scratch(SLAB, inputs), scratch(SLAB, outputs)
    for a in range(first, stop, slab):
        b = min(a + slab, stop)
        out[a:b] = 0
        for tap in range(taps):
            count, matrix = _pairs(a, b, table, tap, rows, sources), weight[tap]
            for p in range(0, count, SLAB):
                live = min(SLAB, count - p)
                _take(x, sources[p : p + live], gathered)
                _take(out, rows[p : p + live], sums)
                product(gathered[:live], matrix, sums, NO_FLOOR, sums)
                for i in range(live):
                    for j in range(0, outputs, LANES):
                        store(out, rows[p + i], j, load(sums, i, j))


@kernel
def weight_gradient(
    first_tap: int, stop_tap: int, x: ndarray, table: ndarray, gradient: ndarray, d_weight: ndarray
) -> None:
    rows, sources = np.empty(len(table), np.intp), np.empty(len(table), np.intp)
    gathered, incoming = scratch(SLAB, x.shape[1]), scratch(SLAB, gradient.shape[1])
    for tap in range(first_tap, stop_tap):
        count, sums = _pairs(0, len(table), table, tap, rows, sources), d_weight[tap]
        sums[:] = 0
        for a in range(0, count, SLAB):
            b = min(a + SLAB, count)
            _take(x, sources[a:b], gathered)
            _take(gradient, rows[a:b], incoming)
            product(gathered[: b - a].T, incoming, sums, NO_FLOOR, sums)
