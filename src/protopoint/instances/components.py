"""Grouping on a grid: connected components, and peaks of density. Both take linear time."""

import numpy as np
from numpy import ndarray

from protopoint.ops.voxels import Voxels, link_levels, voxelise
from protopoint.threads import inlined, kernel

_LEVELS = 4  # only the finest is used, but neighbours are searched for on the coarsest


def _grid(xyz: ndarray, cell: float) -> tuple[Voxels, ndarray]:
    voxels = voxelise(np.ascontiguousarray(xyz, np.float64), cell)
    return voxels, link_levels(voxels, _LEVELS).neighbours[0][0]


def _per_point(voxels: Voxels, roots: ndarray) -> ndarray:
    numbers = np.cumsum(roots == np.arange(len(roots))) - 1
    groups = np.empty(len(voxels.order), np.int64)
    groups[voxels.order] = numbers[roots][voxels.voxel_of]
    return groups


def components(xyz: ndarray, cell: float) -> ndarray:
    """Each point's component, from 0. Points join when their cells touch, by a face, edge or corner."""
    voxels, table = _grid(xyz, cell)
    return _per_point(voxels, _join_touching(table))


def peaks(xyz: ndarray, cell: float, saddle: float) -> ndarray:
    """Each point's peak of density, from 0. A peak joins a higher one unless the density between them
    dips below `saddle` times its own."""
    voxels, table = _grid(xyz, cell)
    density = _smoothed(np.diff(voxels.starts), table)
    return _per_point(voxels, _climb(table, density, np.argsort(-density, kind="stable"), saddle))


@inlined
def _root(parent: ndarray, i: int) -> int:
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i


@kernel
def _join_touching(table: ndarray) -> ndarray:
    parent = np.arange(len(table))
    for i in range(len(table)):
        for tap in range(13):  # the other half of the taps are the same links from the other side
            if table[i, tap] >= 0:
                a, b = _root(parent, i), _root(parent, np.int64(table[i, tap]))
                parent[max(a, b)] = min(a, b)
    for i in range(len(table)):
        parent[i] = parent[parent[i]]
    return parent


_SMOOTHING = np.einsum("i,j,k", *[np.array([0.5, 1, 0.5])] * 3).ravel()


@kernel
def _smoothed(counts: ndarray, table: ndarray) -> ndarray:
    density = np.zeros(len(table))
    for i in range(len(table)):
        for tap in range(27):
            if table[i, tap] >= 0:
                density[i] += _SMOOTHING[tap] * counts[table[i, tap]]
    return density


@kernel
def _climb(table: ndarray, density: ndarray, densest_first: ndarray, saddle: float) -> ndarray:
    parent = np.full(len(table), -1, np.int64)
    for i in densest_first:
        uphill = i
        for other in table[i]:
            if other >= 0 and parent[other] >= 0 and (uphill == i or density[other] > density[uphill]):
                uphill = other
        parent[i] = uphill
        for other in table[i]:
            if other >= 0 and parent[other] >= 0:
                a, b = _root(parent, i), _root(parent, np.int64(other))
                lower, higher = (a, b) if density[a] < density[b] else (b, a)
                if density[i] >= saddle * density[lower]:
                    parent[lower] = higher
    for i in range(len(table)):
        parent[i] = _root(parent, i)
    return parent
