"""Fits what a model knows of objects: their scores, each class's prototypes, and how far known ones lie from those."""

from typing import Any

import numpy as np
import torch
from numpy import ndarray

from protopoint.instances.catalogue import Catalogue, ObjectPrototype, stored
from protopoint.instances.score import LEAST_THING_SCORE, fit_scorer, scores_of
from protopoint.network.card import Card
from protopoint.ops.k_means import k_means
from protopoint.segment.stitch import THINGS
from protopoint.training.calibrate.found_objects import FoundObjects
from protopoint.unknown.calibration import RATES
from protopoint.vocabulary.classes import IGNORED

_PER_KIND, _FEWEST, _MOST = 6, 16, 96  # prototypes of a class, for each of its fine kinds and in all
_MOST_STRANGERS = 256
_OBJECTS_SHARE = 0.25  # of the false alarms; single points have the rest, and real scans stray farther than these
_FEWEST_JUDGED = 30  # objects, that can tell how far a known one may lie
_FEWEST_KINDS = 10  # with fewer, an embedding learns little but those
_MOST_PAIRED = 3000  # objects


def with_scorers(card: Card, found: FoundObjects) -> Card:
    """Each starts from the one that the card has."""

    def fitted(pool: int, start: tuple[float, ...]) -> tuple[float, ...]:
        rows = found.is_judged & (found.pool == pool)
        return fit_scorer(found.signs[rows], found.iou[rows], start)

    classes, catalogue = card.classes, card.catalogue
    objects = {
        name: kind.model_copy(update={"scorer": fitted(classes.names.index(name), kind.scorer)})
        for name, kind in card.objects.items()
    }
    scorers = {"thing_scorer": fitted(THINGS, catalogue.thing_scorer)}
    return card.model_copy(update={"objects": objects, "catalogue": catalogue.model_copy(update=scorers)})


def with_prototypes(
    catalogue: Catalogue, found: FoundObjects, sources: ndarray, trained: ndarray, simulated: ndarray, known_points: int
) -> tuple[Catalogue, ndarray]:
    """And the rows of the objects that became prototypes.

    `sources` gives each object's scan, and `trained` says that it may become one. `known_points` counts the
    labelled points of all the windows. Only an object that is `simulated` is surely of no class for having no label.
    """
    is_thing = found.is_judged & (found.pool == THINGS)
    is_known = is_thing & (found.true_class >= 0)
    # Windows overlap, so an object may be listed twice.
    matched = np.flatnonzero(is_thing & (found.iou > 0.5) & (found.truth > 0))
    matched = matched[np.unique(sources[matched] << 32 | found.truth[matched], return_index=True)[1]]
    candidates = matched[(is_known & trained)[matched]]
    by_class = [candidates[found.true_class[candidates] == index] for index in np.unique(found.true_class[candidates])]
    chosen = np.concatenate([np.zeros(0, int), *(rows[_typical(found.take(rows))] for rows in by_class)])
    prototypes = (ObjectPrototype.of(int(found.true_class[row]), found.embeddings[row]) for row in chosen)
    strange = found.take(matched[(trained & simulated & (found.true_class == IGNORED))[matched]])
    strangers = strange.embeddings[_typical(strange, _MOST_STRANGERS)] if len(strange.kind) else []
    catalogue = catalogue.model_copy(
        update={"prototypes": tuple(prototypes), "strangers": tuple(map(stored, strangers))}
    )
    changes: dict[str, Any] = {}

    if len(matched) >= _FEWEST_JUDGED and len(set(found.kind[matched])) >= _FEWEST_KINDS:
        alike = _alike(found.take(matched[:: len(matched) // _MOST_PAIRED + 1]), catalogue.alike)
        changes |= {"alike": alike, "knows_kinds": True}
    scores = scores_of(found.signs, catalogue.thing_scorer)
    others = is_known & (scores >= LEAST_THING_SCORE)
    others &= ~np.isin(sources << 32 | found.truth, sources[chosen] << 32 | found.truth[chosen])
    if len(chosen) and others.sum() >= _FEWEST_JUDGED:
        distances = catalogue.strangeness(found.embeddings[others], scores[others])
        ranked = np.argsort(-distances)
        beyond = found.points[others][ranked].cumsum() / known_points  # the share of all points that lie farther
        bars = np.interp(_OBJECTS_SHARE * np.array(RATES), beyond, distances[ranked])
        # A few scans show less of how known things vary than the start model saw, and near twins are never unknown.
        bars = np.maximum(bars, catalogue.distances or changes.get("alike", catalogue.alike) / 2)
        changes["distances"] = tuple(bars.round(4).tolist())
    return catalogue.model_copy(update=changes), chosen


def _typical(objects: FoundObjects, most: int = _MOST) -> ndarray:
    """The rows of some that stand for all these: the nearest to each centre of k-means."""
    count = min(int(np.clip(_PER_KIND * len(set(objects.kind)), _FEWEST, most)), len(objects.kind))
    embeddings = torch.from_numpy(objects.embeddings)
    starts = np.argsort(objects.kind, kind="stable")[np.linspace(0, len(embeddings) - 1, count).astype(int)]
    centres = k_means(embeddings, embeddings[starts], rounds=10, spherical=True)
    return np.unique((centres @ embeddings.T).argmax(1).numpy())


def _alike(objects: FoundObjects, otherwise: float) -> float:
    """The distance within which one example best finds the others of its kind, by their mean IoU."""
    distances = 1 - objects.embeddings @ objects.embeddings.T
    np.fill_diagonal(distances, np.inf)
    same = (objects.kind[:, None] == objects.kind) & np.isfinite(distances)
    if not (has_like := same.any(axis=1)).any():
        return otherwise
    distances, same = distances[has_like], same[has_like]

    def iou(reach: float) -> float:
        taken = distances <= reach
        return float(np.mean((taken & same).sum(axis=1) / (taken | same).sum(axis=1)))

    return max((step / 50 for step in range(1, 40)), key=iou)
