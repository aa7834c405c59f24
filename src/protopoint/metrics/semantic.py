"""Accuracy and IoU from one confusion matrix over all points."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from protopoint.metrics.shares import percent, percent_by_name, share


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


class SemanticMeter:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.confusion = np.zeros((len(names), len(names) + 1), np.int64)

    def add(self, truth: np.ndarray, predicted: np.ndarray) -> None:
        """Points with no true class are dropped; those with no predicted class are wrong."""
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
            oa=percent(share(right.sum(), true.sum())),
            macc=percent(recall),
            miou=percent(iou),
            miou_all_classes=percent(np.nan_to_num(iou)),
            iou=percent_by_name(self.names, iou),
            recall=percent_by_name(self.names, recall),
            precision=percent_by_name(self.names, share(right, predicted)),
            confusion=self.confusion.tolist(),
        )

    def _totals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.confusion.diagonal(), self.confusion.sum(axis=1), self.confusion.sum(axis=0)[:-1]
