"""One class's voxels in a tile, seen from above: the columns that they stand in, and the roofs that those form."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.instances.components import root_of, roots_of
from protopoint.threads import kernel

COLUMN = 0.75  # metres, about: it is a whole number of voxels
WINDOW = 4  # columns; none looks farther
_EMPTY, _OTHER = -2, -1
_ROOF_GAP = 1.3  # between the middles of two columns' points, where every column has some


class PlanView(NamedTuple):
    """Lengths are in columns."""

    xyz: ndarray  # (N, 3) of the voxels
    column_of: ndarray  # (N,)
    cells: ndarray  # (C, 2) each column's place in the grid
    grid: ndarray  # each place's column; _OTHER where only other classes are, or _EMPTY
    area: ndarray  # (C,) what a column stands for: over 1 where a sparse survey leaves others empty

    @staticmethod
    def of(xyz: ndarray, scanned: ndarray) -> "PlanView":
        """`scanned` has the cells of the voxels of all classes. Both lie WINDOW or more from the origin."""
        return PlanView(xyz, *_columns(xyz, scanned, *(int(scanned[:, axis].max()) + WINDOW + 2 for axis in (0, 1))))

    def means(self, values: ndarray) -> ndarray:
        """(C, 2) of (N, 2)."""
        sums = np.column_stack([np.bincount(self.column_of, axis) for axis in values.T])
        return sums / np.bincount(self.column_of)[:, None]


def roofs(view: PlanView) -> ndarray:
    """Each voxel's building, from 0. Roofs that touch on the map are one, at whatever heights."""
    roots = _linked(view.grid, view.cells, view.means(view.xyz[:, :2]), view.area, _ROOF_GAP)
    return np.unique(roots, return_inverse=True)[1].take(view.column_of)


@kernel
def _columns(xyz: ndarray, scanned: ndarray, across: int, along: int) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    grid = np.full((across, along), _EMPTY, np.int32)
    column_of, cells, count = np.empty(len(xyz), np.int32), np.empty((len(xyz), 2), np.int32), 0
    for i in range(len(scanned)):
        grid[scanned[i, 0], scanned[i, 1]] = _OTHER
    for i in range(len(xyz)):
        x, y = max(int(xyz[i, 0]), WINDOW), max(int(xyz[i, 1]), WINDOW)
        if grid[x, y] < 0:
            grid[x, y], cells[count, 0], cells[count, 1], count = count, x, y, count + 1
        column_of[i] = grid[x, y]
    area, seen = np.empty(count), np.zeros((across + 1, along + 1), np.int32)  # summed from the corner
    for x in range(across):
        for y in range(along):
            seen[x + 1, y + 1] = seen[x, y + 1] + seen[x + 1, y] - seen[x, y] + (grid[x, y] != _EMPTY)
    for c in range(count):
        # The fullest of four quarters, so that water or a survey's edge doesn't pass for sparseness
        fullest = 1
        for quarter in range(4):
            x, y = cells[c, 0] - WINDOW * (quarter & 1), cells[c, 1] - WINDOW * (quarter >> 1)
            right, top = x + WINDOW + 1, y + WINDOW + 1
            fullest = max(fullest, seen[right, top] - seen[x, top] - seen[right, y] + seen[x, y])
        area[c] = (WINDOW + 1) ** 2 / fullest
    return column_of, cells[:count], grid, area


@kernel
def _linked(grid: ndarray, cells: ndarray, middles: ndarray, area: ndarray, gap: float) -> ndarray:
    """In a sparse survey, links reach over columns where nothing was seen, as between two scan lines."""
    parent = np.arange(len(cells))
    for c in range(len(cells)):
        x, y = cells[c]
        longest = gap * area[c] ** 1.25
        reach = min(int(longest) + 1, WINDOW)
        for a in range(-reach, reach + 1):
            for b in range(-reach, reach + 1):
                n = np.int64(grid[x + a, y + b])
                if n < 0 or parent[n] == parent[c]:
                    continue
                apart = np.sqrt((middles[n, 0] - middles[c, 0]) ** 2 + (middles[n, 1] - middles[c, 1]) ** 2)
                steps, linked = max(abs(a), abs(b)), apart < longest
                for step in range(1, steps if linked and apart > gap else 0):
                    linked &= grid[x + round(a * step / steps), y + round(b * step / steps)] == _EMPTY
                if linked:
                    parent[root_of(parent, n)] = root_of(parent, c)
    return roots_of(parent)
