"""From the voxels of one class to its objects."""

import numpy as np
import torch
from numpy import ndarray

from protopoint.instances.branch import ObjectSettings, Votes, object_prototypes, object_similarities
from protopoint.instances.components import peaks
from protopoint.instances.sizes import centres_of

_PROTOTYPE_VOXELS = 128  # of an object, that its prototypes are formed from
RIVALS = 4
SADDLE = 0.5
REACH = 2.5  # radii within which an object can claim a seed's voxels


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
    centres = centres_of(votes.centres.numpy(), seeds)
    number = np.full(len(sizes), -1)
    number[large] = np.arange(len(large))
    members = np.flatnonzero(number[seeds] >= 0)
    members = members[np.argsort(seeds[members], kind="stable")]
    step = np.maximum(sizes // _PROTOTYPE_VOXELS, 1)[seeds[members]]
    members = members[np.arange(len(members)) % step == 0]
    objects = torch.from_numpy(number[seeds[members]])
    prototypes = object_prototypes(votes.embeddings[members], objects, len(large), settings)

    candidates = nearest_objects(centres, centres[large], REACH * radius)[seeds]
    best = candidates[:, 0].copy()
    contested = np.flatnonzero(candidates[:, 1] >= 0)
    for rows in np.array_split(contested, len(contested) // 1024 + 1):
        similarities = object_similarities(votes.embeddings[rows], prototypes, torch.from_numpy(candidates[rows]))
        best[rows] = candidates[rows, similarities.numpy().argmax(1)]
    return np.unique(np.where(best >= 0, large[best], seeds), return_inverse=True)[1]
