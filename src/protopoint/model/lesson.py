"""What `teach` adds to a network: one more dimension of the embedding, which is 0 except on the taught class.

Older prototypes are 0 along it, so their order of similarity to any point stays exactly as it was.
"""

import torch
from torch import Tensor, nn

from protopoint.backbones.layers import Linear
from protopoint.ops import Pyramid

LEVELS = 4
LESSON_DIMENSIONS = 16
FULL_STRENGTH = 4.0  # against the unit length of the rest of the embedding
_WIDTH = 32


class Lesson(nn.Module):
    """Reads several of the decoder's levels, since the last has forgotten what no class needed."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.from_levels = nn.ModuleList(Linear(width, _WIDTH) for width in widths[:LEVELS])
        self.from_point = Linear(widths[0], _WIDTH)
        self.bias = nn.Parameter(torch.zeros(1, _WIDTH))
        self.out = nn.Linear(_WIDTH, 1)

    def context(self, levels: list[Tensor], pyramid: Pyramid) -> Tensor:
        """(V, _WIDTH): each level is projected at its own resolution, and handed down."""
        x = self.bias
        for level, project in reversed(list(enumerate(self.from_levels))):
            x = project(levels[level], x)
            if level:
                x = x.index_select(0, pyramid.parent_of(level - 1))
        return x

    def forward(self, context: Tensor, unit_embeddings: Tensor) -> Tensor:
        """(N,) log odds that each point is of the taught class."""
        return (self.from_point(unit_embeddings, context).relu() * self.out.weight).sum(1) + self.out.bias


def lesson_strength(odds: Tensor) -> Tensor:
    """(N, lessons). A lesson's prototypes start to win at about even odds; a later lesson overrules an earlier."""
    shares, free = [], torch.ones_like(odds[:, 0])
    for lesson in reversed(range(odds.shape[1])):
        shares.insert(0, free * ((odds[:, lesson] + 1) / 6).clamp(0, 1))
        free = free * (1 - 4 * shares[0]).clamp_min(0)
    return FULL_STRENGTH * torch.stack(shares, dim=1)


def ancestry(levels: list[Tensor], pyramid: Pyramid, voxels: Tensor) -> Tensor:
    """(N, sum of widths): the features of these voxels and of their ancestors, as a lesson sees them."""
    parts = [levels[0].index_select(0, voxels)]
    for level, features in enumerate(levels[1:LEVELS]):
        voxels = pyramid.parents[level].table.index_select(0, voxels).amax(1)
        parts.append(features.index_select(0, voxels))
    return torch.cat(parts, dim=1)
