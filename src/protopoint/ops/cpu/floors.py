"""Heights above the planes that the lowest points nearby lie on, which no slope misleads. Lengths are in voxels."""

from typing import Any

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu import context, features
from protopoint.ops.cpu.simd import lowest_bit
from protopoint.support.threads import inlined, kernel

WIDTH = 3  # planes through cells of 2, 4 and 8 voxels, in the columns after the wide context's
FIRST = features.VOXEL_WIDTH + context.WIDTH  # of those columns
FLOOR = features.ONE + 1  # three spare columns of a voxel's own inputs, for the plane through its neighbours
FITS = 3
RIDGE = 0.05  # levels a plane that its points don't settle


@inlined
def with_point(sums: tuple, x: Any, y: Any, z: Any, weight: Any) -> tuple:
    n, sx, sy, sz, xx, yy, zz, xy, xz, yz = sums
    a, b, c = weight * x, weight * y, weight * z
    return n + weight, sx + a, sy + b, sz + c, xx + a * x, yy + b * y, zz + c * z, xy + a * y, xz + a * z, yz + b * z


@inlined
def fit_plane(sums: tuple) -> tuple:
    """By least squares: its height at the origin, its two slopes, and the points' spread around it."""
    n, sx, sy, sz, xx, yy, zz, xy, xz, yz = sums
    x, y, z = sx / n, sy / n, sz / n
    ridge = np.float32(RIDGE)
    xx, yy, zz = xx - sx * x + ridge, yy - sy * y + ridge, zz - sz * z
    xy, xz, yz = xy - sx * y, xz - sx * z, yz - sy * z
    a, b = (xz * yy - yz * xy) / (xx * yy - xy * xy), (yz * xx - xz * xy) / (xx * yy - xy * xy)
    return z - a * x - b * y, a, b, np.sqrt(abs(zz - a * xz - b * yz) / n)


NO_POINTS = (np.float32(0),) * 10
_ONE, _PER_GAIN = np.float32(1), np.float32(1 / features.OFFSET_GAIN)
_BATCH = 64  # planes that are fitted side by side, in vector instructions


@kernel
def coarse_heights(cells: ndarray, bottoms: ndarray) -> ndarray:
    """(WIDTH, V): how far each voxel's lowest point is above the plane of its cell, at each size of cell."""
    heights = np.empty((WIDTH, len(cells)), np.float32)
    left, front = cells[:, 0].min(), cells[:, 1].min()
    right, back = cells[:, 0].max(), cells[:, 1].max()
    cell_of, inside = np.empty(len(cells), np.uint32), np.empty((len(cells), 3), np.float32)
    for scale in range(1, WIDTH + 1):
        # A grid with an empty rim holds the number of each cell. Number 0 stands for all the empty ones.
        size, first_x, first_y = np.float32(1 << scale), (left >> scale) - 1, (front >> scale) - 1
        along = (back >> scale) - first_y + 2
        numbers = np.zeros(((right >> scale) - first_x + 2) * along, np.uint32)
        places, lowest, count = np.empty(len(cells) + 2, np.int64), np.empty((len(cells) + 2, 3), np.float32), 1
        lowest[0, 0], lowest[0, 1], lowest[0, 2] = 0, 0, np.inf
        for v in range(len(cells)):
            place = np.uintp(((cells[v, 0] >> scale) - first_x) * along + (cells[v, 1] >> scale) - first_y)
            # From the cell's corner, in cells
            x = (np.float32(cells[v, 0] & (1 << scale) - 1) + bottoms[v, 0] + np.float32(0.5)) / size
            y = (np.float32(cells[v, 1] & (1 << scale) - 1) + bottoms[v, 1] + np.float32(0.5)) / size
            z = (np.float32(cells[v, 2]) + bottoms[v, 2]) / size
            places[count], lowest[count, 2] = place, np.inf  # kept only if the cell is new: no branch to mispredict
            is_new = numbers[place] == 0
            cell = np.uintp(count if is_new else np.intp(numbers[place]))
            numbers[place], cell_of[v], count = cell, cell, count + is_new
            inside[v, 0], inside[v, 1], inside[v, 2] = x, y, z
            lower = np.uintp(cell if z < lowest[cell, 2] else np.uintp(len(cells) + 1))
            lowest[lower, 0], lowest[lower, 1], lowest[lower, 2] = x, y, z

        planes = _lower_planes(numbers, along, places[:count], lowest)
        for v in range(len(cells)):
            cell = cell_of[v]
            plane = planes[0, cell] + planes[1, cell] * inside[v, 0] + planes[2, cell] * inside[v, 1]
            height = size * (inside[v, 2] - lowest[cell, 2] - plane)
            heights[scale - 1, v] = np.float32(3) * height / (abs(height) + _ONE)
    return heights


