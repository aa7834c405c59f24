"""Recycled, cache-line aligned arrays: a fresh large array costs a page fault every 4 kB."""

import math
import weakref
from collections import defaultdict
from typing import Any

import numpy as np

_SMALLEST = 1 << 16
_LARGEST = 1 << 26
_MOST_KEPT = 1 << 28  # bytes
_LINE = 64

_idle: defaultdict[int, list[np.ndarray]] = defaultdict(list)


def empty(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    """Like `np.empty`. The memory is handed out again once the array and all views of it are gone."""
    count = math.prod(shape)
    size = count * np.dtype(dtype).itemsize
    if not _SMALLEST <= size <= _LARGEST:
        return np.empty(shape, dtype)
    size = 1 << (size - 1).bit_length()
    try:
        block = _idle[size].pop()
    except IndexError:
        block = np.empty(size + _LINE, np.uint8)
        block = block[-block.ctypes.data % _LINE :]
    owner = np.frombuffer(block.data, dtype, count)
    weakref.finalize(owner, _release, size, block).atexit = False
    return owner.reshape(shape)


def _release(size: int, block: np.ndarray) -> None:
    if size + sum(kind * len(blocks) for kind, blocks in list(_idle.items())) <= _MOST_KEPT:
        _idle[size].append(block)
