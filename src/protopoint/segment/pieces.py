"""A tile's objects, as far as it sees them. What is grouped is a part: the points of one pool in one voxel."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.instances import votes
from protopoint.instances.components import parts_of
from protopoint.instances.score import Signs
from protopoint.instances.sizes import centres_of
from protopoint.segment.prediction import Prediction
from protopoint.segment.stitch import BAND, Pieces
from protopoint.support.threads import kernel

_HASH = np.array([0x2545F4914F6CDD1D, 0x5851F42D4C957F2D, 0x14057B7EF767814F, 0x369DEA0F31A53F85])
_SEAM = BAND // 2  # at the band's rim, the stump of an object may have joined its neighbour
_DOT = 0.15  # metres
_FIRST_LOOK = votes.LOOK.start


class Parts(NamedTuple):
    """A row for each part, voxel by voxel."""

    voxel: ndarray
    pool: ndarray
    points: ndarray
    sure: ndarray  # the points' summed confidence, each from 0 to 100

    @staticmethod
    def of(found: Prediction, pools: ndarray, confidence: ndarray, grouped: ndarray) -> tuple[ndarray, "Parts"]:
        """Each point's part or -1, and the parts. `grouped` says by pool whether its points are wanted."""
        part_of, *columns = parts_of(found.voxel_of, pools, confidence, grouped)
        return part_of, Parts(*columns)

    def take(self, rows: ndarray) -> "Parts":
        return Parts(*(column.take(rows) for column in self))

    def signs(self, groups: ndarray) -> Signs:
        """Those that any group has. `groups` numbers each part's from 0."""
        voxels = np.bincount(groups)
        confidence = np.bincount(groups, self.sure) / np.bincount(groups, self.points) / 100
        return Signs(smallness=voxels**-0.5, size=np.log(voxels), confidence=confidence)


def pieces_of(found: Prediction, parts: Parts, groups: ndarray, signs: ndarray, scores: ndarray) -> Pieces:
    """From the parts of one pool. `groups` numbers each part's piece from 0; the last two go by piece."""
    depth = found.depth.take(parts.voxel)
    voxels = np.bincount(groups, depth >= 0)
    embeddings = np.zeros((len(scores), votes.EMBEDDING), np.float32)
    if found.votes is not None and found.votes.shape[1] == votes.COLUMNS:
        _add_looks(found.votes, found.vote_of, parts.voxel, groups, embeddings)
        embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True).clip(1e-9)
    seam = np.flatnonzero((depth >= -_SEAM) & (depth < _SEAM))
    cells = found.voxels.cells.take(parts.voxel.take(seam), axis=0) + found.voxels.corner
    keys = cells @ _HASH[:3] + parts.pool.take(seam) * _HASH[3]  # another tile gives these parts the same
    pools, dots = np.full(len(scores), parts.pool[0]), np.full((len(scores), 3), np.nan)
    return Pieces(pools, voxels, scores, embeddings.astype(np.float16), signs, dots, keys, groups.take(seam) + 1)


def dots_of(xyz: ndarray, confidence: ndarray, pool: int) -> tuple[ndarray, Pieces]:
    """For wire points: each one's piece, from 0, and the pieces. Those are finer than voxels, as wires lie close."""
    groups = np.unique(np.floor(xyz / _DOT).astype(np.int64) @ _HASH[:3], return_inverse=True)[1]
    count, no_seam = groups.max() + 1, np.zeros(0, np.int64)
    scores = np.bincount(groups, confidence) / np.bincount(groups) / 100
    tables = np.zeros((count, votes.EMBEDDING), np.float16), np.zeros((count, len(Signs()))), centres_of(xyz, groups)
    return groups, Pieces(np.full(count, pool), np.ones(count), scores, *tables, no_seam, no_seam)


@kernel
def _add_looks(found: ndarray, vote_of: ndarray, voxels: ndarray, groups: ndarray, sums: ndarray) -> None:
    for part, voxel in enumerate(voxels):
        row, group = vote_of[voxel], groups[part]
        if row >= 0:
            for k in range(sums.shape[1]):
                sums[group, k] += found[row, _FIRST_LOOK + k]
