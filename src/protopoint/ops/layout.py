"""A network's inputs as NumPy arrays. It needs no PyTorch, so it also feeds an exported model."""

from dataclasses import dataclass

import numpy as np

from protopoint.ops.cpu import features
from protopoint.ops.memory import empty
from protopoint.ops.voxels import Tables, Voxels, link_levels, voxelise
from protopoint.points import Points
from protopoint.threads import in_parts

FEWEST_LEVELS = 3  # the inputs look at level 2


@dataclass(frozen=True)
class Layout:
    voxels: Voxels
    tables: Tables
    inputs: np.ndarray  # (V, VOXEL_WIDTH)
    _points: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
    _context: np.ndarray

    @staticmethod
    def build(points: Points, voxel_size: float, levels: int) -> "Layout":
        voxels = voxelise(points.xyz, voxel_size)
        tables = link_levels(voxels, max(levels, FEWEST_LEVELS))
        arrays = (
            points.xyz,
            np.empty((0, 3), np.uint8) if points.colour is None else points.colour,
            np.empty(0, np.float32) if points.intensity is None else points.intensity,
            np.empty(0, np.uint8) if points.returns is None else points.returns,
        )
        inputs, context = empty((len(voxels), features.VOXEL_WIDTH)), empty((len(voxels), 2))
        grid = voxels.corner, voxels.cells, voxels.order, voxels.starts
        in_parts(features.summarise, len(voxels), arrays, grid, 1 / voxel_size, inputs)
        columns = features.columns(voxels.codes, voxels.cells, tables.neighbours[2][1], inputs)
        taps = tables.neighbours[0]
        in_parts(features.relate, len(voxels), voxels.codes, voxels.cells, *taps, columns, inputs, context)
        return Layout(voxels, tables, inputs, arrays, context)

    def point_inputs(self, rows: np.ndarray, voxel_of: np.ndarray) -> np.ndarray:
        out = empty((len(rows), features.POINT_WIDTH))
        grid = self.voxels.corner, self.voxels.cells, 1 / self.voxels.size
        features.describe_points(rows, voxel_of, self._points, *grid, self.inputs, self._context, out)
        return out
