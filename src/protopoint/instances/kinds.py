"""Sorts the objects that a model has no name for into kinds, by their embeddings.

A kind is a centre, and an object is of the nearest one within `alike`. New centres go where the objects that have no
kind yet lie thickest. Neither step depends on the objects' order, or on how they are cut into batches.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy import ndarray

from protopoint.instances.votes import EMBEDDING
from protopoint.vocabulary.classes import ClassSet, spelling

MOST_KINDS = 1000  # which keeps the time linear in the number of objects
_AT_ONCE = 2048  # objects that are compared with each other, or with the centres
_ROUNDING = 1e-5  # of a cosine
_HASH = np.random.default_rng(0).integers(2**64, size=EMBEDDING, dtype=np.uint64)


def clutter_names(classes: ClassSet) -> list[str]:
    return [name for name in classes.names if name in classes.clutter or spelling(name) == "clutter"]


def gets_kind(classes: ClassSet, object_classes: ndarray, embeddings: ndarray) -> ndarray:
    """Marks the unknown objects and the clutter, but for those with no embedding."""
    clutter = clutter_names(classes)
    is_unnamed = np.array([*(name in clutter for name in classes.names), True])  # the last is for unknown
    return is_unnamed.take(object_classes) & embeddings.any(axis=1)


def kinds_in_scan(classes: ClassSet, object_classes: ndarray, embeddings: ndarray, alike: float) -> ndarray:
    """Each object's kind, from 1 for the commonest; 0 for none."""
    chosen = gets_kind(classes, object_classes, embeddings)
    unnamed = embeddings[chosen]
    kinds = np.zeros(len(embeddings), np.uint32)
    kinds[chosen], _ = Kinds(alike).extended(lambda: [unnamed]).nearest(unnamed)
    return kinds


@dataclass(frozen=True)
class Kinds:
    """Embeddings and centres are unit vectors in float32. The centre in row n is that of kind n + 1."""

    alike: float  # a distance, which is 1 less the cosine
    centres: ndarray = field(default_factory=lambda: np.zeros((0, EMBEDDING), np.float32))

    def nearest(self, embeddings: ndarray) -> tuple[ndarray, ndarray]:
        """Each object's kind, or 0 if no centre is within reach; and its distance from the nearest centre."""
        kinds = np.zeros(len(embeddings), np.uint32)
        distances = np.full(len(embeddings), np.inf, np.float32)
        if len(self.centres):
            for start in range(0, len(embeddings), _AT_ONCE):
                rows = slice(start, start + _AT_ONCE)
                cosines = embeddings[rows] @ self.centres.T
                kinds[rows] = cosines.argmax(axis=1) + 1
                distances[rows] = 1 - cosines.max(axis=1)
        kinds[distances > self.alike + _ROUNDING] = 0
        return kinds, distances

    def extended(self, batches: Callable[[], Iterable[ndarray]]) -> "Kinds":
        """These kinds under their own numbers, and then the new ones that the objects need, the commonest first.

        `batches` gives the objects' embeddings, and is called a few times.
        """
        kinds = self
        counts, left_over = kinds._census(batches())
        while len(left_over) and len(kinds.centres) < MOST_KINDS:
            centres = np.vstack([kinds.centres, _centres_among(left_over, self.alike)])
            kinds = Kinds(self.alike, centres[:MOST_KINDS])
            counts, left_over = kinds._census(batches())

        earlier = len(self.centres)
        new, counts = kinds.centres[earlier:], counts[earlier:]
        order = np.lexsort([new[:, 0], -counts])
        order = order[counts[order] > 0]
        return Kinds(self.alike, np.vstack([self.centres, new[order]]))

    def _census(self, batches: Iterable[ndarray]) -> tuple[ndarray, ndarray]:
        """The number of objects of each kind, and a sample of those that have none."""
        counts = np.zeros(len(self.centres) + 1, np.int64)
        left_over = self.centres[:0]
        for embeddings in batches:
            kinds, _ = self.nearest(embeddings)
            counts += np.bincount(kinds, minlength=len(counts))
            if not kinds.all():
                left_over = _sample(np.vstack([left_over, embeddings[kinds == 0]]))
        return counts[1:], left_over


def _sample(embeddings: ndarray) -> ndarray:
    """Those with the lowest hashes: a fair sample, which is the same in whatever order they come."""
    hashes = embeddings.view(np.uint32) @ _HASH
    return embeddings[hashes.argsort()[:_AT_ONCE]]


def _centres_among(embeddings: ndarray, alike: float) -> ndarray:
    """The object with the most close neighbours founds a kind with them, and so on among the rest."""
    least_cosine = 1 - alike - _ROUNDING
    closeness = (embeddings @ embeddings.T - least_cosine).clip(0)
    is_free = np.ones(len(embeddings), bool)
    centres = []
    for founder in np.argsort(-closeness.sum(axis=1), kind="stable"):
        if is_free[founder]:
            centre = (closeness[founder] * is_free) @ embeddings
            centre /= np.linalg.norm(centre)
            is_free &= embeddings @ centre < least_cosine
            centres.append(centre)
    return np.array(centres)
