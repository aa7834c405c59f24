"""One scene taken through the backbone, ready to answer for any of its points."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from protopoint.backbones.probe import ancestry
from protopoint.network import Network
from protopoint.ops.scene import Scene
from protopoint.unknown.evidence import Evidence
from protopoint.unknown.familiarity import FAMILIAR


class Reading:
    """An `entry` is a place in `scene.voxels.order`, where the points stand voxel by voxel."""

    @torch.no_grad()
    def __init__(self, network: Network, scene: Scene) -> None:
        self.network, self.scene, self.device = network, scene, network.device
        self.pyramid = scene.pyramid.to(self.device)
        self.levels: list[Tensor] = network.backbone(scene.inputs.to(self.device), self.pyramid)
        self.lesson_context = network.lesson_context(self.levels, self.pyramid)

    @cached_property
    @torch.no_grad()
    def strangeness(self) -> np.ndarray | None:
        """Of each voxel."""
        familiarity = self.network.familiarity
        return (
            None if familiarity is None else familiarity(self.levels, self.pyramid, self.network.refiner).cpu().numpy()
        )

    def entries_of(self, rows: np.ndarray) -> np.ndarray:
        order = self.scene.voxels.order
        entries = np.empty_like(order)
        entries[order] = np.arange(len(order))
        return entries[rows]

    def ancestry(self, entries: np.ndarray) -> Tensor:
        voxels = torch.from_numpy(self.scene.voxels.voxel_of[entries]).to(self.device)
        return ancestry(self.levels, self.pyramid, voxels)

    @torch.no_grad()
    def embeddings(self, entries: np.ndarray) -> Tensor:
        voxels = self.scene.voxels
        voxel_of = voxels.voxel_of.take(entries)
        point_inputs = self.scene.point_inputs(voxels.order.take(entries), voxel_of).to(self.device)
        return self.network.embed(
            self.levels[0], self.lesson_context, torch.from_numpy(voxel_of).to(self.device), point_inputs
        )

    @torch.no_grad()
    def evidence(self, entries: np.ndarray, with_strangeness: bool = True) -> Evidence:
        embeddings = self.embeddings(entries)
        strangeness = self.strangeness if with_strangeness else None
        own = None if strangeness is None else strangeness.take(self.scene.voxels.voxel_of.take(entries))
        if own is not None and self.network.lessons:
            own[self.network.is_taught(embeddings).cpu().numpy()] = FAMILIAR
        return Evidence.of(embeddings, self.network.head.class_scores(embeddings), own)
