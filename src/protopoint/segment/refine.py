"""The refine stage: everything that changes a label after the network, as one list of pure steps.

It needs no PyTorch unless objects are wanted, so an exported model goes through the same steps.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.instances.components import looked_up
from protopoint.ops.heights import with_measured_bands
from protopoint.segment.prediction import Prediction
from protopoint.segment.stitch import Pieces
from protopoint.segment.wholes import judged
from protopoint.unknown.calibration import Calibration, Threshold
from protopoint.vocabulary.classes import (
    ASPRS_GROUND,
    ASPRS_OTHER_GROUND,
    ASPRS_RIVERBED,
    ASPRS_TERRAIN,
    ASPRS_VEGETATION,
    ClassSet,
)
from protopoint.vocabulary.kept import FREE

NO_CLASS = -1
_OTHER_TERRAIN = (*ASPRS_TERRAIN, *ASPRS_OTHER_GROUND, ASPRS_RIVERBED)  # a producer's, which the model may lack
_SURE = 90  # a point this surely of a frozen class has no next best worth writing

# From a prediction, each point's class (one past the last for unknown) and its confidence: its piece, its class
# after objects have taken each other's points, and the pieces
Grouping = Callable[[Prediction, ndarray, ndarray], tuple[ndarray, ndarray, Pieces]]


@dataclass(frozen=True)
class Rules:
    """What is the same for all tiles."""

    classes: ClassSet
    calibration: Calibration
    voxel_size: float
    kin: ndarray  # by class: the same for classes between which a measurement decides
    bands: tuple[float, ...] = ()  # metres at which the bands of vegetation meet
    lessons_overrule_bands: bool = False
    freeze: tuple[int, ...] = ()  # codes
    group: Grouping | None = None

    @property
    def frozen(self) -> ndarray:
        """By class, and last for NO_CLASS."""
        return np.append(np.isin(self.classes.codes, self.freeze), False)


class Facts(NamedTuple):
    """What the steps go by. Arrays have a row for each of the prediction's points, but for `xyz`."""

    rules: Rules
    prediction: Prediction
    threshold: Threshold
    xyz: ndarray  # of all the tile's points
    locked: ndarray | None  # the code that the point must keep, or FREE
    barred: ndarray | None  # the point may not join a frozen class

    def free(self, chosen: ndarray) -> ndarray:
        """Those of these points that keep no label."""
        return chosen if self.locked is None else chosen & (self.locked == FREE)


@dataclass(frozen=True)
class TileLabels:
    """A row for each of the prediction's points."""

    classes: ndarray  # int16: the class's index, or NO_CLASS
    confidence: ndarray  # uint8
    score: ndarray  # float32: the unknown score
    unknown: ndarray  # bool
    piece: ndarray  # uint32: of an object, from 1; 0 for none
    pieces: Pieces = field(default_factory=Pieces.none)


def leave_frozen_classes(labels: TileLabels, facts: Facts) -> TileLabels:
    """A barred point that the network put in a frozen class takes the next best, or none if that is unlikely."""
    rules, class_scores = facts.rules, facts.prediction.class_scores
    if facts.barred is None or class_scores is None:
        return labels
    rows = np.flatnonzero(facts.free(facts.barred & rules.frozen.take(labels.classes)))
    scores = class_scores[rows]
    allowed = np.where(rules.frozen[:-1], np.float32(-1e4), scores)
    second, second_score = allowed.argmax(axis=1), allowed.max(axis=1)
    third_score = np.where(rules.kin == rules.kin[second, None], np.float32(-1e4), allowed).max(axis=1)
    likely = (rules.calibration.confidence(scores.max(axis=1) - second_score) < _SURE) & ~rules.frozen[second]

    classes, confidence = labels.classes.copy(), labels.confidence.copy()
    classes[rows] = np.where(likely, second, NO_CLASS)
    confidence[rows[likely]] = rules.calibration.confidence(second_score - third_score)[likely]
    return replace(labels, classes=classes, confidence=confidence)


