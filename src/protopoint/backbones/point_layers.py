"""What the papers' backbones share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from protopoint.ops.point_sets import PointSet, gather

_FEWEST_POINTS, _MANY_ROWS, _MOMENTUM = 5, 256, 0.1
_CPU_SLAB, _DEVICE_SLAB = 1 << 17, 1 << 27  # values for each pair of neighbours and channel


class Norm(nn.BatchNorm1d):
    """Batch normalisation of the last axis, which also copes with the few points of a coarse level."""

    running_mean: Tensor
    running_var: Tensor

    def forward(self, x: Tensor) -> Tensor:
        rows, own = x.flatten(0, -2), self.training and len(x) >= _FEWEST_POINTS
        mean, variance = self.running_mean, self.running_var
        if own and len(rows) < _MANY_ROWS:  # PyTorch would keep a larger variance than it trains with
            mean.lerp_(rows.detach().float().mean(0), _MOMENTUM)
            variance.lerp_(rows.detach().float().var(0, correction=0), _MOMENTUM)
            return functional.batch_norm(rows, None, None, self.weight, self.bias, True).view_as(x)
        if self.training and not own:  # they have no spread to speak of, so they move the running statistics
            variance.lerp_((rows.detach() - mean).square().mean(0), _MOMENTUM)
            mean.lerp_(rows.detach().float().mean(0), _MOMENTUM)
        return functional.batch_norm(rows, mean, variance, self.weight, self.bias, own, _MOMENTUM).view_as(x)


class Dense(nn.Sequential):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(nn.Linear(inputs, outputs, bias=False), Norm(outputs), nn.ReLU(inplace=True))


class Neighbourhood(NamedTuple):
    rows: Tensor  # (N, k)
    offsets: Tensor  # (N, k, 3) from each point to them

    @staticmethod
    def among(points: PointSet, queries: PointSet, count: int) -> "Neighbourhood":
        rows = points.nearest(queries, count)
        return Neighbourhood(rows, points.offsets(rows, queries))

    def closest(self, count: int) -> "Neighbourhood":
        return Neighbourhood(self.rows[:, :count].contiguous(), self.offsets[:, :count].contiguous())

    def in_slabs(self, job: Callable[[slice], Tensor], width: int, training: bool) -> Tensor:
        """Values for all pairs of neighbours outgrow the cache. Only training needs them at once."""
        if training:
            return job(slice(None))
        step = max((_CPU_SLAB if self.rows.is_cpu else _DEVICE_SLAB) // (width * self.rows.shape[1]), 64)
        return torch.cat([job(slice(first, first + step)) for first in range(0, len(self.rows), step)])


def interpolate(x: Tensor, coarse: PointSet, fine: PointSet) -> Tensor:
    """The mean of the three nearest coarse points, weighted by inverse distance."""
    near = Neighbourhood.among(coarse, fine, 3)
    weights = functional.normalize(1 / (near.offsets.norm(dim=2) + 1e-6), p=1, dim=1)
    return (gather(x, near.rows) * weights[..., None]).sum(1)


class Residual(nn.Module):
    """Both Point Transformers' block: a linear layer, attention and a linear layer, added to the input."""

    def __init__(self, width: int, attention: nn.Module, drop_path: float = 0.0) -> None:
        super().__init__()
        self.enter, self.attention, self.norm = Dense(width, width), attention, Norm(width)
        self.leave = nn.Sequential(nn.Linear(width, width, bias=False), Norm(width))
        self.drop_path = drop_path

    def forward(self, x: Tensor, near: Neighbourhood) -> Tensor:
        change = self.leave(self.norm(self.attention(self.enter(x), near)).relu_())
        if self.training and self.drop_path:
            change = change * functional.dropout(torch.ones_like(change[:, :1]), self.drop_path)
        return (x + change).relu_()


def check_lengths(levels: int, **settings: tuple[Sequence[object], int]) -> None:
    """Each setting comes with how many entries fewer than `levels` it has."""
    for name, (values, fewer) in settings.items():
        if len(values) != levels - fewer:
            raise ValueError(f"with {levels} widths, {name} needs {levels - fewer} entries")
