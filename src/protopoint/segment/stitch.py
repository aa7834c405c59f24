"""Joins the pieces of objects that tile edges cut apart.

Tiles label a band on both sides of their edges. Two pieces are one object when they share most of what
the smaller has in the band that both tiles saw.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from itertools import pairwise

import numpy as np
from numpy import ndarray

from protopoint.instances.sizes import ObjectSize

BAND = 16  # voxels
_SEAMS_AT_ONCE, _MOST_PARTS = 500_000, 31


@dataclass(frozen=True)
class Pieces:
    """One tile's objects, numbered from 1. The sums cover only its core, so they add up across tiles."""

    classes: ndarray  # (O,) class index; the number of classes for unknown
    voxels: ndarray  # (O,)
    points: ndarray  # (O,)
    confidence: ndarray  # (O,) summed over points, each 0 to 1
    seam_keys: ndarray  # (S,) int64: a hash of voxel and class, for each object voxel in the band
    seam_pieces: ndarray  # (S,)

    @staticmethod
    def none() -> "Pieces":
        return Pieces(*[np.zeros(0, np.int64)] * 6)

    def followed_by(self, other: "Pieces") -> "Pieces":
        """Both as one tile's, with the other's numbers after these."""
        other = replace(other, seam_pieces=other.seam_pieces + len(self.classes))
        return Pieces(*map(np.append, astuple(self), astuple(other)))


def stitch(tiles: list[Pieces], sizes: Sequence[ObjectSize | None]) -> tuple[list[ndarray], ndarray]:
    """For each tile, a table from its piece numbers to final ids (0 stays 0); and each id's confidence.

    An object that is smaller or less sure than its class's entry in `sizes` allows gets no id.
    """
    if not tiles:
        return [], np.zeros(0, np.float32)
    tables, whole = _merge(tiles)
    limits = np.array([(size.fewest_voxels, size.least_confidence) if size else (0, 0) for size in sizes])
    fewest, least_sure = limits[whole.classes].T
    voxels, sure = whole.voxels, whole.confidence / np.maximum(whole.points, 1)
    kept = (voxels >= fewest) & (voxels > 0) & (sure >= least_sure)
    ids = np.append(0, np.where(kept, np.cumsum(kept), 0)).astype(np.uint32)
    # Small groups are the likeliest to be fragments.
    trust = voxels[kept] / (voxels[kept] + fewest[kept] / 4)
    return [ids[table] for table in tables], (sure[kept] * trust).astype(np.float32)


def _merge(tiles: list[Pieces]) -> tuple[list[ndarray], Pieces]:
    """Several tiles as one with no seams, and a table from each tile's piece numbers to the new ones."""
    firsts = np.cumsum([0, *(len(tile.classes) for tile in tiles)])
    whole = _join(tiles, firsts)
    tables = [np.append(0, whole[first:stop] + 1).astype(np.uint32) for first, stop in pairwise(firsts)]
    voxels, points, confidence = (
        np.bincount(whole, np.concatenate([getattr(tile, name) for tile in tiles]))
        for name in ("voxels", "points", "confidence")
    )
    classes = np.zeros(len(voxels), np.int64)
    classes[whole] = np.concatenate([tile.classes for tile in tiles])
    return tables, replace(Pieces.none(), classes=classes, voxels=voxels, points=points, confidence=confidence)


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
