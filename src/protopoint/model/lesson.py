"""What `teach` adds to a network: one more dimension of the embedding, which is 0 except on the taught class.

Older prototypes are 0 along it, so their order of similarity to any point stays exactly as it was.
"""

import torch
from torch import Tensor

from protopoint.backbones.probe import LEVELS, Probe

LESSON_DIMENSIONS = 16
FULL_STRENGTH = 4.0  # against the unit length of the rest of the embedding


def new_lesson(widths: tuple[int, ...]) -> Probe:
    return Probe(widths[:LEVELS], point_width=widths[0])


def lesson_strength(odds: Tensor) -> Tensor:
    """(N, lessons). A lesson's prototypes start to win at about even odds; a later lesson overrules an earlier."""
    shares: list[Tensor] = []
    free = torch.ones_like(odds[:, 0])
    for lesson in reversed(range(odds.shape[1])):
        shares.insert(0, free * ((odds[:, lesson] + 1) / 6).clamp(0, 1))
        free = free * (1 - 4 * shares[0]).clamp_min(0)
    return FULL_STRENGTH * torch.stack(shares, dim=1)
