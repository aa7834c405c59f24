"""Average precision of objects, as ScanNet's evaluator counts it."""

from collections.abc import Collection, Sequence

import numpy as np
from pydantic import BaseModel

from protopoint.metrics.overlaps import ObjectMeter, Overlaps
from protopoint.metrics.ranking import Ranking, precision_of
from protopoint.metrics.shares import percent, percent_by_name

THRESHOLDS = (0.25, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9)


class ObjectPrecisionScores(BaseModel):
    map: float | None = None  # over IoU thresholds 0.5 to 0.9
    ap50: float | None = None
    ap25: float | None = None
    class_ap: dict[str, float | None] = {}
    class_ap50: dict[str, float | None] = {}
    class_ap25: dict[str, float | None] = {}


class ObjectPrecisionMeter(ObjectMeter):
    def __init__(self, names: Sequence[str], things: Collection[str], min_points: int = 100) -> None:
        super().__init__(names, things)
        self.min_points, self.true_objects = min_points, np.zeros(len(names), np.int64)
        self.rankings = [[Ranking(capacity=1 << 16) for _ in THRESHOLDS] for _ in names]

    def add(self, overlaps: Overlaps, confidence: np.ndarray) -> None:
        """`confidence` has a value per predicted segment. Id 0 is no object."""
        true, predicted = overlaps.true, overlaps.predicted
        true_object = self.objects_among(true)
        to_find = true_object & (true.size >= self.min_points)
        offered = self.objects_among(predicted) & (predicted.size >= self.min_points)
        self.true_objects += self.by_class(true.class_index[to_find])

        # Stuff is void here, and so are undersized objects of the prediction's own class.
        is_object, is_counted = true_object[overlaps.true_row], to_find[overlaps.true_row]
        void = overlaps.predicted_points_in(~is_object | (~is_counted & overlaps.same_class()))
        iou = overlaps.iou(predicted.size) * is_object * offered[overlaps.predicted_row]

        for column, threshold in enumerate(THRESHOLDS):
            close = iou > threshold
            spurious = offered & (void / predicted.size <= threshold)
            spurious[overlaps.predicted_row[close]] = False
            pairs = close & is_counted
            hits, duplicates = _match(overlaps.true_row[pairs], overlaps.predicted_row[pairs], confidence)
            rows = np.concatenate([hits, duplicates, np.flatnonzero(spurious)])
            is_hit, row_class = np.arange(len(rows)) < len(hits), predicted.class_index[rows]
            for index in np.unique(row_class):
                own = row_class == index
                self.rankings[index][column].add(confidence[rows[own]], is_hit[own])

    def scores(self) -> ObjectPrecisionScores:
        ap = np.full((len(self.names), len(THRESHOLDS)), np.nan)
        for index in np.flatnonzero(self.true_objects):
            for column, ranking in enumerate(self.rankings[index]):
                true, false = ranking.found()
                ap[index, column] = np.trapezoid(precision_of(true, false), true / self.true_objects[index])
        return ObjectPrecisionScores(
            map=percent(ap[:, 1:]),
            ap50=percent(ap[:, 1]),
            ap25=percent(ap[:, 0]),
            class_ap=percent_by_name(self.names, ap[:, 1:]),
            class_ap50=percent_by_name(self.names, ap[:, 1]),
            class_ap25=percent_by_name(self.names, ap[:, 0]),
        )


def _match(true_rows: np.ndarray, predicted_rows: np.ndarray, confidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each true object in turn uses up its first free prediction, and keeps the most confident free one."""
    best: dict[int, int] = {}
    used, duplicates = set(), []
    for true, predicted in zip(true_rows.tolist(), predicted_rows.tolist(), strict=True):
        if predicted in used:
            continue
        if true in best:
            weaker, best[true] = sorted((best[true], predicted), key=confidence.__getitem__)
            duplicates.append(weaker)
        else:
            best[true] = predicted
            used.add(predicted)
    return np.array(list(best.values()), int), np.array(duplicates, int)
