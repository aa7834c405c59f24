"""Single trees, from the canopy's tops and the network's votes for the trees' centres.

The canopy is cut into one basin for each bump. From the highest saddle down, two basins join if their votes, sizes
and shape say that they are one crown. No step has a usual size of tree built in. Lengths are in columns.
"""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

from protopoint.instances.components import numbered, root_of, roots_of
from protopoint.instances.plan_view import COLUMN, WINDOW, PlanView
from protopoint.support.threads import inlined, kernel

# All were fitted on simulated forests and on the training patches of real trees.
_BLUR = 0.42
_HIGHEST_STEP = 3.0  # that a taller neighbour counts for, or it would bury a small tree's top
_VOTE_LIFT = 0.75  # of the canopy, for each factor e in the votes that a column gets
_VOTING_DEPTH = 6.0  # below a column's top; what lies deeper may be another tree
_PARTING = 0.2  # within a crown, votes lie closer together than their columns; this much farther is a border
# Two basins join if these weigh to more than 0: 1, and the logarithms of the distance between their mean votes and
# that between their peaks, the lower peak's rise above the saddle, the higher's above the lower, the smaller and
# the larger area, and how far the higher peak stands above its crown's mean, as a conifer's does.
_JOINING = np.array([3.5, -2.75, -1.0, -1.15, -0.8, -2.05, 2.75, -0.85])
_CROWN_BASE = 0.55  # of a tree's height: a column that is lower is undergrowth, or a skirt that the crown shades
_ROUNDNESS = 1.05  # radii of a disc of the crown's area; what straggles farther is as likely a neighbour's
_LOWEST_TREE = 2.5 / COLUMN
_LEAST_CROWN = 3.0, 0.14  # columns, and more for each of the tree's height


def trees(view: PlanView, offsets: ndarray, heights_of: Callable[[ndarray], ndarray]) -> ndarray:
    """Each voxel's tree, from 0, or -1. `offsets` (N, 2) lead to the votes; `heights_of` is NaN far from any ground."""
    # Cut the canopy into basins
    xyz, column_of, cells, middles, grid, area = view
    tops, votes, voted = _tally(xyz, offsets, column_of, area, *grid.shape)
    canopy = _canopy(grid, cells, area, tops, voted)
    basin = _basins(grid, cells, area, canopy, votes[:, 1:] / votes[:, :1] - middles)

    # Join them, each pair at its highest saddle
    pairs, saddles = _saddles(grid, cells, area, canopy, basin)
    order = np.argsort(-saddles, kind="stable")
    sums = np.column_stack([votes, area, area * tops])
    peak_of = _joined(basin, pairs.take(order, axis=0), saddles.take(order), canopy, cells, sums)
    peaks, crown = np.flatnonzero(peak_of == np.arange(len(peak_of))), numbered(peak_of)

    # Keep what shows as a crown from above
    top = _greatest(tops, crown, len(peaks))
    height = heights_of(np.column_stack([middles[peaks], top])).clip(0)
    shown = area * ~(tops < (top - (1 - _CROWN_BASE) * height)[crown])
    extent = np.bincount(crown, shown)
    east, north = (axis - (np.bincount(crown, shown * axis) / extent)[crown] for axis in middles.T)
    shown *= np.pi * (east**2 + north**2) < _ROUNDNESS**2 * extent[crown]
    least = _LEAST_CROWN[0] + _LEAST_CROWN[1] * np.nan_to_num(height)
    is_tree = ~(height < _LOWEST_TREE) & (np.bincount(crown, shown) >= least)
    return np.where(is_tree[crown] & (shown > 0), np.cumsum(is_tree)[crown] - 1, -1).take(column_of)


@kernel
def _greatest(values: ndarray, group: ndarray, groups: int) -> ndarray:
    greatest = np.full(groups, -np.inf)
    for i, g in enumerate(group):
        greatest[g] = max(greatest[g], values[i])
    return greatest


@kernel
def _tally(
    xyz: ndarray, offsets: ndarray, column_of: ndarray, area: ndarray, across: int, along: int
) -> tuple[ndarray, ndarray, ndarray]:
    """Each column's top; its voters' count and summed votes; and the area that votes for each place of the grid."""
    tops, votes, voted = np.full(len(area), -np.inf), np.zeros((len(area), 3)), np.zeros((across, along), np.float32)
    for i, c in enumerate(column_of):
        tops[c] = max(tops[c], xyz[i, 2])
    for i, c in enumerate(column_of):
        votes[c, 0] += xyz[i, 2] > tops[c] - _VOTING_DEPTH
    for i, c in enumerate(column_of):
        x, y = xyz[i, 0] + offsets[i, 0], xyz[i, 1] + offsets[i, 1]
        if xyz[i, 2] > tops[c] - _VOTING_DEPTH:
            votes[c, 1] += x
            votes[c, 2] += y
            if 0 <= x < across and 0 <= y < along:
                voted[int(x), int(y)] += area[c] / votes[c, 0]
    return tops, votes, voted


