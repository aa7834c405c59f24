"""The operations on points in plain PyTorch: their definition, and the form that runs on any device."""

import torch
from torch import Tensor

_BLOCK = 1024  # queries at a time


def _squared_distances(queries: Tensor, points: Tensor) -> Tensor:
    """`cdist` expands the square, which loses close neighbours far from the origin."""
    x, y, z = (queries[:, axis, None] - points[:, axis] for axis in range(3))
    return x.square_().addcmul_(y, y).addcmul_(z, z)


def nearest(points: Tensor, queries: Tensor, count: int) -> Tensor:
    """Exact. Successive queries mostly lie together, so a block needs only the points near its box."""
    found = []
    for block in queries.split(_BLOCK):
        gap = (points - points.clamp(block.amin(0), block.amax(0))).square().sum(1)
        some = gap.topk(min(len(points), 4 * _BLOCK + count), largest=False).indices
        enough = _squared_distances(block, points[some]).topk(count, largest=False).values.max()
        near = (gap <= 1.001 * enough).nonzero()[:, 0]
        found.append(near[_squared_distances(block, points[near]).topk(count, largest=False).indices])
    return torch.cat(found)


def farthest(points: Tensor, count: int) -> Tensor:
    """From the first point, each pick is the one farthest from all picks so far."""
    picks = points.new_zeros(count, dtype=torch.long)
    gaps = torch.full_like(points[:, 0], torch.inf)
    for pick in range(1, count):
        gaps = gaps.minimum(_squared_distances(points[picks[pick - 1 : pick]], points)[0])
        picks[pick] = gaps.argmax()
    return picks


def group_max(x: Tensor, group: Tensor, groups: int) -> Tensor:
    lowest = x.new_full((groups, x.shape[1]), -torch.inf)
    return lowest.scatter_reduce(0, group[:, None].expand_as(x), x, "amax")
