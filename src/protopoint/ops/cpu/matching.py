"""Comparing points with prototypes. A slab of points lies along the lanes, so that no lane is idle."""

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu import points, simd
from protopoint.ops.cpu.dense import NO_FLOOR, RELU, SLAB, product, row_dot, scratch
from protopoint.ops.cpu.simd import LANES, fma, full, load, maximum, store, times
from protopoint.ops.plain import NORM_EPSILON
from protopoint.support.threads import inlined, kernel

# A voxel answers for its points where its best class leads by this much in cosine, and by _SWAY times their reach more.
_LEAST_LEAD, _SWAY = np.float32(0.2), np.float32(0.8)
_RANKED = 32 * SLAB  # points whose scores stay in the cache


@kernel
def best_matches(
    first: int, stop: int, x: ndarray, prototypes: ndarray, offsets: ndarray, runs: ndarray, unit: bool, out: ndarray
) -> None:
    """out[g] = the greatest x . prototype + offset in run g, over |x| if `unit`."""
    columns, dots, spare = scratch(x.shape[1], SLAB), scratch(len(prototypes), SLAB), scratch(1, LANES)
    start = _along_lanes(offsets)
    for a in range(first, stop, SLAB):
        _transpose(x, a, columns)
        product(prototypes, columns, start, NO_FLOOR, dots)
        _write_best(a, stop, columns, dots, runs, unit, spare, out)


@kernel
def refined_matches(
    first: int,
    stop: int,
    features: ndarray,
    voxel_of: ndarray,
    point_inputs: ndarray,
    weights: tuple[ndarray, ...],
    prototypes: ndarray,
    runs: ndarray,
    out: ndarray,
) -> None:
    """`best_matches` of x + mlp(x), where x = features[voxel_of] + point_inputs @ detail."""
    detail, w1, b1, w2 = weights
    width, w1, w2, bias = features.shape[1], w1.T.copy(), w2.T.copy(), _along_lanes(b1[0])
    rows, x, normal, hidden = scratch(SLAB, width), scratch(width, SLAB), scratch(width, SLAB), scratch(len(w1), SLAB)
    embeddings, dots = scratch(width, SLAB), scratch(len(prototypes), SLAB)
    own, zero, spare = scratch(SLAB, width), scratch(1, SLAB), scratch(1, LANES)
    for a in range(first, stop, SLAB):
        b = min(a + SLAB, stop)
        for i in range(b - a):
            voxel = voxel_of[np.uintp(a + i)]
            simd.prefetch(features, voxel + 32)
            for j in range(0, width, LANES):
                store(own, i, j, load(features, voxel, j))
        product(point_inputs[a:b], detail, own, NO_FLOOR, rows)
        _transpose(rows, 0, x)

        for i in range(0, SLAB, LANES):
            gain = simd.inverse_root(fma(_squares(x, i), full(1 / width), full(NORM_EPSILON)))
            for k in range(width):
                store(normal, k, i, times(load(x, k, i), gain))
        product(w1, normal, bias, RELU, hidden)
        product(w2, hidden, x, NO_FLOOR, embeddings)

        product(prototypes, embeddings, zero, NO_FLOOR, dots)
        _write_best(a, stop, embeddings, dots, runs, True, spare, out)


@kernel
def classify(
    first: int, stop: int, scene: tuple, layers: tuple, kin: ndarray, nearest: ndarray, margin: ndarray
) -> None:
    """The best class and its lead, from `refined_matches`, but only once for a voxel whose points can't change them.

    The middle of the range of a voxel's point inputs stands for it, so neither order nor duplicates matter.
    """
    features, voxel_of, point_inputs = scene
    first, stop = _next_voxel(voxel_of, first), _next_voxel(voxel_of, stop)
    starts, voxels, middles, reach = _ranges(first, stop, features, voxel_of, point_inputs, layers[0][0])
    of_voxels, leads = _top_two(features, voxels, middles, layers, kin)

    # Each voxel's answer goes to all its points, and the doubtful ones are listed.
    scale = np.sqrt(np.square(layers[1][0]).sum())  # from cosines to logits
    doubtful, count = np.empty(stop - first + 1, np.uint32), 0
    for run in range(len(voxels)):
        in_doubt = (reach[run] > 0) & (leads[run] < scale * (_LEAST_LEAD + _SWAY * reach[run]))
        for point in range(starts[run], starts[run + 1]):
            nearest[point], margin[point], doubtful[count] = of_voxels[run], leads[run], point
            count += in_doubt

    their_voxels, their_inputs = np.empty(count, voxel_of.dtype), np.empty((count, LANES), np.float32)
    for i in range(count):
        their_voxels[i] = voxel_of[doubtful[i]]
        store(their_inputs, i, 0, load(point_inputs, doubtful[i], 0))
    of_points, leads = _top_two(features, their_voxels, their_inputs, layers, kin)
    for i in range(count):
        nearest[doubtful[i]], margin[doubtful[i]] = of_points[i], leads[i]


