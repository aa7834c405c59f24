"""Square tiles on a grid anchored to absolute coordinates, each with a margin of context around its core."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy import ndarray

from protopoint.errors import SettingError
from protopoint.ops.cpu.context import REACH
from protopoint.ops.cpu.morton import cell_bounds, cell_of
from protopoint.ops.surround import Surround
from protopoint.points import Points
from protopoint.threads import in_parts, kernel

MARGIN = 32  # voxels; also the step of tile sizes, which keeps tile edges on the coarsest level's cells
LARGEST_TILE = 2048  # voxels
POINTS_PER_TILE = 1_200_000
_VOXELS_PER_TILE = 450_000  # of a stream's tile, margin included; the network takes about 1 kB for each
_SIZES = (1024, 768, 512, 384, 256, 192, 128)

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
        parts = in_parts(_cut, len(xyz), xyz, 1 / self.voxel_size, self.size, margin, grain=200_000)
        pieces: dict[TileKey, list[ndarray]] = {}
        for keys, starts, rows in parts:
            for key, start, stop in zip(keys.tolist(), starts[:-1], starts[1:], strict=True):
                pieces.setdefault((key[0], key[1]), []).append(rows[start:stop])
        for key in sorted(pieces):
            yield key, np.concatenate(pieces[key])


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
def _tiles_along(cell: int, size: int, margin: int) -> tuple[int, int, int, int]:
    """The first and last tile that see this cell, and the range of cells that the same tiles see."""
    first, last = (cell - margin) // size, (cell + margin) // size
    low, high = first * size + margin, last * size - margin
    return first, last, max(low, high), min(low, high) + size


@kernel
def _cut(
    first: int, stop: int, xyz: ndarray, per_metre: float, size: int, margin: int
) -> tuple[ndarray, ndarray, ndarray]:
    """Counts, then fills. A point usually has the same tiles as the one before, which spares the look-up."""
    numbers = {(0, 0): 0}
    numbers.clear()
    keys, filled = [(0, 0)], np.zeros(64, np.int64)
    keys.clear()
    starts, rows, current = np.zeros(1, np.int64), np.empty(0, np.uint32), np.empty(9, np.int64)
    for filling in (False, True):
        left = right = bottom = top = tiles = 0  # the cells that have the current tiles
        for i in range(first, stop):
            if not np.isfinite(xyz[i, 0] + xyz[i, 1] + xyz[i, 2]):
                continue
            x, y = cell_of(xyz[i, 0], per_metre), cell_of(xyz[i, 1], per_metre)
            if not (left <= x < right and bottom <= y < top):
                a0, a1, left, right = _tiles_along(x, size, margin)
                b0, b1, bottom, top = _tiles_along(y, size, margin)
                tiles = 0
                for a in range(a0, a1 + 1):
                    for b in range(b0, b1 + 1):
                        if (a, b) not in numbers:
                            numbers[a, b] = len(keys)
                            keys.append((a, b))
                            if len(keys) > len(filled):
                                filled = np.concatenate((filled, np.zeros_like(filled)))
                        current[tiles] = numbers[a, b]
                        tiles += 1
            for t in range(tiles):
                if filling:
                    rows[filled[current[t]]] = i
                filled[current[t]] += 1
        if not filling:
            starts = np.zeros(len(keys) + 1, np.int64)
            starts[1:] = np.cumsum(filled[: len(keys)])
            rows, filled = np.empty(starts[-1], np.uint32), starts[:-1].copy()
    table = np.empty((len(keys), 2), np.int64)
    for t in range(len(keys)):
        table[t, 0], table[t, 1] = keys[t]
    return table, starts, rows
