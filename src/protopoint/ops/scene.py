"""Points made ready for a network: voxels, their pyramid, and the inputs of voxels and points."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from protopoint.ops.cpu import features
from protopoint.ops.layout import FEWEST_LEVELS, Layout
from protopoint.ops.plain_features import Features
from protopoint.ops.plain_layout import DeviceVoxels
from protopoint.ops.pyramid import Pyramid
from protopoint.ops.voxels import Voxels
from protopoint.points import Points

VOXEL_INPUTS, POINT_INPUTS = features.VOXEL_WIDTH, features.POINT_WIDTH
LARGEST_SPAN = 4096  # voxels across a scene, which bounds the grids of columns


@dataclass(frozen=True)
class Scene:
    voxels: Voxels
    pyramid: Pyramid
    inputs: Tensor  # (V, VOXEL_INPUTS)
    _describe: Callable[[np.ndarray, np.ndarray], np.ndarray | Tensor]

    @staticmethod
    def build(points: Points, voxel_size: float, levels: int, device: torch.device | None = None) -> "Scene":
        """`points` are finite, not empty, and at most LARGEST_SPAN voxels across in x and y."""
        if device is not None and device.type not in ("cpu", "mps"):  # positions need float64, which MPS lacks
            return Scene.build_on(device, points, voxel_size, levels)
        layout = Layout.build(points, voxel_size, levels)
        pyramid = Pyramid.of(layout.voxels, layout.tables)
        return Scene(layout.voxels, pyramid, torch.from_numpy(layout.inputs), layout.point_inputs)

    @staticmethod
    def build_on(device: torch.device, points: Points, voxel_size: float, levels: int) -> "Scene":
        voxels = DeviceVoxels.of(points.xyz, voxel_size, device)
        pyramid = voxels.pyramid(max(levels, FEWEST_LEVELS))
        described = Features(points, voxels, pyramid)
        return Scene(voxels.on_host(), pyramid, described.inputs, described.of_points)

    def point_inputs(self, rows: np.ndarray, voxel_of: np.ndarray) -> Tensor:
        """(len(rows), POINT_INPUTS) for these points, given the voxel of each."""
        return torch.as_tensor(self._describe(rows, voxel_of))

    def centres(self, voxels: np.ndarray) -> np.ndarray:
        """float32: the mean point of each of these voxels, in voxels from the corner."""
        rows = torch.from_numpy(voxels).to(self.inputs.device)
        cells, inputs = self.pyramid.cells.index_select(0, rows), self.inputs[:, :4].index_select(0, rows)
        return voxel_centres(cells, inputs).cpu().numpy()


def voxel_centres(cells: Tensor, inputs: Tensor) -> Tensor:
    return cells + 0.5 + inputs[:, features.MEAN : features.MEAN + 3] / features.OFFSET_GAIN
