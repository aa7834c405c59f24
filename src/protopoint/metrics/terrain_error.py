"""The height error of the terrain model that the predicted ground gives."""

import numpy as np
from pydantic import BaseModel

from protopoint.metrics.shares import percent, share
from protopoint.ops.cpu.morton import number_squares
from protopoint.ops.heights import heights_above
from protopoint.support.sorting import rows_by_group

CELL = 1.0  # metres
TOLERANCE = 0.2  # metres
_BLOCK_BITS = 10  # a block is 1024 cells wide


class TerrainScores(BaseModel):
    terrain_rmse: float | None = None  # metres
    terrain_mae: float | None = None  # metres
    terrain_within_20cm: float | None = None  # of the cells; a scan with no predicted ground fails them all


class TerrainMeter:
    def __init__(self) -> None:
        self.cells = self.measured = self.close = 0
        self.absolute = self.squared = 0.0

    def add(self, true_ground: np.ndarray, predicted_ground: np.ndarray) -> None:
        """Both are (N, 3) metres. Every cell with ground in either counts, so a roof taken for it shows."""
        if not len(true_ground):
            return
        centres = _centres(np.concatenate([true_ground, predicted_ground]))
        self.cells += len(centres)
        if len(predicted_ground):
            error = np.abs(_terrain_at(predicted_ground, centres) - _terrain_at(true_ground, centres))
            self.measured += len(error)
            self.close += int((error <= TOLERANCE).sum())
            self.absolute += float(error.sum())
            self.squared += float(error @ error)

    def scores(self) -> TerrainScores:
        return TerrainScores(
            terrain_rmse=(self.squared / self.measured) ** 0.5 if self.measured else None,
            terrain_mae=self.absolute / self.measured if self.measured else None,
            terrain_within_20cm=percent(share(self.close, self.cells)),
        )


def _centres(xyz: np.ndarray) -> np.ndarray:
    """(M, 3): of the cells that hold these points, at height 0."""
    # As complex numbers, cells sort far quicker than as rows.
    cells = np.unique(np.floor(xyz[:, 0] / CELL) + 1j * np.floor(xyz[:, 1] / CELL))
    return np.column_stack([cells.real + 0.5, cells.imag + 0.5, np.zeros(len(cells))]) * CELL


def _terrain_at(ground: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The ground surface, a block at a time. Far from any ground it is read on ever coarser cells."""
    heights = np.full(len(centres), np.nan)
    for cell in CELL * 2.0 ** np.arange(32):
        if not len(missing := np.flatnonzero(np.isnan(heights))):
            break
        _, block_of = number_squares(centres[missing], 1 / cell, _BLOCK_BITS)
        for own in rows_by_group(block_of):
            rows = missing[own]
            heights[rows] = -heights_above(ground, centres[rows], cell)
    return heights
