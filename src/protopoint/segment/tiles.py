"""Square tiles on a grid anchored to absolute coordinates, each with a margin of context around its core."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy import ndarray

from protopoint.errors import SettingError
from protopoint.ops.cpu.context import REACH
from protopoint.ops.cpu.morton import cell_bounds, number_squares
from protopoint.ops.surround import Surround
from protopoint.points import Points
from protopoint.threads import kernel

MARGIN = 32  # voxels; also the step of tile sizes, which keeps tile edges on the coarsest level's cells
LARGEST_TILE = 2048  # voxels
POINTS_PER_TILE = 1_200_000
_VOXELS_PER_TILE = 340_000  # of a stream's tile, margin included; the network takes about 1 kB for each
_SIZES = (1024, 768, 512, 384, 320, 256, 192, 128)

TileKey = tuple[int, int]


@dataclass(frozen=True)
class Tile:
    """The core, as absolute voxel cells from `low` up to but not including `high`, in x and y."""

    low: tuple[int, int]
    high: tuple[int, int]

    def depth(self, cells: ndarray, corner: ndarray) -> ndarray:
        """How many voxels inside the core each cell lies: 0 on its rim, negative outside."""
        x, y = cells[:, 0] + int(corner[0] - self.low[0]), cells[:, 1] + int(corner[1] - self.low[1])
        last_x, last_y = self.high[0] - self.low[0] - 1, self.high[1] - self.low[1] - 1
        return np.minimum(np.minimum(x, last_x - x), np.minimum(y, last_y - y))

    def box(self, voxel_size: float) -> ndarray:
        """In metres, with its margin."""
        return widened(np.array([self.low, self.high]) * voxel_size, MARGIN * voxel_size)

    def within(self, other: "Tile | None") -> "Tile":
        if other is None:
            return self
        low = max(self.low[0], other.low[0]), max(self.low[1], other.low[1])
        return Tile(low, (min(self.high[0], other.high[0]), min(self.high[1], other.high[1])))

    @property
    def empty(self) -> bool:
        return self.high[0] <= self.low[0] or self.high[1] <= self.low[1]


@dataclass(frozen=True)
class Grid:
    voxel_size: float
    size: int  # voxels

    @staticmethod
    def of_metres(voxel_size: float, tile_size: float) -> "Grid":
        if not tile_size > 0:
            raise SettingError("the tile size must be more than 0 metres")
        return Grid(voxel_size, MARGIN * round(min(max(tile_size / voxel_size, MARGIN), LARGEST_TILE) / MARGIN))

    @staticmethod
    def suited_to(voxel_size: float, sample: ndarray, total: int) -> "Grid":
        """Tiles that hold about POINTS_PER_TILE where the cloud is dense, from a sample of its points."""
        for size in _SIZES:
            counts = np.array([len(rows) for _, rows in Grid(voxel_size, size).cut(sample, margin=0)] or [0])
            if counts.max() * total <= 1.25 * POINTS_PER_TILE * len(sample):
                break
        return Grid(voxel_size, size)

    @staticmethod
    def of_density(voxel_size: float, points: float, voxels: float) -> "Grid":
        """Tiles that bound the memory in use, from the points and the voxels in a column of voxels."""
        columns = min(1.5 * POINTS_PER_TILE / points, _VOXELS_PER_TILE / voxels)
        return Grid(voxel_size, next((s for s in _SIZES if (s + 2 * MARGIN) ** 2 <= columns), _SIZES[-1]))

    def tile(self, key: TileKey) -> Tile:
        x, y = key[0] * self.size, key[1] * self.size
        return Tile((x, y), (x + self.size, y + self.size))

    def cut(self, xyz: ndarray, margin: int = MARGIN) -> Iterator[tuple[TileKey, ndarray]]:
        """The rows within `margin` voxels of each tile, in order of key. NaN positions are left out."""
        side = math.gcd(self.size, margin, MARGIN)  # of squares whose points all have the same tiles
        squares, square_of = number_squares(xyz, 1 / self.voxel_size, side.bit_length() - 1)
        near = ((squares * side - margin) // self.size)[:, None] + np.indices((3, 3)).reshape(2, 9).T
        seen = (near <= ((squares * side + margin) // self.size)[:, None]).all(2)
        keys, tiles = np.unique(near[seen], axis=0, return_inverse=True)
        tiles, per_square = tiles.ravel(), seen.sum(1)
        counts = np.bincount(tiles, np.bincount(square_of + 1)[1:].repeat(per_square)).astype(np.int64)
        rows = np.empty(counts.sum(), np.uint32)
        _deal(square_of, np.append(0, per_square.cumsum()), tiles, counts.cumsum() - counts, rows)
        return zip(map(tuple, keys.tolist()), np.split(rows, counts.cumsum()), strict=False)


def tiles_of(
    points: Points, voxel_size: float, grid: Grid | None, wide_context: bool
) -> Iterator[tuple[Tile | None, ndarray, Callable[[], Points]]]:
    """The driver's tiles, for those who look at only one or run another network: each with the rows that it
    sees, and what gives those points. A tile of None is the whole cloud."""
    if (grid := grid or grid_for(points.xyz, voxel_size)) is None:
        yield None, np.arange(len(points)), lambda: points
        return
    surround = Surround(voxel_size).add(points.xyz) if wide_context else None

    def seen_by(tile: Tile, rows: ndarray) -> Points:
        return replace(points.take(rows), surround=surround.around(tile.box(voxel_size)) if surround else None)

    for key, rows in grid.cut(points.xyz):
        yield grid.tile(key), rows, partial(seen_by, grid.tile(key), rows)


def box_of(xyz: ndarray) -> ndarray:
    """(2, 2): the least and greatest x and y; inside out when no point has a position."""
    if not np.isfinite(xyz).all():
        xyz = xyz[np.isfinite(xyz).all(axis=1)]
    return np.array([(xyz[:, axis].min(initial=np.inf), xyz[:, axis].max(initial=-np.inf)) for axis in (0, 1)]).T


def inside(xyz: ndarray, box: ndarray) -> ndarray:
    x, y = xyz[:, 0], xyz[:, 1]
    return (x >= box[0, 0]) & (x <= box[1, 0]) & (y >= box[0, 1]) & (y <= box[1, 1])


def widened(box: ndarray, metres: float) -> ndarray:
    return box + np.array([[-metres], [metres]])


def context_reach(voxel_size: float, wide_context: bool) -> float:
    """In metres: how far from a tile a point can matter to it."""
    return (MARGIN + REACH * wide_context) * voxel_size


def grid_for(xyz: ndarray, voxel_size: float) -> Grid | None:
    """None for a cloud that is one tile."""
    if fits_one_tile(xyz, voxel_size):
        return None
    return Grid.suited_to(voxel_size, xyz[:: len(xyz) // 50_000 + 1].copy(), len(xyz))


def smaller_tiles(xyz: ndarray, voxel_size: float, tile: Tile | None) -> list[tuple[Tile, ndarray]]:
    """Tiles half as wide that share out this one's core, with their rows; none if it is the smallest."""
    (x0, y0), (x1, y1) = ((bound[:2] // MARGIN * MARGIN).tolist() for bound in cell_bounds(xyz, 1 / voxel_size))
    core = Tile((x0, y0), (x1 + MARGIN, y1 + MARGIN)).within(tile)
    size = max(core.high[0] - core.low[0], core.high[1] - core.low[1]) // (2 * MARGIN) * MARGIN
    if size <= 0:
        return []
    grid = Grid(voxel_size, size)
    parts = ((grid.tile(key).within(core), rows) for key, rows in grid.cut(xyz))
    return [(part, rows) for part, rows in parts if not part.empty]


def fits_one_tile(xyz: ndarray, voxel_size: float) -> bool:
    if not 0 < len(xyz) <= POINTS_PER_TILE or not np.isfinite(xyz.sum()):
        return False
    low, high = cell_bounds(xyz, 1 / voxel_size)
    return bool((high - low)[:2].max() <= LARGEST_TILE)


@kernel
def _deal(square_of: ndarray, starts: ndarray, tiles: ndarray, places: ndarray, rows: ndarray) -> None:
    """Puts each row in the next place of each of its square's tiles."""
    for i, square in enumerate(square_of):
        for at in range(starts[square], starts[square + 1]):  # empty for -1
            rows[places[tiles[at]]] = i
            places[tiles[at]] += 1
