"""What a crop's labels say of its objects, for the object branch to learn."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy import ndarray
from numpy.random import Generator
from torch import Tensor

from protopoint.instances.catalogue import is_mapped
from protopoint.instances.sizes import centres_of, radii_of
from protopoint.instances.votes import CUT_GAIN
from protopoint.network.card import Card
from protopoint.ops.inputs import Inputs
from protopoint.support.sorting import order_by_group
from protopoint.training.data.scans import NO_KIND, Labelled

RIVALS = 8  # objects that each is compared with, itself first
_FEWEST_VOXELS = 2
_SIZE_POWER = 0.3  # a large object counts for more than a small one, but far less than its voxels would
_SMALL, _MOST_FAVOUR = 200, 4.0  # a thing of fewer voxels counts for more than its size, up to so many times


@dataclass(frozen=True)
class ObjectTargets:
    """Lengths are in voxels."""

    # By voxel
    is_thing: Tensor
    voxel_weights: Tensor  # 0 where the labels don't say
    # By object
    radius: Tensor
    kinds: Tensor
    weights: Tensor
    rivals: Tensor  # (O, RIVALS), or -1
    rival_centres: Tensor  # (O, RIVALS, 3), from its own
    # By object and sample
    voters: Tensor
    positions: Tensor  # from the object's centre
    points: Tensor  # one of the voxel's, from the voxel's centre and then a 1, as the vote's cut reads it
    is_inside: Tensor  # that point is a thing's

    @staticmethod
    def join(parts: list["ObjectTargets"]) -> "ObjectTargets":
        """Of crops that are packed one after another."""
        columns = {name: [getattr(part, name) for part in parts] for name in vars(parts[0])}
        first_voxel = first_object = 0
        for number, part in enumerate(parts):
            columns["voters"][number] = part.voters + first_voxel
            columns["rivals"][number] = torch.where(part.rivals < 0, -1, part.rivals + first_object)
            first_voxel += len(part.is_thing)
            first_object += len(part.radius)
        return ObjectTargets(**{name: torch.cat(values) for name, values in columns.items()})


class ObjectTeacher:
    """Makes the targets for a model with this card, from so many `samples` of each object's voxels."""

    def __init__(self, card: Card, samples: int) -> None:
        self.samples = samples
        classes, self.per_crop = card.classes, card.architecture.objects.per_crop
        sizes = [card.objects.get(name) for name in classes.names]
        # These go by class, and last for no label.
        self.is_surface = np.array([*(size is None for size in sizes), False])
        self.is_apart = np.array([*(size is not None and size.is_apart for size in sizes), False])
        self.is_apart[list(classes.vegetation)] = True
        named = zip(classes.names, sizes, strict=True)
        has_votes = [size.votes if size else not is_mapped(classes, name, None) for name, size in named]
        self.votes = np.array([*has_votes, True])

    def targets(self, crop: Labelled, inputs: Inputs, rng: Generator) -> ObjectTargets:
        order, starts = inputs.voxels.order, inputs.voxels.starts
        classes = np.minimum(crop.classes.take(order), len(self.votes) - 1)  # a rescaled object has no label
        ids = crop.objects.take(order) * self.votes.take(classes)
        object_of = np.maximum.reduceat(ids, starts[:-1])
        sizes = np.bincount(object_of)

        is_apart = self.is_apart.take(classes)
        is_thing = np.logical_or.reduceat((ids > 0) & ~is_apart, starts[:-1])
        is_surface = np.logical_and.reduceat(self.is_surface.take(classes) | is_apart, starts[:-1])
        favour = np.sqrt(_SMALL / sizes.clip(1)).clip(1, _MOST_FAVOUR)
        voxel_weights = np.where(is_thing, favour.take(object_of), is_surface)

        in_voxels_object = ids == object_of.take(inputs.voxels.voxel_of)
        own_kinds = np.where(in_voxels_object, crop.kinds.take(order), NO_KIND)
        kinds = np.full(len(sizes), NO_KIND)
        np.maximum.at(kinds, object_of, np.maximum.reduceat(own_kinds, starts[:-1]))
        chosen = self._chosen(sizes, kinds, rng)
        number_of = np.full(len(sizes), -1)
        number_of[chosen] = np.arange(len(chosen))
        members = np.flatnonzero(number_of.take(object_of) >= 0)
        objects = number_of.take(object_of.take(members))
        positions = inputs.summary().centres(members)
        centres = centres_of(positions, objects)
        radius = np.maximum(radii_of(positions, objects, centres), 0.5)

        sizes = sizes[chosen]
        steps = (np.arange(self.samples) + rng.random((len(chosen), self.samples))) / self.samples
        drawn = order_by_group(objects)[(sizes.cumsum() - sizes)[:, None] + (steps * sizes[:, None]).astype(int)]
        voters = members[drawn]
        entries = rng.integers(starts[voters], starts[voters + 1])
        places = crop.points.xyz[order[entries]] / inputs.voxels.size - inputs.voxels.corner - positions[drawn]
        rivals = _rivals(centres, radius)
        columns = {
            "is_thing": is_thing,
            "voxel_weights": voxel_weights,
            "radius": radius,
            "weights": sizes**_SIZE_POWER,
            "rival_centres": centres[rivals] - centres[:, None],
            "positions": positions[drawn] - centres[:, None],
            "points": np.concatenate([CUT_GAIN * places, np.ones((*voters.shape, 1))], axis=2),
            "is_inside": ids[entries] > 0,
        }
        indices = {"kinds": kinds[chosen], "rivals": rivals, "voters": voters}
        floats = {name: torch.from_numpy(values.astype(np.float32)) for name, values in columns.items()}
        return ObjectTargets(**floats, **{name: torch.from_numpy(values) for name, values in indices.items()})

    def _chosen(self, sizes: ndarray, kinds: ndarray, rng: Generator) -> ndarray:
        """The ids of some objects. Those of a rare kind go first, or a forest would hide the one car in it."""
        ids = np.flatnonzero(sizes >= _FEWEST_VOXELS)
        ids = ids[ids > 0]
        alike = np.bincount(kinds[ids] - NO_KIND)[kinds[ids] - NO_KIND]
        return ids[np.argsort(rng.random(len(ids)) * alike)[: self.per_crop]]


def _rivals(centres: ndarray, radius: ndarray) -> ndarray:
    """(O, RIVALS): each object and then the nearest others, by the gaps between their rims."""
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2) - radius
    np.fill_diagonal(gaps, -np.inf)
    rivals = np.full((len(centres), RIVALS), -1)
    rivals[:, : len(centres)] = gaps.argsort(axis=1)[:, :RIVALS]
    return rivals
