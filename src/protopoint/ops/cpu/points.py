"""Kernels for sampling, pooling and ranking points."""

import numpy as np
from numpy import ndarray

from protopoint.support.threads import kernel


@kernel
def farthest(points: ndarray, count: int) -> ndarray:
    """Exact farthest point sampling. Points in Morton order fall into compact blocks, and a pick changes
    nothing in a block whose box is farther from it than the block's widest gap."""
    size = int(np.sqrt(len(points)) / 2) + 1
    blocks = (len(points) + size - 1) // size
    low, high = np.full((3, blocks), np.inf, np.float32), np.full((3, blocks), -np.inf, np.float32)
    for i in range(len(points)):
        for axis in range(3):
            low[axis, i // size] = min(low[axis, i // size], points[i, axis])
            high[axis, i // size] = max(high[axis, i // size], points[i, axis])
    gaps, widest = np.full(len(points), np.inf, np.float32), np.full(blocks, np.inf, np.float32)
    widest_at, to_box = np.zeros(blocks, np.int64), np.empty(blocks, np.float32)
    picks = np.zeros(count, np.int64)
    for pick in range(1, count):
        x, y, z = points[picks[pick - 1]]
        for b in range(blocks):
            dx = x - min(max(x, low[0, b]), high[0, b])
            dy = y - min(max(y, low[1, b]), high[1, b])
            dz = z - min(max(z, low[2, b]), high[2, b])
            to_box[b] = dx * dx + dy * dy + dz * dz
        best = 0
        for b in range(blocks):
            if to_box[b] < widest[b]:
                widest[b] = -1
                for i in range(b * size, min(b * size + size, len(points))):
                    dx, dy, dz = x - points[i, 0], y - points[i, 1], z - points[i, 2]
                    gaps[i] = min(gaps[i], dx * dx + dy * dy + dz * dz)
                    if gaps[i] > widest[b]:
                        widest[b], widest_at[b] = gaps[i], i
            if widest[b] > widest[best]:
                best = b
        picks[pick] = widest_at[best]
    return picks


@kernel
def winners(x: ndarray, group: ndarray, groups: int) -> ndarray:
    """(groups, C): the row that holds each group's greatest value of each channel."""
    rows, best = np.zeros((groups, x.shape[1]), np.int64), np.full((groups, x.shape[1]), -np.inf, np.float32)
    for i in range(len(x)):
        g = np.uintp(group[i])
        for c in range(x.shape[1]):
            rows[g, c] = i if x[i, c] > best[g, c] else rows[g, c]
            best[g, c] = max(x[i, c], best[g, c])
    return rows


@kernel
def voxels_with(chosen: ndarray, nearest: ndarray, voxel_of: ndarray) -> ndarray:
    voxels, count, last = np.empty(len(voxel_of), voxel_of.dtype), 0, -1
    for i in range(len(voxel_of)):
        voxels[count] = voxel_of[i]  # kept only if the count moves on: no branch to mispredict
        is_new = chosen[np.uintp(nearest[i])] & (voxel_of[i] != last)
        last = voxel_of[i] if is_new else last
        count += is_new
    return voxels[:count].copy()


@kernel
def top_two(scores: ndarray, kin: ndarray) -> tuple[ndarray, ndarray]:
    points = scores.shape[1]
    nearest, family = np.zeros(points, np.int32), np.full(points, kin[0], np.int32)
    best, second = scores[0].copy(), np.full(points, -np.inf, np.float32)
    for c in range(1, len(scores)):
        own = kin[c]
        for i in range(points):
            score, lead = scores[c, i], best[i]
            second[i] = second[i] if family[i] == own else max(second[i], min(score, lead))
            nearest[i], family[i] = c if score > lead else nearest[i], own if score > lead else family[i]
            best[i] = max(score, lead)
    return nearest.astype(np.int16), best - second