@kernel
def _canopy(grid: ndarray, cells: ndarray, area: ndarray, tops: ndarray, voted: ndarray) -> ndarray:
    """The tops, smoothed, and raised where votes gather: a flat crown has no other peak."""
    canopy, bell = np.empty(len(tops)), np.empty(WINDOW + 1)
    for c in range(len(tops)):
        x, y = cells[c, 0], cells[c, 1]
        reach = min(round(area[c] ** 0.5), WINDOW)
        for a in range(reach + 1):
            bell[a] = np.exp(-a * a / (2 * _BLUR**2 * area[c]))
        heights = present = votes = whole = 0.0
        for a in range(-reach, reach + 1):
            for b in range(-reach, reach + 1):
                n, weight = grid[x + a, y + b], bell[abs(a)] * bell[abs(b)]
                votes, whole = votes + weight * voted[x + a, y + b], whole + weight
                if n >= 0:
                    heights, present = heights + weight * min(tops[n], tops[c] + _HIGHEST_STEP), present + weight
        canopy[c] = heights / present + _VOTE_LIFT * np.log(votes / whole + 0.3)
    return canopy


@inlined
def _column_at(grid: ndarray, cells: ndarray, c: int, a: int, b: int) -> np.uintp:
    """The column at this offset from `c`, or `c` itself if there is none."""
    n = grid[np.uintp(cells[c, 0] + a), np.uintp(cells[c, 1] + b)]
    return np.uintp(c + (n - c) * (n >= 0))


@kernel
def _basins(grid: ndarray, cells: ndarray, area: ndarray, canopy: ndarray, offsets: ndarray) -> ndarray:
    """The peak that each column climbs to."""
    uphill = np.arange(len(canopy))
    for c in range(len(canopy)):
        steepest, best, reach = 0.0, c, min(int(1.5 * area[c] ** 0.5), WINDOW)
        for a in range(-reach, reach + 1):
            for b in range(-reach, reach + 1):
                n, squared = _column_at(grid, cells, c, a, b), max(a * a + b * b, 1)
                slope = (canopy[n] - canopy[c]) / squared
                parting = (offsets[n, 0] - offsets[c, 0]) * a + (offsets[n, 1] - offsets[c, 1]) * b
                slope *= parting < _PARTING * squared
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
def _joined(basin: ndarray, pairs: ndarray, saddles: ndarray, canopy: ndarray, cells: ndarray, own: ndarray) -> ndarray:
    """The highest peak of each column's crown. `own` has its voters, their summed x and y, its area and its volume."""
    crown, sums = basin.copy(), np.zeros_like(own)
    for c, k in np.ndindex(own.shape):
        sums[basin[c], k] += own[c, k]
    tried = {-1}  # each pair has one chance, at its highest saddle
    for e, saddle in enumerate(saddles):
        a, b = root_of(crown, pairs[e, 0]), root_of(crown, pairs[e, 1])
        pair = pairs[e, 0] * len(basin) + pairs[e, 1]
        if a == b or pair in tried:
            continue
        tried.add(pair)
        a, b = (a, b) if canopy[a] < canopy[b] else (b, a)
        apart = np.hypot(
            sums[a, 1] / sums[a, 0] - sums[b, 1] / sums[b, 0], sums[a, 2] / sums[a, 0] - sums[b, 2] / sums[b, 0]
        )
        signs = (
            apart + 0.5, np.hypot(1.0 * cells[a, 0] - cells[b, 0], 1.0 * cells[a, 1] - cells[b, 1]),
            canopy[a] - saddle + 0.3, canopy[b] - canopy[a] + 1,
            min(sums[a, 3], sums[b, 3]), max(sums[a, 3], sums[b, 3]),
            max(canopy[b] - sums[b, 4] / sums[b, 3], 0) + 1,
        )  # fmt: skip
        odds = _JOINING[0]
        for k, sign in enumerate(signs):
            odds += _JOINING[k + 1] * np.log(sign)
        if odds > 0:
            crown[a] = b
            for k in range(5):
                sums[b, k] += sums[a, k]
    return roots_of(crown)
