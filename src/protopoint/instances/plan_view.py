"""One class's voxels in a tile, seen from above: the columns that they stand in, and the roofs that those form."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.instances.components import join, numbered, roots_of
from protopoint.support.threads import inlined, kernel

COLUMN = 0.75  # metres, about: it is a whole number of voxels
WINDOW = 4  # columns; none looks farther
_EMPTY, _OTHER = -2, -1
_ROOF_GAP = 1.3  # between the middles of two columns' points, where every column has some
_USUAL_REACH = int(_ROOF_GAP) + 1


class Plan(NamedTuple):
    """A tile's columns. They are anchored to absolute coordinates, so that two tiles have the same ones."""

    step: int  # voxels across a column
    shift: ndarray  # (3,) voxels, that leave WINDOW columns before the tile's corner
    scanned: ndarray  # each place is _OTHER if it holds a voxel, or else _EMPTY

    @staticmethod
    def of(cells: ndarray, corner: ndarray, voxel_size: float) -> "Plan":
        """From the voxels of all classes."""
        step = max(round(COLUMN / voxel_size), 1)
        shift = corner % step + WINDOW * step
        return Plan(step, shift, _scanned(cells, shift, step))

    def view(self, positions: ndarray) -> "PlanView":
        """Of one class's voxels, which are this many voxels from the corner."""
        grid = self.scanned.copy()
        xyz, column_of, cells, middles = _columns(positions, self.shift, self.step, grid)
        return PlanView(xyz, column_of, cells, middles, grid, _areas(grid, cells))


class PlanView(NamedTuple):
    """Lengths are in columns."""

    xyz: ndarray  # (N, 3) of the voxels
    column_of: ndarray  # (N,)
    cells: ndarray  # (C, 2) each column's place in the grid
    middles: ndarray  # (C, 2) the mean of its voxels
    grid: ndarray  # each place's column; _OTHER where only other classes are, or _EMPTY
    area: ndarray  # (C,) what a column stands for: over 1 where a sparse survey leaves others empty


def roofs(view: PlanView) -> ndarray:
    """Each voxel's building, from 0. Roofs that touch on the map are one, at whatever heights."""
    return numbered(_linked(view.grid, view.cells, view.middles, view.area)).take(view.column_of)


@kernel
def _scanned(cells: ndarray, shift: ndarray, step: int) -> ndarray:
    far_x = far_y = 0
    for i in range(len(cells)):
        far_x, far_y = max(far_x, cells[i, 0]), max(far_y, cells[i, 1])
    column_x, column_y = (np.arange(far_x + 1) + shift[0]) // step, (np.arange(far_y + 1) + shift[1]) // step
    grid = np.full((column_x[-1] + WINDOW + 2, column_y[-1] + WINDOW + 2), _EMPTY, np.int32)
    for i in range(len(cells)):
        grid[column_x[cells[i, 0]], column_y[cells[i, 1]]] = _OTHER
    return grid


@kernel
def _columns(positions: ndarray, shift: ndarray, step: int, grid: ndarray) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """Numbers the columns in the `grid`, and gives a view's first four arrays."""
    xyz, column_of = np.empty_like(positions), np.empty(len(positions), np.int32)
    cells, count = np.empty((len(xyz), 2), np.int32), 0
    for i in range(len(xyz)):
        for axis in range(3):
            xyz[i, axis] = (positions[i, axis] + np.float32(shift[axis])) / np.float32(step)
        x, y = max(int(xyz[i, 0]), WINDOW), max(int(xyz[i, 1]), WINDOW)
        cells[count, 0], cells[count, 1] = x, y  # kept only if the count moves on: no branch to mispredict
        is_new = grid[x, y] < 0
        column_of[i] = grid[x, y] = max(grid[x, y], count * is_new)
        count += is_new
    sums, voxels = np.zeros((count, 2)), np.zeros(count)
    for i, c in enumerate(column_of):
        sums[c, 0] += xyz[i, 0]
        sums[c, 1] += xyz[i, 1]
        voxels[c] += 1
    for column in range(count):
        sums[column, 0] /= voxels[column]
        sums[column, 1] /= voxels[column]
    return xyz, column_of, cells[:count], sums


