"""The lowest point of each cell of a whole file or scan, gathered a chunk at a time, for the wide context."""

from itertools import product

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.context import CELL, REACH
from protopoint.ops.cpu.morton import cell_of
from protopoint.threads import kernel

_SHIFT = 5
_BLOCK = 1 << _SHIFT  # cells across; only blocks that hold points are kept


class Surround:
    def __init__(self, voxel_size: float, cell: int = CELL) -> None:
        self.voxel_size, self.cell = voxel_size, cell
        self._blocks: dict[tuple[int, int], ndarray] = {}

    def add(self, xyz: ndarray) -> "Surround":
        keys, blocks = _lowest_in_blocks(xyz, 1 / self.voxel_size, self.cell.bit_length() - 1)
        for key, block in zip(keys, blocks, strict=False):
            self._blocks[key] = np.minimum(block, self._blocks.get(key, block))
        return self

    def around(self, box: ndarray) -> ndarray:
        """(M, 3): a point in the middle of each cell within REACH of a (2, 2) box, and some more."""
        side, reach = _BLOCK * self.cell * self.voxel_size, (REACH + 1) * self.voxel_size
        spans = (range(int((low - reach) // side), int((high + reach) // side) + 1) for low, high in box.T)
        keys = [key for key in product(*spans) if key in self._blocks]
        heights = np.array([self._blocks[key] for key in keys]).reshape(-1, _BLOCK, _BLOCK)
        block, x, y = np.nonzero(heights < np.inf)
        cells = np.reshape(keys, (-1, 2)).take(block, axis=0) * _BLOCK + np.column_stack([x, y])
        return np.column_stack([(cells + 0.5) * self.cell * self.voxel_size, heights[block, x, y]])


@kernel
def _lowest_in_blocks(xyz: ndarray, per_metre: float, shift: int) -> tuple[list[tuple[int, int]], ndarray]:
    """A point is usually in the same block as the one before, which spares the look-up."""
    numbers, keys, blocks = {(0, 0): 0}, [(0, 0)], np.full((4, _BLOCK, _BLOCK), np.inf, np.float32)
    number, current = 0, (0, 0)
    for i in range(len(xyz)):
        if not np.isfinite(xyz[i, 0] + xyz[i, 1] + xyz[i, 2]):
            continue
        x, y = cell_of(xyz[i, 0], per_metre) >> shift, cell_of(xyz[i, 1], per_metre) >> shift
        if (x >> _SHIFT, y >> _SHIFT) != current:
            current = x >> _SHIFT, y >> _SHIFT
            if current not in numbers:
                numbers[current] = len(keys)
                keys.append(current)
                if len(keys) > len(blocks):
                    blocks = np.concatenate((blocks, np.full_like(blocks, np.inf)))
            number = numbers[current]
        blocks[number, x % _BLOCK, y % _BLOCK] = min(blocks[number, x % _BLOCK, y % _BLOCK], xyz[i, 2])
    return keys, blocks
