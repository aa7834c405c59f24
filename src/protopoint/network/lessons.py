"""What a model was taught after training, as a step that is applied to the network's outputs.

A lesson is one more dimension of the embedding, which is 0 except on the taught class. Older prototypes are 0 along
it, so their order of similarity to any point stays as it was. A later lesson overrules an earlier.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from protopoint import ops
from protopoint.backbones import PointRefiner
from protopoint.backbones.probe import LEVELS, Probe
from protopoint.network.card import Card
from protopoint.network.outputs import Outputs
from protopoint.ops import shapes
from protopoint.ops.scene import Scene

_DIMENSIONS = 16  # are added at a time, which keeps the embedding's width one that the kernels take
_FULL_STRENGTH = 4.0  # of a lesson, against the unit length of the rest of the embedding
_TAUGHT_STRENGTH = 0.5
_SUREST = (-4.0, 6.0)  # log odds that count around a voxel
_SPREADING_STEPS = 30


class Reading(NamedTuple):
    """What a lesson takes from each voxel."""

    context: Tensor  # for its probe
    added: Tensor | None  # the log odds that its blend adds


class Lessons(nn.ModuleList):
    """A probe for each lesson, in the order in which they were taught."""

    def __init__(self, card: Card, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.widths, self.blends = widths, card.blends
        self.extend(self.new_probe(number >= card.shapeless_lessons) for number in range(card.lessons))
        self.reads_shapes = card.lessons > card.shapeless_lessons
        self.width = card.lessons + -card.lessons % _DIMENSIONS  # that they add to an embedding

    def new_probe(self, reads_shapes: bool = True) -> Probe:
        return Probe(self.widths[:LEVELS], point_width=self.widths[0], shapes=shapes.WIDTH * reads_shapes)

    def forward(
        self, found: Outputs, scene: Scene, refiner: PointRefiner, classify: Callable[[Tensor], Outputs]
    ) -> Outputs:
        """The points' answers after the lessons, from the levels and the voxels' unknown scores that were `found`."""
        readings = self._read(found, scene, refiner)

        def answer(voxel_of: Tensor, point_inputs: Tensor) -> Outputs:
            unit = functional.normalize(refiner(found.levels[0], voxel_of, point_inputs).float(), dim=1)
            strengths = self._strengths(unit, readings, voxel_of)
            answers = classify(torch.cat([unit, strengths], dim=1))
            return replace(answers, taught=strengths.amax(1) > _TAUGHT_STRENGTH)

        return Outputs.join(scene.for_points(answer))

    def _read(self, found: Outputs, scene: Scene, refiner: PointRefiner) -> list[Reading]:
        readings = []
        for number, probe in enumerate(cast(list[Probe], self)):
            context = probe.context(found.levels, scene.pyramid, scene.shapes[0] if scene.shapes else None)
            added = None
            if blend := self.blends.get(number):
                added = blend.added(*_surroundings(probe, blend.trust, context, found, scene, refiner))
            readings.append(Reading(context, added))
        return readings

    def _strengths(self, unit: Tensor, readings: list[Reading], voxel_of: Tensor) -> Tensor:
        """(N, width), for points with these unit embeddings."""
        strengths: list[Tensor] = []
        free = torch.ones_like(unit[:, :1])
        for number, (context, added) in reversed(list(enumerate(readings))):
            odds = self[number](context.index_select(0, voxel_of), unit)[:, None]
            if added is not None:
                odds = (1 - self.blends[number].smoothing) * odds + added.index_select(0, voxel_of)[:, None]
            strength = _FULL_STRENGTH * free * ((odds + 1) / 6).clamp(0, 1)  # starts to win at even odds
            free = free * (strength < 1)  # below that it may not win, and must leave the earlier ones whole
            strengths.insert(0, strength)
        return functional.pad(torch.cat(strengths, dim=1), (0, self.width - len(self)))


def _surroundings(
    probe: Probe, trust: float, context: Tensor, found: Outputs, scene: Scene, refiner: PointRefiner
) -> tuple[Tensor, Tensor]:
    """By voxel, what `Blend.added` takes: the mean log odds along its surface, and its unknown score."""
    assert scene.shapes
    pyramid, score = scene.pyramid, found.voxel_scores.clamp(0, 2)
    odds = probe(context, functional.normalize(refiner.of_voxels(found.levels[0]).float(), dim=1))
    own = functional.pad((odds.clamp(*_SUREST) + trust * score)[:, None], (0, 15), value=1.0)
    sums = ops.convolve(own, pyramid.down(0), own.new_ones(8, 16))
    around = ops.diffuse(sums[:, 0] / sums[:, 1], pyramid.around(1), scene.shapes[1], _SPREADING_STEPS)
    return around.index_select(0, pyramid.parent_of(0)), score
