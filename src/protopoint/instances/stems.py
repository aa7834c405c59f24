"""Groups the cells of a scan into trees, from their stems. Lengths are in metres.

A stem is wood that runs upright. Those that start near the ground are the roots of a search for cheapest paths, on
which wood costs less than foliage, and gaps cost most. Each cell takes the stem that it is reached from.
"""

import heapq
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.instances.components import join, roots_of
from protopoint.support.threads import kernel

CELL = 0.3  # about; a cell is a power of two of voxels
STEM, CROWN, GROUND = range(3)  # what a cell's points are: wood, foliage or terrain

_ANKLE, _BREAST = 0.6, 2.0  # stems are told apart between these heights, above their roots and below their forks
_LOWEST_TREE = 2.5
_GROUND_REACH = 2.5
_FLOOR_REACH, _FLOOR_SLOPE = 8.0, 0.5  # with no ground near, the lowest wood around stands for it
_SQUEEZE = 0.3  # of heights, so that the neighbours of wood are those above and below it
_LAYERS = 5  # of cells, above and below one, in which a stem is followed
_STEEPEST_LEAN = 0.7
_COARSE = 1.2  # one cell in each cube of this side has links that bridge gaps


class Costs(NamedTuple):
    """For a metre of a path, where a level metre through foliage costs 1. They were chosen on simulated plots."""

    wood: float = 0.35
    stem: float = 0.1
    climb: float = 0.5  # the share of a rise that counts
    gap: float = 1.5  # more, for each metre of a gap's width
    drop: float = 0.6  # from the lowest wood of a stem, unseen, to the ground
    reach: float = 2.5  # the most that a path to the height of its root may cost
    reach_by_height: float = 0.9
    straight: float = 0.13
    layers: int = 5
    apart: float = 0.33
    shortest: float = 0.9
    shortest_by_height: float = 0.5


class Graph(NamedTuple):
    xyz: ndarray
    is_wood: ndarray
    is_stem: ndarray
    starts: ndarray  # of each cell's run of `links`
    links: ndarray


def stems_of(xyz: ndarray, kinds: ndarray, costs: Costs = Costs()) -> ndarray:
    """For each cell, the row of the lowest cell of its stem, or -1."""
    stems, rows = np.full(len(xyz), -1), np.flatnonzero(kinds != GROUND)
    is_wood = kinds[rows] == STEM
    if not is_wood.any():
        return stems
    cells, wood = xyz[rows], np.flatnonzero(is_wood)
    along_wood = _nearest(cells[wood] * [1, 1, _SQUEEZE], 24, 0.7)
    is_stem = np.zeros(len(cells), bool)
    is_stem[wood] = _layers_in_line(cells[wood], along_wood, costs.straight) >= costs.layers
    if not is_stem.any():
        return stems
    heights = np.full(len(cells), -np.inf)
    heights[is_stem] = _heights(cells[is_stem], cells[wood], xyz[kinds == GROUND])

    coarse = np.unique(np.floor(cells / _COARSE).astype(np.int64) @ [1 << 42, 1 << 21, 1], return_index=True)[1]
    tables = [
        (np.arange(len(cells)), _nearest(cells, 6, 3 * CELL)),
        (wood, along_wood[:, :8]),
        (np.flatnonzero(is_stem), _nearest(cells[is_stem] * [1, 1, _SQUEEZE / 3], 12, 0.5)),
        (coarse, _nearest(cells[coarse], 10, 3 * _COARSE)),
    ]
    graph = Graph(
        cells, is_wood, is_stem, *_both_ways(np.concatenate([_pairs(*table) for table in tables]), len(cells))
    )

    root_of = _roots(graph, heights, costs)
    sources = np.flatnonzero(root_of >= 0)
    source, cost = _cheapest_paths(graph, sources, np.zeros(len(sources)), costs)
    root = np.append(root_of, -1)[source]
    above = cells[:, 2] - cells[root, 2] + heights[root].clip(0)
    is_reached = (root >= 0) & (cost <= costs.reach + costs.reach_by_height * above.clip(0))
    is_reached &= np.isin(root, root[is_reached & (above > _LOWEST_TREE)])
    stems[rows[is_reached]] = rows[root[is_reached]]
    return stems


def _roots(graph: Graph, heights: ndarray, costs: Costs) -> ndarray:
    """For each cell at the foot of a stem, the lowest of that stem's; -1 for all others.

    Upright wood high up is a stem of its own if it is long, and if no path to it costs less than a drop to the ground.
    """
    z, candidates = graph.xyz[:, 2], np.flatnonzero(heights > _ANKLE)
    drops = costs.drop * (heights[candidates] - _BREAST).clip(0)
    source, _ = _cheapest_paths(graph, candidates, drops, costs)
    feet = candidates[source[candidates] == candidates]
    feet = feet[np.argsort(z[feet], kind="stable")]
    root_of = np.full(len(z) + 1, -1)
    root_of[feet] = feet[_joined(graph.xyz[feet], _nearest(graph.xyz[feet] * [1, 1, _SQUEEZE], 12, 0.7), costs.apart)]

    upright = np.flatnonzero(graph.is_stem & (source >= 0))
    layers = np.unique(root_of[source[upright]] << 32 | np.floor(z[upright] / CELL).astype(np.int64) & 0xFFFFFFFF)
    lengths = CELL * np.bincount(layers >> 32, minlength=len(z))
    roots = root_of[feet]
    root_of[feet[lengths[roots] < costs.shortest + costs.shortest_by_height * heights[roots]]] = -1
    return root_of[:-1]


