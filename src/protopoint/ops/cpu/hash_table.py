"""Numbers the distinct keys among some int64, from 0, in the order in which they first come. Sorting is far slower.

A key's high bits choose its slot, so keys must be hashes, or `scattered`.
"""

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.simd import prefetch
from protopoint.support.threads import kernel

_AHEAD = 16  # rows


def scattered(keys: ndarray) -> ndarray:
    """In place. Their high bits then depend on all their bits, and different keys stay different."""
    return np.multiply(keys, 0x5851F42D4C957F2D, out=keys)


def number_keys(keys: ndarray) -> tuple[ndarray, int]:
    """Each key's number, and how many there are. It overwrites the keys."""
    numbers = np.empty(len(keys), np.int32)
    table = np.zeros(_slots_for(len(keys)), np.uint32)
    return numbers, _enter(keys, table, keys, 0, numbers)


class KeyNumbers:
    """For keys that come a part at a time. Its memory follows the distinct keys, of which there may be `most`."""

    def __init__(self, most: int) -> None:
        self.count = 0
        self._distinct = np.empty(most, np.int64)
        self._table = np.zeros(0, np.uint32)

    def add(self, keys: ndarray, numbers: ndarray) -> None:
        """Fills `numbers`, which are int32."""
        if len(self._table) < (slots := _slots_for(self.count + len(keys))):
            self._table = np.zeros(slots, np.uint32)
            _enter(self._distinct[: self.count], self._table, self._distinct, 0, np.empty(self.count, np.int32))
        self.count = _enter(keys, self._table, self._distinct, self.count, numbers)


def _slots_for(keys: int) -> int:
    """A power of two, of which a third stay free."""
    return 1 << (keys + keys // 2 + 1).bit_length()


@kernel
def _enter(keys: ndarray, table: ndarray, distinct: ndarray, count: int, numbers: ndarray) -> int:
    """New keys follow the first `count` of `distinct`; gives the new count. A slot holds a number plus 1, or 0."""
    mask = len(table) - 1
    shift = 64 - int(np.log2(len(table)) + 0.5)
    for i in range(len(keys)):
        prefetch(table, keys[min(i + _AHEAD, len(keys) - 1)] >> shift & mask)
        key = keys[i]
        slot = np.uintp(key >> shift & mask)
        while table[slot] and distinct[table[slot] - np.uint32(1)] != key:
            slot = np.uintp(np.intp(slot) + 1 & mask)
        if not table[slot]:
            distinct[count] = key
            count += 1
            table[slot] = count
        numbers[i] = table[slot] - 1
    return count
