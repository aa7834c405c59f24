"""Joins the pieces of objects that tile edges cut apart.

Tiles label a band on both sides of their edges. Two pieces are one object when they share most of what
the smaller has in the band that both tiles saw. A wire is far longer than a tile, so its pieces are mere dots, which
are joined into conductors here.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.instances.conductors import conductors
from protopoint.instances.score import LEAST_SCORE, Signs
from protopoint.instances.votes import EMBEDDING
from protopoint.vocabulary.catenary import Catenary

BAND = 16  # voxels
THINGS = -2  # the class of a thing that is yet to be named
_SEAMS_AT_ONCE, _MOST_PARTS = 500_000, 31


@dataclass(frozen=True)
class Pieces:
    """One tile's objects, numbered from 1."""

    classes: ndarray  # (O,) class index; the number of classes for unknown
    voxels: ndarray  # (O,) in the tile's core, so they add up across tiles
    scores: ndarray  # (O,)
    embeddings: ndarray  # (O, EMBEDDING) float16: unit vectors, or 0 where no voxel voted
    signs: ndarray  # (O, S) that the scores come from
    dots: ndarray  # (O, 3) metres: where a piece of wire is; NaN for all others
    seam_keys: ndarray  # (K,) int64: a hash of voxel and pool, for each object voxel in the band
    seam_pieces: ndarray  # (K,)

    def __len__(self) -> int:
        return len(self.classes)

    @staticmethod
    def none() -> "Pieces":
        numbers, floats = np.zeros(0, np.int64), np.zeros(0)
        tables = np.zeros((0, EMBEDDING), np.float16), np.zeros((0, len(Signs()))), np.zeros((0, 3))
        return Pieces(numbers, floats, floats, *tables, numbers, numbers)

    def followed_by(self, other: "Pieces") -> "Pieces":
        """Both as one tile's, with the other's numbers after these."""
        other = replace(other, seam_pieces=other.seam_pieces + len(self))
        return Pieces(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


class Objects(NamedTuple):
    """Whole objects. Row n is for id n + 1."""

    classes: ndarray  # as in `Pieces`: that of the largest piece
    scores: ndarray  # float32
    embeddings: ndarray  # float32
    conductors: list[Catenary]  # in no order


def stitch(tiles: list[Pieces]) -> tuple[list[ndarray], Objects]:
    """For each tile, a table from its piece numbers to final ids (0 stays 0); and the objects.

    An object's score and embedding are the means of its pieces', by their voxels. One that scores too low gets no id.
    """
    firsts = np.cumsum([0, *map(len, tiles)])
    whole = _join(tiles, firsts)
    classes, voxels, scores, embeddings, dots = (
        np.concatenate([getattr(tile, name) for tile in (Pieces.none(), *tiles)])
        for name in ("classes", "voxels", "scores", "embeddings", "dots")
    )
    curves = list[Catenary]()
    if len(of_wires := np.flatnonzero(np.isfinite(dots[:, 0]))):
        groups, curves = conductors(dots[of_wires], scores[of_wires])
        whole[of_wires], scores[of_wires[groups < 0]] = len(whole) + 1 + groups, 0
        whole = np.unique(whole, return_inverse=True)[1]
    score = np.bincount(whole, voxels * scores) / np.bincount(whole, voxels).clip(1)
    kept = score >= LEAST_SCORE
    ids = np.where(kept, np.cumsum(kept), 0).astype(np.uint32).take(whole)
    tables = [np.append(np.uint32(0), ids[first:stop]) for first, stop in pairwise(firsts)]

    order = np.lexsort([-voxels, whole])
    starts = np.flatnonzero(np.diff(whole[order], prepend=-1))
    sums = np.add.reduceat(embeddings[order] * voxels[order, None].astype(np.float32), starts)[kept]
    sums /= np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9)
    return tables, Objects(classes[order[starts[kept]]], score[kept].astype(np.float32), sums, curves)


def _join(tiles: list[Pieces], firsts: ndarray) -> ndarray:
    """The whole object that each piece belongs to."""
    count = int(firsts[-1])
    seams = sum(len(tile.seam_keys) for tile in tiles)
    if not seams:
        return np.arange(count)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # A large file's seams are matched in parts, to bound the memory.
    parts = min(seams // _SEAMS_AT_ONCE + 1, _MOST_PARTS)
    found = np.concatenate([_overlaps(tiles, firsts, part, parts) for part in range(parts)], axis=1)
    pair, same_pair = np.unique(found[0], return_inverse=True)
    (a, b), shared = np.divmod(pair, count), np.bincount(same_pair, found[1])
    tile_of = np.repeat(np.arange(len(tiles)), np.diff(firsts))

    def seen_by_both(piece: ndarray, other: ndarray) -> ndarray:
        group = np.unique(piece * len(tiles) + tile_of[other], return_inverse=True)[1]
        return np.bincount(group, shared)[group]

    joined = 2 * shared > np.minimum(seen_by_both(a, b), seen_by_both(b, a))
    links = coo_array((np.ones(joined.sum()), (a[joined], b[joined])), shape=(count, count))
    return connected_components(links, directed=False)[1]


def _overlaps(tiles: list[Pieces], firsts: ndarray, part: int, parts: int) -> ndarray:
    """(2, P): pairs of pieces, as one number each, and how many of this part's seam voxels they share."""
    own = [np.flatnonzero(tile.seam_keys % parts == part) for tile in tiles]
    keys = np.concatenate([tile.seam_keys[rows] for tile, rows in zip(tiles, own, strict=True)])
    pieces = np.concatenate([tile.seam_pieces[own[n]] - 1 + firsts[n] for n, tile in enumerate(tiles)])
    order = np.argsort(keys)
    keys, pieces, pairs = keys[order], pieces[order], []
    for gap in (1, 2, 3):  # at a corner, four tiles see the same voxel
        same = np.flatnonzero(keys[:-gap] == keys[gap:])
        one, other = pieces[same], pieces[same + gap]
        pairs.append(np.minimum(one, other) * firsts[-1] + np.maximum(one, other))
    return np.stack(np.unique(np.concatenate(pairs), return_counts=True))
