"""From voxels to points."""

from torch import Tensor, nn

from protopoint.backbones.layers import Linear, Mlp
from protopoint.ops.cpu.features import POINT_ONE


class PointRefiner(nn.Module):
    """Gives each point an embedding of its own, so that grass and the soil beneath it can share a voxel."""

    def __init__(self, point_inputs: int, width: int) -> None:
        super().__init__()
        self.detail = Linear(point_inputs, width, gain=0.3)
        self.mix = Mlp(width, width, width)

    def forward(self, voxel_features: Tensor, voxel_of: Tensor, point_inputs: Tensor) -> Tensor:
        x = self.detail(point_inputs, voxel_features.index_select(0, voxel_of))  # (N, width)
        return self.mix(x, x)

    def of_voxels(self, voxel_features: Tensor) -> Tensor:
        """The embedding of a point that differs in nothing from its voxel."""
        x = voxel_features + self.detail.weight[POINT_ONE]
        return self.mix(x, x)
