"""Connected components on a grid, in linear time."""

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.simd import lowest_bit
from protopoint.ops.voxels import link_levels, voxelise
from protopoint.support.threads import inlined, kernel


def numbered(roots: ndarray) -> ndarray:
    """Each node's group, from 0, in the order of the roots."""
    return (np.cumsum(roots == np.arange(len(roots))) - 1).take(roots)


def components(xyz: ndarray, cell: float) -> ndarray:
    """Each point's component, from 0. Points join when their cells touch, by a face, edge or corner."""
    voxels = voxelise(np.ascontiguousarray(xyz, np.float64), cell)
    roots = _join_touching(*link_levels(voxels, 1).neighbours[0])
    groups = np.empty(len(voxels.order), np.int64)
    groups[voxels.order] = numbered(roots)[voxels.voxel_of]
    return groups


@inlined
def root_of(parent: ndarray, i: int) -> int:
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i


@inlined
def join(parent: ndarray, one: int, other: int) -> None:
    """The lower root stays, which keeps the trees flat where nodes come in order."""
    a, b = root_of(parent, np.int64(one)), root_of(parent, np.int64(other))
    parent[max(a, b)] = min(a, b)


@inlined
def roots_of(parent: ndarray) -> ndarray:
    """Of every node, in place."""
    for i in range(len(parent)):
        parent[i] = root_of(parent, i)
    return parent


@kernel
def _join_touching(table: ndarray, masks: ndarray) -> ndarray:
    parent = np.arange(len(table))
    for i in range(len(table)):
        a, taps = root_of(parent, i), masks[i] & (1 << 13) - 1  # the other half are the same links from the other side
        while taps:
            b, taps = root_of(parent, np.int64(table[i, lowest_bit(taps)])), taps & taps - 1
            parent[max(a, b)] = a = min(a, b)
    for i in range(len(table)):
        parent[i] = parent[parent[i]]
    return parent


@kernel
def parts_of(
    cell_of: ndarray, kinds: ndarray, values: ndarray, grouped: ndarray
) -> tuple[ndarray, ndarray, ndarray, ndarray, ndarray]:
    """A part is the points of one of the `grouped` kinds in one cell. Points come cell by cell.

    Gives each point's part, or -1; then each part's cell, kind, points and summed values.
    """
    part_of, count = np.empty(len(kinds), np.int32), 0
    latest, latest_cell = np.full(len(grouped), -1, np.int64), np.full(len(grouped), -1, np.int64)  # by kind
    for i in range(len(kinds)):
        kind = kinds[i]
        is_new = grouped[kind] & (latest_cell[kind] != cell_of[i])
        part_of[i] = latest[kind] = max(latest[kind], (count + 1) * is_new - 1)  # with no branch to mispredict
        latest_cell[kind] = cell_of[i]
        count += is_new

    table, sums = np.zeros((3, count), np.int32), np.zeros(count, np.float32)
    for i, part in enumerate(part_of):
        if part >= 0:
            table[0, part], table[1, part] = cell_of[i], kinds[i]
            table[2, part] += 1
            sums[part] += values[i]
    return part_of, table[0], table[1], table[2], sums


@kernel
def looked_up(table: ndarray, rows: ndarray) -> ndarray:
    """`table.take(rows)`, without the copy of the rows in 64 bits that NumPy makes first. -1 is the last."""
    found = np.empty(len(rows), table.dtype)
    for i in range(len(rows)):
        found[i] = table[rows[i]]
    return found
