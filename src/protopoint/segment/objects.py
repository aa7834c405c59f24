"""A tile's objects. What is grouped is a part: the points of one class, or the unknown points, in one voxel."""

import numpy as np
import torch
from numpy import ndarray

from protopoint.card import Card
from protopoint.classes import ASPRS_TERRAIN
from protopoint.instances.branch import Votes
from protopoint.instances.canopy import trees
from protopoint.instances.components import components, parts_of
from protopoint.instances.grouping import assign_objects, seed_objects
from protopoint.instances.merging import merge_objects
from protopoint.instances.plan_view import COLUMN, WINDOW, PlanView, roofs
from protopoint.instances.sizes import ObjectSize
from protopoint.ops.heights import heights_above
from protopoint.ops.inputs import VoxelSummary
from protopoint.segment.prediction import Prediction
from protopoint.segment.stitch import BAND, Pieces

_ROOF_THICKNESS = 0.03  # metres
_ROUGH_DOUBT = 5  # more times that doubt counts on a rough surface: a clipped evergreen can look much like a roof
_HASH = np.array([0x2545F4914F6CDD1D, 0x5851F42D4C957F2D, 0x14057B7EF767814F, 0x369DEA0F31A53F85])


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
    sizes, inputs, voxel_of = object_sizes(card), found.voxels, found.voxel_of
    is_grouped = np.array([*(size is not None for size in sizes), False])  # the last is for no kind
    part_of, voxel, kind, points, sure = parts_of(voxel_of, kinds, confidence, is_grouped)
    positions, core, seam = inputs.centres(voxel), found.depth >= 0, found.depth < BAND

    # Group each kind by itself
    classes: list[int] = []
    piece = np.zeros(len(voxel) + 1, np.uint32)  # the last row is for points in no part
    for index in np.flatnonzero(np.bincount(kind)):
        parts, size = np.flatnonzero(kind == index), sizes[index]
        assert size is not None
        if size.from_above == "building" or (size.from_above and card.learns_objects):
            groups = _group_from_above(inputs, found, card, voxel[parts], positions[parts], size, voxel_of, kinds)
        else:
            groups = _group(found, waves, card, voxel[parts], positions[parts], inputs.corner, size)
        if size.from_above == "building":
            rough = inputs.thickness(voxel[parts]) * card.voxel_size > _ROOF_THICKNESS
            sure[parts] -= _ROUGH_DOUBT * (100 * points[parts] - sure[parts]) * rough
        piece[parts] = (groups + len(classes) + 1) * (groups >= 0)
        classes += [int(index)] * (groups.max() + 1)

    # Eq. 1 across classes
    if waves is not None and len(parts := np.flatnonzero(np.append(merging, False).take(kind))):
        numbers, first, groups = np.unique(piece[parts], return_index=True, return_inverse=True)
        limits = [(size.radius / card.voxel_size, size.fewest_voxels) if size else (0, 0) for size in sizes]
        radius, fewest = np.array(limits)[kind[parts[first]]].T
        sureness = np.bincount(groups, sure[parts]) / np.bincount(groups, points[parts]) / 100
        outputs, settings = _votes_of(found, voxel[parts]), card.architecture.objects
        ends_in = merge_objects(outputs, positions[parts], groups, radius, fewest, sureness, waves, settings)[groups]
        piece[parts], kind[parts] = numbers[ends_in], kind[parts[first]][ends_in]
        kinds = np.where(part_of >= 0, kind.take(part_of), kinds).astype(kinds.dtype)

    # Sum each piece over the core, and name its voxels near the seams
    own, on_seam = core[voxel], np.flatnonzero(seam[voxel] & (piece[:-1] > 0))
    sums = (np.bincount(piece[:-1], weights * own, len(classes) + 1)[1:] for weights in (1.0, points, sure / 100))
    cells = inputs.cells[voxel[on_seam]] + inputs.corner
    keys = np.column_stack([cells, kind[on_seam]]) @ _HASH
    voxels, point_sums, confidence_sums = sums
    seam_pieces = piece[on_seam].astype(np.int32)
    pieces = Pieces(np.array(classes, np.int64), voxels, point_sums, confidence_sums, keys, seam_pieces)
    return piece.take(part_of), kinds, pieces


def _group(
    found: Prediction,
    waves: torch.Tensor | None,
    card: Card,
    voxel: ndarray,
    positions: ndarray,
    corner: ndarray,
    size: ObjectSize,
) -> ndarray:
    radius, settings = size.radius / card.voxel_size, card.architecture.objects
    if waves is None or not size.vote_cell or not size.learnt or not settings.learn:
        return components(positions + corner, size.link / card.voxel_size)
    outputs = _votes_of(found, voxel)
    votes = Votes.of(outputs, torch.from_numpy(positions), torch.full((len(voxel),), radius), waves)
    seeds = seed_objects(votes.centres.numpy() + corner, size.vote_cell * radius)
    return assign_objects(votes, seeds, radius, size.fewest_voxels, settings) if settings.assign else seeds


def _group_from_above(
    inputs: VoxelSummary,
    found: Prediction,
    card: Card,
    voxel: ndarray,
    positions: ndarray,
    size: ObjectSize,
    voxel_of: ndarray,
    kinds: ndarray,
) -> ndarray:
    """Columns are anchored to absolute coordinates, so that two tiles have the same ones."""
    step = max(round(COLUMN / card.voxel_size), 1)
    shift = (inputs.corner % step + WINDOW * step).astype(np.int32)
    view = PlanView.of((positions + shift.astype(np.float32)) / step, (inputs.cells + shift) // step)
    if size.from_above == "building":
        return roofs(view)
    is_terrain = np.zeros(len(inputs), bool)
    is_terrain[voxel_of[np.isin([*card.classes.codes, -1], ASPRS_TERRAIN).take(kinds)]] = True
    terrain = (inputs.centres(np.flatnonzero(is_terrain)) + shift) / step
    offsets = _votes_of(found, voxel, columns=2).numpy() * (size.radius / card.voxel_size / step)
    return trees(view, offsets, lambda tops: heights_above(terrain, tops, 1.0))


def _votes_of(found: Prediction, voxel: ndarray, columns: int | None = None) -> torch.Tensor:
    """A voxel that came to its class by its height, by a kept label or in other views has no vote but its own place."""
    assert found.votes is not None and found.voters is not None
    votes = found.votes[:, :columns]
    every = np.zeros((max(voxel[-1], found.voters.max(initial=0)) + 1, votes.shape[1]), votes.dtype)
    every[found.voters] = votes
    return torch.from_numpy(every.take(voxel, axis=0))
