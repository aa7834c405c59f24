"""Accuracy and IoU from one confusion matrix over all points, and how well confidence foretells them."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from protopoint.metrics.shares import percent, percent_by_name, share

_BIN_STARTS = np.arange(0, 100, 10)  # the last bin holds 90 to 100


class SemanticScores(BaseModel):
    points: int = 0  # those with a true class
    oa: float | None = None
    macc: float | None = None
    miou: float | None = None  # over the classes present in the truth
    miou_all_classes: float | None = None  # SemanticKITTI's mean: an absent class counts as 0
    iou: dict[str, float | None] = {}
    recall: dict[str, float | None] = {}
    precision: dict[str, float | None] = {}
    confusion: list[list[int]] = []  # a row per true class; the last column is "none of the classes"
    ruled_out: list[int] = []  # by class: false positives on points known only to be of another


def verdicts(truth: np.ndarray, predicted: np.ndarray, ruled_out: np.ndarray | None = None) -> np.ndarray:
    """For each point, as `SemanticMeter` counts it: 0 if it is right, 1 if it is wrong, and 2 if it is not scored."""
    found = np.where(truth < 0, 2, truth != predicted).astype(np.uint8)
    if ruled_out is not None:
        found[_forbidden(truth, predicted, ruled_out)] = 1
    return found


def _forbidden(truth: np.ndarray, predicted: np.ndarray, ruled_out: np.ndarray) -> np.ndarray:
    """The rows with no true class that were called one which their label rules out."""
    called = np.flatnonzero((truth < 0) & (predicted >= 0))
    return called[ruled_out[called, predicted[called]]]


class SemanticMeter:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.confusion = np.zeros((len(names), len(names) + 1), np.int64)
        self.ruled_out = np.zeros(len(names), np.int64)  # points called a class that their label says they are not

    def add(self, truth: np.ndarray, predicted: np.ndarray, ruled_out: np.ndarray | None = None) -> None:
        """Points with no predicted class are wrong. Those with no true class are dropped, unless `ruled_out`
        (points, classes) forbids their predicted class, which makes them its false positives."""
        if ruled_out is not None:
            wrong = predicted[_forbidden(truth, predicted, ruled_out)]
            self.ruled_out += np.bincount(wrong, minlength=len(self.names))
        rows, columns = self.confusion.shape
        column = np.where(predicted < 0, rows, predicted.astype(np.int32))
        cell = truth.astype(np.int32) * columns + column
        self.confusion += np.bincount(cell[truth >= 0], minlength=rows * columns).reshape(rows, columns)

    def iou(self) -> np.ndarray:
        """Per class; NaN for one that the truth lacks."""
        right, true, predicted = self._totals()
        return np.where(true > 0, share(right, true + predicted - right), np.nan)

    def scores(self) -> SemanticScores:
        right, true, predicted = self._totals()
        iou, recall = self.iou(), share(right, true)
        return SemanticScores(
            points=int(true.sum()),
            oa=percent(share(right.sum(), true.sum() + self.ruled_out.sum())),
            macc=percent(recall),
            miou=percent(iou),
            miou_all_classes=percent(np.nan_to_num(iou)),
            iou=percent_by_name(self.names, iou),
            recall=percent_by_name(self.names, recall),
            precision=percent_by_name(self.names, share(right, predicted)),
            ruled_out=self.ruled_out.tolist(),
            confusion=self.confusion.tolist(),
        )

    def _totals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        predicted = self.confusion.sum(axis=0)[:-1] + self.ruled_out
        return self.confusion.diagonal(), self.confusion.sum(axis=1), predicted


class CalibrationScores(BaseModel):
    calibration_error: float | None = None  # expected calibration error, over 10 equal bins
    reliability: list[tuple[float, float]] = []  # (mean confidence, accuracy) of each bin in use


class CalibrationMeter:
    """Whether points given 80% confidence are right 80% of the time."""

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
