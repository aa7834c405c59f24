"""Finds the points that are recorded more than once, as in the buffers of tiles."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.morton import mix
from protopoint.ops.cpu.simd import prefetch
from protopoint.threads import kernel

_AHEAD = 16  # rows


def first_equal(columns: Sequence[ndarray]) -> ndarray:
    """For each row, the first that is the same in all these columns. Rows are compared by a hash of 64 bits."""
    hashes = np.ones(len(columns[0]), np.int64)
    for column in columns:
        _fold(column.view(f"i{column.itemsize}").reshape(len(column), -1), hashes)
    return _first_with_hash(hashes)


@kernel
def _fold(words: ndarray, hashes: ndarray) -> None:
    for i in range(len(words)):
        hashed = hashes[i]
        for k in range(words.shape[1]):
            hashed = mix(hashed, np.int64(words[i, k]))
        hashes[i] = mix(hashed, 0)


@kernel
def _first_with_hash(hashes: ndarray) -> ndarray:
    mask = (2 << int(np.log2(len(hashes) + 1) + 1)) - 1
    table, first = np.zeros(mask + 1, np.int32), np.empty(len(hashes), np.int32)  # the table holds a row plus 1
    for i, hashed in enumerate(hashes):
        prefetch(table, hashes[min(i + _AHEAD, len(hashes) - 1)] & mask)
        slot = hashed & mask
        while table[slot] and hashes[table[slot] - 1] != hashed:
            slot = slot + 1 & mask
        if not table[slot]:
            table[slot] = i + 1
        first[i] = table[slot] - 1
    return first