def lock_labels(labels: TileLabels, facts: Facts) -> TileLabels:
    """A point that keeps its label is of that class in the later steps, and surely so."""
    if facts.locked is None:
        return labels
    rows = np.flatnonzero(facts.locked != FREE)
    classes, confidence = labels.classes.copy(), labels.confidence.copy()
    classes[rows] = facts.rules.classes.encode(facts.locked[rows]).clip(min=NO_CLASS)
    confidence[rows] = 100
    return replace(labels, classes=classes, confidence=confidence)


def band_vegetation(labels: TileLabels, facts: Facts) -> TileLabels:
    """Vegetation takes its band from its height above the ground. With no ground near, the network's band stands."""
    rules, prediction = facts.rules, facts.prediction
    if not rules.bands:
        return labels
    codes = looked_up(np.array([*rules.classes.codes, 0], np.uint16), labels.classes)
    settled = np.zeros(0, np.int64)
    if facts.locked is not None:
        settled = np.flatnonzero(facts.locked != FREE)
        codes[settled[np.isin(facts.locked[settled], _OTHER_TERRAIN)]] = ASPRS_GROUND
    if rules.lessons_overrule_bands and prediction.taught is not None:
        settled = np.append(settled, np.flatnonzero(prediction.taught))
    codes[settled[np.isin(codes[settled], ASPRS_VEGETATION)]] = 0
    banded = with_measured_bands(codes, facts.xyz, prediction.rows, rules.bands, rules.voxel_size)

    rows = np.flatnonzero(banded != codes)
    barred, banded = False if facts.barred is None else facts.barred[rows], banded[rows]
    if ASPRS_GROUND in rules.freeze:
        banded[barred & (banded == ASPRS_GROUND)] = ASPRS_VEGETATION[0]  # grass
    new, classes = rules.classes.encode(banded), labels.classes.copy()
    classes[rows] = np.where(barred & rules.frozen.take(new), NO_CLASS, new)
    return replace(labels, classes=classes)


def mark_unknown(labels: TileLabels, facts: Facts) -> TileLabels:
    """Scores become relative to the scan, and each thing is judged as a whole."""
    prediction = facts.prediction
    masks = prediction.exempt, prediction.taught
    things = looked_up(facts.rules.kin, prediction.nearest), prediction.voxel_of, *prediction.links
    score, unknown = judged(facts.threshold, prediction.unknown_score, *masks, *things)
    return replace(labels, score=score, unknown=facts.free(unknown))


def group_objects(labels: TileLabels, facts: Facts) -> TileLabels:
    """An object may take points of another class, which then join its class, though not surely."""
    if facts.rules.group is None:
        return labels
    kinds = np.where(labels.unknown, np.int16(len(facts.rules.classes)), labels.classes)
    piece, joined, pieces = facts.rules.group(facts.prediction, kinds, labels.confidence)
    if joined is kinds:
        return replace(labels, piece=piece, pieces=pieces)
    taken = joined != kinds
    moved = facts.free(taken)
    return replace(
        labels,
        classes=np.where(moved, joined, labels.classes),
        confidence=np.where(moved, np.minimum(labels.confidence, 100 - labels.confidence), labels.confidence),
        piece=np.where(taken & ~moved, np.uint32(0), piece),
        pieces=pieces,
    )


STEPS = (leave_frozen_classes, lock_labels, band_vegetation, mark_unknown, group_objects)


def refine(facts: Facts) -> TileLabels:
    prediction, count = facts.prediction, len(facts.prediction.rows)
    confidence = facts.rules.calibration.confidence(prediction.margin)
    nothing = np.zeros(count, bool), np.zeros(count, np.uint32)
    labels = TileLabels(prediction.nearest, confidence, prediction.unknown_score, *nothing)
    for step in STEPS:
        labels = step(labels, facts)
    return labels
