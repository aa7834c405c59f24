"""Modules over the primitives in `ops`."""

import torch
from torch import Tensor, nn

from protopoint import ops
from protopoint.ops.cpu.features import POINT_ONE


def matrix(rows: int, columns: int, gain: float = 1.0) -> nn.Parameter:
    return nn.Parameter(torch.randn(rows, columns) * gain / rows**0.5)


class Linear(nn.Module):
    def __init__(self, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = matrix(inputs, outputs, gain)

    def forward(self, x: Tensor, start: Tensor | None = None) -> Tensor:
        return ops.linear(x, self.weight, start)


class Mlp(nn.Module):
    """RMS normalisation and two linear layers. No statistic is shared between rows, so training and
    inference run the same kernel and a point's answer can't depend on the rest of its batch."""

    def __init__(self, inputs: int, hidden: int, outputs: int, gain: float = 0.5) -> None:
        super().__init__()
        self.widen = matrix(inputs, hidden)
        self.bias = nn.Parameter(torch.zeros(1, hidden))
        self.narrow = matrix(hidden, outputs, gain)

    def forward(self, x: Tensor, start: Tensor | None = None) -> Tensor:
        return ops.mlp(x, self.widen, self.bias, self.narrow, start)


class Depthwise(nn.Module):
    """A weight per tap and channel: 27 taps on a level, or 8 between two levels."""

    def __init__(self, taps: int, channels: int, mean: float, spread: float) -> None:
        super().__init__()
        self.taps = nn.Parameter(mean + spread * torch.randn(taps, channels))

    def forward(self, x: Tensor, links: ops.Links, start: Tensor | None = None) -> Tensor:
        return ops.convolve(x, links, self.taps, start)


class PointRefiner(nn.Module):
    """Gives each point an embedding of its own, so that grass and the soil beneath it can share a voxel."""

    def __init__(self, point_inputs: int, width: int) -> None:
        super().__init__()
        self.detail = Linear(point_inputs, width, gain=0.3)
        self.mix = Mlp(width, width, width)

    @property
    def weights(self) -> tuple[Tensor, ...]:
        return self.detail.weight, self.mix.widen, self.mix.bias, self.mix.narrow

    def forward(self, voxel_features: Tensor, voxel_of: Tensor, point_inputs: Tensor) -> Tensor:
        return ops.refine(voxel_features, voxel_of, point_inputs, self.weights)

    def of_voxels(self, voxel_features: Tensor) -> Tensor:
        """The embedding of a point that differs in nothing from its voxel."""
        x = voxel_features + self.detail.weight[POINT_ONE]
        return self.mix(x, x)
