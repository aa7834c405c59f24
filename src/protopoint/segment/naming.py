"""Names the things that were found: by a taught prototype, by their points, or as unknown."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.instances.catalogue import Catalogue, ObjectRules, distances_in_reach, is_mapped
from protopoint.instances.score import LEAST_THING_SCORE
from protopoint.segment.labels import NO_CLASS, Facts, TileLabels
from protopoint.unknown.calibration import DEFAULT_METHOD, rounded
from protopoint.vocabulary.kept import FREE


class _Members(NamedTuple):
    """A row for each point of the things that score well enough."""

    rows: ndarray
    thing: ndarray  # from 0
    classes: ndarray
    is_settled: ndarray  # its label stands: the user gave it, or it is of a class that is never unknown

    def share(self, chosen: ndarray, things: int) -> ndarray:
        """By thing: the mean of these values of its points."""
        return np.bincount(self.thing, chosen, things) / np.bincount(self.thing, minlength=things).clip(1)


class _Names(NamedTuple):
    """A row for each thing."""

    classes: ndarray
    confidence: ndarray  # from 0 to 1
    unknown_score: ndarray
    is_unknown: ndarray
    is_object: ndarray  # and not a piece of a surface, or of a class that is grouped apart


def name_things(labels: TileLabels, facts: Facts) -> TileLabels:
    """The points of each object take its class and its unknown score. A point whose label must stand leaves it."""
    rules, pieces = facts.rules.objects, labels.pieces
    if rules is None or not len(pieces):
        return labels
    members = _members(labels, facts)
    names = _names(labels, facts, rules, members)
    rows, thing = members.rows, members.thing

    is_unknown = names.is_unknown.take(thing)
    new = np.where(is_unknown, members.classes, names.classes.take(thing))  # the nearest class stays the point's own
    changes = new != members.classes
    leaves = members.is_settled & (changes | is_unknown)
    if facts.barred is not None:
        leaves |= changes & facts.barred.take(rows) & facts.rules.frozen.take(new)
    stays = names.is_object.take(thing) & ~leaves

    named = labels.copy()
    named.piece[:] = 0
    named.piece[rows[stays]] = thing[stays] + 1
    named.classes[rows[stays]] = new[stays]
    named.confidence[rows[stays & changes]] = np.rint(100 * names.confidence).take(thing[stays & changes])
    if facts.rules.method == DEFAULT_METHOD:  # the papers' scores are for single points
        judged = stays & ~members.is_settled
        named.score[rows[judged]], named.unknown[rows[judged]] = names.unknown_score[thing[judged]], is_unknown[judged]
    classes = np.where(names.is_unknown, len(rules.classes), names.classes)
    return replace(named, pieces=replace(pieces, classes=classes, scores=pieces.scores * names.is_object))


def _members(labels: TileLabels, facts: Facts) -> _Members:
    rows = np.flatnonzero(labels.piece)
    rows = rows[(labels.pieces.scores >= LEAST_THING_SCORE).take(labels.piece.take(rows) - 1)]
    is_settled = facts.prediction.exempt.take(rows)
    if facts.locked is not None:
        is_settled |= facts.locked.take(rows) != FREE
    return _Members(rows, labels.piece.take(rows).astype(np.intp) - 1, labels.classes.take(rows), is_settled)


def _names(labels: TileLabels, facts: Facts, rules: ObjectRules, members: _Members) -> _Names:
    things, columns = len(labels.pieces), len(rules.classes) + 1  # the last column is for NO_CLASS
    counts = np.bincount(members.thing * columns + members.classes % columns, minlength=things * columns)
    commonest = counts.reshape(things, columns)[:, :-1].argmax(axis=1)
    agreement = members.share(members.classes == commonest.take(members.thing), things)

    embeddings = labels.pieces.embeddings.astype(np.float32)
    taught = _taught_classes(embeddings, labels.pieces.scores, rules.catalogue)
    is_settled = members.share(members.is_settled, things) > 0.5
    is_taught = (taught != NO_CLASS) & ~is_settled
    classes = np.where(is_taught, taught, commonest)

    # It is unknown if it is far from every prototype, or if its points are unknown on average.
    score = members.share(labels.score.take(members.rows), things)
    if facts.rules.method == DEFAULT_METHOD:
        kinds = zip(facts.rules.classes.names, rules.classes, strict=True)
        mapped = np.array([is_mapped(facts.rules.classes, name, kind) for name, kind in kinds])
        strangeness = _as_point_score(embeddings, labels.pieces.scores, rules.catalogue, facts)
        score = np.where(mapped.take(commonest), score, np.maximum(score, strangeness))
    score = rounded(np.where(is_taught | is_settled, 0, score))
    is_unknown = (score > facts.threshold.value) & ~is_taught & ~is_settled

    votes_together = np.array([kind is not None and not kind.is_apart for kind in rules.classes])
    confidence = np.where(is_taught, labels.pieces.scores, agreement)
    is_object = (is_unknown | votes_together.take(classes)) & (labels.pieces.scores >= LEAST_THING_SCORE)
    return _Names(classes, confidence, score, is_unknown, is_object)


def _taught_classes(embeddings: ndarray, scores: ndarray, catalogue: Catalogue) -> ndarray:
    """The class of the nearest taught prototype that reaches each, or NO_CLASS."""
    taught = [one for one in reversed(catalogue.prototypes) if one.reach is not None]  # of equals, the later one wins
    if not taught:
        return np.full(len(embeddings), NO_CLASS)
    prototypes = np.array([one.embedding for one in taught], np.float32)
    within = distances_in_reach(embeddings, scores, prototypes, np.array([one.reach for one in taught]))
    owners = np.array([one.owner for one in taught])
    return np.where(np.isfinite(within.min(axis=1)), owners.take(within.argmin(axis=1)), NO_CLASS)


def _as_point_score(embeddings: ndarray, scores: ndarray, catalogue: Catalogue, facts: Facts) -> ndarray:
    """The point's unknown score that is as rare among known points as this strangeness is among known objects."""
    if catalogue.distances is None or not catalogue.prototypes:
        return np.full(len(embeddings), -np.inf)
    thresholds = facts.rules.calibration.thresholds[DEFAULT_METHOD]
    found = np.interp(catalogue.strangeness(embeddings, scores), catalogue.distances[::-1], thresholds[::-1])
    return found + facts.threshold.rise  # a scan that is full of strange things must not hide them by its threshold
