"""The objects that a model finds in a window, beside what the labels say of them."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.instances.components import components
from protopoint.network.card import Card
from protopoint.segment.labels import Facts, TileLabels
from protopoint.segment.naming import name_things
from protopoint.segment.objects import group_the_rest
from protopoint.segment.refine import refine
from protopoint.segment.segmenter import Segmenter
from protopoint.segment.things import group_things
from protopoint.support.sorting import commonest
from protopoint.training.data.scans import Labelled
from protopoint.vocabulary.classes import IGNORED

_UNSAID = -1


class FoundObjects(NamedTuple):
    """A row for each."""

    pool: ndarray  # its class where that is apart, one past the last for unknown points, or THINGS
    signs: ndarray
    embeddings: ndarray
    points: ndarray
    is_judged: ndarray  # the labels say what most of its points are
    iou: ndarray  # with the true object that it overlaps most
    truth: ndarray  # that object's id in its scan, or 0
    kind: ndarray  # and its fine kind
    true_class: ndarray  # of most of its points; IGNORED for a thing of no class
    window: ndarray

    @staticmethod
    def join(parts: list["FoundObjects"]) -> "FoundObjects":
        return FoundObjects(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: ndarray) -> "FoundObjects":
        return FoundObjects(*(column[rows] for column in self))


def objects_in(crop: Labelled, segmenter: Segmenter, window: int) -> FoundObjects:
    """All that are grouped, however they score."""
    found = []
    for prediction in segmenter.predict([(crop.points, None)])[0]:
        facts = Facts(segmenter.rules, prediction, segmenter.threshold([prediction]), crop.points.xyz, None, None)
        seen = crop.take(prediction.rows)
        truth = _true_objects(seen, segmenter.card)
        things = refine(facts, last=group_things)
        whole = group_the_rest(name_things(things, facts), facts)
        rest = np.arange(len(things.pieces), len(whole.pieces))
        found += [_compared(things, seen, truth, window), _compared(whole, seen, truth, window).take(rest)]
    return FoundObjects.join(found)


def _true_objects(crop: Labelled, card: Card) -> ndarray:
    """Each point's, or 0, or _UNSAID. A class with no ids and no votes has its connected components for objects."""
    truth = np.where((crop.classes == IGNORED) & (crop.objects == 0), _UNSAID, crop.objects).astype(np.int64)
    for name, kind in card.objects.items():
        rows = np.flatnonzero((crop.classes == card.classes.names.index(name)) & (crop.objects == 0))
        if len(rows):
            truth[rows] = (
                _UNSAID if kind.votes else max(truth.max(), 0) + 1 + components(crop.points.xyz[rows], kind.link)
            )
    return truth


def _compared(labels: TileLabels, crop: Labelled, truth: ndarray, window: int) -> FoundObjects:
    pieces, rows = labels.pieces, np.flatnonzero(labels.piece)
    piece, count = labels.piece[rows].astype(np.int64) - 1, len(labels.pieces)
    points = np.bincount(piece, minlength=count)
    is_said = truth[rows] != _UNSAID
    said = np.bincount(piece, is_said, count)

    in_object = truth[rows] > 0
    best, shared = commonest(piece[in_object], truth[rows[in_object]], count)
    true_points = np.bincount(truth.clip(0))
    iou = shared / (said + true_points[best] - shared).clip(1)
    kinds = np.zeros(len(true_points), np.int64)
    np.maximum.at(kinds, truth[rows[in_object]], crop.kinds[rows[in_object]])
    is_labelled = (crop.classes[rows] >= 0) | (crop.objects[rows] > 0)  # or the road at a cone's foot would name it
    true_class = commonest(piece[is_labelled], crop.classes[rows[is_labelled]] - IGNORED, count)[0] + IGNORED
    is_numbered = best <= crop.objects.max()  # and not a component
    columns = pieces.classes, pieces.signs, pieces.embeddings.astype(np.float32), points, said > points / 2
    return FoundObjects(*columns, iou, best * is_numbered, kinds[best], true_class, np.full(count, window))
