"""Finds the points that are recorded more than once, as in the buffers of tiles."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.morton import mix
from protopoint.ops.cpu.simd import prefetch
from protopoint.support.threads import kernel

_AHEAD = 16  # rows


def drop_repeats(columns: Sequence[ndarray]) -> tuple[ndarray, int]:
    """Moves the first of each set of equal rows up, in place. Gives each row's new place, and the rows that are left.

    Rows are compared by a hash of 64 bits.
    """
    place_of, count = _number(hashes_of(columns))
    for column in columns if count < len(place_of) else ():
        _move_up(_words(column), place_of)
    return place_of, count


def hashes_of(columns: Sequence[ndarray]) -> ndarray:
    hashes = np.ones(len(columns[0]), np.int64)
    for column in columns:
        _fold(_words(column), hashes)
    return hashes


def _words(column: ndarray) -> ndarray:
    return column.view(f"i{column.itemsize}").reshape(len(column), -1)


@kernel
def _fold(words: ndarray, hashes: ndarray) -> None:
    for i in range(len(words)):
        hashed = hashes[i]
        for k in range(words.shape[1]):
            hashed = mix(hashed, np.int64(words[i, k]))
        hashes[i] = hashed


@kernel
def _number(hashes: ndarray) -> tuple[ndarray, int]:
    """Numbers the distinct hashes in the order in which they first come. It overwrites them."""
    bits = int(np.log2(1.5 * len(hashes) + 1)) + 1
    mask, count = (1 << bits) - 1, 0
    table, number_of = np.zeros(mask + 1, np.uint32), np.empty(len(hashes), np.int32)  # the table holds a number plus 1
    for i in range(len(hashes)):
        prefetch(table, hashes[min(i + _AHEAD, len(hashes) - 1)] >> 64 - bits & mask)
        hashed = hashes[i]
        slot = np.uintp(hashed >> 64 - bits & mask)
        while table[slot] and hashes[table[slot] - np.uint32(1)] != hashed:
            slot = np.uintp(np.intp(slot) + 1 & mask)
        if not table[slot]:
            hashes[count] = hashed
            count += 1
            table[slot] = count
        number_of[i] = table[slot] - 1
    return number_of, count


@kernel
def _move_up(words: ndarray, place_of: ndarray) -> None:
    """A repeat overwrites its equal, which does no harm."""
    for i, place in enumerate(place_of):
        for k in range(words.shape[1]):
            words[np.uintp(place), k] = words[i, k]
