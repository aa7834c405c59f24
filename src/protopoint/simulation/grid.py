"""Solids sorted into the upright cells of a flat grid, so that a ray meets only those along its way."""

import math
from typing import NamedTuple

import numpy as np

from protopoint.simulation.world import Land
from protopoint.support.threads import kernel

LOWEST_LAND, HIGHEST_LAND, TOP = range(3)  # the columns of `levels`


class Grid(NamedTuple):
    west: float
    south: float
    size: float  # it is a square
    cell: float
    side: int  # cells
    starts: np.ndarray  # where each cell's run of `members` starts
    members: np.ndarray
    levels: np.ndarray  # a row for each cell

    @staticmethod
    def of(bounds: np.ndarray, land: Land, cell: float) -> "Grid":
        """Over the land, or with none, over the solids. `bounds` (N, 6) are their least and greatest corners."""
        west = south = 0.0
        size = (len(land.height) - 1) * land.step
        if not land.exists and len(bounds):
            west, south = bounds[:, :2].min(axis=0).tolist()
            size = float((bounds[:, 3:5] - [west, south]).max())
        side = int(size / cell) + 1
        levels = _land_levels(land.height, land.step, cell, side) if land.exists else np.full((side**2, 3), -np.inf)
        starts, members = _sort_into_cells(bounds - np.array([west, south, 0] * 2), cell, side, levels)
        return Grid(west, south, size, cell, side, starts, members, levels)


@kernel
def _land_levels(height: np.ndarray, step: float, cell: float, side: int) -> np.ndarray:
    levels = np.empty((side * side, 3))
    for i in range(side):
        rows = height[int(i * cell / step) : int((i + 1) * cell / step) + 2]
        for j in range(side):
            land = rows[:, int(j * cell / step) : int((j + 1) * cell / step) + 2]
            levels[i * side + j, LOWEST_LAND] = land.min() - 0.01
            levels[i * side + j, HIGHEST_LAND] = levels[i * side + j, TOP] = land.max() + 0.01
    return levels


@kernel
def _sort_into_cells(bounds: np.ndarray, cell: float, side: int, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort, which also raises each cell's top."""
    starts, members = np.zeros(side * side + 1, np.int64), np.empty(0, np.int32)
    for filling in (False, True):
        for solid, box in enumerate(bounds):
            for i in range(max(0, int(box[0] / cell)), min(side, math.floor(box[3] / cell) + 1)):
                for j in range(max(0, int(box[1] / cell)), min(side, math.floor(box[4] / cell) + 1)):
                    here = i * side + j
                    starts[here] += -1 if filling else 1
                    if filling:
                        members[starts[here]] = solid
                        levels[here, TOP] = max(levels[here, TOP], box[5])
        if not filling:
            starts = np.cumsum(starts)
            members = np.empty(starts[-1], np.int32)
    return starts, members
