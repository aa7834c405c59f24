"""From votes to objects, whatever their classes: seeds first, and then Eq. 1. It takes linear time."""

import numpy as np
from numpy import ndarray

from protopoint.instances import votes
from protopoint.instances.prototypes import object_prototypes
from protopoint.instances.votes import WIDTH, ObjectSettings
from protopoint.support.sorting import order_by_group
from protopoint.support.threads import inlined, kernel

# Distances, of which 1 is the border that training puts around an object
SEED_REACH = 0.5  # a vote farther from every seed starts a new one
JOINING_REACH = 2.0  # a seed this near to a larger one is a part of it
CLAIM_REACH = 4.0  # Eq. 1 compares a vote with the prototypes this near
_SAMPLES = 32  # voxels of an object, that its prototypes are formed from
_CELL, _FARTHEST = 8.0, 96.0  # voxels: of the grid in which prototypes are looked up, and of any one's reach


def group_votes(keys: ndarray, sureness: ndarray, settings: ObjectSettings) -> ndarray:
    """Each vote's object, from 0. `keys` (M, 9) are float32, with their centres in the tile."""
    seeds = _gathered(keys, np.ones(len(keys)), sureness, SEED_REACH)
    sizes = np.bincount(seeds)
    seeds = _gathered(means_by_group(keys, seeds), sizes, sizes, JOINING_REACH).take(seeds)
    return _assigned(keys, seeds, settings) if settings.assign else seeds


def _gathered(keys: ndarray, weights: ndarray, priority: ndarray, reach: float) -> ndarray:
    order = np.argsort(-priority, kind="stable")
    return _gather(keys, weights.astype(np.float32), order, reach)


def _assigned(keys: ndarray, seeds: ndarray, settings: ObjectSettings) -> ndarray:
    """Eq. 1: each seed forms T prototypes from its votes, and each vote takes the object of the nearest."""
    sizes = np.bincount(seeds)
    starts = sizes.cumsum() - sizes
    samples = keys[order_by_group(seeds)[starts[:, None] + sizes[:, None] * np.arange(_SAMPLES) // _SAMPLES]]
    means = samples.mean(axis=1, keepdims=True)
    width = np.exp(means[:, 0, WIDTH])
    prototypes = means + object_prototypes(samples - means, width, settings.prototypes, settings.kappa, np.exp)
    nearest = _nearest_of_all(keys, prototypes.reshape(-1, keys.shape[1]), CLAIM_REACH)
    objects = np.where(nearest < 0, seeds, nearest // settings.prototypes)
    return (np.cumsum(np.bincount(objects) > 0) - 1).take(objects)


@kernel
def means_by_group(rows: ndarray, groups: ndarray) -> ndarray:
    sums, counts = np.zeros((groups.max() + 1, rows.shape[1])), np.zeros((groups.max() + 1, 1))
    for i, group in enumerate(groups):
        counts[group, 0] += 1
        for k in range(rows.shape[1]):
            sums[group, k] += rows[i, k]
    return (sums / np.maximum(counts, 1)).astype(np.float32)


# Prototypes are listed in every cell of a grid that they reach, so that a vote looks in its own cell alone.
# The grid wraps round. `heads` has each cell's latest entry, and an entry is a prototype and the entry before it.

_SIDE = 128
_SIGNATURE_END = votes.SIGNATURE.stop


@inlined
def _cell(x: float) -> int:
    return int(np.floor(x / _CELL))


@kernel
def _list(prototypes: ndarray, number: int, reach: float, heads: ndarray, entries: ndarray, used: int) -> tuple:
    """Gives the entries, which may have grown, and how many are used."""
    x, y = prototypes[number, 0], prototypes[number, 1]
    span = min(np.exp(prototypes[number, WIDTH]) * reach**0.5, _FARTHEST)
    for column in range(_cell(x - span), _cell(x + span) + 1):
        for row in range(_cell(y - span), _cell(y + span) + 1):
            if used == len(entries):
                entries = np.concatenate((entries, entries))
            entries[used, 0], entries[used, 1] = number, heads[column % _SIDE, row % _SIDE]
            heads[column % _SIDE, row % _SIDE] = used
            used += 1
    return entries, used


@inlined
def _nearest(
    keys: ndarray, i: int, prototypes: ndarray, scales: ndarray, reach: float, heads: ndarray, entries: ndarray
) -> int:
    """By the distance of `prototypes.distances`; -1 if none is within reach. `scales` are 1 over the squared widths."""
    best, least = -1, reach
    entry = heads[_cell(keys[i, 0]) % _SIDE, _cell(keys[i, 1]) % _SIDE]
    while entry >= 0:
        number, entry = entries[entry, 0], entries[entry, 1]
        distance = 0.0
        for k in range(WIDTH):
            distance += (keys[i, k] - prototypes[number, k]) ** 2 * scales[number]
        if distance < least:
            for k in range(WIDTH, _SIGNATURE_END):
                distance += (keys[i, k] - prototypes[number, k]) ** 2
            if distance < least:
                best, least = number, distance
    return best


@kernel
def _gather(keys: ndarray, weights: ndarray, order: ndarray, reach: float) -> ndarray:
    """Each row in turn joins the nearest group's mean, or starts a group. Gives each row's, from 0."""
    heads, entries, used = np.full((_SIDE, _SIDE), -1, np.int32), np.empty((1024, 2), np.int32), 0
    means, totals, scales = np.empty_like(keys), np.zeros(len(keys), np.float32), np.empty(len(keys), np.float32)
    groups, count = np.empty(len(keys), np.int64), 0
    for i in order:
        group = _nearest(keys, i, means, scales, reach, heads, entries)
        if group < 0:
            group, count = count, count + 1
            means[group] = keys[i]
            entries, used = _list(means, group, 2 * reach, heads, entries, used)  # with room for its mean to move
        totals[group] += weights[i]
        for k in range(keys.shape[1]):
            means[group, k] += (keys[i, k] - means[group, k]) * (weights[i] / totals[group])
        groups[i], scales[group] = group, np.exp(-2 * means[group, WIDTH])
    return groups


@kernel
def _nearest_of_all(keys: ndarray, prototypes: ndarray, reach: float) -> ndarray:
    heads, entries, used = np.full((_SIDE, _SIDE), -1, np.int32), np.empty((1024, 2), np.int32), 0
    for number in range(len(prototypes)):
        entries, used = _list(prototypes, number, reach, heads, entries, used)
    scales, nearest = np.exp(-2 * prototypes[:, WIDTH]), np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        nearest[i] = _nearest(keys, i, prototypes, scales, reach, heads, entries)
    return nearest
