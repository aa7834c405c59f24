"""Everything in a model that holds tensors."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from protopoint.backbones import PointRefiner
from protopoint.backbones.probe import Probe
from protopoint.card import Card
from protopoint.heads import Head, ProtoSegHead
from protopoint.heads.protoseg import ProtoSegSettings
from protopoint.instances.branch import ObjectBranch
from protopoint.model.lesson import LESSON_DIMENSIONS, lesson_strength, new_lesson
from protopoint.ops import Pyramid
from protopoint.ops.scene import POINT_INPUTS, VOXEL_INPUTS
from protopoint.unknown.familiarity import Familiarity

_TAUGHT_STRENGTH = 0.5


class Network(nn.Module):
    def __init__(self, card: Card) -> None:
        super().__init__()
        parts = card.architecture
        self.backbone = parts.backbone.build(VOXEL_INPUTS, card.voxel_size)
        widths = self.backbone.widths
        self.refiner = PointRefiner(POINT_INPUTS, widths[0])
        self.lessons = nn.ModuleList(new_lesson(widths) for _ in range(card.lessons))
        # Lessons' dimensions come in blocks, which keeps the embedding's width one that the kernels take.
        self.spare = -card.lessons % LESSON_DIMENSIONS
        self.head: Head
        if isinstance(parts.head, ProtoSegSettings) and card.prototype_counts:
            self.head = ProtoSegHead(widths[0] + card.lessons + self.spare, card.prototype_counts, parts.head)
        else:
            self.head = parts.head.build(widths[0], card.shares)
        self.objects = ObjectBranch(widths, parts.objects) if card.learns_objects else None
        self.familiarity = None
        if isinstance(parts.head, ProtoSegSettings):
            self.familiarity = Familiarity(
                widths, parts.head.counts(card.shares[: len(card.shares) - card.taught_classes])
            )

    @property
    def device(self) -> torch.device:
        return self.refiner.detail.weight.device

    def lesson_context(self, levels: list[Tensor], pyramid: Pyramid) -> list[Tensor]:
        return [cast(Probe, lesson).context(levels, pyramid) for lesson in self.lessons]

    def is_taught(self, embeddings: Tensor) -> Tensor:
        """(N,): whether a lesson claims each point. Only for a network that has lessons."""
        return embeddings[:, self.backbone.widths[0] :].amax(1) > _TAUGHT_STRENGTH

    def embed(self, finest: Tensor, lesson_context: list[Tensor], voxel_of: Tensor, point_inputs: Tensor) -> Tensor:
        """(N, D): what the prototypes are compared with."""
        embeddings = self.refiner(finest, voxel_of, point_inputs).float()
        if not self.lessons:
            return embeddings
        unit = functional.normalize(embeddings, dim=1)
        odds = [
            lesson(context.index_select(0, voxel_of), unit)
            for lesson, context in zip(self.lessons, lesson_context, strict=True)
        ]
        return torch.cat(
            [unit, lesson_strength(torch.stack(odds, dim=1)), unit.new_zeros(unit.shape[0], self.spare)], dim=1
        )
