"""Cuts a survey into tiles. The tiles follow from the points alone, not from their order, files or repeats."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from protopoint.segment.blocks import BLOCK, Blocks, places_of
from protopoint.segment.sketch import distinct
from protopoint.segment.tiles import LARGEST_TILE, Grid, Tile
from protopoint.support.sorting import rows_by_group
from protopoint.unknown.calibration import Threshold

# What a tile's core may hold. These bound the memory: the network takes about 1 kB for a voxel.
MOST_POINTS, MOST_VOXELS = 1_600_000, 340_000
MOST_ALONE = 1_200_000  # points of a site that is one tile, and so has no margin
_MOST_REPEATS = 4  # times a tile's points may be read again, on average
_WIDEST = LARGEST_TILE // BLOCK
_NARROW, _NARROWEST = 4, 2  # blocks: a narrow tile is mostly margin, so it may hold twice as much before it is cut


@dataclass(frozen=True)
class PlannedTile:
    core: Tile
    points: float  # about
    alone: bool = False  # it holds the whole of its site

    def blocks(self, margin: int) -> tuple[ndarray, ndarray]:
        """The lowest x and y of those within `margin` voxels of the core, and one more than the highest."""
        return (np.array(self.core.low) - margin) // BLOCK, -((-np.array(self.core.high) - margin) // BLOCK)


@dataclass
class Site:
    """Points that lie together, far from all others. They share one threshold for unknown points."""

    tiles: list[PlannedTile]
    threshold: Threshold | None = None  # once it is found


def plan_sites(blocks: Blocks, grid: Grid | None = None) -> list[Site]:
    """With a `grid`, its squares are the tiles. The largest site comes first."""
    places = places_of(blocks.keys)
    loads = distinct(blocks.sketches)
    loads[:, 0] = np.maximum(loads[:, 0], blocks.counts / _MOST_REPEATS)
    sites = []
    for rows in _apart(places):
        tiles = _on_grid(places[rows], loads[rows], grid) if grid else _fitted(places[rows], loads[rows])
        sites.append(Site(list(tiles)))
    return sorted(sites, key=lambda site: -sum(tile.points for tile in site.tiles))


def _squares(places: ndarray, side: int, shift: int = 0) -> Iterator[tuple[ndarray, ndarray]]:
    """The lowest block of each square of a grid that holds any of these, and the rows of those that it holds."""
    corners = (places + shift) // side * side - shift
    _, square_of = np.unique(corners[:, 0] << 32 | corners[:, 1] & 0xFFFFFFFF, return_inverse=True)
    return ((corners[rows[0]], rows) for rows in rows_by_group(square_of))


def _widest_squares(places: ndarray) -> Iterator[tuple[ndarray, ndarray]]:
    """The origin is in the middle of one, since a sensor's sweep lies around it."""
    return _squares(places, _WIDEST, shift=_WIDEST // 2)


def _apart(places: ndarray) -> Iterator[ndarray]:
    """The rows of each group of blocks whose widest squares touch."""
    left = {tuple(corner.tolist()): rows for corner, rows in _widest_squares(places)}
    steps = (-_WIDEST, 0, _WIDEST)
    while left:
        group = [left.popitem()]
        for (x, y), _ in group:
            around = ((x + east, y + north) for east in steps for north in steps)
            group += [(corner, left.pop(corner)) for corner in around if corner in left]
        yield np.concatenate([rows for _, rows in group])


def _tile(low: ndarray, high: ndarray, loads: ndarray, alone: bool = False) -> PlannedTile:
    (west, south), (east, north) = (low * BLOCK).tolist(), (high * BLOCK).tolist()
    return PlannedTile(Tile((west, south), (east, north)), float(loads[:, 0].sum()), alone)


def _on_grid(places: ndarray, loads: ndarray, grid: Grid) -> Iterator[PlannedTile]:
    side = grid.size // BLOCK
    return (_tile(corner, corner + side, loads[rows]) for corner, rows in _squares(places, side))


def _fitted(places: ndarray, loads: ndarray) -> Iterator[PlannedTile]:
    low, high = places.min(axis=0), places.max(axis=0) + 1
    if loads[:, 0].sum() <= MOST_ALONE and (high - low).max() <= _WIDEST:
        yield _tile(low, high, loads, alone=True)
        return
    for corner, rows in _widest_squares(places):
        yield from _halved(corner, corner + _WIDEST, places[rows], loads[rows])


def _halved(low: ndarray, high: ndarray, places: ndarray, loads: ndarray) -> Iterator[PlannedTile]:
    """Cuts a rectangle across its longer side, until each part is light enough."""
    if not len(places):
        return
    axis = int((high - low).argmax())
    side = high[axis] - low[axis]
    fullness = (loads.sum(axis=0) / (MOST_POINTS, MOST_VOXELS)).max()
    if side <= _NARROWEST or fullness <= (2 if side <= _NARROW else 1):
        yield _tile(low, high, loads)
        return
    half = np.eye(2, dtype=np.int64)[axis] * (side // 2)
    first = places[:, axis] < low[axis] + side // 2
    yield from _halved(low, high - half, places[first], loads[first])
    yield from _halved(low + half, high, places[~first], loads[~first])
