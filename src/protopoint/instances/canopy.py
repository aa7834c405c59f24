"""Single trees, from the canopy's tops and the network's votes for the trees' centres.

The canopy is cut into one basin for each bump. From the highest saddle down, two basins join if their mean votes lie
within a share of the larger one's radius. Lengths are in columns.
"""

import numpy as np
from numpy import ndarray

from protopoint.instances.components import numbered, root_of, roots_of
from protopoint.instances.plan_view import WINDOW, PlanView
from protopoint.support.threads import inlined, kernel

_VOTE_GAP = 2.2  # two small basins of equal size are one crown if their mean votes lie closer than this
_LEAST_SHARE = 0.6  # of a wide crown's radius: votes fall short of its centre, so its halves stay this far apart


def trees(view: PlanView, offsets: ndarray) -> ndarray:
    """Each voxel's tree, from 0. `offsets` (N, 2) lead from the voxels to their votes."""
    # A column's highest voxel speaks for it: what lies deeper may be another tree
    top = _highest(view.xyz, view.column_of, len(view.cells))
    canopy = view.xyz[top, 2]
    votes = view.xyz[top, :2] + offsets[top]

    basin = _basins(view.grid, view.cells, view.area, canopy, votes - view.middles)
    pairs, saddles = _saddles(view.grid, view.cells, view.area, canopy, basin)
    highest_first = np.argsort(-saddles, kind="stable")
    crown = _joined(basin, pairs.take(highest_first, axis=0), votes, view.area)
    return numbered(crown).take(view.column_of)


@kernel
def _highest(xyz: ndarray, column_of: ndarray, columns: int) -> ndarray:
    """Each column's highest voxel."""
    top = np.full(columns, -1)
    for i, c in enumerate(column_of):
        if top[c] < 0 or xyz[i, 2] > xyz[top[c], 2]:
            top[c] = i
    return top


@inlined
def _column_at(grid: ndarray, cells: ndarray, c: int, a: int, b: int) -> np.uintp:
    """The column at this offset from `c`, or `c` itself if there is none."""
    n = grid[np.uintp(cells[c, 0] + a), np.uintp(cells[c, 1] + b)]
    return np.uintp(c + (n - c) * (n >= 0))


@kernel
def _basins(grid: ndarray, cells: ndarray, area: ndarray, canopy: ndarray, offsets: ndarray) -> ndarray:
    """The peak that each column climbs to. It crosses no border between crowns, where the votes draw apart."""
    uphill = np.arange(len(canopy))
    for c in range(len(canopy)):
        steepest, best, reach = 0.0, c, min(int(1.5 * area[c] ** 0.5), WINDOW)
        for a in range(-reach, reach + 1):
            for b in range(-reach, reach + 1):
                n, squared = _column_at(grid, cells, c, a, b), max(a * a + b * b, 1)
                slope = (canopy[n] - canopy[c]) / squared
                parting = (offsets[n, 0] - offsets[c, 0]) * a + (offsets[n, 1] - offsets[c, 1]) * b
                slope *= parting <= 0
                best += (np.intp(n) - best) * (slope > steepest)  # with no branch to mispredict
                steepest = max(steepest, slope)
        uphill[c] = best
    return roots_of(uphill)


@kernel
def _saddles(grid: ndarray, cells: ndarray, area: ndarray, canopy: ndarray, basin: ndarray) -> tuple[ndarray, ndarray]:
    """Pairs of basins, wherever a column has a higher one of another basin near it, and that column's height."""
    found, others = np.empty((len(canopy), 3), np.int64), np.empty((2 * WINDOW + 1) ** 2 + 1, np.int64)
    count = 0
    for c in range(len(canopy)):
        reach, own, met = min(int(2 * area[c] ** 0.5), WINDOW), basin[c], 0
        for a in range(-reach, reach + 1):
            for b in range(-reach, reach + 1):
                if a * a + b * b <= 4 * area[c]:
                    n = _column_at(grid, cells, c, a, b)
                    others[met] = basin[n]  # kept only if `met` moves on: no branch to mispredict
                    met += (canopy[n] >= canopy[c]) & (basin[n] != own)
        while count + met > len(found):
            found = np.concatenate((found, found))
        for k in range(met):
            found[count, 0], found[count, 1], found[count, 2] = min(others[k], own), max(others[k], own), c
            count += k == 0 or others[k] != others[k - 1]
    table = found[:count]
    return table[:, :2], canopy[table[:, 2]]


@kernel
def _joined(basin: ndarray, pairs: ndarray, votes: ndarray, area: ndarray) -> ndarray:
    """Each column's crown, as one of its peaks."""
    crown = basin.copy()
    size = np.bincount(basin, area)
    sum_x = np.bincount(basin, area * votes[:, 0])
    sum_y = np.bincount(basin, area * votes[:, 1])
    for one, other in pairs:
        a, b = root_of(crown, one), root_of(crown, other)
        if a == b:
            continue
        small, large = (a, b) if size[a] < size[b] else (b, a)
        gap = np.hypot(sum_x[a] / size[a] - sum_x[b] / size[b], sum_y[a] / size[a] - sum_y[b] / size[b])
        # The smaller a basin, the less its votes say, and the farther out in the crown they may lie
        share = max(_VOTE_GAP / np.sqrt(size[small] / np.pi), _LEAST_SHARE)
        if gap < share * np.sqrt(size[large] / np.pi):
            crown[small] = large
            size[large] += size[small]
            sum_x[large] += sum_x[small]
            sum_y[large] += sum_y[small]
    return roots_of(crown)
