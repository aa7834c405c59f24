"""What a model remembers of its classes, so that a lesson can leave them alone."""

from dataclasses import dataclass

import torch
from torch import Tensor

_MOST_COMPARED = 4000  # points of a scan


@dataclass(frozen=True)
class Memory:
    """What the old classes look like: `Network.features` of some training points, at a byte a value. No position."""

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

    def completed(self, others: Tensor) -> "Memory":
        """If it holds no shapes, as in format 2, each point borrows those of the most similar of `others`."""
        rows, width = self.rows, len(self.low)
        if width == others.shape[1]:
            return self
        others = others if len(others) else others.new_zeros(1, others.shape[1])
        others, spread = others[:: len(others) // _MOST_COMPARED + 1], rows.std(0, correction=0) + 1e-3
        nearest = torch.cdist(rows / spread, others[:, :width] / spread).argmin(1)
        return Memory.of(torch.cat([rows, others[nearest, width:]], dim=1), self.labels)
