"""A tile's objects. What is grouped is a part: the points of one class, or the unknown points, in one voxel."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray

from protopoint.instances.branch import Votes
from protopoint.instances.canopy import trees
from protopoint.instances.components import components, looked_up, parts_of
from protopoint.instances.grouping import assign_objects, seed_objects
from protopoint.instances.merging import merge_objects
from protopoint.instances.plan_view import Plan, roofs
from protopoint.instances.sizes import ObjectSize
from protopoint.network.card import Card
from protopoint.segment.prediction import Prediction
from protopoint.segment.stitch import BAND, Pieces
from protopoint.support.threads import kernel

_ROOF_THICKNESS = 0.03  # metres
_ROUGH_DOUBT = 5  # more times that doubt counts on a rough surface: a clipped evergreen can look much like a roof
_HASH = np.array([0x2545F4914F6CDD1D, 0x5851F42D4C957F2D, 0x14057B7EF767814F, 0x369DEA0F31A53F85])


class Parts(NamedTuple):
    """A row for each part, voxel by voxel."""

    voxel: ndarray
    kind: ndarray
    points: ndarray
    sure: ndarray  # the points' summed confidence, each from 0 to 100


def object_sizes(card: Card) -> list[ObjectSize | None]:
    """By class, and last for unknown points; None for stuff."""
    return [*(card.objects.get(name) for name in card.classes.names), ObjectSize.of_unknown(card.voxel_size)]


def merging_classes(card: Card) -> ndarray:
    """By class: those that Eq. 1 groups, if it runs across classes. Vegetation's class is a matter of height."""
    settings = card.architecture.objects
    merging = np.array([bool(size and size.votes and not size.from_above) for size in object_sizes(card)[:-1]])
    merging[list(card.classes.vegetation)] = False
    return merging & (settings.learn and settings.assign and settings.across_classes)


def find_objects(
    card: Card, waves: torch.Tensor | None, merging: ndarray, found: Prediction, kinds: ndarray, confidence: ndarray
) -> tuple[ndarray, ndarray, Pieces]:
    """Each point's piece from 1, or 0; its kind once objects have taken each other's points; and the pieces.

    A point's kind is its class, one more than the last for unknown, or -1 for none. `merging` marks the classes
    whose objects may take each other's points.
    """
    sizes = object_sizes(card)
    is_grouped = np.array([*(size is not None for size in sizes), False])  # the last is for no kind
    part_of, *columns = parts_of(found.voxel_of, kinds, confidence, is_grouped)
    parts, grouper = Parts(*columns), _Grouper(card, waves, found, kinds)

    piece = np.zeros(len(parts.voxel) + 1, np.uint32)  # the last row is for points in no part
    classes: list[int] = []  # of the pieces
    for kind in np.flatnonzero(np.bincount(parts.kind)):
        rows, size = np.flatnonzero(parts.kind == kind), sizes[kind]
        assert size is not None
        groups = grouper.groups(parts.voxel.take(rows), size)
        piece[rows] = (groups + (len(classes) + 1)) * (groups >= 0)
        classes += [int(kind)] * (groups.max() + 1)
        if size.from_above == "building":
            grouper.doubt_rough_roofs(parts, rows)

    if merging.any() and grouper.merge_across_classes(parts, piece, merging):
        kinds = np.where(part_of >= 0, parts.kind.take(part_of), kinds).astype(kinds.dtype)

    sums = _sums_over_core(parts, piece, found.depth, len(classes))
    seams = _seams(parts, piece, found.depth, found.voxels.cells, found.voxels.corner)
    return looked_up(piece, part_of), kinds, Pieces(np.array(classes, np.int64), *sums, *seams)


