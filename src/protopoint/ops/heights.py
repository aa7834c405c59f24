"""Heights above the labelled ground, from a raster of it whose gaps are filled from ever coarser ones."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from protopoint.classes import ASPRS_GROUND, ASPRS_TERRAIN, ASPRS_VEGETATION
from protopoint.ops.cpu.floors import NO_POINTS, fit_plane, with_point
from protopoint.ops.cpu.morton import cell_bounds
from protopoint.threads import kernel

_ENOUGH = 4  # cells
_GRASS = (-0.3, 0.08)  # metres: the heights at which a plant counts as the ground itself
_LEVELS = 4  # of doubling cells. With a voxel as the finest, a tile's band beyond its core covers their reach


def with_measured_bands(
    codes: ndarray, xyz: ndarray, rows: ndarray, limits: Sequence[float], cell: float, grass: int = ASPRS_GROUND
) -> ndarray:
    """The ASPRS `codes` of these rows, with vegetation in the band of its height above their terrain.

    With no terrain near, a code stands. A plant as low as the ground becomes `grass`.
    """
    plants = np.flatnonzero((codes >= ASPRS_VEGETATION[0]) & (codes <= ASPRS_VEGETATION[-1]))
    terrain = rows[(codes == ASPRS_TERRAIN[0]) | (codes == ASPRS_TERRAIN[1])]
    heights = heights_above(xyz.take(terrain, axis=0), xyz.take(rows.take(plants), axis=0), cell)
    measured = ~np.isnan(heights)
    heights, banded = heights[measured], codes.copy()
    is_grass = (heights > _GRASS[0]) & (heights < _GRASS[1])
    banded[plants[measured]] = np.where(is_grass, grass, ASPRS_VEGETATION[0] + np.searchsorted(limits, heights))
    return banded


def heights_above(ground: ndarray, xyz: ndarray, cell: float) -> ndarray:
    """Of `xyz`, which span a tile at most; NaN where there is no ground within about 12 cells."""
    if not len(xyz):
        return np.zeros(0)
    coarsest = 1 << _LEVELS - 1
    low, high = (bound[:2] // coarsest for bound in cell_bounds(xyz, 1 / cell))
    origin, shape = (low - 2) * coarsest, (high - low + 5) * coarsest
    levels = [_sums(ground, 1 / cell, origin, shape[0], shape[1])]
    for _ in range(_LEVELS - 1):
        pairs = levels[-1][::2] + levels[-1][1::2]
        levels.append(pairs[:, ::2] + pairs[:, 1::2])
    return _heights(tuple(levels), xyz, 1 / cell, origin)


@kernel
def _sums(ground: ndarray, per_metre: float, origin: ndarray, across: int, along: int) -> ndarray:
    """Each cell's count of points, and the sums of their x, y and z."""
    sums = np.zeros((across, along, 4))
    for i in range(len(ground)):
        x, y = ground[i, 0] * per_metre - origin[0], ground[i, 1] * per_metre - origin[1]
        if 0 <= x < across and 0 <= y < along:
            for k, value in enumerate((1.0, x, y, ground[i, 2])):
                sums[int(x), int(y), k] += value
    return sums


@kernel
def _heights(levels: tuple[ndarray, ...], xyz: ndarray, per_metre: float, origin: ndarray) -> ndarray:
    """Above a plane through the means of 3 x 3 cells, on the finest level where enough of them have ground."""
    heights = np.full(len(xyz), np.nan)
    for i in range(len(xyz)):
        for level in range(_LEVELS):
            sums, size = levels[level], 1 << level
            x, y = (xyz[i, 0] * per_metre - origin[0]) / size, (xyz[i, 1] * per_metre - origin[1]) / size
            found, plane = 0, NO_POINTS
            for tap in range(9 if 1 <= x < len(sums) - 1 and 1 <= y < sums.shape[1] - 1 else 0):
                a, b = np.uintp(int(x) + tap // 3 - 1), np.uintp(int(y) + tap % 3 - 1)
                count = sums[a, b, 0]
                if count > 0:
                    east, north = (
                        np.float32(sums[a, b, 1] / (count * size) - x),
                        np.float32(sums[a, b, 2] / (count * size) - y),
                    )
                    weight = np.float32(1) / (east * east + north * north + np.float32(0.25))
                    plane = with_point(plane, east, north, np.float32(sums[a, b, 3] / count - xyz[i, 2]), weight)
                    found += 1
            if found:
                heights[i] = -fit_plane(plane)[0]
            if found >= _ENOUGH:
                break
    return heights
