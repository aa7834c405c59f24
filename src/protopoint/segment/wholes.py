"""Judges each thing as a whole: where a good part of it is unknown, so is the rest.

Things are runs of touching cells of the pyramid's second level: first those of one class, and then, since what is new
is often taken for a patchwork of classes, all those that are less familiar than their scan. This needs no PyTorch.
"""

import numpy as np
from numpy import ndarray

from protopoint.instances.components import join, looked_up, parts_of, roots_of
from protopoint.support.sorting import order_by_group
from protopoint.support.threads import kernel
from protopoint.unknown.calibration import Threshold, markable, rounded

_TELLING = 0.75  # the quantile of a thing's scores that it is judged by
_HALF = 14  # of the 27 cells around one, with itself. The others are the same links from the other side


def judged(
    threshold: Threshold, scores: ndarray, exempt: ndarray, taught: ndarray | None, *things: ndarray
) -> tuple[ndarray, ndarray]:
    """The scores that users get, and which points are unknown, from the network's outputs. `things` are as below."""
    kinds, voxel_of, parents, around = things
    members = markable(exempt, taught)
    scores = judged_as_wholes(threshold.relative(scores), members, kinds, voxel_of, parents, around, threshold.whole)
    unknown = (scores > threshold.value) & ~exempt
    return np.where(exempt, np.float32(0), scores), unknown


def judged_as_wholes(
    scores: ndarray, members: ndarray, kinds: ndarray, voxel_of: ndarray, parents: ndarray, around: ndarray, bar: float
) -> ndarray:
    """Raises each of the `members` to its thing's score, where that is over the `bar`. Scores are relative to the scan.

    The first four are by point, voxel by voxel. `parents` and `around` are the tables of levels 0 and 1.
    """
    if not ((scores > bar) & members).any():
        return scores
    apart = kinds.max(initial=0) + 1  # the kind of the points that belong to no thing
    kinds, grouped = np.where(members, kinds, apart), np.arange(apart + 1) < apart
    part_of, cell, kind, points, sums = parts_of(_cells(voxel_of, parents), kinds, scores, grouped)
    own = rounded(sums / points)
    wholes = _telling(own, cell, kind, around)
    odd, own = np.flatnonzero(wholes > 0), np.maximum(own, wholes)
    wholes[odd] = np.maximum(wholes[odd], _telling(own[odd], cell[odd], np.zeros_like(kind[odd]), around))
    wholes[wholes <= bar] = -np.inf
    return np.maximum(scores, looked_up(np.append(wholes, np.float32(-np.inf)), part_of))


def _telling(scores: ndarray, cell: ndarray, kind: ndarray, around: ndarray) -> ndarray:
    """For each part of a cell, the score of the thing that it is in."""
    starts = np.append(0, np.bincount(cell, minlength=len(around)).cumsum())
    sizes = np.bincount(thing := _things(starts, np.ascontiguousarray(kind), around))
    rank = (sizes.cumsum() - sizes + _TELLING * (sizes - 1)).astype(np.int64)
    by_score = scores.argsort()
    return scores.take(by_score.take(order_by_group(thing.take(by_score)).take(rank.take(thing))))


@kernel
def _cells(voxel_of: ndarray, parents: ndarray) -> ndarray:
    of_voxels = np.full(len(parents), -1, np.int32)
    for voxel in range(len(parents)):
        for corner in range(8):
            of_voxels[voxel] = max(of_voxels[voxel], parents[voxel, corner])
    return of_voxels[voxel_of]


@kernel
def _things(starts: ndarray, kind: ndarray, around: ndarray) -> ndarray:
    """Each part's root. `starts` gives each cell's run of parts."""
    parent, touching = np.arange(len(kind)), np.empty(_HALF, np.int64)
    for cell in range(len(around)):
        if starts[cell] == starts[cell + 1]:
            continue
        count = 0
        for tap in range(_HALF):
            touching[count] = around[cell, tap]  # kept only if the count moves on: no branch to mispredict
            count += around[cell, tap] >= 0
        for part in range(starts[cell], starts[cell + 1]):
            for k in range(count):
                for other in range(starts[touching[k]], starts[touching[k] + 1]):
                    if (kind[other] == kind[part]) & (parent[other] != parent[part]):
                        join(parent, other, part)
    return roots_of(parent)
