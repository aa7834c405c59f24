"""Heights above the ground surface within one tile, and the bands of vegetation that follow from them."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from protopoint.classes import ASPRS_GROUND, ASPRS_TERRAIN, ASPRS_VEGETATION
from protopoint.ops.cpu.morton import cell_bounds
from protopoint.ops.ground import REACH, between_centres, find_vertices, read_tin
from protopoint.ops.morphology import dilated
from protopoint.threads import kernel

_GRASS = (-0.3, 0.08)  # metres: the heights at which a plant counts as the ground itself
_MARGIN = REACH + 2  # cells


def with_measured_bands(codes: ndarray, xyz: ndarray, rows: ndarray, limits: Sequence[float], cell: float) -> ndarray:
    """The ASPRS `codes` of these rows, with vegetation in the band of its height above their terrain.

    With no terrain near, a code stands. A plant as low as the ground becomes ground.
    """
    plants = np.flatnonzero((codes >= ASPRS_VEGETATION[0]) & (codes <= ASPRS_VEGETATION[-1]))
    terrain = rows[(codes == ASPRS_TERRAIN[0]) | (codes == ASPRS_TERRAIN[1])]
    ceiling = max(*limits, _GRASS[1])
    heights = heights_above(xyz.take(terrain, axis=0), xyz.take(rows.take(plants), axis=0), cell, ceiling)
    banded = codes.copy()
    _set_bands(banded, plants, heights, float(limits[0]), float(limits[1]))
    return banded


def heights_above(ground: ndarray, xyz: ndarray, cell: float, ceiling: float = np.inf) -> ndarray:
    """Of `xyz`, which span a tile at most; NaN where there is no ground within `REACH` cells.

    A point that is over `ceiling` above all the ground within reach is not measured, and gets inf.
    """
    if not len(xyz):
        return np.zeros(0)
    low, high = (bound[:2] for bound in cell_bounds(xyz, 1 / cell))
    corner = low - _MARGIN
    columns, rows = high + _MARGIN + 1 - corner
    vertices, place = find_vertices(ground, cell, corner, rows, columns)
    heights, wanted = _rule_out(xyz, cell, corner, dilated(vertices, REACH + 1), ceiling)
    surface, _ = read_tin(vertices, place, wanted, REACH)
    _measure(xyz, cell, corner, surface, heights)
    return heights


@kernel
def _rule_out(xyz: ndarray, cell: float, corner: ndarray, highest: ndarray, ceiling: float) -> tuple[ndarray, ndarray]:
    """NaN or inf for each point that needs no measuring and 0 for the rest, and the centres around the rest."""
    heights, wanted = np.zeros(len(xyz)), np.zeros(highest.shape, np.bool_)
    for i in range(len(xyz)):
        x, y = xyz[i, 0] / cell - corner[0], xyz[i, 1] / cell - corner[1]
        is_placed = 1 <= x < highest.shape[1] - 1 and 1 <= y < highest.shape[0] - 1  # not so for absurd coordinates
        top = highest[int(y), int(x)] if is_placed else -np.inf
        if top == -np.inf:
            heights[i] = np.nan
        elif xyz[i, 2] - top > ceiling:
            heights[i] = np.inf
        else:
            column, row = int(x - 0.5), int(y - 0.5)
            wanted[row, column] = wanted[row, column + 1] = True
            wanted[row + 1, column] = wanted[row + 1, column + 1] = True
    return heights, wanted


@kernel
def _measure(xyz: ndarray, cell: float, corner: ndarray, surface: ndarray, heights: ndarray) -> None:
    for i in range(len(xyz)):
        if heights[i] == 0:
            x, y = xyz[i, 0] / cell - corner[0], xyz[i, 1] / cell - corner[1]
            heights[i] = xyz[i, 2] - between_centres(surface, x, y)


@kernel
def _set_bands(codes: ndarray, plants: ndarray, heights: ndarray, lower: float, upper: float) -> None:
    for i, height in enumerate(heights):
        if _GRASS[0] < height < _GRASS[1]:
            codes[plants[i]] = ASPRS_GROUND
        elif not np.isnan(height):
            codes[plants[i]] = ASPRS_VEGETATION[0] + (height > lower) + (height > upper)
