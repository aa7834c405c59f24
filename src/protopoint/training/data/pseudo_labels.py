"""Object ids for scans that lack them, from the model that a run starts from. They keep it finding things."""

from dataclasses import replace
from typing import Any

import numpy as np

from protopoint.model.model import Model
from protopoint.segment.driver import label_points
from protopoint.segment.options import SegmentOptions
from protopoint.segment.segmenter import Segmenter
from protopoint.support.sorting import commonest
from protopoint.training.data.scans import NO_KIND, Labelled
from protopoint.vocabulary.classes import IGNORED, ClassSet


def with_pseudo_objects(scan: Labelled, teacher: Model) -> Labelled:
    """The scan's own ids stand. Each of the teacher's objects keeps the points of its commonest class alone."""
    assert teacher.network.objects is not None
    segmenter = Segmenter(teacher.card, teacher.network, SegmentOptions(false_alarm=0))
    result = label_points(segmenter, scan.points)
    found, rows = result.instance.astype(np.int64), np.flatnonzero(result.instance)
    if not len(rows):
        return replace(scan, kinds=np.full_like(scan.kinds, NO_KIND))
    directions = teacher.network.objects.kinds.detach().cpu().numpy()
    likeliest = (result.object_embeddings @ directions.T / np.linalg.norm(directions, axis=1)).argmax(axis=1)
    kinds = np.append(NO_KIND, likeliest).astype(np.int16).take(found)

    usual = commonest(found[rows], scan.classes[rows] - IGNORED, len(likeliest) + 1)[0] + IGNORED
    is_numbered = np.isin(scan.classes, scan.classes[scan.objects > 0])
    added = (found > 0) & (scan.classes == usual.take(found)) & ~is_numbered
    objects = np.where(added, found + scan.objects.max(), scan.objects).astype(np.int32)
    return replace(scan, objects=objects, kinds=kinds)


def with_things_of(classes: ClassSet, scans: list[Labelled]) -> ClassSet:
    """Each class that lies mostly in objects becomes a thing class."""
    in_objects: Any = sum(np.bincount(scan.classes + 1, scan.objects > 0, len(classes) + 1)[1:] for scan in scans)
    is_thing = in_objects > sum(scan.class_counts(len(classes)) for scan in scans) / 2
    things = [name for name, found in zip(classes.names, is_thing, strict=True) if found]
    return classes.model_copy(update={"things": tuple(things)})
