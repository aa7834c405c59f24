"""A lesson on a kind of thing: the marked objects become prototypes, and objects near those take their class."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.special import softmax

from protopoint.explain.exemplars import Exemplar
from protopoint.instances import votes
from protopoint.instances.catalogue import Catalogue, ObjectPrototype, distances_in_reach, reach_factors
from protopoint.instances.components import components
from protopoint.instances.score import LEAST_THING_SCORE
from protopoint.segment.driver import tiles_of
from protopoint.segment.labels import Facts
from protopoint.segment.refine import refine
from protopoint.segment.segmenter import Segmenter
from protopoint.segment.things import group_things
from protopoint.support.sorting import rows_by_group
from protopoint.teach.examples import Example
from protopoint.teach.spread import UNMARKED
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.points import Points

_MOST_TILES = 8  # of each example
_MOST_PROTOTYPES = 32  # of one lesson
_MARK_GAP = 3  # voxels; marks that lie closer are one clump
_OUTLINED = 20  # points, of a clump that is more than a click
_NEW_ENOUGH = 0.25  # of the reach, between two prototypes of a lesson
_TAKEN_FOR = 0.1  # of an example's points, in one of the model's classes
_SHORT_OF = 0.9  # of the way to the nearest object that is not of the class
# An example is drawn this far towards the kinds that training saw, which are weighed this sharply by their cosines.
# It then reaches so many times as far. The three were chosen on simulated homes.
_PULL, _SHARPNESS, _WIDER = 0.8, 30.0, 1.4


class KindLesson(NamedTuple):
    prototypes: list[ObjectPrototype]
    exemplars: list[Exemplar]
    recall: float  # the share of the marked points that these give the class


class _MarkedTile(NamedTuple):
    """Its things, as `segment` groups them."""

    points: Points
    rows: ndarray  # of each point, in its cloud
    digest: str
    is_marked: ndarray
    is_other: ndarray  # the point is labelled as another class
    classes: ndarray  # each point's, by the model
    thing: ndarray  # each point's, from 1, or 0
    embeddings: ndarray  # by thing, after a row of zeros
    scores: ndarray  # likewise
    looks: ndarray  # by marked point: that part of its voxel's vote


class _Candidate(NamedTuple):
    embedding: ndarray
    tile: _MarkedTile
    is_own: ndarray  # by point


def kind_lesson(segmenter: Segmenter, examples: Sequence[Example], classes: ClassSet, name: str) -> KindLesson | None:
    """None unless the marks lie mostly on things. `classes` include the one that is taught."""
    owner, alike = classes.names.index(name), segmenter.card.catalogue.alike
    tiles = [tile for one in examples for tile in islice(_marked_tiles(segmenter, one, classes, owner), _MOST_TILES)]
    if not tiles or np.concatenate([tile.thing[tile.is_marked] > 0 for tile in tiles]).mean() < 0.5:
        return None
    candidates, negatives = [], [np.zeros(votes.EMBEDDING)]
    for tile in tiles:
        meant, others = _read_marks(tile, segmenter.card.voxel_size)
        candidates += meant
        negatives += others
    negatives += _of_other_classes(segmenter.card.catalogue, candidates)

    chosen: list[_Candidate] = []
    for candidate in sorted(candidates, key=lambda one: -one.is_own.sum()):
        is_new = all(1 - candidate.embedding @ one.embedding > _NEW_ENOUGH * alike for one in chosen)
        if is_new and len(chosen) < _MOST_PROTOTYPES:
            chosen.append(candidate)
    if not chosen:
        return None
    embeddings = np.array([one.embedding for one in chosen])
    reaches = np.full(len(chosen), alike)
    if segmenter.card.catalogue.knows_kinds and (branch := segmenter.network.objects):
        typical = _typical(embeddings, branch.kinds.detach().cpu().numpy())
        is_familiar = 1 - (typical * embeddings).sum(axis=1) < _WIDER * alike
        chosen += [one for one, wanted in zip(chosen, is_familiar, strict=True) if wanted]
        embeddings = np.vstack([embeddings, typical[is_familiar]])
        reaches = np.append(reaches, _WIDER * reaches[is_familiar])
    free = (1 - embeddings @ np.transpose(negatives)).min(axis=1).clip(0)
    reaches = np.minimum(reaches, _SHORT_OF * free / reach_factors(np.ones(1)))
    taken = []
    for tile in tiles:
        is_reached = np.isfinite(distances_in_reach(tile.embeddings, tile.scores, embeddings, reaches))
        taken.append(is_reached.any(axis=1)[tile.thing[tile.is_marked]])
    return KindLesson(
        [ObjectPrototype.of(owner, *pair) for pair in zip(embeddings, reaches.tolist(), strict=True)],
        [Exemplar.of_object(name, one.tile.points, one.is_own, one.tile.digest, one.tile.rows) for one in chosen],
        float(np.concatenate(taken).mean()),
    )


def _of_other_classes(catalogue: Catalogue, candidates: list[_Candidate]) -> list[ndarray]:
    """The trained prototypes of the classes that no example was taken for. A taught window must leave the boards."""
    taken_for = set[int]()
    for candidate in candidates:
        classes, points = np.unique(candidate.tile.classes[candidate.is_own], return_counts=True)
        taken_for.update(classes[points / points.sum() >= _TAKEN_FOR].tolist())
    is_other = [one.reach is None and one.owner not in taken_for for one in catalogue.prototypes]
    return list(catalogue.embeddings[np.array(is_other, bool)])


def _typical(embeddings: ndarray, kinds: ndarray) -> ndarray:
    """Each without much of what is peculiar to the one example, so that it finds its kind in other places too."""
    kinds = kinds / np.linalg.norm(kinds, axis=1, keepdims=True)
    pulled = (1 - _PULL) * embeddings + _PULL * softmax(_SHARPNESS * embeddings @ kinds.T, axis=1) @ kinds
    return pulled / np.linalg.norm(pulled, axis=1, keepdims=True)


def _marked_tiles(segmenter: Segmenter, example: Example, classes: ClassSet, owner: int) -> Iterator[_MarkedTile]:
    code = classes.codes[owner]
    every_mark = example.marks(classes, code)
    tiles = tiles_of(Points.of(example.cloud, segmenter.attributes), segmenter.receptive_field)
    for core, seen, points in (view for load in tiles for view in load()):
        if not (every_mark[seen] == code).any():
            continue
        for found in segmenter.predict([(points, core)])[0]:
            marks = every_mark[seen[found.rows]]
            is_marked = marks == code
            if not is_marked[found.in_core()].any():
                continue
            assert found.votes is not None
            facts = Facts(segmenter.rules, found, segmenter.threshold([found]), points.xyz, None, None)
            labels = refine(facts, last=group_things)
            kept = labels.pieces.embeddings.astype(np.float32) * (labels.pieces.scores >= LEAST_THING_SCORE)[:, None]
            looks = found.votes[found.vote_of[found.voxel_of[is_marked]], votes.LOOK]
            place = points.take(found.rows), seen[found.rows], example.digest
            marking = is_marked, ~is_marked & (marks != UNMARKED)
            things = np.vstack([np.zeros(votes.EMBEDDING), kept]), np.append(0, labels.pieces.scores)
            yield _MarkedTile(*place, *marking, labels.classes, labels.piece, *things, looks)


def _read_marks(tile: _MarkedTile, voxel_size: float) -> tuple[list[_Candidate], list[ndarray]]:
    """The objects that the marks mean, and the embeddings of those that must not take the class."""
    points = np.bincount(tile.thing, minlength=len(tile.embeddings)).clip(1)
    marked_share, other_share = (
        np.bincount(tile.thing, rows, len(points)) / points for rows in (tile.is_marked, tile.is_other)
    )
    is_meant, is_negative = marked_share > 0.5, other_share > 0.5
    candidates = []

    on_things = tile.thing[tile.is_marked] > 0
    rows, looks = np.flatnonzero(tile.is_marked)[on_things], tile.looks[on_things]
    for clump in rows_by_group(components(tile.points.xyz[rows], _MARK_GAP * voxel_size)) if len(rows) else ():
        thing = np.bincount(tile.thing[rows[clump]]).argmax()
        if not _is_outlined(tile, rows[clump], voxel_size):
            is_meant[thing] = True
        elif not is_meant[thing] or len(clump) > 2 * points[thing]:
            # The user's outline differs from the network's, and is the truer.
            look = looks[clump].mean(axis=0)
            is_own = np.isin(np.arange(len(tile.points)), rows[clump])
            candidates.append(_Candidate(look / np.linalg.norm(look), tile, is_own))
            is_negative[thing] |= not is_meant[thing]
    for thing in np.flatnonzero(is_meant & tile.embeddings.any(axis=1)):
        candidates.append(_Candidate(tile.embeddings[thing], tile, tile.thing == thing))
    return candidates, list(tile.embeddings[is_negative & ~is_meant])


def _is_outlined(tile: _MarkedTile, clump: ndarray, voxel_size: float) -> bool:
    """Whether these marks cover a region, and are not a few samples of a thing."""
    if len(clump) < _OUTLINED:
        return False
    cells = np.floor((tile.points.xyz - tile.points.xyz[clump[0]]) / (2 * voxel_size)) @ [2.0**32, 2.0**16, 1]
    return bool(tile.is_marked[np.isin(cells, cells[clump])].mean() > 0.5)
