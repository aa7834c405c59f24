"""Heights above the planes that the lowest points nearby lie on, which no slope misleads. Lengths are in voxels."""

from typing import Any

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu import context, features
from protopoint.ops.cpu.morton import GRID_SHIFT
from protopoint.ops.cpu.simd import lowest_bit, prefetch
from protopoint.ops.voxels import Voxels
from protopoint.threads import in_parts, inlined, kernel

WIDTH = 3  # planes through cells of 2, 4 and 8 voxels, in the columns after the wide context's
_FLOOR = features.ONE + 1  # three spare columns of a voxel's own inputs, for the plane through its neighbours
_FITS = 3


def describe(xyz: ndarray, voxels: Voxels, taps: tuple[ndarray, ndarray], inputs: ndarray) -> tuple[ndarray, ndarray]:
    """Fills the planes' columns of `inputs`. Returns each voxel's lowest point, and its floor for `above_floor`."""
    bottoms = _lowest_of_each(xyz, 1 / voxels.size, voxels.corner, voxels.cells, voxels.order, voxels.starts)
    floors = np.empty((len(voxels), 3), np.float32)
    in_parts(_fit_floors, len(voxels), *taps, bottoms, inputs, floors)
    _above_coarse_planes(voxels.cells, bottoms, inputs)
    return bottoms, floors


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
    ridge = np.float32(0.05)  # levels a plane that its points don't settle
    xx, yy, zz = xx - sx * x + ridge, yy - sy * y + ridge, zz - sz * z
    xy, xz, yz = xy - sx * y, xz - sx * z, yz - sy * z
    a, b = (xz * yy - yz * xy) / (xx * yy - xy * xy), (yz * xx - xz * xy) / (xx * yy - xy * xy)
    return z - a * x - b * y, a, b, np.sqrt(abs(zz - a * xz - b * yz) / n)


NO_POINTS = (np.float32(0),) * 10
_ONE = np.float32(1)


@kernel
def _above_coarse_planes(cells: ndarray, bottoms: ndarray, inputs: ndarray) -> None:
    first = np.array([cells[:, 0].min(), cells[:, 1].min()]) >> WIDTH
    across, along = (cells[:, 0].max() >> WIDTH) - first[0] + 1, (cells[:, 1].max() >> WIDTH) - first[1] + 1
    for scale in range(1, WIDTH + 1):
        # Each cell's lowest point from the cell's corner, in cells; then its plane, once a voxel asks for it
        left, front, size = (first[0] << WIDTH - scale) - 1, (first[1] << WIDTH - scale) - 1, np.float32(1 << scale)
        lowest = np.full(((across << WIDTH - scale) + 2, (along << WIDTH - scale) + 2, 3), np.inf, np.float32)
        planes = np.full_like(lowest, np.nan)
        for measuring in (False, True):
            for v in range(len(cells)):
                i, j = np.uintp((cells[v, 0] >> scale) - left), np.uintp((cells[v, 1] >> scale) - front)
                x = (np.float32(cells[v, 0] & (1 << scale) - 1) + bottoms[v, 0] + np.float32(0.5)) / size
                y = (np.float32(cells[v, 1] & (1 << scale) - 1) + bottoms[v, 1] + np.float32(0.5)) / size
                z = (np.float32(cells[v, 2]) + bottoms[v, 2]) / size
                if measuring:
                    if np.isnan(planes[i, j, 0]):
                        planes[i, j, 0], planes[i, j, 1], planes[i, j, 2] = _lower_plane(lowest, np.intp(i), np.intp(j))
                    height = size * (z - lowest[i, j, 2] - planes[i, j, 0] - planes[i, j, 1] * x - planes[i, j, 2] * y)
                    inputs[v, features.VOXEL_WIDTH + context.WIDTH + scale - 1] = 3 * height / (abs(height) + 1)
                elif z < lowest[i, j, 2]:
                    lowest[i, j, 0], lowest[i, j, 1], lowest[i, j, 2] = x, y, z


