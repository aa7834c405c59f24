"""Points into voxels, and voxels into levels of doubling size, from one sort by Morton code."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from protopoint.ops.cpu import morton
from protopoint.ops.links import Links, Taps
from protopoint.ops.memory import empty
from protopoint.threads import in_parts

ALIGNMENT = 128  # voxels; the corner is a multiple of it, so coarse cells don't move with the cloud's extent
_LARGEST_SPAN = 1 << 21  # voxels along an axis in a 63-bit code


@dataclass(frozen=True)
class Voxels:
    size: float
    corner: np.ndarray  # (3,) int64: the absolute cell of local cell (0, 0, 0)
    codes: np.ndarray  # (V,) sorted Morton codes
    cells: np.ndarray  # (V, 3) int32, from the corner
    order: np.ndarray  # (N,) the points, voxel by voxel
    starts: np.ndarray  # (V + 1,) each voxel's run in `order`
    voxel_of: np.ndarray  # (N,) the voxel of each entry of `order`

    def __len__(self) -> int:
        return len(self.codes)


def voxelise(xyz: np.ndarray, size: float) -> Voxels:
    """xyz is (N, 3) float64, finite and not empty. The grid is anchored to absolute coordinates."""
    low, high = morton.cell_bounds(xyz, 1 / size)
    if (high - low).max() >= _LARGEST_SPAN - ALIGNMENT:  # strays this far out are pulled in to the rim
        middle = np.median(xyz, axis=0) // size
        reach = _LARGEST_SPAN // 2 - ALIGNMENT
        low, high = (np.clip(bound, middle - reach, middle + reach).astype(np.int64) for bound in (low, high))
    corner = low // ALIGNMENT * ALIGNMENT
    index_bits = len(xyz).bit_length()
    packed = 3 * int((high - corner).max()).bit_length() + index_bits < 64
    shift = index_bits if packed else 0
    keys = empty((len(xyz),), np.int64)
    in_parts(morton.encode_points, len(xyz), xyz, 1 / size, corner, high - corner, shift, keys, grain=30_000)
    if packed:  # sorting values is several times faster than argsort
        keys.sort()
        order = np.bitwise_and(keys, (1 << shift) - 1, out=empty(keys.shape, np.int64))
    else:
        order = keys.argsort()
        keys = keys[order]
    codes, starts, voxel_of = morton.runs(keys, shift)
    return Voxels(size, corner, codes, morton.decode(codes), order, starts, voxel_of)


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

    def to(self, device: torch.device) -> "Pyramid":
        moved = (
            [taps.to(device) for taps in kind] for kind in (self.neighbours, self.children, self.parents)
        )
        neighbours, children, parents = moved
        return Pyramid(neighbours, children, parents, self.cells.to(device), self.sizes)

    @staticmethod
    def build(voxels: Voxels, levels: int) -> "Pyramid":
        codes, children, parents = voxels.codes, [], []
        # One level more than asked makes the search at the top cheap.
        for _ in range(levels):
            coarser, starts, _ = morton.runs(codes, 3)
            below, above = _blank(len(coarser), 8), _blank(len(codes), 8)
            morton.link_family(codes, starts, *below, *above)
            children.append(below)
            parents.append(above)
            codes = coarser
        neighbours = [morton.search_neighbours(codes)]
        for (child_table, _), (parent_table, _) in zip(children[::-1], parents[::-1], strict=True):
            found = _blank(len(parent_table), 27)
            in_parts(morton.inherit_neighbours, len(child_table), *neighbours[0], child_table, *found)
            neighbours.insert(0, found)
        kinds = [
            [Taps(*map(torch.from_numpy, pair)) for pair in kind[:-1]]
            for kind in (neighbours, children, parents)
        ]
        return Pyramid(kinds[0], kinds[1], kinds[2], torch.from_numpy(voxels.cells), [len(voxels)])

    @staticmethod
    def join(parts: Sequence["Pyramid"]) -> "Pyramid":
        if len(parts) == 1:
            return parts[0]
        sizes = [
            [len(taps) for taps in level] for level in zip(*(part.neighbours for part in parts), strict=True)
        ]
        steps = list(enumerate(pairwise(sizes)))
        return Pyramid(
            [Taps.join([part.neighbours[level] for part in parts], own) for level, own in enumerate(sizes)],
            [Taps.join([part.children[level] for part in parts], fine) for level, (fine, _) in steps],
            [Taps.join([part.parents[level] for part in parts], coarse) for level, (_, coarse) in steps],
            torch.cat([part.cells for part in parts]),
            sizes[0],
        )


def _blank(rows: int, taps: int) -> tuple[np.ndarray, np.ndarray]:
    return empty((rows, taps), np.int32), empty((rows,), np.int32)
