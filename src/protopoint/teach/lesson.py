"""What the two kinds of lesson share."""

from dataclasses import dataclass

import torch
from torch import Tensor

from protopoint.backbones.probe import Probe
from protopoint.network.card import Blend
from protopoint.ops import shapes

_NOISY_ROWS = 8192


@dataclass(frozen=True)
class Lesson:
    probe: Probe
    blend: Blend | None
    marked: Tensor  # the marked points' features, as the memory keeps them


def noise_for(probe: Probe, on_features: float, on_shapes: float, on_colours: float) -> Tensor:
    """In standard deviations."""
    first = probe.width - shapes.WIDTH
    scales = torch.full((probe.width,), on_features)
    scales[first:], scales[first + shapes.FIRST_COLOUR :] = on_shapes, on_colours
    return torch.randn(_NOISY_ROWS, probe.width) * scales


def resampled(rows: Tensor, count: int) -> Tensor:
    return rows[torch.randint(len(rows), (count,))]
