"""Crops drawn from the corpus, augmented and packed for one pass through the network."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from protopoint.card import Card
from protopoint.instances.grouping import nearest_objects
from protopoint.instances.sizes import centres_of, radii_of
from protopoint.ops import Pyramid
from protopoint.ops.scene import Scene
from protopoint.training.data import augment
from protopoint.training.data.corpus import Corpus
from protopoint.training.data.paste import Stock
from protopoint.training.data.scans import Labelled
from protopoint.training.data.synthetic_unknowns import rescale_objects

_LAST_FAVOUR = 0.25
_OBJECT_VOXELS = 1024  # of each crop, for the object losses


@dataclass(frozen=True)
class Batch:
    pyramid: Pyramid
    inputs: Tensor  # (V, VOXEL_INPUTS)
    # The points that the class loss sees
    voxel_of: Tensor
    point_inputs: Tensor
    labels: Tensor
    # The voxels that the object losses see, in voxel units
    object_rows: Tensor
    positions: Tensor
    centres: Tensor
    class_radius: Tensor
    own_radius: Tensor
    objects: Tensor
    rivals: Tensor  # (O, R)

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(getattr(self, field.name).to(device) for field in fields(self)))


class Batches:
    def __init__(self, corpus: Corpus, card: Card, levels: int) -> None:
        self.corpus, self.recipe, self.levels = corpus, corpus.recipe, levels
        radii = [card.objects[name].radius if name in card.objects else 1.0 for name in card.classes.names]
        self.radii = np.array(radii) if card.learns_objects else None
        self.stock = Stock(corpus) if self.recipe.augment.paste else None

    def draw(self, crops: int, rng: Generator, progress: float = 0.0) -> Batch:
        # Favouring rare classes teaches their features, but makes them over-predicted: it fades towards the end.
        favour = float(np.interp(progress, [0.4, 0.8], [1, _LAST_FAVOUR]))
        by_class = self.corpus.class_weights**favour
        weights = np.append(by_class, [np.median(by_class), 0])  # then synthetic unknowns, and at -1 IGNORED
        parts: dict[str, list[Any]] = {field.name: [] for field in fields(Batch)}
        voxels = objects = 0
        for _ in range(crops):
            crop = self._crop(favour, rng)
            scene = Scene.build(crop.points, self.corpus.voxel_size, self.levels)
            part = {"pyramid": scene.pyramid, "inputs": scene.inputs}
            part |= self._class_targets(crop, scene, voxels, weights, rng)
            part |= self._object_targets(crop, scene, voxels, objects, rng)
            for name, value in part.items():
                parts[name].append(value)
            voxels, objects = voxels + len(scene.voxels), objects + len(parts["rivals"][-1])
        pyramid = Pyramid.join(parts.pop("pyramid"))
        return Batch(pyramid, **{name: torch.cat([torch.as_tensor(part) for part in parts[name]]) for name in parts})

    def _crop(self, favour: float, rng: Generator) -> Labelled:
        settings, size = self.recipe.augment, self.corpus.voxel_size
        scan, block = self.corpus.draw(rng)
        density = augment.draw_density(settings, rng)
        # A thinned crop fills fewer voxels, so it can reach further.
        rows = scan.rows_of(scan.blocks_around(block, self.recipe.crop_voxels / density**0.7))
        if density < 1:
            rows = rows[np.append(True, rng.random(len(rows) - 1, np.float32) < density)]
        crop = scan.labelled.take(rows)
        if self.stock:
            crop = self.stock.paste_into(crop, rng.poisson(favour * (settings.paste or 0)), density, rng)
        if crop.objects.any() and rng.random() < (settings.restyle or 0):
            crop = augment.restyle(crop, rng)
        if self.recipe.head.name == "real":
            crop = rescale_objects(crop, len(self.corpus.classes), size, rng)
        if rng.random() < settings.strays:
            crop = augment.add_strays(crop, size, rng)
        crop = augment.move(crop, settings, size, rng)
        return Labelled(augment.vary_attributes(crop.points, settings, rng), crop.classes, crop.objects, crop.rows)

    def _class_targets(
        self, crop: Labelled, scene: Scene, first_voxel: int, weights: np.ndarray, rng: Generator
    ) -> dict[str, Any]:
        classes = crop.classes[scene.voxels.order]
        drawn = draw_evenly(weights[classes], self.recipe.loss_points, rng)
        voxel_of = scene.voxels.voxel_of[drawn]
        return {
            "voxel_of": voxel_of + first_voxel,
            "point_inputs": scene.point_inputs(scene.voxels.order[drawn], voxel_of),
            "labels": classes[drawn].astype(np.int64),
        }

    def _object_targets(
        self, crop: Labelled, scene: Scene, first_voxel: int, first_object: int, rng: Generator
    ) -> dict[str, Any]:
        if self.radii is None:
            names = "object_rows", "positions", "centres", "class_radius", "own_radius", "objects", "rivals"
            return dict.fromkeys(names, np.zeros(0))
        point = scene.voxels.order[scene.voxels.starts[:-1]]  # a voxel takes after its first point
        rows = np.flatnonzero(crop.objects[point])
        ids, objects, sizes = np.unique(crop.objects[point[rows]], return_inverse=True, return_counts=True)
        positions = scene.centres(rows)
        centres, spread = centres_of(positions, objects), radii_of(positions, objects)
        rivals = nearest_objects(centres, centres, np.inf)
        rivals[rng.permutation(len(ids))[self.recipe.objects.per_crop :]] = -1
        drawn = draw_evenly(sizes[objects] ** -0.5, _OBJECT_VOXELS, rng)
        objects = objects[drawn]
        class_radius = self.radii[crop.classes[point[rows[drawn]]]] / self.corpus.voxel_size
        return {
            "object_rows": rows[drawn] + first_voxel,
            "positions": positions[drawn],
            "centres": centres[objects].astype(np.float32),
            "class_radius": class_radius.astype(np.float32),
            "own_radius": ((class_radius + spread[objects]) / 2).astype(np.float32),
            "objects": objects + first_object,
            "rivals": np.where(rivals < 0, -1, rivals + first_object),
        }


def draw_evenly(weights: np.ndarray, count: int, rng: Generator) -> np.ndarray:
    """Up to `count` indices in order, each as often as its weight says."""
    odds, count = np.cumsum(weights), min(count, 2 * int(np.count_nonzero(weights)))
    if not count:
        return np.zeros(0, np.int64)
    return np.searchsorted(odds, (np.arange(count) + rng.uniform(0.001, 0.999)) * (odds[-1] / count), side="right")
