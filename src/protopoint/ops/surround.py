"""The lowest point of each cell of a whole file or scan, gathered a chunk at a time, for the wide context."""

from itertools import product

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.context import CELL, REACH
from protopoint.ops.cpu.morton import cell_of, number_squares
from protopoint.support.threads import kernel

_SHIFT = 5
_BLOCK = 1 << _SHIFT  # cells across; only blocks that hold points are kept


class Surround:
    def __init__(self, voxel_size: float, cell: int = CELL) -> None:
        self.voxel_size, self.cell = voxel_size, cell
        self._blocks: dict[tuple[int, int], ndarray] = {}

    def add(self, xyz: ndarray) -> "Surround":
        per_metre, shift = 1 / self.voxel_size, self.cell.bit_length() - 1
        keys, block_of = number_squares(xyz, per_metre, shift + _SHIFT)
        blocks = np.full((len(keys), _BLOCK, _BLOCK), np.inf, np.float32)
        _lower(blocks, block_of, xyz, per_metre, shift)
        for key, block in zip(map(tuple, keys.tolist()), blocks, strict=True):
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
def _lower(blocks: ndarray, block_of: ndarray, xyz: ndarray, per_metre: float, shift: int) -> None:
    for i, block in enumerate(block_of):
        if block >= 0:
            x, y = (cell_of(xyz[i, 0], per_metre) >> shift) % _BLOCK, (cell_of(xyz[i, 1], per_metre) >> shift) % _BLOCK
            blocks[block, x, y] = min(blocks[block, x, y], xyz[i, 2])
