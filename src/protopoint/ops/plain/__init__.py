"""The primitives in plain PyTorch: their definition, and the form that runs on any device."""

from typing import cast

import torch
from torch import Tensor
from torch.nn import functional

from protopoint.ops.pyramid import Links

NORM_EPSILON = 1e-3
_TAPS_AT_ONCE = 9  # fewer make many small operations, and more take much memory
_BLOCK = 1024  # queries at a time


def onto(start: Tensor | None, x: Tensor) -> Tensor:
    return x if start is None else start + x


def convolve(x: Tensor, links: Links, weight: Tensor, start: Tensor | None) -> Tensor:
    padded = functional.pad(x, (0, 0, 1, 0))
    rows = links.forward.table + 1
    for taps, part in zip(rows.split(_TAPS_AT_ONCE, dim=1), weight.split(_TAPS_AT_ONCE), strict=True):
        start = onto(start, (functional.embedding(taps, padded, padding_idx=0) * part).sum(1))
    return cast(Tensor, start)


def convolve_fully(x: Tensor, links: Links, weight: Tensor) -> Tensor:
    padded = functional.pad(x, (0, 0, 1, 0))
    rows = links.forward.table + 1
    out = x.new_zeros(1, weight.shape[2], dtype=torch.float32)  # sums stay float32 under mixed precision
    for tap, matrix in enumerate(weight):
        out = out + padded.index_select(0, rows[:, tap]) @ matrix
    return out


def diffuse(x: Tensor, links: Links, weights: Tensor, steps: int) -> Tensor:
    rows = links.forward.table + 1
    for _ in range(steps):
        x = (functional.embedding(rows, functional.pad(x, (1, 0))[:, None])[:, :, 0] * weights).sum(1)
    return x


def linear(x: Tensor, weight: Tensor, start: Tensor | None) -> Tensor:
    return onto(start, x @ weight)


def mlp(x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, start: Tensor | None) -> Tensor:
    normal = x * torch.rsqrt(x.square().mean(1, keepdim=True) + NORM_EPSILON)
    return onto(start, torch.relu(b1 + normal @ w1) @ w2)


def best_matches(x: Tensor, prototypes: Tensor, offsets: Tensor, group: Tensor, groups: int, unit: bool) -> Tensor:
    best = group_max(prototypes @ x.T + offsets[:, None], group, groups)
    return best / x.norm(dim=1).clamp_min(1e-12) if unit else best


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


def group_max(x: Tensor, group: Tensor, groups: int) -> Tensor:
    lowest = x.new_full((groups, x.shape[1]), -torch.inf)
    return lowest.scatter_reduce(0, group[:, None].expand_as(x), x, "amax")
