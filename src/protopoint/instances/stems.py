"""Groups the cells of a scan into trees, from their stems. Lengths are in metres.

A stem is wood that runs upright. Its foot is a root of the search in `paths.py`, and each cell takes the stem that it
is reached from most cheaply.
"""

import numpy as np
from numpy import ndarray

from protopoint.instances.components import join, roots_of
from protopoint.instances.nearby import flattened, lowest_in_cubes, nearest
from protopoint.instances.paths import Graph, cheapest_paths, links_of
from protopoint.support.threads import kernel

CELL = 0.3  # about; a cell is a power of two of voxels
STEM, CROWN, GROUND = range(3)  # what a cell's points are: wood, foliage or terrain

# What is a stem
_SQUEEZE = 0.3  # of heights, so that the neighbours of wood are those above and below it
_LAYERS = 5  # of cells in which it must show, out of as many above and as many below
_STRAIGHT = 0.13  # how far those may lie from one line
_STEEPEST_LEAN = 0.7
# What is a tree's foot
_ANKLE, _BREAST = 0.6, 1.3  # stems are told apart between these heights, above their roots and below their forks
_APART = 0.33
_DROP = 0.9  # the cost of each metre by which a stem is first seen above that
_SHORTEST, _SHORTEST_BY_HEIGHT = 0.9, 0.5  # of a stem, and more for each metre from the ground to its foot
_GROUND_REACH = 2.5
_WIDE, _FLOOR_SLOPE = 4.8, 0.5  # with no ground near, the lowest wood in narrow and wide columns stands for it
_BANK = 6.0  # true ground is no higher than this above that
# What belongs to a tree
_COARSE = 1.2  # one cell in each cube of this side has links that bridge gaps
_REACH, _REACH_BY_HEIGHT = 3.0, 1.5  # the most that a path may cost, and more for each metre that it ends up
_SKIRT, _WIDEST_CROWN = 2.0, 16.0  # how far a crown may spread from a stem at the ground, and at any height
_LOWEST_TREE = 2.5


def stems_of(xyz: ndarray, kinds: ndarray) -> ndarray:
    """For each cell, the row of the lowest cell of its tree's foot, or -1."""
    stems, wood = np.full(len(xyz), -1), np.flatnonzero(kinds == STEM)
    along_wood = nearest(xyz[wood] * [1, 1, _SQUEEZE], 24, 0.7)
    upright = wood[_layers_in_line(xyz[wood], along_wood) >= _LAYERS]
    heights = np.full(len(xyz), -np.inf)  # of the cells of stems
    heights[upright] = _heights(xyz[upright], xyz[wood], xyz.compress(kinds == GROUND, axis=0))
    if not (heights > _ANKLE).any():
        return stems

    crowns = np.flatnonzero(kinds == CROWN)
    rows = np.append(wood, crowns[_may_be_reached(xyz.take(crowns, axis=0), xyz[upright], heights[upright])])
    cells, heights = xyz.take(rows, axis=0), heights[rows]
    graph = _graph(cells, kinds[rows] == STEM, np.isfinite(heights), along_wood)
    root_of = _roots(graph, heights)
    feet = np.flatnonzero(root_of >= 0)
    if not len(feet):
        return stems
    highest = cells[:, 2].max() - (cells[feet, 2] - heights[feet]).min()
    source, cost = cheapest_paths(graph, feet, np.zeros(len(feet)), _REACH + _REACH_BY_HEIGHT * highest)
    root = np.append(root_of, -1)[source]
    above = cells[:, 2] - cells[root, 2] + heights[root].clip(0)
    is_reached = (root >= 0) & (cost <= _REACH + _REACH_BY_HEIGHT * above.clip(0))
    is_reached &= np.bincount(root[is_reached & (above > _LOWEST_TREE)], minlength=len(rows))[root] > 0
    stems[rows[is_reached]] = rows[root[is_reached]]
    return stems


def _may_be_reached(crowns: ndarray, stems: ndarray, heights: ndarray) -> ndarray:
    """No crown spreads much farther from a stem than it is high. That spares the search a street's hedges."""
    feet, _ = lowest_in_cubes(stems, _COARSE, as_columns=True)
    firsts, column_of = lowest_in_cubes(crowns, _COARSE, as_columns=True)
    floors = np.column_stack([stems[feet, :2], stems[feet, 2] - heights[feet]])
    closest = nearest(flattened(floors), 1, _WIDEST_CROWN, to=flattened(crowns[firsts]))[:, 0]
    x, y, floor = np.vstack([floors, [np.inf] * 3])[closest].T
    away = np.hypot(crowns[firsts, 0] - x, crowns[firsts, 1] - y)
    return crowns[:, 2] > (floor + away - _SKIRT)[column_of]