@dataclass(frozen=True)
class _Grouper:
    """The ways to group one tile's voxels. Each gives a voxel's group, from 0, or -1."""

    card: Card
    waves: torch.Tensor | None
    found: Prediction
    kinds: ndarray

    @cached_property
    def plan(self) -> Plan:
        return Plan.of(self.found.voxels.cells, self.found.voxels.corner, self.card.voxel_size)

    def groups(self, voxel: ndarray, size: ObjectSize) -> ndarray:
        """Of voxels of one kind."""
        positions = self.found.voxels.centres(voxel)
        if size.from_above == "building":
            return roofs(self.plan.view(positions))
        if size.from_above and self.card.learns_objects:
            return self._trees(voxel, positions, size)
        if self.waves is not None and size.votes and self.card.architecture.objects.learn:
            return self._by_votes(voxel, positions, size, self.waves)
        return components(positions + self.found.voxels.corner, size.link / self.card.voxel_size)

    def _trees(self, voxel: ndarray, positions: ndarray, size: ObjectSize) -> ndarray:
        plan, found = self.plan, self.found
        offsets = _votes_of(found, voxel, columns=2).numpy() * (size.radius / self.card.voxel_size / plan.step)
        return trees(plan.view(positions), offsets)

    def _by_votes(self, voxel: ndarray, positions: ndarray, size: ObjectSize, waves: torch.Tensor) -> ndarray:
        assert size.vote_cell is not None
        radius, settings = size.radius / self.card.voxel_size, self.card.architecture.objects
        outputs = _votes_of(self.found, voxel)
        votes = Votes.of(outputs, torch.from_numpy(positions), torch.full((len(voxel),), radius), waves)
        seeds = seed_objects(votes.centres.numpy() + self.found.voxels.corner, size.vote_cell * radius)
        return assign_objects(votes, seeds, radius, size.fewest_voxels, settings) if settings.assign else seeds

    def doubt_rough_roofs(self, parts: Parts, rows: ndarray) -> None:
        """Lowers `sure` for these rows, in place."""
        doubt = 100 * parts.points.take(rows) - parts.sure.take(rows)
        doubted = np.flatnonzero(doubt > 0)
        rows, doubt = rows.take(doubted), doubt.take(doubted)
        is_rough = self.found.voxels.thickness(parts.voxel.take(rows)) * self.card.voxel_size > _ROOF_THICKNESS
        parts.sure[rows] -= _ROUGH_DOUBT * doubt * is_rough

    def merge_across_classes(self, parts: Parts, piece: ndarray, merging: ndarray) -> bool:
        """Eq. 1 across classes. It changes the parts' kinds and pieces in place, and says whether it ran."""
        rows = np.flatnonzero(np.append(merging, False).take(parts.kind))
        if self.waves is None or not len(rows):
            return False
        voxel, kind, points, sure = (column.take(rows) for column in parts)
        numbers, first, groups = np.unique(piece[rows], return_index=True, return_inverse=True)
        sizes, settings = object_sizes(self.card), self.card.architecture.objects
        limits = [(size.radius / self.card.voxel_size, size.fewest_voxels) if size else (0, 0) for size in sizes]
        radius, fewest = np.array(limits)[kind[first]].T
        sureness = np.bincount(groups, sure) / np.bincount(groups, points) / 100
        outputs, positions = _votes_of(self.found, voxel), self.found.voxels.centres(voxel)
        ends_in = merge_objects(outputs, positions, groups, radius, fewest, sureness, self.waves, settings)[groups]
        piece[rows], parts.kind[rows] = numbers[ends_in], kind[first][ends_in]
        return True


@kernel
def _sums_over_core(parts: Parts, piece: ndarray, depth: ndarray, pieces: int) -> tuple[ndarray, ndarray, ndarray]:
    """Each piece's voxels, points and confidence."""
    voxels, points, confidence = np.zeros(pieces + 1), np.zeros(pieces + 1), np.zeros(pieces + 1)
    for part, voxel in enumerate(parts.voxel):
        if depth[voxel] >= 0:
            voxels[piece[part]] += 1
            points[piece[part]] += parts.points[part]
            confidence[piece[part]] += parts.sure[part] / np.float32(100)
    return voxels[1:], points[1:], confidence[1:]


@kernel
def _seams(parts: Parts, piece: ndarray, depth: ndarray, cells: ndarray, corner: ndarray) -> tuple[ndarray, ndarray]:
    """For the objects' parts near the tile's edges: a key that another tile would give them too, and their piece."""
    keys, pieces, count = np.empty(len(piece), np.int64), np.empty(len(piece), np.int32), 0
    for part, voxel in enumerate(parts.voxel):
        if depth[voxel] < BAND and piece[part] > 0:
            key = parts.kind[part] * _HASH[3]
            for axis in range(3):
                key += (cells[voxel, axis] + corner[axis]) * _HASH[axis]
            keys[count], pieces[count] = key, piece[part]
            count += 1
    return keys[:count].copy(), pieces[:count].copy()


def _votes_of(found: Prediction, voxel: ndarray, columns: int | None = None) -> torch.Tensor:
    """A voxel that came to its class by its height, by a kept label or in other views has no vote but its own place."""
    assert found.votes is not None and found.voters is not None
    votes = found.votes[:, :columns]
    every = np.zeros((max(voxel[-1], found.voters.max(initial=0)) + 1, votes.shape[1]), votes.dtype)
    every[found.voters] = votes
    return torch.from_numpy(every.take(voxel, axis=0))
