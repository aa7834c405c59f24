"""Points made ready for a network: voxels, their pyramid, and the inputs of voxels and points."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from protopoint.ops.cpu import features
from protopoint.ops.memory import empty
from protopoint.ops.pyramid import Pyramid, Voxels, voxelise
from protopoint.points import Points
from protopoint.threads import in_parts

VOXEL_INPUTS, POINT_INPUTS = features.VOXEL_WIDTH, features.POINT_WIDTH
LARGEST_SPAN = 4096  # voxels across a scene, which bounds the grids of columns


@dataclass(frozen=True)
class Scene:
    voxels: Voxels
    pyramid: Pyramid
    inputs: Tensor  # (V, VOXEL_INPUTS)
    _points: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
    _context: np.ndarray

    @staticmethod
    def build(points: Points, voxel_size: float, levels: int) -> "Scene":
        """`points` are finite, not empty, and at most LARGEST_SPAN voxels across in x and y."""
        voxels = voxelise(points.xyz, voxel_size)
        pyramid = Pyramid.build(voxels, max(levels, 3))
        arrays = (
            points.xyz,
            np.empty((0, 3), np.uint8) if points.colour is None else points.colour,
            np.empty(0, np.float32) if points.intensity is None else points.intensity,
            np.empty(0, np.uint8) if points.returns is None else points.returns,
        )
        inputs, context = empty((len(voxels), VOXEL_INPUTS)), empty((len(voxels), 2))
        grid = voxels.corner, voxels.cells, voxels.order, voxels.starts
        in_parts(features.summarise, len(voxels), arrays, grid, 1 / voxel_size, inputs)
        columns = features.columns(voxels.codes, voxels.cells, pyramid.neighbours[2].masks.numpy(), inputs)
        taps = pyramid.neighbours[0].table.numpy(), pyramid.neighbours[0].masks.numpy()
        in_parts(features.relate, len(voxels), voxels.codes, voxels.cells, *taps, columns, inputs, context)
        return Scene(voxels, pyramid, torch.from_numpy(inputs), arrays, context)

    def point_inputs(self, rows: np.ndarray, voxel_of: np.ndarray) -> Tensor:
        """(len(rows), POINT_INPUTS) for these points, given the voxel of each."""
        out = empty((len(rows), POINT_INPUTS))
        grid = self.voxels.corner, self.voxels.cells, 1 / self.voxels.size
        features.describe_points(rows, voxel_of, self._points, *grid, self.inputs.numpy(), self._context, out)
        return torch.from_numpy(out)

    def centres(self, voxels: np.ndarray) -> np.ndarray:
        """float32: the mean point of each of these voxels, in voxels from the corner."""
        rows = torch.from_numpy(voxels)
        return voxel_centres(
            self.pyramid.cells.index_select(0, rows), self.inputs[:, :4].index_select(0, rows)
        ).numpy()


def voxel_centres(cells: Tensor, inputs: Tensor) -> Tensor:
    return cells + 0.5 + inputs[:, features.MEAN : features.MEAN + 3] / features.OFFSET_GAIN
