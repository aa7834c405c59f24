"""Features of a few thousand training points, so that `teach` knows what the old classes look like."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

POINTS = 4096


@dataclass(frozen=True)
class Memory:
    """A row is a point's `ancestry` and its unit embedding, at a byte a value. It holds no position."""

    levels: Tensor  # (M, F) uint8
    low: Tensor  # (F,)
    step: Tensor  # (F,)
    labels: Tensor  # (M,) int16

    @staticmethod
    def of(rows: Tensor, labels: Tensor) -> "Memory":
        low = rows.amin(0)
        step = ((rows.amax(0) - low) / 255).clamp_min(1e-12)
        return Memory(((rows - low) / step).round().to(torch.uint8), low, step, labels.short())

    @staticmethod
    def sample(features: Tensor, embeddings: Tensor, labels: Tensor) -> "Memory":
        chosen = torch.randperm(len(labels))[:POINTS]
        return Memory.of(
            torch.cat([features[chosen], functional.normalize(embeddings[chosen], dim=1)], dim=1), labels[chosen]
        )

    @property
    def rows(self) -> Tensor:
        return self.low + self.step * self.levels
