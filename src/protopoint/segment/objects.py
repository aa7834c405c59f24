"""Groups what is in no thing, one class at a time: roofs, crowns, wires, classes with no votes, and unknown points."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy import ndarray

from protopoint.instances import votes
from protopoint.instances.canopy import trees
from protopoint.instances.catalogue import USUAL_LINK, ObjectClass, ObjectRules
from protopoint.instances.components import components, looked_up
from protopoint.instances.grouping import group_votes
from protopoint.instances.plan_view import Plan, roofs
from protopoint.instances.score import scores_of
from protopoint.segment.labels import NO_CLASS, Facts, TileLabels
from protopoint.segment.pieces import Parts, dots_of, pieces_of
from protopoint.segment.stitch import Pieces

_FLAT = 0.03  # metres: the thickness of a roof's points
_WIDTH_BY_CLASS = 0.6  # radii, for votes that go by class and so have no width of their own


def group_the_rest(labels: TileLabels, facts: Facts) -> TileLabels:
    """It changes no label, so it runs only if ids are wanted."""
    rules, found = facts.rules.objects, facts.prediction
    if rules is None or not facts.rules.gives_ids:
        return replace(labels, piece=np.zeros_like(labels.piece), pieces=Pieces.none())
    unknown = ObjectClass(link=USUAL_LINK * facts.rules.voxel_size, scorer=rules.catalogue.unknown_scorer)
    kinds = [kind if kind and kind.is_apart else None for kind in (*rules.classes, unknown)]
    pools = np.where(labels.unknown, np.int16(len(rules.classes)), labels.classes)
    if len(labels.pieces):
        pools[labels.piece > 0] = NO_CLASS
    wires = [pool for pool, kind in enumerate(kinds) if kind and kind.from_above == "wire"]
    by_voxel = [bool(kind) and pool not in wires for pool, kind in enumerate(kinds)]
    part_of, parts = Parts.of(found, pools, labels.confidence, np.array([*by_voxel, False]))

    grouper, pieces = _Grouper(rules, facts), labels.pieces
    piece = np.zeros(len(parts.voxel) + 1, np.uint32)  # the last row is for points in no part
    for pool in np.flatnonzero(np.bincount(parts.pool)).tolist():
        rows, kind = np.flatnonzero(parts.pool == pool), kinds[pool]
        assert kind is not None
        groups = grouper.groups(parts.voxel.take(rows), kind)
        own = parts.take(rows)
        signs = own.signs(groups)
        if kind.from_above == "building":  # a clipped evergreen can look much like a roof
            is_rough = found.voxels.thickness(own.voxel) * facts.rules.voxel_size > _FLAT
            signs = signs._replace(roughness=np.bincount(groups, is_rough) / np.bincount(groups))
        table = signs.table()
        piece[rows] = groups + (len(pieces) + 1)
        pieces = pieces.followed_by(pieces_of(found, own, groups, table, scores_of(table, kind.scorer)))
    piece = labels.piece + looked_up(piece, part_of)

    for pool in wires:
        rows = np.flatnonzero(pools == pool)
        if len(rows := rows[found.depth.take(found.voxel_of.take(rows)) >= 0]):
            groups, dots = dots_of(facts.xyz[found.rows[rows]], labels.confidence[rows], pool)
            piece[rows], pieces = groups + (len(pieces) + 1), pieces.followed_by(dots)
    return replace(labels, piece=piece, pieces=pieces)


@dataclass(frozen=True)
class _Grouper:
    """The ways to group one tile's voxels of one class. Each gives a voxel's group, from 0."""

    rules: ObjectRules
    facts: Facts

    @cached_property
    def plan(self) -> Plan:
        voxels = self.facts.prediction.voxels
        return Plan.of(voxels.cells, voxels.corner, self.facts.rules.voxel_size)

    def groups(self, voxel: ndarray, kind: ObjectClass) -> ndarray:
        found, voxel_size = self.facts.prediction, self.facts.rules.voxel_size
        positions = found.voxels.centres(voxel)
        if kind.from_above == "building":
            return roofs(self.plan.view(positions))
        if not kind.votes or found.votes is None:
            return components(positions + found.voxels.corner, kind.link / voxel_size)

        # A voxel that came to its class by its height, by a kept label or in other views votes for its own place.
        unit = kind.radius / voxel_size if kind.radius else 1.0
        offsets = np.vstack([found.votes[:, votes.CENTRE] * unit, np.zeros(3, np.float32)])
        offsets = offsets.take(found.vote_of.take(voxel), axis=0)
        if kind.from_above:
            return trees(self.plan.view(positions), offsets[:, :2] / self.plan.step)
        keys = np.zeros((len(voxel), votes.KEY.stop), np.float32)
        keys[:, votes.CENTRE], keys[:, votes.WIDTH] = positions + offsets, np.log(_WIDTH_BY_CLASS * unit)
        return group_votes(keys, -np.square(offsets).sum(axis=1), self.rules.settings)