@kernel
def _lower_plane(lowest: ndarray, i: int, j: int) -> tuple:
    """Through 3 x 3 cells, from the middle one's point. Each fit lets go of what is above the last."""
    height = a = b = np.float32(0)
    for fit in range(_FITS):
        sums, sharpness = NO_POINTS, np.float32(1 + 20 * fit * fit)
        for tap in range(9):
            point = np.uintp(i + tap // 3 - 1), np.uintp(j + tap % 3 - 1)
            z = lowest[point[0], point[1], 2] - lowest[i, j, 2]
            if z < np.inf:
                x = lowest[point[0], point[1], 0] + np.float32(tap // 3 - 1)
                y = lowest[point[0], point[1], 1] + np.float32(tap % 3 - 1)
                above = max(z - height - a * x - b * y, np.float32(0))
                # A point can't vouch for itself.
                sums = with_point(
                    sums, x, y, z, np.float32(0.1 if tap == 4 else 1) / (_ONE + sharpness * above * above)
                )
        height, a, b, _ = fit_plane(sums)
    return height, a, b


@kernel
def _lowest_of_each(
    xyz: ndarray, per_metre: float, corner: ndarray, cells: ndarray, order: ndarray, starts: ndarray
) -> ndarray:
    """Each voxel's lowest point, from its middle. Equally low ones are averaged, so that their order is no matter."""
    bottoms = np.empty((len(cells), 3), np.float32)
    for v in range(len(cells)):
        x, y, z, count = 0.0, 0.0, np.inf, 0.0
        for at in range(starts[v], starts[v + 1]):
            prefetch(xyz, order[min(at + 24, len(order) - 1)])
            z = min(z, xyz[np.uintp(order[at]), 2])
        for at in range(starts[v], starts[v + 1]):
            p = np.uintp(order[at])
            share = 1.0 if xyz[p, 2] == z else 0.0
            x, y, count = x + share * xyz[p, 0], y + share * xyz[p, 1], count + share
        for axis, value in enumerate((x / count, y / count, z)):
            bottoms[v, axis] = min(max(value * per_metre + GRID_SHIFT - corner[axis] - cells[v, axis], 0.0), 1.0) - 0.5
    return bottoms


_TAP_OFFSETS = (np.indices((3, 3, 3)).reshape(3, -1).T - 1).astype(np.float32).copy()
_COLUMN_BOTTOMS = sum(1 << tap for tap in range(0, 27, 3))


@kernel
def _fit_floors(
    first: int, stop: int, table: ndarray, masks: ndarray, bottoms: ndarray, inputs: ndarray, floors: ndarray
) -> None:
    """A plane through the lowest point of each of the 9 columns around a voxel, as its height and two slopes."""
    for v in range(first, stop):
        prefetch(inputs, v + 32)
        prefetch(table, v + 32)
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
        mean = inputs[v, features.MEAN :]
        inputs[v, _FLOOR] = _stretched((mean[2] - a * mean[0] - b * mean[1]) / features.OFFSET_GAIN - floors[v, 0])
        inputs[v, _FLOOR + 1] = _stretched(spread)
        inputs[v, _FLOOR + 2] = min(np.sqrt(a * a + b * b), 2)


@kernel
def _stretched(height: float) -> float:
    """Centimetres count near the floor."""
    return 3 * height / (abs(height) + 0.25)


@kernel
def above_floor(voxel_of: ndarray, floors: ndarray, point_inputs: ndarray) -> None:
    for i in range(len(voxel_of)):
        v, own = np.uintp(voxel_of[i]), point_inputs[i]
        rise = (own[2] - floors[v, 1] * own[0] - floors[v, 2] * own[1]) * (1 / features.OFFSET_GAIN)
        own[-1] = _stretched(rise - floors[v, 0])
