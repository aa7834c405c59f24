"""Levels of voxels of doubling size, and the links within and between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from protopoint.ops.links import Links, Taps
from protopoint.ops.voxels import Tables, Voxels, link_levels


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
    def build(voxels: Voxels, levels: int) -> "Pyramid":
        return Pyramid.of(voxels, link_levels(voxels, levels))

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