def _graph(xyz: ndarray, is_wood: ndarray, is_stem: ndarray, along_wood: ndarray) -> Graph:
    coarse, _ = lowest_in_cubes(xyz, _COARSE)
    tables = [
        (np.arange(len(xyz)), nearest(xyz, 6, 2.5 * CELL)),
        (np.flatnonzero(is_wood), along_wood[:, :8]),
        (np.flatnonzero(is_stem), nearest(xyz[is_stem] * [1, 1, _SQUEEZE / 3], 12, 0.5)),
        (coarse, nearest(xyz[coarse], 10, 3 * _COARSE)),
    ]
    tolls = np.zeros(len(xyz))
    tolls[is_stem] = _lopsidedness(xyz[is_stem], xyz.compress(~is_stem, axis=0))
    return Graph(xyz, is_wood, is_stem, tolls, *links_of(tables, len(xyz)))


def _lopsidedness(stems: ndarray, crowns: ndarray) -> ndarray:
    """From 0, where a crown surrounds the stem, to 1, where a bare stem only brushes past another tree's crown."""
    around = nearest(crowns, 16, 1.0, to=stems)
    is_there = around < len(crowns)
    offsets = np.append(crowns[:, :2] @ [1, 1j], 0)[around] - (stems[:, :2] @ [1, 1j])[:, None]
    pull = np.abs((offsets / np.abs(offsets).clip(1e-6)).sum(axis=1, where=is_there))
    return (pull + 2) / (is_there.sum(axis=1) + 2)  # a few cells tell little


def _roots(graph: Graph, heights: ndarray) -> ndarray:
    """For each cell at the foot of a stem, the lowest of that foot's; -1 for all others.

    Upright wood high up is a stem of its own if it is long, and if no path to it costs less than a drop to the ground.
    """
    z, candidates = graph.xyz[:, 2], np.flatnonzero(heights > _ANKLE)
    drops = _DROP * (heights[candidates] - _BREAST).clip(0)
    source, _ = cheapest_paths(graph, candidates, drops, drops.max() + _REACH)
    feet = candidates[source[candidates] == candidates]
    feet = feet[np.argsort(z[feet], kind="stable")]
    root_of = np.full(len(z), -1)
    root_of[feet] = roots = feet[_joined(graph.xyz[feet], nearest(graph.xyz[feet] * [1, 1, _SQUEEZE], 12, 0.7))]

    upright = np.flatnonzero(graph.is_stem & (source >= 0))
    layers = np.floor(z[upright] / CELL).astype(np.int64) & 0xFFFFFFFF
    held_layers = np.unique(root_of[source[upright]] << 32 | layers)
    lengths = CELL * np.bincount(held_layers >> 32, minlength=len(z))
    root_of[feet[lengths[roots] < _SHORTEST + _SHORTEST_BY_HEIGHT * heights[roots]]] = -1
    return root_of


def _heights(xyz: ndarray, wood: ndarray, ground: ndarray) -> ndarray:
    """Above the nearest ground, or else above a surface that slopes up from the lowest wood."""
    ground = ground[lowest_in_cubes(ground, 2 * CELL, as_columns=True)[0]]
    closest = nearest(flattened(ground), 1, _GROUND_REACH, to=flattened(xyz))[:, 0]
    on_ground = np.append(ground[:, 2], np.inf)[closest]
    sloping = np.minimum(*(_sloping_floor(xyz, np.concatenate([wood, ground]), side) for side in (_COARSE, _WIDE)))
    is_believed = on_ground < sloping + _BANK  # a few leaves may have been taken for ground
    return xyz[:, 2] - np.where(is_believed, on_ground, sloping)


def _sloping_floor(xyz: ndarray, cells: ndarray, side: float) -> ndarray:
    """The highest level under each place that is nowhere a steep climb from the lowest cells of the columns around."""
    lowest = cells[lowest_in_cubes(cells, side, as_columns=True)[0]]
    firsts, column_of = lowest_in_cubes(xyz, _COARSE, as_columns=True)
    around = nearest(flattened(lowest), 30, 3.3 * side, to=flattened(xyz[firsts]))
    lows = np.vstack([lowest, [0, 0, np.inf]])[around]
    away = np.linalg.norm(lows[..., :2] - xyz[firsts, None, :2], axis=2)
    return (lows[..., 2] + _FLOOR_SLOPE * (away - _COARSE).clip(0)).min(axis=1)[column_of]


@kernel
def _layers_in_line(xyz: ndarray, neighbours: ndarray) -> ndarray:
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
                if (x - east * z) ** 2 + (y - north * z) ** 2 < _STRAIGHT**2 and not held & layer:
                    held, layers = held | layer, layers + 1
            most[i] = max(most[i], layers)
    return most


@kernel
def _joined(xyz: ndarray, neighbours: ndarray) -> ndarray:
    """For each cell, the first of those that are near it, seen from above, and so on from those."""
    parent = np.arange(len(xyz))
    for i in range(len(xyz)):
        for j in neighbours[i]:
            if j < len(xyz) and np.hypot(xyz[i, 0] - xyz[j, 0], xyz[i, 1] - xyz[j, 1]) < _APART:
                join(parent, i, j)
    return roots_of(parent)
