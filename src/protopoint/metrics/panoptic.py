"""Panoptic quality, as SemanticKITTI's evaluator counts it."""

from collections.abc import Collection, Sequence

import numpy as np
from pydantic import BaseModel

from protopoint.metrics.overlaps import Overlaps, Segments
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


class PanopticMeter:
    def __init__(self, names: Sequence[str], things: Collection[str], min_points: int = 50) -> None:
        self.names, self.min_points = names, min_points
        self.is_thing = np.array([name in things for name in names], bool)
        self.present = np.zeros(len(names), bool)
        self.matches, self.matched_iou, self.unmatched = np.zeros((3, len(names)))

    def add(self, overlaps: Overlaps) -> None:
        true, predicted = overlaps.true, overlaps.predicted
        predicted_size = overlaps.predicted_points_on(true.class_index >= 0)
        iou = overlaps.iou(predicted_size)
        match = iou > 0.5
        matched_class = true.class_index[overlaps.true_row[match]]
        self.present[true.class_index[true.class_index >= 0]] = True
        self.matches += np.bincount(matched_class, minlength=len(self.names))
        self.matched_iou += np.bincount(matched_class, iou[match], minlength=len(self.names))
        self._add_unmatched(true, true.size, overlaps.true_row[match])
        self._add_unmatched(predicted, predicted_size, overlaps.predicted_row[match])

    def _add_unmatched(self, segments: Segments, size: np.ndarray, matched_rows: np.ndarray) -> None:
        counted = (segments.class_index >= 0) & (size >= self.min_points)
        counted[matched_rows] = False
        self.unmatched += np.bincount(segments.class_index[counted], minlength=len(self.names))

    def scores(self, semantic_iou: np.ndarray) -> PanopticScores:
        """`semantic_iou` is `SemanticMeter.iou()` on the same points."""
        sq = np.where(self.present, share(self.matched_iou, self.matches, empty=0), np.nan)
        rq = np.where(self.present, share(self.matches, self.matches + self.unmatched / 2, empty=0), np.nan)
        pq, thing, stuff = sq * rq, self.is_thing, ~self.is_thing
        return PanopticScores(
            pq=percent(pq),
            sq=percent(sq),
            rq=percent(rq),
            pq_dagger=percent(np.where(thing, pq, semantic_iou)),
            pq_things=percent(pq[thing]),
            sq_things=percent(sq[thing]),
            rq_things=percent(rq[thing]),
            pq_stuff=percent(pq[stuff]),
            sq_stuff=percent(sq[stuff]),
            rq_stuff=percent(rq[stuff]),
            pq_all_classes=percent(np.nan_to_num(pq)) if self.present.any() else None,
            class_pq=percent_by_name(self.names, pq),
            class_sq=percent_by_name(self.names, sq),
            class_rq=percent_by_name(self.names, rq),
        )
