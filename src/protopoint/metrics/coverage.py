"""Coverage, precision and recall of objects, as papers on S3DIS count them."""

from collections.abc import Collection, Sequence

import numpy as np
from pydantic import BaseModel

from protopoint.metrics.overlaps import ObjectMeter, Overlaps
from protopoint.metrics.shares import percent, share


class CoverageScores(BaseModel):
    mcov: float | None = None
    mwcov: float | None = None  # each object weighs as its points
    mprec: float | None = None
    mrec: float | None = None


class CoverageMeter(ObjectMeter):
    def __init__(self, names: Sequence[str], things: Collection[str]) -> None:
        super().__init__(names, things)
        self.scans, self.coverage, self.weighted_coverage = np.zeros((3, len(names)))
        self.true_objects, self.found, self.predicted_objects, self.right = np.zeros((4, len(names)))

    def add(self, overlaps: Overlaps) -> None:
        """Id 0 is no object. Points with no true class are dropped first."""
        true, predicted = overlaps.true, overlaps.predicted
        predicted_size = overlaps.labelled_size()
        to_find = self.objects_among(true)
        offered = self.objects_among(predicted) & (predicted_size > 0)
        iou = overlaps.iou(predicted_size) * to_find[overlaps.true_row] * offered[overlaps.predicted_row]
        true_best, predicted_best = np.zeros(len(to_find)), np.zeros(len(offered))
        np.maximum.at(true_best, overlaps.true_row, iou)
        np.maximum.at(predicted_best, overlaps.predicted_row, iou)

        true_class, best, size = true.class_index[to_find], true_best[to_find], true.size[to_find]
        objects, points = self.by_class(true_class), self.by_class(true_class, size)
        self.scans += objects > 0
        self.coverage += share(self.by_class(true_class, best), objects, empty=0)
        self.weighted_coverage += share(self.by_class(true_class, best * size), points, empty=0)
        self.true_objects += objects
        self.found += self.by_class(true_class[best >= 0.5])
        self.predicted_objects += self.by_class(predicted.class_index[offered])
        self.right += self.by_class(predicted.class_index[predicted_best >= 0.5])

    def scores(self) -> CoverageScores:
        return CoverageScores(
            mcov=percent(share(self.coverage, self.scans)),
            mwcov=percent(share(self.weighted_coverage, self.scans)),
            mprec=percent(share(self.right, self.predicted_objects, empty=0)[self.true_objects > 0]),
            mrec=percent(share(self.found, self.true_objects)),
        )
