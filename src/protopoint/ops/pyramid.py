"""Levels of voxels of doubling size, and the links within and between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from protopoint.ops.voxels import Tables, Voxels


@dataclass(frozen=True)
class Taps:
    """Which input rows each output row of a sparse convolution reads."""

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


@dataclass(frozen=True)
class Pyramid:
    """Level 0 is the finest. Several clouds may be packed in one pyramid, with no link between them."""

    neighbours: list[Taps]  # per level, 3 x 3 x 3 with z fastest
    children: list[Taps]  # [l]: level l + 1's rows, reading level l
    parents: list[Taps]  # [l]: level l's rows, reading level l + 1
    cells: Tensor  # (V, 3) int32 at level 0
    sizes: list[int]  # each packed cloud's voxels at level 0

    def around(self, level: int) -> Links:
        return Links(self.neighbours[level])

    def down(self, level: int) -> Links:
        return Links(self.children[level], self.parents[level])

    def up(self, level: int) -> Links:
        return Links(self.parents[level], self.children[level])

    def parent_of(self, level: int) -> Tensor:
        return self.parents[level].table.amax(1)

    @staticmethod
    def of(voxels: Voxels, tables: Tables) -> "Pyramid":
        kinds = [[Taps(*map(torch.from_numpy, pair)) for pair in kind] for kind in tables]
        return Pyramid(kinds[0], kinds[1], kinds[2], torch.from_numpy(voxels.cells), [len(voxels)])

    @staticmethod
    def join(parts: Sequence["Pyramid"]) -> "Pyramid":
        if len(parts) == 1:
            return parts[0]
        sizes = [[len(taps) for taps in level] for level in zip(*(part.neighbours for part in parts), strict=True)]
        steps = list(enumerate(pairwise(sizes)))
        return Pyramid(
            [Taps.join([part.neighbours[level] for part in parts], own) for level, own in enumerate(sizes)],
            [Taps.join([part.children[level] for part in parts], fine) for level, (fine, _) in steps],
            [Taps.join([part.parents[level] for part in parts], coarse) for level, (_, coarse) in steps],
            torch.cat([part.cells for part in parts]),
            sizes[0],
        )
