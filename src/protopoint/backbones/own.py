"""A user's own module as the backbone."""

from typing import Literal

import torch
from torch import Tensor, nn

from protopoint.backbones.base import Backbone, BaseBackboneSettings, Width
from protopoint.errors import ModelError
from protopoint.ops import Pyramid
from protopoint.ops.plain.cells import cloud_of
from protopoint.ops.scene import voxel_centres


class OwnSettings(BaseBackboneSettings):
    name: Literal["own"] = "own"
    width: Width

    @staticmethod
    @torch.no_grad()
    def of(module: nn.Module, inputs: int) -> "OwnSettings":
        """From its answer for a few voxels, which also gives lazy layers their sizes."""
        voxels = torch.zeros(64, inputs), torch.rand(64, 3) * 8, torch.zeros(64, dtype=torch.long)
        return OwnSettings(width=module.cpu().eval()(*voxels).shape[1])

    def build(self, inputs: int) -> Backbone:
        raise ModelError("this model has a backbone of your own; give that module in Python, as backbone=")

    def around(self, module: nn.Module) -> Backbone:
        return OwnBackbone(module, self.width)


class OwnBackbone(Backbone):
    """`module(features, positions, batch)` gives a row for each voxel. Positions are in voxels, and `batch`
    numbers each row's cloud."""

    def __init__(self, module: nn.Module, width: int) -> None:
        super().__init__()
        self.module, self.widths, self.levels = module, (width,), 1

    def forward(self, inputs: Tensor, pyramid: Pyramid) -> list[Tensor]:
        return [self.module(inputs, voxel_centres(pyramid.cells, inputs), cloud_of(pyramid.sizes, inputs.device))]
