"""The depthwise sparse convolution. A row's bit mask lists its taps, so that empty ones cost nothing."""

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.simd import LANES, fma, full, load, lowest_bit, store
from protopoint.threads import kernel


@kernel
def convolve(
    first: int, stop: int, x: ndarray, table: ndarray, masks: ndarray, weight: ndarray, start: ndarray, out: ndarray
) -> None:
    last, last_start = x.shape[1] - LANES, len(start) - 1
    for i in range(first, stop):
        for j0 in range(0, x.shape[1], 2 * LANES):
            j1 = min(j0 + LANES, last)
            sum0, sum1 = load(start, min(i, last_start), j0), load(start, min(i, last_start), j1)
            taps = np.intp(masks[i])
            while taps:
                tap = lowest_bit(taps)
                taps &= taps - 1
                source = table[np.uintp(i), np.uintp(tap)]
                sum0 = fma(load(x, source, j0), load(weight, tap, j0), sum0)
                sum1 = fma(load(x, source, j1), load(weight, tap, j1), sum1)
            store(out, i, j0, sum0)
            store(out, i, j1, sum1)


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
                tap = lowest_bit(taps)
                taps &= taps - 1
                incoming = load(gradient, table[np.uintp(i), np.uintp(tap)], j)
                sums = fma(incoming, load(weight, tap, j), sums)
                store(d_weight, tap, j, fma(incoming, value, load(d_weight, tap, j)))
            store(d_x, i, j, sums)
    return d_weight
