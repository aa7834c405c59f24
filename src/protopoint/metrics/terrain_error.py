"""The height error of the terrain model that the predicted ground gives."""

import numpy as np
from pydantic import BaseModel

from protopoint.metrics.shares import percent, share
from protopoint.terrain import Terrain

TOLERANCE = 0.2  # metres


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
        true, predicted = Terrain.from_points(true_ground), Terrain.from_points(predicted_ground)
        if not len(true):
            return
        # As complex numbers, cells sort by x and then y, far quicker than as rows.
        cells = np.concatenate([true.centres, predicted.centres]) @ np.array([1, 1j])
        cells, row = np.unique(cells, return_inverse=True)
        self.cells += len(cells)
        if len(predicted):
            true_heights = _heights(true, cells, row[: len(true)])
            error = np.abs(_heights(predicted, cells, row[len(true) :]) - true_heights)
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


def _heights(terrain: Terrain, cells: np.ndarray, own_rows: np.ndarray) -> np.ndarray:
    heights = np.full(len(cells), np.nan)
    heights[own_rows] = terrain.heights
    gaps = np.isnan(heights)
    heights[gaps] = terrain.height_at(np.column_stack([cells.real[gaps], cells.imag[gaps]]))
    return heights
