"""Finds every thing in a tile, whatever its class."""

from dataclasses import replace

import numpy as np
from numpy import ndarray

from protopoint.instances import votes
from protopoint.instances.catalogue import ObjectRules
from protopoint.instances.components import looked_up
from protopoint.instances.grouping import group_votes, means_by_group
from protopoint.instances.score import Signs, scores_of
from protopoint.instances.sizes import radii_of
from protopoint.instances.votes import CUT_GAIN, THING
from protopoint.segment.labels import Facts, TileLabels
from protopoint.segment.pieces import Parts, pieces_of
from protopoint.segment.stitch import THINGS
from protopoint.support.threads import kernel

_FIRST_CUT = votes.CUT.start


def group_things(labels: TileLabels, facts: Facts) -> TileLabels:
    """The points of all things are grouped together by their votes, and each group is scored."""
    rules, found = facts.rules.objects, facts.prediction
    if rules is None or not rules.finds_things or found.votes is None:
        return labels
    # One stray point can put the corner so far off that float32 blurs a voxel.
    origin = found.voxels.cells[len(found.voxels) // 2]
    members = _members(labels, facts, rules, origin)
    part_of, parts = Parts.of(found, members.view(np.uint8), labels.confidence, np.array([False, True]))
    if not len(parts.voxel):
        return labels
    parts = parts._replace(pool=np.full_like(parts.pool, THINGS))

    positions = found.voxels.centres(parts.voxel, origin)
    said = found.votes[:, : votes.CUT.start].take(found.vote_of.take(parts.voxel), axis=0)
    keys = said[:, votes.KEY].copy()
    keys[:, votes.CENTRE] += positions
    groups = group_votes(keys, said[:, votes.SURE], rules.settings)

    signs = _with_agreement(parts.signs(groups), said, keys, positions, groups).table()
    pieces = pieces_of(found, parts, groups, signs, scores_of(signs, rules.catalogue.thing_scorer))
    piece_of = np.append(groups + 1, 0).astype(np.uint32)  # the last is for points in no part
    return replace(labels, piece=looked_up(piece_of, part_of), pieces=pieces)


def _members(labels: TileLabels, facts: Facts, rules: ObjectRules, origin: ndarray) -> ndarray:
    """The points of the classes that vote, and those that the network takes for a thing's, whatever their class."""
    found = facts.prediction
    assert found.voters is not None
    votes_together = np.array([*(kind is not None and not kind.is_apart for kind in rules.classes), False])
    is_open = facts.free(~found.exempt)  # a label that the user gave, or that is never unknown, says what a point is
    grid = 1 / facts.rules.voxel_size, found.voxels.corner + origin, found.voxels.centres(found.voters, origin)
    points = facts.xyz, found.rows, found.voxel_of, looked_up(votes_together, labels.classes), is_open
    return _inside(points, grid, found.votes, found.vote_of)


@kernel
def _inside(points: tuple, grid: tuple, said: ndarray, vote_of: ndarray) -> ndarray:
    xyz, rows, voxel_of, by_class, is_open = points
    per_metre, corner, centres = grid
    inside = np.zeros(len(rows), np.bool_)
    for i, voxel in enumerate(voxel_of):
        vote = vote_of[voxel]
        if vote >= 0 and by_class[i]:
            inside[i] = True
        elif vote >= 0 and is_open[i] and said[vote, THING] > 0:
            side = said[vote, _FIRST_CUT + 3]
            for axis in range(3):
                place = xyz[rows[i], axis] * per_metre - corner[axis] - centres[vote, axis]
                side += said[vote, _FIRST_CUT + axis] * CUT_GAIN * place
            inside[i] = side > 0
    return inside


def _with_agreement(signs: Signs, said: ndarray, keys: ndarray, positions: ndarray, groups: ndarray) -> Signs:
    """With the signs of how well each group's votes agree with each other, and with its voxels."""
    chances = 0.5 + 0.5 * np.tanh(said[:, [THING, votes.SURE]] / 2)
    thing, sure, voted_radius = means_by_group(np.column_stack([chances, said[:, votes.RADIUS]]), groups).T
    means, centres = means_by_group(keys, groups), means_by_group(positions, groups)
    radius = np.maximum(radii_of(positions, groups, centres), 0.5)
    strays = radii_of(keys[:, votes.CENTRE], groups, means[:, votes.CENTRE]) / np.exp(means[:, votes.WIDTH])
    off_centre = np.linalg.norm(means[:, votes.CENTRE] - centres, axis=1) / np.exp(voted_radius)
    shortfall = voted_radius - np.log(radius)
    return signs._replace(
        thing=thing,
        sure=sure,
        scatter=strays,
        off_centre=off_centre,
        shortfall=shortfall.clip(0),
        excess=(-shortfall).clip(0),
    )
