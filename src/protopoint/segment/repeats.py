"""Finds the points that are recorded more than once, as in the buffers of tiles."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.hash_table import number_keys
from protopoint.ops.cpu.morton import mix
from protopoint.support.threads import kernel


def drop_repeats(columns: Sequence[ndarray]) -> tuple[ndarray, int]:
    """Moves the first of each set of equal rows up, in place. Gives each row's new place, and the rows that are left.

    Rows are compared by a hash of 64 bits.
    """
    place_of, count = number_keys(hashes_of(columns))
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
def _move_up(words: ndarray, place_of: ndarray) -> None:
    """A repeat overwrites its equal, which does no harm."""
    for i, place in enumerate(place_of):
        for k in range(words.shape[1]):
            words[np.uintp(place), k] = words[i, k]
