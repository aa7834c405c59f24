"""Points into voxels, and voxels into levels of doubling size, from one sort by Morton code."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from protopoint.ops.cpu import morton
from protopoint.ops.memory import empty
from protopoint.support.threads import in_parts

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

    def entries_in(self, chosen: np.ndarray) -> np.ndarray:
        """The places in `order` of the points of the chosen voxels."""
        return morton.runs_of_chosen(self.starts, chosen)


def frame(xyz: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """The corner, and the last cell from it along each axis."""
    low, high = morton.cell_bounds(xyz, 1 / size)
    if (high - low).max() >= _LARGEST_SPAN - ALIGNMENT:  # strays this far out are pulled in to the rim
        middle = np.median(xyz, axis=0) // size
        reach = _LARGEST_SPAN // 2 - ALIGNMENT
        low, high = (np.clip(bound, middle - reach, middle + reach).astype(np.int64) for bound in (low, high))
    corner = low // ALIGNMENT * ALIGNMENT
    return corner, high - corner


def voxelise(xyz: np.ndarray, size: float) -> Voxels:
    """xyz is (N, 3) float64, finite and not empty. The grid is anchored to absolute coordinates."""
    xyz = np.ascontiguousarray(xyz)
    corner, span = frame(xyz, size)
    index_bits = len(xyz).bit_length()
    packed = 3 * int(span.max()).bit_length() + index_bits < 64
    shift = index_bits if packed else 0
    keys = empty((len(xyz),), np.int64)
    in_parts(morton.encode_points, len(xyz), xyz, 1 / size, corner, span, shift, keys, grain=30_000)
    if packed:  # sorting values is several times faster than argsort
        keys.sort()
        order = np.bitwise_and(keys, (1 << shift) - 1, out=empty(keys.shape, np.int64))
    else:
        order = keys.argsort()
        keys = keys[order]
    codes, starts, voxel_of = morton.runs(keys, shift)
    return Voxels(size, corner, codes, morton.decode(codes), order, starts, voxel_of)


class Tables(NamedTuple):
    """A `Pyramid`'s taps as NumPy arrays: a (table, masks) pair for each level."""

    neighbours: list[tuple[np.ndarray, np.ndarray]]
    children: list[tuple[np.ndarray, np.ndarray]]
    parents: list[tuple[np.ndarray, np.ndarray]]


def link_levels(voxels: Voxels, levels: int) -> Tables:
    codes, children, parents = voxels.codes, list[tuple[np.ndarray, np.ndarray]](), []
    while len(children) < levels - 1 or len(codes) > 1:  # up to one voxel, whose only neighbour is itself
        coarser, starts, _ = morton.runs(codes, 3)
        below, above = _blank(len(coarser), 8), _blank(len(codes), 8)
        morton.link_family(codes, starts, *below, *above)
        children.append(below)
        parents.append(above)
        codes = coarser
    neighbours = [(np.array([[-1] * 13 + [0] + [-1] * 13], np.int32), np.array([1 << 13], np.int32))]
    for (child_table, child_masks), (parent_table, _) in zip(children[::-1], parents[::-1], strict=True):
        found = _blank(len(parent_table), 27)
        in_parts(morton.inherit_neighbours, len(child_table), neighbours[0][0], child_masks, child_table, *found)
        neighbours.insert(0, found)
    return Tables(neighbours[:levels], children[: levels - 1], parents[: levels - 1])


def _blank(rows: int, taps: int) -> tuple[np.ndarray, np.ndarray]:
    return empty((rows, taps), np.int32), empty((rows,), np.int32)
