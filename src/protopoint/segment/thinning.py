"""Thins a tile that is too dense to load, as around a tripod. One point of each tiny cube answers for all in it.

Which one that is follows from the points alone, and not from their order.
"""

from collections.abc import Iterable

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.hash_table import KeyNumbers
from protopoint.ops.cpu.morton import GRID_SHIFT
from protopoint.segment.repeats import hashes_of

MOST_LOADED = 4_000_000  # records of a tile with its margin
_CUBES = 3  # along a voxel
_KEPT_APART = "locked", "barred"  # points that differ in these have different answers

Columns = dict[str, ndarray]


def thinned(parts: Iterable[Columns], records: int, voxel_size: float) -> tuple[Columns, ndarray]:
    """The points that are kept of so many `records`, which come a part at a time; and each record's point."""
    point_of = np.empty(records, np.int32)
    best_ranks = np.empty(records, np.int64)  # by point: the lowest among its cube's records so far
    kept, numbers, start = Columns(), KeyNumbers(records), 0
    for part in parts:
        own = point_of[start : start + len(part["xyz"])]
        start += len(own)
        cubes = np.floor(part["xyz"] * (_CUBES / voxel_size) + _CUBES * GRID_SHIFT)
        earlier = numbers.count
        numbers.add(hashes_of([cubes, *(part[name] for name in _KEPT_APART if name in part)]), own)

        ranks = hashes_of(list(part.values()))
        best_ranks[earlier : numbers.count] = np.iinfo(np.int64).max
        np.minimum.at(best_ranks, own, ranks)
        winners = np.flatnonzero(best_ranks.take(own) == ranks)
        for name, values in part.items():
            if name not in kept:  # only the rows that are written take up memory
                kept[name] = np.empty((records, *values.shape[1:]), values.dtype)
            kept[name][own[winners]] = values[winners]
    return {name: values[: numbers.count] for name, values in kept.items()}, point_of