def _nearest(xyz: ndarray, count: int, reach: float) -> ndarray:
    """(N, count): each one's neighbours, nearest first. N stands for none."""
    from scipy.spatial import KDTree

    tree = KDTree(xyz, balanced_tree=False, compact_nodes=False)
    return tree.query(xyz, range(2, count + 2), distance_upper_bound=reach)[1].astype(np.int32)


def _pairs(rows: ndarray, neighbours: ndarray) -> ndarray:
    is_there, rows = neighbours < len(rows), rows.astype(np.int32)
    return np.column_stack([rows.repeat(is_there.sum(axis=1)), rows[neighbours[is_there]]])


def _heights(xyz: ndarray, wood: ndarray, ground: ndarray) -> ndarray:
    """Above the nearest ground, or else above a surface that slopes up from the lowest wood."""
    from scipy.spatial import KDTree

    nearest = KDTree(ground[:, :2], balanced_tree=False).query(xyz[:, :2], distance_upper_bound=_GROUND_REACH)[1]
    floor = np.append(ground[:, 2], np.nan)[nearest]
    if len(bare := np.flatnonzero(np.isnan(floor))):
        low = np.concatenate([wood, ground])
        low = low[np.argsort(low[:, 2], kind="stable")]
        low = low[np.unique(np.floor(low[:, :2] / _COARSE).astype(np.int64) @ [1 << 32, 1], return_index=True)[1]]
        away, around = KDTree(low[:, :2]).query(xyz[bare, :2], 100, distance_upper_bound=_FLOOR_REACH)
        floor[bare] = (np.append(low[:, 2], np.inf)[around] + _FLOOR_SLOPE * (away - _COARSE).clip(0)).min(axis=1)
    return xyz[:, 2] - floor


@kernel
def _layers_in_line(xyz: ndarray, neighbours: ndarray, straight: float) -> ndarray:
    """For each cell of wood: the most layers, its own among them, that hold wood on one steep line through it."""
    most, offsets = np.ones(len(xyz), np.int32), np.empty((neighbours.shape[1], 3))
    for i in range(len(xyz)):
        count = 0
        for j in neighbours[i]:
            if j < len(xyz) and 0.5 * CELL < abs(xyz[j, 2] - xyz[i, 2]) < (_LAYERS + 0.5) * CELL:
                for axis in range(3):
                    offsets[count, axis] = xyz[j, axis] - xyz[i, axis]
                count += 1
        for a in range(count):
            east, north = offsets[a, 0] / offsets[a, 2], offsets[a, 1] / offsets[a, 2]
            if east * east + north * north > _STEEPEST_LEAN**2:
                continue
            held, layers = 0, 1
            for b in range(count):
                x, y, z = offsets[b, 0], offsets[b, 1], offsets[b, 2]
                layer = 1 << int(z / CELL + _LAYERS + 0.5)
                if (x - east * z) ** 2 + (y - north * z) ** 2 < straight**2 and not held & layer:
                    held, layers = held | layer, layers + 1
            most[i] = max(most[i], layers)
    return most


@kernel
def _joined(xyz: ndarray, neighbours: ndarray, apart: float) -> ndarray:
    """For each cell, the first of those that are near it, seen from above, and so on from those."""
    parent = np.arange(len(xyz))
    for i in range(len(xyz)):
        for j in neighbours[i]:
            if j < len(xyz) and np.hypot(xyz[i, 0] - xyz[j, 0], xyz[i, 1] - xyz[j, 1]) < apart:
                join(parent, i, j)
    return roots_of(parent)


@kernel
def _both_ways(pairs: ndarray, cells: int) -> tuple[ndarray, ndarray]:
    starts = np.append(np.bincount(pairs.ravel(), minlength=cells), 0).cumsum()
    links = np.empty(2 * len(pairs), np.int32)
    for n in range(len(pairs)):
        for end in range(2):
            starts[pairs[n, end]] -= 1
            links[starts[pairs[n, end]]] = pairs[n, 1 - end]
    return starts, links


@kernel
def _step_cost(level: float, rise: float, in_wood: bool, in_stem: bool, costs: Costs) -> float:
    """Of a link that goes so far across, and so far up."""
    if in_stem:  # a stem may be hidden for metres
        return np.sqrt((costs.wood * level) ** 2 + (costs.stem * rise) ** 2) * (1 + costs.gap * max(level - CELL, 0.0))
    length = np.sqrt(level**2 + (rise * costs.climb if rise > 0 else rise) ** 2)
    gap = max(np.sqrt(level**2 + rise**2) - 1.3 * CELL, 0.0)
    return length * ((costs.wood if in_wood else 1.0) + costs.gap * gap)


@kernel
def _cheapest_paths(graph: Graph, sources: ndarray, first_costs: ndarray, costs: Costs) -> tuple[ndarray, ndarray]:
    """Dijkstra's, from all the sources at once: each cell's source or -1, and the cost of its path."""
    xyz, is_wood, is_stem, starts, links = graph
    source, least = np.full(len(xyz), -1), np.full(len(xyz), np.inf)
    for n, i in enumerate(sources):
        source[i], least[i] = i, first_costs[n]
    queue = [(least[i], i) for i in sources]
    heapq.heapify(queue)
    while queue:
        so_far, i = heapq.heappop(queue)
        if so_far > least[i]:
            continue
        for link in range(starts[i], starts[i + 1]):
            j = np.int64(links[link])
            if least[j] <= so_far:
                continue
            level, rise = np.sqrt((xyz[j, 0] - xyz[i, 0]) ** 2 + (xyz[j, 1] - xyz[i, 1]) ** 2), xyz[j, 2] - xyz[i, 2]
            cost = so_far + _step_cost(level, rise, is_wood[i] & is_wood[j], is_stem[i] & is_stem[j], costs)
            if cost < least[j]:
                least[j], source[j] = cost, source[i]
                heapq.heappush(queue, (cost, j))
    return source, least