@kernel
def _areas(grid: ndarray, cells: ndarray) -> ndarray:
    across, along = grid.shape
    area, seen = np.empty(len(cells)), np.zeros((across + 1, along + 1), np.int32)  # summed from the corner
    for x in range(across):
        in_row = 0
        for y in range(along):
            in_row += grid[x, y] != _EMPTY
            seen[x + 1, y + 1] = seen[x, y + 1] + in_row
    for c in range(len(cells)):
        # The fullest of four quarters, so that water or a survey's edge doesn't pass for sparseness
        fullest = 1
        for quarter in range(4):
            x, y = cells[c, 0] - WINDOW * (quarter & 1), cells[c, 1] - WINDOW * (quarter >> 1)
            right, top = x + WINDOW + 1, y + WINDOW + 1
            fullest = max(fullest, seen[right, top] - seen[x, top] - seen[right, y] + seen[x, y])
        area[c] = (WINDOW + 1) ** 2 / fullest
    return area


@kernel
def _linked(grid: ndarray, cells: ndarray, middles: ndarray, area: ndarray) -> ndarray:
    """In a sparse survey, links reach over columns where nothing was seen, as between two scan lines."""
    parent, roof_at = _side_by_side(grid, cells, middles)
    for c in range(len(cells)):
        x, y = cells[c, 0], cells[c, 1]
        longest = _ROOF_GAP * area[c] ** 1.25 if area[c] > 1 else _ROOF_GAP
        reach, own = min(int(longest) + 1, WINDOW), roof_at[x, y]
        if reach == _USUAL_REACH and not _has_another_near(roof_at, x, y):
            continue
        for a in range(-reach, reach + 1):
            for b in range(-reach, reach + 1):
                other = roof_at[np.uintp(x + a), np.uintp(y + b)]
                if (other < 0) | (other == own):
                    continue
                n = grid[x + a, y + b]
                apart = _apart(middles, n, c)
                steps, linked = max(abs(a), abs(b)), apart < longest
                for step in range(1, steps if linked and apart > _ROOF_GAP else 0):
                    linked &= grid[x + round(a * step / steps), y + round(b * step / steps)] == _EMPTY
                if linked:
                    join(parent, n, c)
    return roots_of(parent)


@inlined
def _side_by_side(grid: ndarray, cells: ndarray, middles: ndarray) -> tuple[ndarray, ndarray]:
    """Each column's root, and each place's or -1, from the shortest links. These settle nearly all of a roof."""
    parent, roof_at = np.arange(len(cells)), np.full(grid.shape, -1, np.int32)
    for c in range(len(cells)):
        x, y = cells[c, 0], cells[c, 1]
        for n in (grid[x - 1, y], grid[x, y - 1]):
            if n >= 0 and parent[n] != parent[c] and _apart(middles, n, c) < _ROOF_GAP:
                join(parent, n, c)
    for c, root in enumerate(roots_of(parent)):
        roof_at[cells[c, 0], cells[c, 1]] = root
    return parent, roof_at


@inlined
def _has_another_near(roof_at: ndarray, x: int, y: int) -> bool:
    """The reach is a constant, so this compiles to a few instructions with no branch."""
    own, found = roof_at[x, y], False
    for a in range(-_USUAL_REACH, _USUAL_REACH + 1):
        for b in range(-_USUAL_REACH, _USUAL_REACH + 1):
            other = roof_at[np.uintp(x + a), np.uintp(y + b)]
            found |= (other >= 0) & (other != own)
    return found


@inlined
def _apart(middles: ndarray, one: int, other: int) -> float:
    return np.sqrt((middles[one, 0] - middles[other, 0]) ** 2 + (middles[one, 1] - middles[other, 1]) ** 2)
