"""Spikes, lumps and pits in the terrain, of any width up to that of a large roof.

A cell's height is foretold from 8 directions, in two ways: by a straight line across it, and by carrying the slope
outside it on inwards. A hilltop lies above the first and below the second. A lump lies above both, and a pit below.
Wider ones are found on ever coarser cells.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.ops.morphology import trimmed
from protopoint.products.cells import HALO
from protopoint.products.lattice import BLOCK, Lattice
from protopoint.products.mosaic import Block, mean_over
from protopoint.products.terrain import RIM
from protopoint.segment.tiles import TileKey
from protopoint.support.threads import kernel

LEAST_RISE = 0.5  # metres
_RISE_PER_METRE = 0.06  # of the inner ring's radius, at least: natural ground strays farther from a longer line
_INNER, _OUTER = 3, 5  # the rings' radii, in cells
_DIRECTIONS = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, -1), (1, -1), (-1, 1))
_FEWEST_DIRECTIONS = 6
_WIDEST_RING = 50.0  # metres
_SIDES_IN_HALO = (1, 2, 4, 8)  # of coarser cells whose rings a block's halo holds
_WIDER_SIDES = (16, 32, 64)
_MOST_CELLS, _MOST_KEPT = 500, 30  # that are looked at in a block, and spikes that are kept


class Spike(NamedTuple):
    size: float  # metres above or below the terrain around
    x: float
    y: float
    z: float
    radius: float  # of its inner ring, in the map's unit


def narrow_spikes(block: Block) -> list[Spike]:
    """Those that show in a block and its halo, where the ground points stand in for the terrain."""
    heights = np.where(block.cells.ground > -np.inf, block.cells.ground, np.nan)
    trimmed(heights, HALO - RIM)[:] = np.where(block.surveyed, block.ground, np.nan)
    found = []
    for side in _SIDES_IN_HALO:
        found += _spikes_in(heights, HALO // side, side, block.key, block.lattice)
        heights = mean_over(heights, 2)
    return found


def coarse_terrain(block: Block) -> ndarray:
    """What `wide_spikes` needs of a block: 4 kB."""
    return mean_over(block.dtm, _WIDER_SIDES[0]).astype(np.float32)


def wide_spikes(coarse: dict[TileKey, ndarray], lattice: Lattice) -> list[Spike]:
    found = []
    for (x, y), own in coarse.items():
        nothing = np.full_like(own, np.nan)
        heights = np.block(
            [[coarse.get((x + east, y + north), nothing) for east in (-1, 0, 1)] for north in (-1, 0, 1)]
        )
        for side in _WIDER_SIDES:
            found += _spikes_in(mean_over(heights, side // _WIDER_SIDES[0]), BLOCK // side, side, (x, y), lattice)
    return found


def _spikes_in(heights: ndarray, margin: int, side: int, key: TileKey, lattice: Lattice) -> list[Spike]:
    """`heights` are a block's, on cells of `side` times the lattice's, with a margin of those cells."""
    radius = _INNER * side * lattice.metres
    if side > 1 and radius > _WIDEST_RING:
        return []
    rises = _rises(heights.astype(np.float32), margin) * lattice.units.vertical
    rows, columns = np.nonzero(rises >= max(LEAST_RISE, _RISE_PER_METRE * radius))
    found = []
    for worst in np.argsort(-rises[rows, columns], kind="stable")[:_MOST_CELLS]:
        row, column = rows[worst], columns[worst]
        x, y = (np.multiply(key, BLOCK) + (np.array([column, row]) + 0.5) * side) * lattice.cell
        z = heights[row + margin, column + margin]
        found.append(Spike(float(rises[row, column]), float(x), float(y), float(z), _INNER * side * lattice.cell))
    return apart(found)


def apart(spikes: list[Spike]) -> list[Spike]:
    """The largest first, without those that are parts of a larger one."""
    kept: list[Spike] = []
    for spike in sorted(spikes, reverse=True):
        if all(math.dist(spike[1:3], other[1:3]) > 2 * max(spike.radius, other.radius) for other in kept):
            kept.append(spike)
        if len(kept) == _MOST_KEPT:
            break
    return kept


@kernel
def _rises(heights: ndarray, margin: int) -> ndarray:
    """For the cells within the margin: by how much each lies above, or below, all that is expected of it."""
    rises = np.zeros((len(heights) - 2 * margin, len(heights) - 2 * margin), np.float32)
    for row in range(margin, len(heights) - margin):
        for column in range(margin, len(heights) - margin):
            own, lowest, highest, directions = heights[row, column], np.inf, -np.inf, 0
            for north, east in _DIRECTIONS:
                inner = heights[row + _INNER * north, column + _INNER * east]
                outer = heights[row + _OUTER * north, column + _OUTER * east]
                opposite = heights[row - _INNER * north, column - _INNER * east]
                if np.isnan(own + inner + outer + opposite):
                    continue
                carried_on = inner + (inner - outer) * _INNER / (_OUTER - _INNER)
                across = (inner + opposite) / 2
                lowest, highest = min(lowest, carried_on, across), max(highest, carried_on, across)
                directions += 1
                if lowest <= own <= highest:
                    break
            if directions >= _FEWEST_DIRECTIONS:
                rises[row - margin, column - margin] = max(own - highest, lowest - own)
    return rises
