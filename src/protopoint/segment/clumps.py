"""Judges unfamiliar points clump by clump, for a model that finds no things to judge."""

from dataclasses import replace

import numpy as np

from protopoint.instances.components import components, looked_up
from protopoint.segment.labels import Facts, TileLabels
from protopoint.segment.pieces import Parts

_LINK = 2  # voxels
_TELLING, _STRICT_RATE = 0.25, 0.003  # this share of a clump must pass the threshold of this rate of false alarms


def mark_clumps(labels: TileLabels, facts: Facts) -> TileLabels:
    """Touching points that are less familiar than their scan are a clump. If enough of one is unknown, all is."""
    rules, found = facts.rules, facts.prediction
    finds_things = rules.objects is not None and rules.objects.finds_things
    if finds_things or not rules.calibration.is_relative(rules.method) or not labels.unknown.any():
        return labels
    is_odd = facts.free(labels.score > 0)
    is_telling = labels.unknown & (labels.score > rules.calibration.threshold(rules.method, _STRICT_RATE))
    part_of, parts = Parts.of(found, is_odd.view(np.uint8), is_telling.view(np.uint8), np.array([False, True]))
    if not len(parts.voxel):
        return labels
    clump = components(found.voxels.centres(parts.voxel) + found.voxels.corner, _LINK)
    is_told = np.bincount(clump, parts.sure) > _TELLING * np.bincount(clump, parts.points)
    joins = looked_up(np.append(is_told.take(clump), False), part_of) & ~labels.unknown
    least = np.nextafter(np.float32(facts.threshold.value), np.float32(np.inf))
    return replace(labels, score=np.where(joins, least, labels.score), unknown=labels.unknown | joins)
