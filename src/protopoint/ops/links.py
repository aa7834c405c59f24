"""Which input rows each output row of a sparse convolution reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Taps:
    table: Tensor  # (rows, taps) int32: the row under each tap, or -1
    masks: Tensor  # (rows,) int32: bit t is set where tap t has a row

    def __len__(self) -> int:
        return len(self.masks)

    @staticmethod
    def of(table: Tensor) -> "Taps":
        bits = 1 << torch.arange(table.shape[1], dtype=torch.int32, device=table.device)
        return Taps(table.int().contiguous(), ((table >= 0) * bits).sum(1, dtype=torch.int32))

    @staticmethod
    def join(parts: Sequence["Taps"], source_sizes: Sequence[int]) -> "Taps":
        tables, offset = [], 0
        for part, size in zip(parts, source_sizes, strict=True):
            tables.append((part.table + offset) | (part.table >> 31))  # -1 stays -1
            offset += size
        return Taps(torch.cat(tables), torch.cat([part.masks for part in parts]))


@dataclass(frozen=True)
class Links:
    """`backward` holds the same links from the input's side. None means a symmetric neighbourhood,
    whose reverse is itself with the taps in reverse order."""

    forward: Taps
    backward: Taps | None = None

    def transposed(self, weight: Tensor) -> tuple[Taps, Tensor]:
        """The links from the input's side, and a weight (taps first) in the order of their taps."""
        return (self.forward, weight.flip(0)) if self.backward is None else (self.backward, weight)