@kernel
def _next_voxel(voxel_of: ndarray, point: int) -> int:
    """The first point from this one on that begins a voxel."""
    while 0 < point < len(voxel_of) and voxel_of[point] == voxel_of[point - 1]:
        point += 1
    return point


@kernel
def _ranges(
    first: int, stop: int, features: ndarray, voxel_of: ndarray, point_inputs: ndarray, detail: ndarray
) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """Each run of one voxel's points: its start, its voxel, the middle of its inputs, and how far from there they
    reach into the embedding, against the length of the voxel's features."""
    starts, count, previous = np.empty(stop - first + 1, np.uint32), 0, -1
    for point in range(first, stop):
        starts[count] = point
        count += voxel_of[point] != previous
        previous = voxel_of[point]
    starts[count] = stop

    voxels, reach = np.empty(count, voxel_of.dtype), np.empty(count, np.float32)
    middles, gains = np.empty((count, LANES), np.float32), np.square(detail).sum(1).reshape(1, LANES)
    for run in range(count):
        low = high = load(point_inputs, starts[run], 0)
        for point in range(starts[run] + 1, starts[run + 1]):
            low, high = simd.minimum(low, load(point_inputs, point, 0)), maximum(high, load(point_inputs, point, 0))
        half = times(fma(low, full(-1.0), high), full(0.5))
        store(middles, run, 0, fma(half, full(1.0), low))
        voxels[run] = voxel = voxel_of[starts[run]]
        simd.prefetch(features, voxel + 32)
        spread = simd.total(times(times(half, half), load(gains, 0, 0)))
        reach[run] = np.sqrt(spread / (row_dot(features, features, voxel) + np.float32(1e-12)))
    return starts, voxels, middles, reach


@kernel
def _top_two(features: ndarray, voxel_of: ndarray, inputs: ndarray, layers: tuple, kin: ndarray) -> tuple:
    weights, prototypes, runs = layers
    nearest, margin = np.empty(len(inputs), np.int16), np.empty(len(inputs), np.float32)
    for a in range(0, len(inputs), _RANKED):
        b = min(a + _RANKED, len(inputs))
        scores = np.empty((len(runs) - 1, b - a), np.float32)
        refined_matches(0, b - a, features, voxel_of[a:b], inputs[a:b], weights, prototypes, runs, scores)
        nearest[a:b], margin[a:b] = points.top_two(scores, kin)
    return nearest, margin


@kernel
def _along_lanes(values: ndarray) -> ndarray:
    repeated = scratch(len(values), SLAB)
    for row in range(len(values)):
        for i in range(0, SLAB, LANES):
            store(repeated, row, i, full(values[row]))
    return repeated


@inlined
def _transpose(x: ndarray, first: int, columns: ndarray) -> None:
    rest = x[first:]
    for i in range(0, SLAB, 8):
        for k in range(0, x.shape[1], 8):
            simd.transpose(rest, i, k, columns)


@inlined
def _squares(columns: ndarray, lane: int) -> object:
    """Each point's sum of squares, as two sums so that neither waits for the other."""
    even, odd = full(1e-24), full(0.0)
    for k in range(0, len(columns), 2):
        even = fma(load(columns, k, lane), load(columns, k, lane), even)
        odd = fma(load(columns, k + 1, lane), load(columns, k + 1, lane), odd)
    return fma(even, full(1.0), odd)


@inlined
def _write_best(
    first: int, stop: int, columns: ndarray, dots: ndarray, runs: ndarray, unit: bool, spare: ndarray, out: ndarray
) -> None:
    for i in range(0, min(SLAB, stop - first), LANES):
        scale = simd.inverse_root(_squares(columns, i)) if unit else full(1.0)
        for g in range(len(out)):
            best = full(-np.inf)
            for p in range(runs[g], runs[g + 1]):
                best = maximum(load(dots, p, i), best)
            if first + i + LANES <= stop:
                store(out, g, first + i, times(best, scale))
            else:
                store(spare, 0, 0, times(best, scale))
                for lane in range(stop - first - i):
                    out[g, first + i + lane] = spare[0, lane]
