"""Panoptic quality, as SemanticKITTI's evaluator counts it."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from protopoint.metrics.overlaps import ObjectMeter, Overlaps, Segments
from protopoint.metrics.shares import percent, percent_by_name, share


class PanopticScores(BaseModel):
    pq: float | None = None  # the means are over the classes present in the truth
    sq: float | None = None
    rq: float | None = None
    pq_dagger: float | None = None  # with IoU in place of PQ for stuff
    pq_things: float | None = None
    sq_things: float | None = None
    rq_things: float | None = None
    pq_stuff: float | None = None
    sq_stuff: float | None = None
    rq_stuff: float | None = None
    pq_all_classes: float | None = None  # SemanticKITTI's mean: an absent class counts as 0
    class_pq: dict[str, float | None] = {}
    class_sq: dict[str, float | None] = {}
    class_rq: dict[str, float | None] = {}


class PanopticMeter(ObjectMeter):
    def __init__(self, names: Sequence[str], things: Collection[str], min_points: int = 50) -> None:
        super().__init__(names, things)
        self.min_points, self.present = min_points, np.zeros(len(names), bool)
        self.matches, self.matched_iou, self.unmatched = np.zeros((3, len(names)))

    def add(self, overlaps: Overlaps) -> None:
        true, predicted = overlaps.true, overlaps.predicted
        predicted_size = overlaps.labelled_size()
        iou = overlaps.iou(predicted_size)
        match = iou > 0.5
        matched_class = true.class_index[overlaps.true_row[match]]
        self.present[true.class_index[true.class_index >= 0]] = True
        self.matches += self.by_class(matched_class)
        self.matched_iou += self.by_class(matched_class, iou[match])
        self._add_unmatched(true, true.size, overlaps.true_row[match])
        self._add_unmatched(predicted, predicted_size, overlaps.predicted_row[match])

    def _add_unmatched(self, segments: Segments, size: np.ndarray, matched_rows: np.ndarray) -> None:
        counted = (segments.class_index >= 0) & (size >= self.min_points)
        counted[matched_rows] = False
        self.unmatched += self.by_class(segments.class_index[counted])

    def scores(self, semantic_iou: np.ndarray) -> PanopticScores:
        """`semantic_iou` is `SemanticMeter.iou()` on the same points."""
        sq = np.where(self.present, share(self.matched_iou, self.matches, empty=0), np.nan)
        rq = np.where(self.present, share(self.matches, self.matches + self.unmatched / 2, empty=0), np.nan)
        pq, thing = sq * rq, self.is_thing
        scores: dict[str, Any] = {"pq_dagger": percent(np.where(thing, pq, semantic_iou))}
        for name, quality in {"pq": pq, "sq": sq, "rq": rq}.items():
            scores |= {name: percent(quality), f"class_{name}": percent_by_name(self.names, quality)}
            scores |= {f"{name}_things": percent(quality[thing]), f"{name}_stuff": percent(quality[~thing])}
        return PanopticScores(**scores, pq_all_classes=percent(np.nan_to_num(pq)) if self.present.any() else None)
