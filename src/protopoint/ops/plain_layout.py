"""Voxels and their pyramid in plain PyTorch, so that a GPU makes its own. The results equal `voxels`'s."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from protopoint.ops.cells import adjacent
from protopoint.ops.cpu import morton
from protopoint.ops.links import Taps
from protopoint.ops.pyramid import Pyramid
from protopoint.ops.voxels import Voxels, frame


@dataclass(frozen=True)
class DeviceVoxels:
    """`Voxels`, with each point's place in them."""

    size: float
    corner: np.ndarray
    codes: Tensor
    cells: Tensor
    order: Tensor
    voxel_of: Tensor  # (N,) of each point, in the points' own order
    offsets: Tensor  # (N, 3) float64, from the middle of each point's voxel

    @staticmethod
    def of(xyz: np.ndarray, size: float, device: torch.device) -> "DeviceVoxels":
        corner, span = frame(xyz, size)
        low, reach = (torch.tensor(part, dtype=torch.float64, device=device) for part in (corner, span))
        scaled = torch.tensor(xyz, device=device) * (1 / size) + morton.GRID_SHIFT - low
        cells = scaled.floor().clamp_min(0).minimum(reach).long()
        x, y, z = morton.dilate.py_func(cells).T  # type: ignore[attr-defined]
        keys, order = (x << 2 | y << 1 | z).sort(stable=True)
        codes, runs = keys.unique_consecutive(return_inverse=True)
        voxel_of = torch.empty_like(runs).index_copy_(0, order, runs)
        own_cells = cells.new_empty(len(codes), 3).index_copy_(0, voxel_of, cells).int()
        return DeviceVoxels(size, corner, codes, own_cells, order, voxel_of, (scaled - cells).clamp(0, 1) - 0.5)

    def on_host(self) -> Voxels:
        starts = functional.pad(self.voxel_of.bincount().cumsum(0), (1, 0))
        parts = self.codes, self.cells, self.order, starts.int(), self.voxel_of[self.order].int()
        return Voxels(self.size, self.corner, *(part.cpu().numpy() for part in parts))

    def pyramid(self, levels: int) -> Pyramid:
        codes, cells = self.codes, functional.pad(self.cells.long(), (1, 0))
        neighbours, children, parents = [adjacent(cells)], [], []
        for _ in range(levels - 1):
            child, octant = torch.arange(len(codes), device=codes.device), codes & 7
            codes, parent = (codes >> 3).unique_consecutive(return_inverse=True)
            cells = cells.new_empty(len(codes), 4).index_copy_(0, parent, cells >> 1)
            below, above = codes.new_full((len(codes), 8), -1), codes.new_full((len(child), 8), -1)
            below[parent, octant], above[child, octant] = child, parent
            neighbours.append(adjacent(cells))
            children.append(Taps.of(below))
            parents.append(Taps.of(above))
        return Pyramid(neighbours, children, parents, self.cells, [len(self.cells)])
