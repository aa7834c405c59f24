"""The depthwise sparse convolution. A row's bit mask lists its taps, so that empty ones cost nothing."""

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.simd import LANES, fma, full, load, lowest_bit, store
from protopoint.threads import inlined, kernel


@inlined
def _next_tap(table: ndarray, row: int, taps: int) -> tuple[int, int, int]:
    """The first of these taps, the row under it, and the taps that are left."""
    tap = lowest_bit(taps)
    return tap, table[np.uintp(row), np.uintp(tap)], taps & taps - 1


@kernel
def convolve(
    first: int, stop: int, x: ndarray, table: ndarray, masks: ndarray, weight: ndarray, start: ndarray, out: ndarray
) -> None:
    paired, last_start = x.shape[1] - x.shape[1] % (2 * LANES), len(start) - 1
    for i in range(first, stop):
        for j in range(0, paired, 2 * LANES):
            sum0, sum1 = load(start, min(i, last_start), j), load(start, min(i, last_start), j + LANES)
            taps = np.intp(masks[i])
            while taps:
                tap, source, taps = _next_tap(table, i, taps)
                sum0 = fma(load(x, source, j), load(weight, tap, j), sum0)
                sum1 = fma(load(x, source, j + LANES), load(weight, tap, j + LANES), sum1)
            store(out, i, j, sum0)
            store(out, i, j + LANES, sum1)
        if paired < x.shape[1]:
            sum0, taps = load(start, min(i, last_start), paired), np.intp(masks[i])
            while taps:
                tap, source, taps = _next_tap(table, i, taps)
                sum0 = fma(load(x, source, paired), load(weight, tap, paired), sum0)
            store(out, i, paired, sum0)


@kernel
def convolve_gradients(
    first: int, stop: int, x: ndarray, table: ndarray, masks: ndarray, weight: ndarray, gradient: ndarray, d_x: ndarray
) -> ndarray:
    """One pass over the reversed links fills d_x and returns the weight's gradient."""
    d_weight = np.zeros(weight.shape, np.float32)
    for i in range(first, stop):
        for j in range(0, x.shape[1], LANES):
            value, sums = load(x, i, j), full(0)
            taps = np.intp(masks[i])
            while taps:
                tap, source, taps = _next_tap(table, i, taps)
                incoming = load(gradient, source, j)
                sums = fma(incoming, load(weight, tap, j), sums)
                store(d_weight, tap, j, fma(incoming, value, load(d_weight, tap, j)))
            store(d_x, i, j, sums)
    return d_weight
