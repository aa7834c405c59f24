"""A survey's terrain, surface and canopy, a block at a time."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import ndarray

from protopoint.errors import DataError
from protopoint.ops.morphology import closed, pooled, trimmed
from protopoint.products.canopy_surface import canopy_surface
from protopoint.products.cells import HALO, Cells, around
from protopoint.products.lattice import BLOCK, Lattice
from protopoint.products.terrain import RIM, Terrain
from protopoint.segment.tiles import TileKey
from protopoint.support.threads import R, each

_STRAY_CELLS = 10  # fewer than this, far from all others, don't stretch a raster
# Empty pixels take time and space too. A raster is refused if it is this large and this empty.
_MANY_PIXELS, _LEAST_SHARE_HELD = 2**30, 0.001


@dataclass(frozen=True)
class Block:
    """Rows run from the south. A value is NaN outside the survey."""

    key: TileKey
    lattice: Lattice
    cells: Cells  # with their halo
    ground: ndarray  # with its rim
    surveyed: ndarray  # with its rim

    @property
    def inside(self) -> ndarray:
        return trimmed(self.surveyed, RIM)

    @cached_property
    def dtm(self) -> ndarray:
        return np.where(self.inside, trimmed(self.ground, RIM), np.nan)

    @cached_property
    def dsm(self) -> ndarray:
        """A cell that no pulse hit takes the height around it; a wider void, the terrain's."""
        top = self.cells.top
        for radius in (1, 3, 7):
            if not np.isinf(trimmed(top, HALO)[self.inside]).any():
                break
            top = np.where(top > -np.inf, top, closed(top, min(radius * self.lattice.spacing, HALO // 2)))
        # A slope's top may lie below the terrain at the cell's centre.
        surface = np.fmax(trimmed(top, HALO), self.dtm)
        return np.where(self.inside & (surface > -np.inf), surface, np.nan)

    @cached_property
    def chm(self) -> ndarray:
        canopy = canopy_surface(self.cells, self.lattice.spacing)
        return np.maximum(trimmed(canopy, HALO) - self.dtm, 0)

    def pixels(self, kind: str) -> ndarray:
        """The mean terrain of a pixel's cells, or their highest surface or canopy."""
        values, side = getattr(self, kind), self.lattice.merged
        values = mean_over(values, side) if kind == "dtm" else pooled(values, side, np.fmax)
        return (np.rint(values * 1024) / 1024).astype(np.float32, copy=False)  # which compresses to half


def mean_over(values: ndarray, side: int) -> ndarray:
    """Of the values that are not NaN, in each square."""
    if side == 1:
        return values
    with np.errstate(invalid="ignore"):
        return pooled(np.nan_to_num(values).astype(float), side, np.add) / pooled(~np.isnan(values), side, np.add)


class Mosaic:
    def __init__(self, terrain: Terrain, name: str) -> None:
        self.terrain, self.lattice, self.name = terrain, terrain.lattice, name
        index, held = np.concatenate(terrain.indices), Counter[TileKey]()
        if not len(index):
            raise DataError(f"{name}: has no points to make a raster from")
        for x, y, count in index[:, :3].tolist():
            held[x, y] += count
        keys = {key for key in held if sum(held[near] for near in around(key, 1)) >= _STRAY_CELLS} or set(held)
        index = index[[(x, y) in keys for x, y in index[:, :2].tolist()]]
        self.low, self.high = index[:, 3:5].min(0), index[:, 5:].max(0)  # cells, as x and y
        # A lake may hold whole blocks.
        for x, y in list(keys):
            east = next((step for step in range(1, terrain.rings + 2) if (x + step, y) in held), 0)
            keys.update((x + step, y) for step in range(east))
        self.keys = sorted(keys, key=lambda key: (-key[1], key[0]))

    def each(self, job: Callable[[Block], R]) -> Iterator[tuple[TileKey, R]]:
        """From the north-west, in rows."""

        def run(key: TileKey) -> tuple[TileKey, R]:
            return key, job(Block(key, self.lattice, self.terrain.window(key), *self.terrain.block(key)))

        self.terrain.prepare(self.keys)
        return each(run, self.keys)

    def check_size(self) -> None:
        frame, cells = self.frame(self.lattice.merged), self.high - self.low
        if math.prod(frame.shape) > _MANY_PIXELS and len(self.keys) < _LEAST_SHARE_HELD * np.prod(cells / BLOCK):
            across = max(cells) * self.lattice.metres / 1000
            advice = "do each place by itself, or give a coarser --resolution"
            raise DataError(f"{self.name}: spans {across:,.0f} km, too far for one raster; {advice}")

    def frame(self, side: int) -> "Frame":
        return Frame(self.low // side, -(-self.high // side), side, side * self.lattice.cell)


@dataclass(frozen=True)
class Frame:
    """The rectangle of pixels around a survey. Its rows run from the north."""

    low: ndarray  # pixels, as x and y
    high: ndarray
    side: int  # of a pixel, in cells
    pixel: float  # the same in the map's unit

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.high[1] - self.low[1]), int(self.high[0] - self.low[0])

    @property
    def transform(self) -> tuple[float, ...]:
        """From column and row to x and y, in rasterio's order."""
        return self.pixel, 0.0, float(self.low[0] * self.pixel), 0.0, -self.pixel, float(self.high[1] * self.pixel)

    def place(self, key: TileKey, pixels: ndarray) -> tuple[tuple[slice, slice], ndarray]:
        """Where a block's pixels go, and those of them that do."""
        corner = np.array(key) * BLOCK // self.side
        low, high = np.maximum(corner, self.low), np.minimum(corner + len(pixels), self.high)
        (west, south), (east, north) = (low - corner).tolist(), (high - corner).tolist()
        row, column = int(self.high[1] - high[1]), int(low[0] - self.low[0])
        where = slice(row, row + north - south), slice(column, column + east - west)
        return where, pixels[south:north, west:east][::-1]