@kernel
def _lower_planes(numbers: ndarray, along: int, places: ndarray, lowest: ndarray) -> ndarray:
    """(3, cells): a plane through the 3 x 3 cells around each, from its own lowest point, as its height and slopes.

    Each fit lets go of what is above the last.
    """
    planes = np.zeros((3, len(places) + _BATCH), np.float32)
    near, fitted = np.zeros((9, 4, _BATCH), np.float32), np.empty((3, _BATCH), np.float32)
    for start in range(1, len(places), _BATCH):
        for lane in range(min(_BATCH, len(places) - start)):
            for tap in range(9):
                other = numbers[np.uintp(places[start + lane] + (tap // 3 - 1) * along + tap % 3 - 1)]
                near[tap, 0, lane] = lowest[other, 0] + np.float32(tap // 3 - 1)
                near[tap, 1, lane] = lowest[other, 1] + np.float32(tap % 3 - 1)
                near[tap, 2, lane] = lowest[other, 2] - lowest[start + lane, 2] if other else np.float32(0)
                near[tap, 3, lane] = np.float32(0.1 if tap == 4 else other > 0)  # a point can't vouch for itself
        fitted[:] = 0
        for fit in range(FITS):
            _refit(near.ravel(), np.float32(1 + 20 * fit * fit), fitted.ravel())
        planes[:, start : start + _BATCH] = fitted
    return planes


@kernel
def _refit(near: ndarray, sharpness: np.float32, fitted: ndarray) -> None:
    """The arrays are flat, so that the compiler knows their strides."""
    for lane in range(_BATCH):
        height, a, b, sums = fitted[lane], fitted[_BATCH + lane], fitted[2 * _BATCH + lane], NO_POINTS
        for tap in range(9):
            at = 4 * _BATCH * tap + lane
            x, y, z, weight = near[at], near[at + _BATCH], near[at + 2 * _BATCH], near[at + 3 * _BATCH]
            above = max(z - height - a * x - b * y, np.float32(0))
            sums = with_point(sums, x, y, z, weight / (_ONE + sharpness * above * above))
        fitted[lane], fitted[_BATCH + lane], fitted[2 * _BATCH + lane], _ = fit_plane(sums)


_TAP_OFFSETS = (np.indices((3, 3, 3)).reshape(3, -1).T - 1).astype(np.float32).copy()
_COLUMN_BOTTOMS = sum(1 << tap for tap in range(0, 27, 3))


@kernel
def fit_floors(
    first: int, stop: int, table: ndarray, masks: ndarray, bottoms: ndarray, inputs: ndarray, floors: ndarray
) -> None:
    """A plane through the lowest point of each of the 9 columns around a voxel, as its height and two slopes."""
    for v in range(np.uintp(first), np.uintp(stop)):
        taps = np.intp(masks[v])
        under = (taps & _COLUMN_BOTTOMS) * 6 | (taps & _COLUMN_BOTTOMS << 1) << 1
        taps &= ~under
        sums = NO_POINTS
        while taps:
            tap = np.uintp(lowest_bit(taps))
            taps &= taps - 1
            other = np.uintp(table[v, tap])
            x, y = bottoms[other, 0] + _TAP_OFFSETS[tap, 0], bottoms[other, 1] + _TAP_OFFSETS[tap, 1]
            sums = with_point(sums, x, y, bottoms[other, 2] + _TAP_OFFSETS[tap, 2], _ONE)
        height, a, b, spread = fit_plane(sums)
        floors[v, 0], floors[v, 1], floors[v, 2] = height, a, b
        x, y, z = inputs[v, features.MEAN], inputs[v, features.MEAN + 1], inputs[v, features.MEAN + 2]
        inputs[v, FLOOR] = _stretched((z - a * x - b * y) * _PER_GAIN - height)
        inputs[v, FLOOR + 1] = _stretched(spread)
        inputs[v, FLOOR + 2] = min(np.sqrt(a * a + b * b), np.float32(2))


@kernel
def _stretched(height: np.float32) -> np.float32:
    """Centimetres count near the floor."""
    return np.float32(3) * height / (abs(height) + np.float32(0.25))


@kernel
def above_floor(voxel_of: ndarray, floors: ndarray, point_inputs: ndarray) -> None:
    for i in range(len(voxel_of)):
        v = np.uintp(voxel_of[i])
        rise = (point_inputs[i, 2] - floors[v, 1] * point_inputs[i, 0] - floors[v, 2] * point_inputs[i, 1]) * _PER_GAIN
        point_inputs[i, features.POINT_WIDTH - 1] = _stretched(rise - floors[v, 0])
