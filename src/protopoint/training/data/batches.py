"""Crops drawn from the corpus, augmented and packed for one pass through the network."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from protopoint.network import Network
from protopoint.network.card import Card
from protopoint.ops import Pyramid
from protopoint.ops.inputs import Inputs
from protopoint.ops.scene import Scene
from protopoint.training.data import augment
from protopoint.training.data.corpus import Corpus
from protopoint.training.data.faults import add_fault, earthworks, without_last_resorts
from protopoint.training.data.object_targets import ObjectTargets, ObjectTeacher
from protopoint.training.data.paste import RareObjects
from protopoint.training.data.scans import NO_CLASS, Labelled
from protopoint.training.data.synthetic_unknowns import rescale_objects
from protopoint.vocabulary.classes import ASPRS_TERRAIN
from protopoint.vocabulary.points import turning

_TWINNED = 5  # one crop in so many is the one before it, placed anew


@dataclass(frozen=True)
class Batch:
    scene: Scene  # its points are first those with a label, then those with classes ruled out, then oddities
    labels: Tensor
    ruled_out: Tensor  # (points, C) bool
    oddities: int
    objects: ObjectTargets | None
    twins: Tensor | None = None  # (2, M): the same points, in two placings of a crop
    agreement: float = 0.0  # the weight of their loss


class Batches:
    def __init__(self, corpus: Corpus, card: Card, network: Network) -> None:
        self.corpus, self.recipe, self.network, classes = corpus, corpus.recipe, network, card.classes
        self.object_teacher = ObjectTeacher(card, self.recipe.object_voxels) if card.learns_objects else None
        self.open = np.append(np.isin(range(len(classes)), [classes.ground or 0, *classes.vegetation]), True)
        self.last_weights = np.array([self.recipe.last_weights.get(name, 1.0) for name in classes.names])
        self.rare = RareObjects(corpus) if self.recipe.augment.paste else None
        self.ruled_out = corpus.ruled_out
        self.building = classes.names.index("building") if "building" in classes.names else -2
        self.water = classes.encode(np.array(ASPRS_TERRAIN[1:]))[0] if classes.asprs else -1

    def draw(self, crops: int, rng: Generator, progress: float = 0.0) -> Batch:
        # Favouring rare classes teaches their features, but makes them over-predicted: it fades towards the end.
        fade = float(np.interp(progress, [0.4, 0.8], [0, 1]))
        favour = 1 + fade * (self.recipe.last_balance - 1)
        by_class = self.corpus.class_weights**favour * self.last_weights**fade
        pyramids, voxels, points, objects, twins = [], [], [], [], []
        first_voxel = first_point = 0
        agreement = self.recipe.agreement * min(progress / 0.3, 1)  # an untrained network would agree by giving up
        for crop, inputs, drawn, is_twin in self._placed(crops, favour, by_class, rng):
            rows, voxel_of = inputs.voxels.order[drawn], inputs.voxels.voxel_of[drawn] + first_voxel
            points.append(
                (voxel_of, inputs.of_points(drawn), crop.classes[rows].astype(np.int64), crop.negations[rows])
            )
            pyramids.append(Pyramid.of(inputs.voxels, inputs.tables))
            voxels.append(inputs.of_voxels)
            if self.object_teacher:
                objects.append(self.object_teacher.targets(crop, inputs, rng))
            if is_twin:
                twins.append(first_point + np.arange(-len(drawn), len(drawn)).reshape(2, -1))
            first_voxel, first_point = first_voxel + len(inputs.voxels), first_point + len(drawn)

        columns = _joined(points)
        order, labelled = columns[-1].argsort(stable=True), int((columns[-1] == 0).sum())
        voxel_rows, point_inputs, labels, negated = (column.index_select(0, order) for column in columns)
        scene = Scene(Pyramid.join(pyramids), torch.from_numpy(np.concatenate(voxels)), voxel_rows, point_inputs)
        oddities = int((negated == NO_CLASS).sum())
        ruled_out = torch.from_numpy(self.ruled_out[negated[labelled : len(negated) - oddities].numpy()])
        targets = ObjectTargets.join(objects) if objects else None
        pairs = order.argsort()[torch.from_numpy(np.hstack(twins))] if twins else None
        return Batch(scene, labels[:labelled], ruled_out, oddities, targets, pairs, agreement)

    def _placed(
        self, count: int, favour: float, by_class: np.ndarray, rng: Generator
    ) -> Iterator[tuple[Labelled, Inputs, np.ndarray, bool]]:
        """Crops with their inputs, the entries that the loss sees, and whether each repeats the one before."""
        while count:
            crop = self._crop(favour, rng)
            inputs = self.network.prepare(crop.points)
            drawn = draw_evenly(self._odds(crop, by_class).take(inputs.voxels.order), self.recipe.loss_points, rng)
            yield crop, inputs, drawn, False
            count -= 1
            if count and self.recipe.agreement and rng.integers(_TWINNED - 1) == 0:
                shift = rng.uniform(0, 64 * self.corpus.voxel_size, 3)
                crop = replace(crop, points=crop.points.moved(turning(rng.uniform(0, 2 * np.pi)), shift))
                again = self.network.prepare(crop.points)
                yield crop, again, again.entries_of(inputs.voxels.order[drawn]), True
                count -= 1

    def _odds(self, crop: Labelled, by_class: np.ndarray) -> np.ndarray:
        """Of each point's being drawn for the loss."""
        weights = np.append(by_class, [np.median(by_class), 0])  # then synthetic unknowns, and at -1 IGNORED
        if self.recipe.vegetation_heights:  # the scarcer the ground, the more terrain a shrub taken for it spoils
            classes = self.corpus.classes
            weights[classes.vegetation[1]] *= np.interp(np.mean(crop.classes == classes.ground), [0.12, 0.5], [4, 1.3])
        unlabelled = np.where(crop.negations == NO_CLASS, np.median(by_class), by_class.min())
        return np.where((crop.negations > 0) & (crop.classes < 0), unlabelled, weights.take(crop.classes))

    def _crop(self, favour: float, rng: Generator) -> Labelled:
        settings, size = self.recipe.augment, self.corpus.voxel_size
        scan, block = self.corpus.draw(rng)
        if self.corpus.is_simulated(scan.source):  # its terrain, density and noise were drawn already
            settings = settings.model_copy(update={"relief": 0, "thin": 0, "strays": 0})
        density = augment.draw_density(settings, rng)
        # A thinned crop fills fewer voxels, so it can reach further.
        rows = scan.rows_of(scan.blocks_around(block, self.recipe.crop_voxels / density**0.7))
        if density < 1:
            rows = rows[np.append(True, rng.random(len(rows) - 1, np.float32) < density)]
        crop = scan.crop(rows)
        if self.water >= 0 and (crop.classes == self.water).any():
            settings = settings.model_copy(update={"relief": 0, "tilt": 0})
        if settings.faults and rng.random() < settings.faults:
            origin = self.corpus.origin_of(scan, len(crop) / self.recipe.crop_voxels)
            crop = add_fault(crop, self.corpus.classes, origin, rng)
        if self.recipe.vegetation_heights:
            crop = without_last_resorts(crop, self.corpus.classes)
        # Steps would break buildings, so they are for open land.
        if (
            settings.earthworks
            and settings.relief
            and rng.random() < settings.earthworks * self.open[crop.classes].mean() ** 4
        ):
            crop = earthworks(crop, rng)
        elif np.mean(crop.classes == self.building) > 0.1:  # a roof with hills on it would pass for made ground
            settings = settings.model_copy(update={"relief": 0.25 * (settings.relief or 0)})
        if self.rare:
            crop = self.rare.paste_into(crop, rng.poisson(favour * (settings.paste or 0)), density, rng)
        if crop.objects.any() and rng.random() < (settings.restyle or 0):
            crop = augment.restyle(crop, rng)
        if self.network.head.learns_rescaled_objects:
            crop = rescale_objects(crop, len(self.corpus.classes), size, rng)
        if rng.random() < settings.strays:
            crop = augment.add_strays(crop, size, rng)
        crop = augment.move(crop, settings, size, rng)
        return replace(crop, points=augment.vary_attributes(crop.points, settings, rng))


def _joined(parts: list[Any]) -> list[Tensor]:
    return [torch.from_numpy(np.concatenate(column)) for column in zip(*parts, strict=True)]


def draw_evenly(weights: np.ndarray, count: int, rng: Generator) -> np.ndarray:
    """Up to `count` indices in order, each as often as its weight says."""
    odds, count = np.cumsum(weights), min(count, 2 * int(np.count_nonzero(weights)))
    if not count:
        return np.zeros(0, np.int64)
    return np.searchsorted(odds, (np.arange(count) + rng.uniform(0.001, 0.999)) * (odds[-1] / count), side="right")
