"""Cheapest paths through the cells of trees. Wood costs less than foliage, and gaps cost most. Lengths are metres."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.support.threads import inlined, kernel

# The cost of a metre, where a level one through foliage costs 1. They were chosen on simulated plots.
_WOOD, _UP_A_STEM = 0.3, 0.06
_UP, _DOWN = 0.3, 2.0  # how much a rise and a fall count: trees grow upwards
_TOUCHING, _GAP = 0.15, 3.0  # a longer link costs more, by so much for each metre beyond that


class Graph(NamedTuple):
    xyz: ndarray
    is_wood: ndarray
    is_stem: ndarray
    tolls: ndarray  # for leaving the stem at this cell
    starts: ndarray  # of each cell's run of `links`
    links: ndarray


def links_of(tables: Iterable[tuple[ndarray, ndarray]], cells: int) -> tuple[ndarray, ndarray]:
    """A graph's `starts` and `links`. Each table is the rows of some cells, and their neighbours among themselves."""
    pairs = []
    for rows, neighbours in tables:
        is_there, rows = neighbours < len(rows), rows.astype(np.int32)
        pairs.append(np.column_stack([rows.repeat(is_there.sum(axis=1)), rows[neighbours[is_there]]]))
    return _both_ways(np.concatenate(pairs), cells)


@kernel
def _both_ways(pairs: ndarray, cells: int) -> tuple[ndarray, ndarray]:
    starts = np.zeros(cells + 1, np.int64)
    for cell in pairs.ravel():
        starts[cell] += 1
    starts, links = starts.cumsum(), np.empty(2 * len(pairs), np.int32)
    for n in range(len(pairs)):
        for end in range(2):
            starts[pairs[n, end]] -= 1
            links[starts[pairs[n, end]]] = pairs[n, 1 - end]
    return starts, links


@inlined
def _link_cost(level: float, rise: float, in_wood: bool, in_stem: bool) -> float:
    """Of one that goes so far across, and so far up."""
    if in_stem:  # a stem may be hidden for metres, so only a gap across it counts
        return np.sqrt((_WOOD * level) ** 2 + (_UP_A_STEM * rise) ** 2) * (1 + _GAP * max(level - _TOUCHING, 0.0))
    length = np.sqrt(level**2 + (rise * (_UP if rise > 0 else _DOWN)) ** 2)
    gap = max(np.sqrt(level**2 + rise**2) - _TOUCHING, 0.0)
    return length * ((_WOOD if in_wood else 1.0) + _GAP * gap)


@kernel
def cheapest_paths(graph: Graph, sources: ndarray, first_costs: ndarray, most: float) -> tuple[ndarray, ndarray]:
    """Dijkstra's, from all the sources at once: each cell's source or -1, and its path's cost, up to `most`."""
    xyz, is_wood, is_stem, tolls, starts, links = graph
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
            level = np.sqrt((xyz[j, 0] - xyz[i, 0]) ** 2 + (xyz[j, 1] - xyz[i, 1]) ** 2)
            cost = so_far + _link_cost(level, xyz[j, 2] - xyz[i, 2], is_wood[i] & is_wood[j], is_stem[i] & is_stem[j])
            cost += 0.0 if is_stem[j] else tolls[i]
            if cost < least[j] and cost <= most:
                least[j], source[j] = cost, source[i]
                heapq.heappush(queue, (cost, j))
    return source, least
