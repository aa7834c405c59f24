"""The network's object outputs, and their losses (ProtoSEG, appendix section 2)."""

from typing import NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from protopoint.backbones.layers import Linear, Mlp
from protopoint.heads.protoseg import associate
from protopoint.ops import Pyramid
from protopoint.support.settings import Settings

_OUTPUTS = 16  # an offset, and the rest appearance
# Directions of the waves that put a position into an embedding: an icosahedron's six axes.
_GOLDEN = (1 + 5**0.5) / 2
_AXES = [(0, 1, _GOLDEN), (0, -1, _GOLDEN), (1, _GOLDEN, 0), (-1, _GOLDEN, 0), (_GOLDEN, 0, 1), (_GOLDEN, 0, -1)]


class ObjectSettings(Settings):
    learn: bool = True  # when the labels carry ids; else objects are connected components
    prototypes: int = Field(15, ge=1, le=64)  # T
    per_crop: int = Field(32, ge=1, le=1000)  # O: objects in a training crop's Eq. 1
    kappa: float = Field(0.05, ge=0.02)
    tau: float = Field(0.1, gt=0)
    offset_weight: float = Field(0.5, ge=0)
    prototype_weight: float = Field(0.1, ge=0)
    assign: bool = True  # Eq. 1 at inference; off, the seeds are the objects
    reach: float = Field(2.5, gt=0, le=10)  # radii within which an object can claim a seed's voxels
    across_classes: bool = False  # Eq. 1 may also give a doubtful group to an object of another class, and that class


class Votes(NamedTuple):
    centres: Tensor  # (N, 3) where each voxel puts its object's centre, in voxels
    embeddings: Tensor  # (N, D) unit vectors

    @staticmethod
    def of(outputs: Tensor, positions: Tensor, radius: Tensor, waves: Tensor) -> "Votes":
        """From the branch's outputs for voxels at `positions`, whose class's objects have this usual `radius` (N,)."""
        centres = positions + outputs[:, :3] * radius[:, None]
        return Votes(centres, Votes.embed(centres / radius[:, None], outputs, waves))

    @staticmethod
    def embed(centres: Tensor, outputs: Tensor, waves: Tensor) -> Tensor:
        """`centres` are in radii."""
        # Convolutions see two like cars alike. Waves over the voted centre tell them apart: the cosine
        # of two embeddings then falls with the distance between their votes, wherever the scene lies.
        phase = centres @ waves
        return functional.normalize(torch.cat([phase.cos(), phase.sin(), outputs[:, 3:]], dim=1), dim=1)


class ObjectBranch(nn.Module):
    def __init__(self, widths: tuple[int, ...], settings: ObjectSettings) -> None:
        super().__init__()
        self.settings = settings
        self.fine = Linear(widths[0], 48)
        self.coarse = Linear(widths[1], 48) if len(widths) > 1 else None
        self.mix = Mlp(48, 96, _OUTPUTS, gain=0.2)
        self.waves = nn.Parameter(torch.tensor(_AXES).T * 0.4)

    def forward(self, levels: list[Tensor], pyramid: Pyramid, voxels: Tensor) -> Tensor:
        """(N, _OUTPUTS) for these voxels."""
        x = self.fine(levels[0].index_select(0, voxels))
        if self.coarse is not None:
            x = self.coarse(levels[1].index_select(0, pyramid.parents[0].table.index_select(0, voxels).amax(1)), x)
        return self.mix(x).float()

    def loss(self, votes: Votes, centres: Tensor, radius: Tensor, objects: Tensor, rivals: Tensor) -> Tensor:
        """`objects` numbers each row's object from 0; `rivals` (O, R) lists its nearby ones, itself first."""
        offset = ((votes.centres - centres).norm(dim=1) / radius).mean()
        compared = (rivals[:, 0] >= 0)[objects]
        embeddings, objects = votes.embeddings[compared], objects[compared]
        prototypes = object_prototypes(embeddings.detach(), objects, len(rivals), self.settings)
        logits = object_similarities(embeddings, prototypes, rivals[objects]) / self.settings.tau
        eq1 = -logits.log_softmax(1)[:, 0].sum() / max(len(logits), 1)
        return self.settings.offset_weight * offset + self.settings.prototype_weight * eq1


def object_prototypes(embeddings: Tensor, objects: Tensor, count: int, settings: ObjectSettings) -> Tensor:
    """(O, T, D): each object's sub-centres, by the association of Eq. 2 on its own points."""
    per_object = settings.prototypes
    order, sizes = objects.argsort(stable=True), objects.bincount(minlength=count)
    spaced = (sizes[:, None] * (torch.arange(per_object, device=sizes.device) + 0.5) / per_object).long()
    first = ((sizes.cumsum(0) - sizes)[:, None] + spaced).clamp_max(len(order) - 1)
    starts = embeddings[order[first]]  # (O, T, D), spread along each object
    similarities = (starts[objects] * embeddings[:, None]).sum(2).T.contiguous()
    slot = objects * per_object + associate(similarities, objects, count, settings.kappa)
    sums = (1e-6 * starts.flatten(0, 1)).index_add_(0, slot, embeddings)
    return functional.normalize(sums, dim=1).unflatten(0, (count, per_object))


def object_similarities(embeddings: Tensor, prototypes: Tensor, candidates: Tensor) -> Tensor:
    """(N, R): -d of Eq. 1, to each point's candidate objects; -inf where a candidate is -1."""
    nearby = prototypes.index_select(0, candidates.clamp_min(0).flatten())  # (N R, T, D)
    (points, rivals), (_, each, width) = candidates.shape, prototypes.shape
    cosines = (embeddings[:, None] @ nearby.view(points, rivals * each, width).mT).view(points, rivals, each).amax(2)
    return cosines.masked_fill(candidates < 0, -torch.inf)
