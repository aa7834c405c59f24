"""How well a score tells points of unseen classes, the positives, from points of known ones."""

import numpy as np
from pydantic import BaseModel

from protopoint.metrics.ranking import Ranking, precision_of
from protopoint.metrics.shares import percent, share

_CURVE_POINTS = 200


class OpenSetScores(BaseModel):
    auroc: float | None = None
    aupr: float | None = None  # the trapezoid under the curve, as in the papers
    average_precision: float | None = None
    fpr95: float | None = None  # false-positive rate at 95% recall
    false_alarm: float | None = None  # known points that were marked unknown
    unknown_recall: float | None = None  # unseen points that were marked unknown
    roc_curve: list[tuple[float, float]] = []  # (false-positive rate, recall), thinned
    precision_recall_curve: list[tuple[float, float]] = []  # (recall, precision), thinned


class OpenSetMeter:
    """Give it only points that are known or unseen: not the ignored ones."""

    def __init__(self) -> None:
        self.ranking = Ranking()
        self.marks = np.zeros((2, 2), np.int64)  # [unseen, marked]

    def add_scores(self, unseen: np.ndarray, unknown_score: np.ndarray) -> None:
        self.ranking.add(unknown_score, unseen)

    def add_marks(self, unseen: np.ndarray, marked_unknown: np.ndarray) -> None:
        self.marks += np.bincount(unseen * np.uint8(2) + marked_unknown, minlength=4).reshape(2, 2)

    def scores(self) -> OpenSetScores:
        false_alarm, unknown_recall = share(self.marks[:, 1], self.marks.sum(axis=1))
        scores = OpenSetScores(false_alarm=percent(false_alarm), unknown_recall=percent(unknown_recall))
        true, false = self.ranking.found()
        if true[-1] and false[-1]:
            recall, false_rate, precision = true / true[-1], false / false[-1], precision_of(true, false)
            scores.auroc = percent(np.trapezoid(recall, false_rate))
            scores.aupr = percent(np.trapezoid(precision, recall))
            scores.average_precision = percent(np.diff(recall) @ precision[1:])
            scores.fpr95 = percent(false_rate[np.searchsorted(recall, 0.95)])
            scores.roc_curve = _thinned(false_rate, recall)
            scores.precision_recall_curve = _thinned(recall, precision)
        return scores


def _thinned(x: np.ndarray, y: np.ndarray) -> list[tuple[float, float]]:
    """Points at even steps along the curve, in percent."""
    travelled = np.append(0, np.cumsum(np.hypot(np.diff(x), np.diff(y))))
    kept = np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], _CURVE_POINTS)))
    return list(zip((100 * x[kept]).round(3).tolist(), (100 * y[kept]).round(3).tolist(), strict=True))
