"""Heights above the ground surface within one tile, and the bands of vegetation that follow from them."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.morton import cell_bounds
from protopoint.ops.cpu.simd import prefetch
from protopoint.ops.ground import REACH, between_centres, find_vertices, read_tin
from protopoint.ops.morphology import dilated
from protopoint.support.threads import kernel
from protopoint.vocabulary.classes import ASPRS_GROUND, ASPRS_TERRAIN, ASPRS_VEGETATION

_GRASS = (-0.3, 0.08)  # metres: the heights at which a plant counts as the ground itself
_MARGIN = REACH + 2  # cells
_AHEAD = 64  # points


def with_measured_bands(codes: ndarray, xyz: ndarray, rows: ndarray, limits: Sequence[float], cell: float) -> ndarray:
    """The ASPRS `codes` of these rows, with vegetation in the band of its height above their terrain.

    With no terrain near, a code stands. A plant as low as the ground becomes ground.
    """
    terrain, _ = _points_of(ASPRS_TERRAIN, codes, xyz, rows)
    plants, places = _points_of(ASPRS_VEGETATION, codes, xyz, rows)
    heights = heights_above(terrain, plants, cell, max(*limits, _GRASS[1]))
    banded = codes.copy()
    _set_bands(banded, places, heights, float(limits[0]), float(limits[1]))
    return banded


def _points_of(wanted: Sequence[int], codes: ndarray, xyz: ndarray, rows: ndarray) -> tuple[ndarray, ndarray]:
    """The positions of the points with the `wanted` codes, and their places among the rows."""
    places = np.flatnonzero(reduce(np.logical_or, (codes == code for code in wanted)))
    return _gathered(xyz, rows, places), places


@kernel
def _gathered(xyz: ndarray, rows: ndarray, places: ndarray) -> ndarray:
    """`xyz[rows[places]]`. The rows are scattered, so each is asked of the memory well before it is read."""
    found = np.empty((len(places), 3))
    for i in range(len(places)):
        prefetch(xyz, rows[places[min(i + _AHEAD, len(places) - 1)]])
        row = np.uintp(rows[places[i]])
        for axis in range(3):
            found[i, axis] = xyz[row, axis]
    return found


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
