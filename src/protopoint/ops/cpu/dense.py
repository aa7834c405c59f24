"""Row-wise layers, run in slabs small enough that hidden values never leave the cache."""

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.simd import (
    LANES,
    fma,
    full,
    inverse_root,
    load,
    maximum,
    spread,
    store,
    total,
    transpose,
    where_positive,
)
from protopoint.ops.plain import NORM_EPSILON
from protopoint.threads import inlined, kernel

SLAB = 64
_NO_FLOOR = np.float32(-np.inf)
_RELU = np.float32(0)


@kernel
def product(a: ndarray, b: ndarray, start: ndarray, floor: np.float32, out: ndarray) -> None:
    """out = max(start + a @ b, floor), in blocks of 4 x 16. A `start` of one row serves every row."""
    last, last_start = len(a) - 1, len(start) - 1
    lowest = full(floor)
    for j in range(0, b.shape[1], LANES):
        for i0 in range(0, len(a), 4):
            # Past the end, the last row is computed again.
            i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
            sum0, sum1 = load(start, min(i0, last_start), j), load(start, min(i1, last_start), j)
            sum2, sum3 = load(start, min(i2, last_start), j), load(start, min(i3, last_start), j)
            for k in range(a.shape[1]):
                row = load(b, k, j)
                sum0 = fma(spread(a, i0, k), row, sum0)
                sum1 = fma(spread(a, i1, k), row, sum1)
                sum2 = fma(spread(a, i2, k), row, sum2)
                sum3 = fma(spread(a, i3, k), row, sum3)
            store(out, i0, j, maximum(sum0, lowest))
            store(out, i1, j, maximum(sum1, lowest))
            store(out, i2, j, maximum(sum2, lowest))
            store(out, i3, j, maximum(sum3, lowest))


@kernel
def _slab_of(start: ndarray, first: int, stop: int) -> ndarray:
    return start if len(start) == 1 else start[first:stop]


@inlined
def _row_dot(a: ndarray, b: ndarray, row: int) -> float:
    sums = full(0)
    for j in range(0, a.shape[1], LANES):
        sums = fma(load(a, row, j), load(b, row, j), sums)
    return total(sums)


@kernel
def _normalise(x: ndarray, scales: ndarray, out: ndarray) -> None:
    for i in range(len(x)):
        scales[i] = _row_dot(x, x, i)
    for i in range(len(x)):
        scales[i] = np.float32(1) / np.sqrt(scales[i] / np.float32(x.shape[1]) + np.float32(NORM_EPSILON))
    for i in range(len(x)):
        for j in range(0, x.shape[1], LANES):
            store(out, i, j, fma(load(x, i, j), full(scales[i]), full(0)))


@kernel
def linear(first: int, stop: int, x: ndarray, weight: ndarray, start: ndarray, out: ndarray) -> None:
    for a in range(first, stop, SLAB):
        b = min(a + SLAB, stop)
        product(x[a:b], weight, _slab_of(start, a, b), _NO_FLOOR, out[a:b])


@kernel
def weight_gradient(first: int, stop: int, x: ndarray, gradient: ndarray) -> ndarray:
    sums = np.zeros((x.shape[1], gradient.shape[1]), np.float32)
    for a in range(first, stop, SLAB):
        b = min(a + SLAB, stop)
        product(x[a:b].T, gradient[a:b], sums, _NO_FLOOR, sums)
    return sums


@kernel
def mlp(first: int, stop: int, x: ndarray, w1: ndarray, b1: ndarray, w2: ndarray, start: ndarray, out: ndarray) -> None:
    scales = np.empty(SLAB, np.float32)
    normal = np.empty((SLAB, x.shape[1]), np.float32)
    hidden = np.empty((SLAB, w1.shape[1]), np.float32)
    for a in range(first, stop, SLAB):
        b = min(a + SLAB, stop)
        _normalise(x[a:b], scales, normal)
        product(normal[: b - a], w1, b1, _RELU, hidden)
        product(hidden[: b - a], w2, _slab_of(start, a, b), _NO_FLOOR, out[a:b])


@kernel
def mlp_gradients(
    first: int,
    stop: int,
    x: ndarray,
    w1: ndarray,
    b1: ndarray,
    w1_transposed: ndarray,
    w2_transposed: ndarray,
    gradient: ndarray,
    d_x: ndarray,
) -> tuple[ndarray, ndarray, ndarray]:
    """Fills d_x and returns the weights' gradients. Computing `hidden` again is cheaper than storing it."""
    width, hidden_width = w1.shape
    scales = np.empty(SLAB, np.float32)
    normal, d_normal = np.empty((SLAB, width), np.float32), np.empty((SLAB, width), np.float32)
    hidden, d_hidden = np.empty((SLAB, hidden_width), np.float32), np.empty((SLAB, hidden_width), np.float32)
    zero = np.zeros((1, max(width, hidden_width)), np.float32)
    d_w1, d_b1 = np.zeros((width, hidden_width), np.float32), np.zeros((1, hidden_width), np.float32)
    d_w2 = np.zeros((hidden_width, gradient.shape[1]), np.float32)
    for a in range(first, stop, SLAB):
        b = min(a + SLAB, stop)
        rows = b - a
        _normalise(x[a:b], scales, normal)
        product(normal[:rows], w1, b1, _RELU, hidden)
        product(hidden[:rows].T, gradient[a:b], d_w2, _NO_FLOOR, d_w2)
        product(gradient[a:b], w2_transposed, zero, _NO_FLOOR, d_hidden)
        for i in range(rows):
            for j in range(0, hidden_width, LANES):
                passed = where_positive(load(hidden, i, j), load(d_hidden, i, j))
                store(d_hidden, i, j, passed)
                store(d_b1, 0, j, fma(passed, full(1), load(d_b1, 0, j)))
        product(normal[:rows].T, d_hidden, d_w1, _NO_FLOOR, d_w1)
        product(d_hidden[:rows], w1_transposed, zero, _NO_FLOOR, d_normal)
        for i in range(rows):
            along = full(-_row_dot(normal, d_normal, i) / np.float32(width))
            for j in range(0, width, LANES):
                across = fma(load(normal, i, j), along, load(d_normal, i, j))
                store(d_x, a + i, j, fma(across, full(scales[i]), full(0)))
    return d_w1, d_b1, d_w2


@kernel
def best_matches(
    first: int, stop: int, x: ndarray, prototypes: ndarray, offsets: ndarray, runs: ndarray, unit: bool, out: ndarray
) -> None:
    """out[g] = the greatest x . prototype + offset in run g. Points lie along the lanes: none is idle."""
    columns, last = np.empty((x.shape[1], LANES), np.float32), np.empty((1, LANES), np.float32)
    dots, start = np.empty((len(prototypes), LANES), np.float32), np.repeat(offsets, LANES).reshape(-1, LANES)
    for a in range(first, stop, LANES):
        for k in range(0, x.shape[1], LANES):
            transpose(x[a:], 0, k, columns)
        product(prototypes, columns, start, _NO_FLOOR, dots)
        scale = full(1)
        if unit:
            squares = full(1e-24)
            for k in range(x.shape[1]):
                squares = fma(load(columns, k, 0), load(columns, k, 0), squares)
            scale = inverse_root(squares)
        for g in range(len(out)):
            best = full(-np.inf)
            for p in range(runs[g], runs[g + 1]):
                best = maximum(load(dots, p, 0), best)
            best = fma(best, scale, full(0))
            if a + LANES <= stop:
                store(out, g, a, best)
            else:
                store(last, 0, 0, best)
                for i in range(stop - a):
                    out[g, a + i] = last[0, i]
