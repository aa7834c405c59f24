"""From the voxels of one class to its objects."""

import numpy as np
import torch
from numpy import ndarray

from protopoint.instances.branch import ObjectSettings, Votes, object_prototypes
from protopoint.instances.components import peaks
from protopoint.instances.sizes import centres_of
from protopoint.ops.cpu.dense import NO_FLOOR, product
from protopoint.ops.cpu.simd import LANES
from protopoint.support.sorting import order_by_group
from protopoint.support.threads import inlined, kernel

_PROTOTYPE_VOXELS = 128  # of an object, that its prototypes are formed from
RIVALS = 4
SADDLE = 0.5


def nearest_objects(queries: ndarray, centres: ndarray, reach: float) -> ndarray:
    """(Q, RIVALS): the nearest centres, nearest first; -1 past `reach`."""
    from scipy.spatial import KDTree

    found = KDTree(centres).query(queries, RIVALS, distance_upper_bound=reach)[1]
    return np.where(found < len(centres), found, -1)


def seed_objects(votes: ndarray, cell: float) -> ndarray:
    """Each voxel's seed object, from 0: the peak that its vote for a centre climbs to."""
    return peaks(votes, cell, SADDLE)


def assign_objects(
    votes: Votes, seeds: ndarray, radius: float, fewest_voxels: float, settings: ObjectSettings
) -> ndarray:
    """Eq. 1: the seeds large enough to be objects form prototypes, and each voxel takes the best of those near it."""
    sizes = np.bincount(seeds)
    large = np.flatnonzero(sizes >= fewest_voxels)
    if len(large) == 0 or len(sizes) == 1:
        return seeds
    order = order_by_group(seeds)
    starts, embeddings = np.append(0, sizes.cumsum()), votes.embeddings.numpy().take(order, axis=0)  # seed by seed
    rows, owner = _sample(starts, large)
    prototypes = object_prototypes(torch.from_numpy(embeddings[rows]), torch.from_numpy(owner), len(large), settings)
    centres, objects = centres_of(votes.centres.numpy(), seeds), np.empty_like(seeds)
    candidates = nearest_objects(centres, centres[large], settings.reach * radius)
    objects[order] = _most_similar(embeddings, starts, large, prototypes.numpy(), candidates)
    return (np.cumsum(np.bincount(objects) > 0) - 1).take(objects)


def _sample(starts: ndarray, seeds: ndarray) -> tuple[ndarray, ndarray]:
    """Evenly spaced rows of each of these seeds, and each row's place among the seeds."""
    sizes = starts[seeds + 1] - starts[seeds]
    owner = np.arange(len(seeds)).repeat(sizes)
    steps = np.maximum(sizes // _PROTOTYPE_VOXELS, 1)
    taken = np.flatnonzero(np.arange(len(owner)) % steps[owner] == 0)
    skipped = starts[seeds + 1] - sizes.cumsum()  # the rows of other seeds before each
    return taken + skipped[owner[taken]], owner[taken]


@kernel
def _cosines(embeddings: ndarray, prototypes: ndarray, objects: ndarray) -> ndarray:
    """(N, T x objects and some padding): of each embedding with these objects' prototypes."""
    _, each, width = prototypes.shape
    columns = np.zeros((width, -(-len(objects) * each // LANES) * LANES), np.float32)
    for p in range(len(objects) * each):
        for k in range(width):
            columns[k, p] = prototypes[objects[p // each], p % each, k]
    cosines = np.zeros((len(embeddings), columns.shape[1]), np.float32)
    product(embeddings, columns, cosines, NO_FLOOR, cosines)
    return cosines


@inlined
def _greatest(values: ndarray, row: int, count: int) -> int:
    best, top = 0, values[row, 0]
    for column in range(1, count):
        best, top = column if values[row, column] > top else best, max(top, values[row, column])
    return best


@kernel
def _most_similar(
    embeddings: ndarray, starts: ndarray, large: ndarray, prototypes: ndarray, candidates: ndarray
) -> ndarray:
    """For each voxel, the seed of the best of its own seed's candidates; with none, its own."""
    chosen, each = np.empty(len(embeddings), np.int64), prototypes.shape[1]
    for seed in range(len(candidates)):
        first, stop, rivals = starts[seed], starts[seed + 1], 0
        for candidate in candidates[seed]:
            rivals += candidate >= 0
        cosines = _cosines(embeddings[first:stop], prototypes, candidates[seed, :rivals])
        for i in range(stop - first):
            chosen[first + i] = (
                large[candidates[seed, _greatest(cosines, i, rivals * each) // each]] if rivals else seed
            )
    return chosen
