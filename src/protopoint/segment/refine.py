"""The refine stage: everything that changes a label after the network, as one list of pure steps.

It needs no PyTorch, so an exported model goes through the same steps.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from protopoint.instances.components import looked_up
from protopoint.ops.heights import with_measured_bands
from protopoint.segment.clumps import mark_clumps
from protopoint.segment.labels import NO_CLASS, Facts, TileLabels
from protopoint.segment.naming import name_things
from protopoint.segment.objects import group_the_rest
from protopoint.segment.things import group_things
from protopoint.segment.wires import follow_wires
from protopoint.vocabulary.classes import (
    ASPRS_GROUND,
    ASPRS_OTHER_GROUND,
    ASPRS_RIVERBED,
    ASPRS_TERRAIN,
    ASPRS_VEGETATION,
)
from protopoint.vocabulary.kept import FREE

_OTHER_TERRAIN = (*ASPRS_TERRAIN, *ASPRS_OTHER_GROUND, ASPRS_RIVERBED)  # a producer's, which the model may lack
_SURE = 90  # a point this surely of a frozen class has no next best worth writing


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
    """Each point by its own score, which becomes relative to the scan."""
    exempt, threshold = facts.prediction.exempt, facts.threshold
    score = threshold.relative(labels.score)
    unknown = facts.free((score > threshold.value) & ~exempt)
    return replace(labels, score=np.where(exempt, np.float32(0), score), unknown=unknown)


Step = Callable[[TileLabels, Facts], TileLabels]
STEPS: tuple[Step, ...] = (
    leave_frozen_classes,
    lock_labels,
    band_vegetation,
    follow_wires,
    mark_unknown,
    mark_clumps,
    group_things,
    name_things,
    group_the_rest,
)


def refine(facts: Facts, last: Step = STEPS[-1]) -> TileLabels:
    prediction, count = facts.prediction, len(facts.prediction.rows)
    confidence = facts.rules.calibration.confidence(prediction.margin)
    nothing = np.zeros(count, bool), np.zeros(count, np.uint32)
    labels = TileLabels(prediction.nearest, confidence, prediction.unknown_score, *nothing)
    for step in STEPS[: STEPS.index(last) + 1]:
        labels = step(labels, facts)
    return labels
