"""Features of a few thousand training points, so that `teach` knows what the old classes look like."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Memory:
    """A row is a point's `Network.features`, at a byte a value. It holds no position."""

    levels: Tensor  # (M, F) uint8
    low: Tensor  # (F,)
    step: Tensor  # (F,)
    labels: Tensor  # (M,) int16

    @staticmethod
    def of(rows: Tensor, labels: Tensor) -> "Memory":
        low = rows.amin(0)
        step = ((rows.amax(0) - low) / 255).clamp_min(1e-12)
        return Memory(((rows - low) / step).round().to(torch.uint8), low, step, labels.short())

    @property
    def rows(self) -> Tensor:
        return self.low + self.step * self.levels
