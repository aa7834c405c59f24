"""Puts a score on one scale at every point density. Sparse scans look less familiar all over, and would
otherwise either turn unknown or push the threshold out of a dense scan's reach."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from protopoint import ops

_LEVEL = 2
_KNOTS = 13
_KNOTS_PER_DOUBLING = 2  # from 1 to 64 voxels in a cell of that level
_USUAL, _UNUSUAL = 0.5, 0.97  # quantiles of the training points' scores


def _with_ones(values: Tensor) -> Tensor:
    return functional.pad(torch.stack([values, torch.ones_like(values)], dim=1), (0, 14))  # a width that kernels take


def neighbourhood_mean(values: Tensor, links: ops.Links, steps: int) -> Tensor:
    sums = _with_ones(values)
    for _ in range(steps):
        sums = ops.convolve(sums, links, sums.new_ones(27, 16))
    return sums[:, 0] / sums[:, 1]


def local_density(pyramid: ops.Pyramid) -> Tensor:
    """For each cell of level 2, its place among the knots: from the voxels that cells around it hold."""
    children = _with_ones((pyramid.children[0].table >= 0).sum(1).float())
    voxels = ops.convolve(children, pyramid.down(1), children.new_ones(8, 16))[:, 0]
    return neighbourhood_mean(voxels, pyramid.around(_LEVEL), steps=3).log2() * _KNOTS_PER_DOUBLING


class DensityScale(nn.Module):
    """After it, 0 is a usual training point at that density, and 1 is less familiar than 97% of them."""

    knots: Tensor  # (K, 2): the usual score, and the step from there to an unusual one

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("knots", torch.tensor([0.0, 1.0]).repeat(_KNOTS, 1))

    def forward(self, score: Tensor, density: Tensor) -> Tensor:
        below = density.long().clamp(0, _KNOTS - 2)
        ends = self.knots.index_select(0, below), self.knots.index_select(0, below + 1)
        scale = torch.lerp(*ends, (density - below)[:, None])
        return (score - scale[:, 0]) / scale[:, 1]

    def fit(self, scores: Tensor, density: Tensor) -> None:
        """Each knot takes the tenth of the points whose density is nearest its own."""
        for knot in range(_KNOTS):
            gaps = (density - knot).abs()
            nearest = scores[gaps <= gaps.quantile(0.1).clamp_min(0.75)]
            usual, unusual = nearest.quantile(scores.new_tensor([_USUAL, _UNUSUAL]))
            self.knots[knot] = torch.stack([usual, (unusual - usual).clamp_min(0.05)])
