"""Recycled, cache-line aligned arrays: a fresh large array costs a page fault every 4 kB."""

import math
import weakref
from operator import mul
from typing import Any

import numpy as np

_SIZES = [1 << bits for bits in range(16, 25)]  # larger arrays come in huge pages, and rounding them up wastes too much
_MOST_KEPT = 1 << 27  # bytes
_LINE = 64

_idle: dict[int, list[np.ndarray]] = {size: [] for size in _SIZES}


def empty(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    """Like `np.empty`. The memory is handed out again once the array and all views of it are gone."""
    count = int(math.prod(shape))
    size = count * np.dtype(dtype).itemsize
    if size < _SIZES[0]:
        return np.empty(shape, dtype)
    if size > _SIZES[-1]:
        return _aligned(size).view(dtype).reshape(shape)
    size = 1 << (size - 1).bit_length()
    try:
        block = _idle[size].pop()
    except IndexError:
        block = _aligned(size)
    owner = np.frombuffer(block.data, dtype, count)
    weakref.finalize(owner, _release, size, block).atexit = False
    return owner.reshape(shape)


def _aligned(size: int) -> np.ndarray:
    block = np.empty(size + _LINE, np.uint8)
    return block[-block.ctypes.data % _LINE :][:size]


def _release(size: int, block: np.ndarray) -> None:
    if size + sum(map(mul, _SIZES, map(len, _idle.values()))) <= _MOST_KEPT:
        _idle[size].append(block)
