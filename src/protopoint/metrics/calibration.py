"""Whether points given 80% confidence are right 80% of the time."""

import numpy as np
from pydantic import BaseModel

from protopoint.metrics.shares import percent, share

_BIN_STARTS = np.arange(0, 100, 10)  # the last bin holds 90 to 100


class CalibrationScores(BaseModel):
    calibration_error: float | None = None  # expected calibration error, over 10 equal bins
    reliability: list[tuple[float, float]] = []  # (mean confidence, accuracy) of each bin in use


class CalibrationMeter:
    def __init__(self) -> None:
        self.counts = np.zeros((101, 2), np.int64)  # [confidence, right]

    def add(self, confidence: np.ndarray, right: np.ndarray) -> None:
        """`confidence` is whole numbers from 0 to 100."""
        self.counts += np.bincount(2 * confidence.astype(np.uint8) + right, minlength=202).reshape(101, 2)

    def scores(self) -> CalibrationScores:
        per_value = self.counts.sum(axis=1)
        points = np.add.reduceat(per_value, _BIN_STARTS)
        promised = np.add.reduceat(per_value * np.arange(101) / 100, _BIN_STARTS)
        right = np.add.reduceat(self.counts[:, 1], _BIN_STARTS)
        return CalibrationScores(
            calibration_error=percent(share(np.abs(promised - right).sum(), points.sum())),
            reliability=[(100 * promised[b] / points[b], 100 * right[b] / points[b]) for b in np.flatnonzero(points)],
        )
