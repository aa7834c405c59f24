"""Heights above the labelled ground, from a raster of it whose gaps are filled from ever coarser ones."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.morton import cell_bounds
from protopoint.threads import kernel

_LEVELS = 4  # of doubling cells. With a voxel as the finest, a tile's band beyond its core covers their reach


def bands_of(
    xyz: ndarray, terrain: ndarray, plants: ndarray, limits: Sequence[float], cell: float
) -> tuple[ndarray, ndarray]:
    """Of the rows `plants`: which have rows of `terrain` near, and between which `limits` their heights lie."""
    heights = heights_above(xyz.take(terrain, axis=0), xyz.take(plants, axis=0), cell)
    measured = ~np.isnan(heights)
    return measured, np.searchsorted(limits, heights[measured])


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
    """On the finest level where two or more of the four nearest cells have ground, their means weighted by distance."""
    heights = np.full(len(xyz), np.nan)
    for i in range(len(xyz)):
        x, y = xyz[i, 0] * per_metre - origin[0], xyz[i, 1] * per_metre - origin[1]
        for level in range(_LEVELS):
            sums, a, b = levels[level], int(x / (1 << level) - 0.5), int(y / (1 << level) - 0.5)
            found, total, weighted = 0, 0.0, 0.0
            for corner in range(4 if 0 <= a < len(sums) - 1 and 0 <= b < sums.shape[1] - 1 else 0):
                count, sum_x, sum_y, sum_z = sums[a + (corner >> 1), b + (corner & 1)]
                if count:
                    weight = 1 / ((sum_x / count - x) ** 2 + (sum_y / count - y) ** 2 + 0.05)
                    found, total, weighted = found + 1, total + weight, weighted + weight * sum_z / count
            if found:
                heights[i] = xyz[i, 2] - weighted / total
            if found > 1:
                break
    return heights
