"""Smooth values in space: random patterns, and local means."""

from functools import cache

import numpy as np
from numpy import ndarray

from protopoint.simulation.rng import Rng, texture
from protopoint.support.threads import inlined, kernel


@cache
def _table() -> ndarray:
    smooth = texture(64, 3, 1.0)
    return np.stack([np.roll(smooth, shift, (0, 1, 2)) for shift in (0, 21, 43)], axis=-1)


def pattern(xyz: ndarray, wavelength: float | ndarray, rng: Rng) -> ndarray:
    """Three smooth fields, of deviation about 1."""
    return _read_between(_table(), (xyz * (6 / wavelength) + rng.uniform(0, 64)).astype(np.float32, copy=False))


@inlined
def _share(corner: int, u: float, v: float, w: float) -> float:
    return (u if corner & 1 else 1 - u) * (v if corner & 2 else 1 - v) * (w if corner & 4 else 1 - w)


@kernel
def _read_between(table: ndarray, places: ndarray) -> ndarray:
    """Trilinear, in a (64, 64, 64, 3) table that repeats."""
    values = np.empty((len(places), 3), np.float32)
    for n in range(len(places)):
        u, v, w = places[n, 0] + 65536.0, places[n, 1] + 65536.0, places[n, 2] + 65536.0
        i, j, k, a, b, c = int(u), int(v), int(w), 0.0, 0.0, 0.0
        for corner in range(8):
            x, y, z = i + (corner & 1) & 63, j + (corner >> 1 & 1) & 63, k + (corner >> 2) & 63
            share = _share(corner, u - i, v - j, w - k)
            a, b, c = a + share * table[x, y, z, 0], b + share * table[x, y, z, 1], c + share * table[x, y, z, 2]
        values[n, 0], values[n, 1], values[n, 2] = a, b, c
    return values


@kernel
def local_means(places: ndarray, values: ndarray) -> ndarray:
    """The mean of the values within about 1 of each place."""
    count, width = values.shape
    size = 1024
    while size < 12 * count:
        size *= 2
    slots, keys, used = np.zeros(size, np.int32), np.empty(8 * count + 1, np.int64), 0
    nodes, shares = np.empty((count, 8), np.int32), np.empty((count, 8), np.float32)
    for n in range(count):
        u, v, w = places[n, 0] + 65536.0, places[n, 1] + 65536.0, places[n, 2] + 65536.0
        i, j, k = int(u), int(v), int(w)
        for corner in range(8):
            x, y, z = i + (corner & 1), j + (corner >> 1 & 1), k + (corner >> 2)
            key, slot = x << 40 | y << 20 | z, x * 73856093 + y * 19349663 + z & size - 1
            while slots[slot] and keys[slots[slot]] != key:
                slot = slot + 7919 & size - 1
            if not slots[slot]:
                used += 1
                slots[slot], keys[used] = used, key
            nodes[n, corner], shares[n, corner] = slots[slot], _share(corner, u - i, v - j, w - k)
    sums, weights, means = np.zeros((used + 1, width), np.float32), np.zeros(used + 1), np.zeros_like(values)
    for n in range(count):
        for corner in range(8):
            node, share = nodes[n, corner], shares[n, corner]
            weights[node] += share
            for c in range(width):
                sums[node, c] += share * values[n, c]
    for n in range(count):
        weight = 0.0
        for corner in range(8):
            weight += shares[n, corner] * weights[nodes[n, corner]]
        for corner in range(8):
            node, share = nodes[n, corner], np.float32(shares[n, corner] / weight)
            for c in range(width):
                means[n, c] += share * sums[node, c]
    return means
