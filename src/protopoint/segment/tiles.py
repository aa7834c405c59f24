"""Square tiles on a grid anchored to absolute coordinates, each with a margin of context around its core."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from protopoint.errors import SettingError
from protopoint.ops.cpu.morton import cell_bounds, number_squares
from protopoint.support.threads import kernel

MARGIN = 32  # voxels; also the step of tile sizes, which keeps tile edges on the coarsest level's cells
LARGEST_TILE = 2048  # voxels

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


def depths_in(tile: Tile | None, cells: ndarray, corner: ndarray) -> ndarray:
    """`Tile.depth`. A tile of None is a whole cloud, where every cell is far from any seam."""
    return np.full(len(cells), MARGIN) if tile is None else tile.depth(cells, corner)


def box_of(xyz: ndarray) -> ndarray:
    """(2, 2): the least and greatest x and y; inside out when no point has a position."""
    if not np.isfinite(xyz).all():
        xyz = xyz[np.isfinite(xyz).all(axis=1)]
    return np.array([(xyz[:, axis].min(initial=np.inf), xyz[:, axis].max(initial=-np.inf)) for axis in (0, 1)]).T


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


@kernel
def _deal(square_of: ndarray, starts: ndarray, tiles: ndarray, places: ndarray, rows: ndarray) -> None:
    """Puts each row in the next place of each of its square's tiles."""
    for i, square in enumerate(square_of):
        for at in range(starts[square], starts[square + 1]):  # empty for -1
            rows[places[tiles[at]]] = i
            places[tiles[at]] += 1
