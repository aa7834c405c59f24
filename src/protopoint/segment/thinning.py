"""Thins a tile that is too dense to load, as around a tripod. One point of each tiny cube answers for all in it.

Which one that is follows from the points alone, and not from their order.
"""

from collections.abc import Iterable

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.morton import GRID_SHIFT
from protopoint.segment.repeats import hashes_of
from protopoint.support.threads import inlined, kernel

MOST_LOADED = 4_000_000  # records of a tile with its margin
_CUBES = 3  # along a voxel
_KEPT_APART = "locked", "barred"  # points that differ in these have different answers

Columns = dict[str, ndarray]


def thinned(parts: Iterable[Columns], records: int, voxel_size: float) -> tuple[Columns, ndarray]:
    """The points that are kept of so many `records`, which come a part at a time; and each record's point."""
    point_of, keys, ranks = np.empty(records, np.int32), np.empty(records, np.int64), np.empty(records, np.int64)
    kept, table, count, start = Columns(), np.zeros(0, np.int32), 0, 0
    for part in parts:
        size = len(part["xyz"])
        if len(table) < 2 * (count + size):
            table = _table_of(keys[:count], 2 << (count + size).bit_length())
        cubes = np.floor(part["xyz"] * (_CUBES / voxel_size) + _CUBES * GRID_SHIFT)
        own_keys = hashes_of([cubes, *(part[name] for name in _KEPT_APART if name in part)])
        own = point_of[start : start + size]
        winners, count = _enter(own_keys, hashes_of(list(part.values())), table, keys, ranks, count, own)
        for name, values in part.items():
            if name not in kept:  # only the rows that are written take up memory
                kept[name] = np.empty((records, *values.shape[1:]), values.dtype)
            kept[name][own[winners]] = values[winners]
        start += size
    return {name: values[:count] for name, values in kept.items()}, point_of


@inlined
def _slot_of(key: int, table: ndarray, keys: ndarray) -> int:
    """Where the table holds the key's point, or would."""
    slot = key >> 20 & len(table) - 1
    while table[slot] >= 0 and keys[table[slot]] != key:
        slot = slot + 1 & len(table) - 1
    return slot


@kernel
def _table_of(keys: ndarray, slots: int) -> ndarray:
    table = np.full(slots, -1, np.int32)
    for point, key in enumerate(keys):
        table[_slot_of(key, table, keys)] = point
    return table


@kernel
def _enter(
    own_keys: ndarray, own_ranks: ndarray, table: ndarray, keys: ndarray, ranks: ndarray, count: int, point_of: ndarray
) -> tuple[ndarray, int]:
    """Fills `point_of`. Gives the rows that have the lowest rank of their cubes so far, and the number of cubes."""
    for i, key in enumerate(own_keys):
        slot = _slot_of(key, table, keys)
        if table[slot] < 0:
            table[slot], keys[count], ranks[count] = count, key, own_ranks[i]
            count += 1
        point_of[i] = point = table[slot]
        ranks[point] = min(ranks[point], own_ranks[i])
    return np.flatnonzero(ranks[point_of] == own_ranks), count
