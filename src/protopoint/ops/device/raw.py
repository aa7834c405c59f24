"""Tiles' points as they go up to a device."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from protopoint.ops.cpu import context
from protopoint.ops.cpu.morton import GRID_SHIFT
from protopoint.ops.voxels import frame
from protopoint.vocabulary.points import Points

FRACTION_BITS = 32
Box = tuple[ndarray, ndarray]  # absolute cells in x and y, from the first up to but not including the last


@dataclass(frozen=True)
class RawTiles:
    """The points of several tiles, one after another. Each tile is measured from a corner of its own."""

    positions: Tensor  # (N, 3) int64: in voxels, with FRACTION_BITS after the point
    colour: Tensor | None
    intensity: Tensor | None
    returns: Tensor | None
    ends: Tensor  # (T,) of each tile's points
    boxes: Tensor  # (T, 2, 2) the cells whose points are answered for
    surround_cells: Tensor  # (M, 3): a tile, and a cell of its raster of lowest points
    surround_heights: Tensor  # (M,) in voxels
    corners: tuple[ndarray, ...]  # this and the rest stay on the host
    extent: tuple[int, int]  # voxels in x and y that hold any of the tiles

    @staticmethod
    def of(tiles: Sequence[Points], boxes: Sequence[Box | None], voxel_size: float) -> "RawTiles":
        """The tiles have the same attributes. A box of None is the whole tile."""
        corners, spans = zip(*(frame(tile.xyz, voxel_size) for tile in tiles), strict=True)
        ends = np.cumsum([len(tile) for tile in tiles])
        positions = np.empty((ends[-1], 3), np.int64)
        local_boxes, cells, heights = [], [], []
        for number, (tile, box, corner, span) in enumerate(zip(tiles, boxes, corners, spans, strict=True)):
            fixed = _in_voxels(tile.xyz, voxel_size, corner) * 2.0**FRACTION_BITS
            last = ((span + 1) << FRACTION_BITS) - 1  # strays are pulled in to the rim
            positions[ends[number] - len(tile) : ends[number]] = fixed.clip(0, last, out=fixed)
            local_boxes.append([[0, 0], span[:2] + 1] if box is None else np.subtract(box, corner[:2]))
            own_cells, own_heights = _surround(tile, voxel_size, corner, span)
            cells.append(np.insert(own_cells, 0, number, axis=1))
            heights.append(own_heights)

        def joined(name: str) -> Tensor | None:
            columns = [getattr(tile, name) for tile in tiles]
            return None if columns[0] is None else torch.from_numpy(np.concatenate(columns))

        width, depth = np.max(spans, axis=0)[:2] + 1
        return RawTiles(
            positions=torch.from_numpy(positions),
            colour=joined("colour"),
            intensity=joined("intensity"),
            returns=joined("returns"),
            ends=torch.from_numpy(ends),
            boxes=torch.from_numpy(np.array(local_boxes, np.int64)),
            surround_cells=torch.from_numpy(np.concatenate(cells)),
            surround_heights=torch.from_numpy(np.concatenate(heights)),
            corners=corners,
            extent=(int(width), int(depth)),
        )

    def raster_shape(self, cell: int, rim: int = 0) -> tuple[int, int, int]:
        """Of a raster for each tile, of square cells so many voxels wide, with a rim of so many cells."""
        width, depth = ((voxels - 1) // cell + 1 + 2 * rim for voxels in self.extent)
        return len(self.corners), width, depth


def _in_voxels(xyz: ndarray, voxel_size: float, corner: ndarray) -> ndarray:
    return xyz * (1 / voxel_size) + GRID_SHIFT - corner


def _surround(tile: Points, voxel_size: float, corner: ndarray, span: ndarray) -> tuple[ndarray, ndarray]:
    """The raster cells and the heights of those of the far points that the tile can see."""
    places = _in_voxels(np.zeros((0, 3)) if tile.surround is None else tile.surround, voxel_size, corner)
    cells = places[:, :2] // context.CELL + context.RIM
    seen = ((cells >= 0) & (cells <= span[:2] // context.CELL + 2 * context.RIM)).all(1)
    seen &= np.abs(places[:, 2]) < context.HIGHEST
    return cells[seen].astype(np.int64), places[seen, 2].astype(np.float32)
