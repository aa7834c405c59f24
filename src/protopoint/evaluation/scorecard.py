"""Feeds each scan to all the meters."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from protopoint import metrics
from protopoint.evaluation.predictions import SavedLabels
from protopoint.evaluation.scores import ScanSample, ScanScores, Scores
from protopoint.metrics.semantic import verdicts
from protopoint.vocabulary.classes import IGNORED, UNSEEN, ClassSet
from protopoint.vocabulary.cloud import PointCloud

_WORST_SCANS = 3
_SAMPLE_POINTS = 400_000


class Scorecard:
    def __init__(self, classes: ClassSet, pictured: Collection[int] | None = None) -> None:
        self.classes, self.pictured = classes, pictured
        self.semantic = metrics.SemanticMeter(classes.names)
        self.closed_set = metrics.SemanticMeter(classes.names)
        self.open_set = metrics.OpenSetMeter()
        self.calibration = metrics.CalibrationMeter()
        self.terrain = metrics.TerrainMeter()
        self.panoptic = metrics.PanopticMeter(classes.names, classes.things)
        self.object_precision = metrics.ObjectPrecisionMeter(classes.names, classes.things)
        self.coverage = metrics.CoverageMeter(classes.names, classes.things)
        self.scans: list[ScanScores] = []
        self.worst: list[ScanSample] = []
        self.most_unseen: ScanSample | None = None
        self.unseen_points = 0  # in that scan
        self.is_thing = np.append(self.panoptic.is_thing, [False, False])  # the last two are UNSEEN and IGNORED

    def add(self, name: str, cloud: PointCloud, prediction: SavedLabels, kitti: bool = False) -> None:
        assert cloud.label is not None
        metres = cloud.metres()
        truth, predicted = self.classes.encode(cloud.label), self.classes.encode(prediction.label)
        left_out = ~np.isfinite(metres @ np.ones(3))
        if (withheld := cloud.withheld()) is not None:
            left_out |= withheld
        truth[left_out] = IGNORED
        known = truth >= 0
        ruled_out = self.classes.ruled_out(cloud.label) & ~left_out[:, None] if self.classes.negated else None

        semantic = metrics.SemanticMeter(self.classes.names)
        semantic.add(truth, predicted, ruled_out)
        self.semantic.ruled_out += semantic.ruled_out
        self.semantic.confusion += semantic.confusion
        if prediction.nearest_class is not None:
            nearest = self.classes.encode(prediction.nearest_class)
            self.closed_set.add(truth, nearest, ruled_out)
            if prediction.confidence is not None:
                self.calibration.add(prediction.confidence[known], (truth == nearest)[known])
        if (ground := self.classes.ground) is not None:
            judged = known if ruled_out is None else known | ruled_out[:, ground]
            self.terrain.add(metres[truth == ground], metres[judged & (predicted == ground)])
        false_alarm = self._add_open_set(truth, prediction)
        if self.classes.things:
            self._add_objects(cloud, truth, predicted, prediction, kitti)

        own = semantic.scores()
        present = [name for name, iou in own.iou.items() if iou is not None]
        scan = ScanScores(name, own.points, present, own.oa, own.miou, false_alarm)
        self.scans.append(scan)

        def to_draw() -> list[Any]:
            objects = self._objects_to_draw(cloud, truth, predicted, prediction)
            judged = verdicts(truth, predicted, ruled_out)
            return [metres, truth, predicted, judged, prediction.marked_unknown, *objects]

        self._keep_for_pictures(scan, int(np.count_nonzero(truth == UNSEEN)), to_draw)

    def _add_open_set(self, truth: np.ndarray, prediction: SavedLabels) -> float | None:
        """Gives the scan's own false-alarm rate."""
        scored = truth != IGNORED
        unseen = truth[scored] == UNSEEN
        if self.classes.unseen and prediction.unknown_score is not None:
            self.open_set.add_scores(unseen, prediction.unknown_score[scored])
        if prediction.marked_unknown is None:
            return None
        own = metrics.OpenSetMeter()
        own.add_marks(unseen, prediction.marked_unknown[scored])
        self.open_set.marks += own.marks
        return own.scores().false_alarm

    def _add_objects(
        self, cloud: PointCloud, truth: np.ndarray, predicted: np.ndarray, prediction: SavedLabels, kitti: bool
    ) -> None:
        if cloud.label is None or cloud.instance is None or prediction.instance is None:
            return
        is_thing = self.is_thing
        if kitti:  # a segment is a whole raw label, so a road and its lane markings are two
            true_id = cloud.instance.astype(np.int64) << 16 | cloud.label.astype(np.int64)
        else:  # stuff is one segment a class, and a thing without an id has no truth
            true_id = cloud.instance * is_thing[truth]
            truth = np.where(is_thing[truth] & (true_id == 0), IGNORED, truth)
        predicted_id = np.where(is_thing[predicted], prediction.instance, prediction.label if kitti else 0)
        overlaps = metrics.Overlaps.between(truth, true_id, predicted, predicted_id)
        self.panoptic.add(overlaps)
        self.coverage.add(overlaps)
        object_ids = overlaps.predicted.id * is_thing[overlaps.predicted.class_index]
        self.object_precision.add(overlaps, prediction.confidence_of(object_ids))

    def _objects_to_draw(
        self, cloud: PointCloud, truth: np.ndarray, predicted: np.ndarray, prediction: SavedLabels
    ) -> list[np.ndarray | None]:
        """The true and the predicted ids of things. Many sets number each class's objects from 1."""
        return [
            None if ids is None else np.where(self.is_thing[classes] & (ids > 0), ids + 7 * classes.astype(int), 0)
            for ids, classes in ((cloud.instance, truth), (prediction.instance, predicted))
        ]

    def _keep_for_pictures(self, scan: ScanScores, unseen: int, columns: Callable[[], list[Any]]) -> None:
        """The worst scans and the one with most unseen points, or else those that were asked for."""
        if scan.miou is None:
            return
        number = len(self.scans) - 1
        rank = sum((sample.scores.miou or 0) <= scan.miou for sample in self.worst)
        is_worst = rank < _WORST_SCANS if self.pictured is None else number in self.pictured
        has_most_unseen = self.pictured is None and unseen > self.unseen_points
        if not (is_worst or has_most_unseen):
            return
        by_point = columns()
        count = len(by_point[0])
        kept = np.random.default_rng(0).choice(count, min(count, _SAMPLE_POINTS), replace=False)
        thinned: list[Any] = [None if values is None else values[kept] for values in by_point]
        sample = ScanSample(scan, number, *thinned)
        if has_most_unseen:
            self.most_unseen, self.unseen_points = sample, unseen
        if is_worst:
            self.worst.insert(rank, sample)
            del self.worst[len(self.pictured) if self.pictured else _WORST_SCANS :]

    def scores(self) -> Scores:
        parts = [self.semantic.scores(), self.open_set.scores(), self.calibration.scores(), self.terrain.scores()]
        if self.coverage.true_objects.any():
            panoptic = self.panoptic.scores(self.semantic.iou())
            parts += [panoptic, self.object_precision.scores(), self.coverage.scores()]
        values = {name: value for part in parts for name, value in part}
        if (closed := self.closed_set.scores()).points == values["points"]:  # every scan had a nearest class
            values |= {"closed_set_miou": closed.miou, "closed_set_oa": closed.oa, "closed_set_iou": closed.iou}
        return Scores(classes=self.classes, scans=self.scans, worst=self.worst, most_unseen=self.most_unseen, **values)
