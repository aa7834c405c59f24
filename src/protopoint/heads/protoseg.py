"""ProtoSEG (Qin et al., NeurIPS 2023): a point takes the class of its most similar prototype."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, distributed
from torch.nn import functional

from protopoint import ops
from protopoint.heads.base import BaseHeadSettings, Head, Loss, Prototypes
from protopoint.ops.sinkhorn import sinkhorn


class ProtoSegSettings(BaseHeadSettings):
    name: Literal["protoseg"] = "protoseg"
    prototypes: int = Field(8, ge=1, le=200)  # K
    by_frequency: bool = False  # K follows each class's share of the points instead (appendix section 5)
    mu: float = Field(0.999, ge=0, lt=1)
    first_mu: float = Field(0.9, ge=0, lt=1)  # mu ramps up from this
    summed: bool = False  # prototypes move by the sum of their points, as in Algorithm 1, and not by its direction
    tau: float = Field(0.1, gt=0)
    kappa: float = Field(0.05, ge=0.02)
    alpha: float = Field(0.01, ge=0)
    beta: float = Field(0.01, ge=0)  # more draws each class tighter, but makes unknown points harder to find
    scale: float = Field(15.0, gt=0)  # cosines to logits
    anchored: bool | None = None  # appendix section 4; None: if the run is long enough to adapt to the anchors

    def counts(self, shares: Sequence[float]) -> list[int]:
        """K for each class."""
        steps = ((0.3, 10), (0.2, 6), (0.1, 4), (0.01, 2), (-1.0, 1))
        by_share = [next(count for least, count in steps if share > least) for share in shares]
        return by_share if self.by_frequency else [self.prototypes] * len(shares)

    def build(self, width: int, counts: Sequence[int]) -> "ProtoSegHead":
        return ProtoSegHead(width, counts, self)


class ProtoSegHead(Head):
    """`counts` gives each class's K. Prototypes are unit vectors in class order, never trained by gradient."""

    measure = "cosine"
    prototypes: Tensor  # (P, D)
    owner: Tensor  # (P,) each prototype's class
    seeded: Tensor  # (P,) it has been set from data
    slots: Tensor  # (C, K) each class's prototypes; a class with fewer repeats its last
    padding: Tensor  # (C, K) 0, or -inf on the repeats

    def __init__(self, width: int, counts: Sequence[int], settings: ProtoSegSettings | None = None) -> None:
        super().__init__(counts)
        self.settings = settings or ProtoSegSettings()
        self.anchored = self.settings.anchored
        self.register_buffer("prototypes", functional.normalize(torch.randn(sum(counts), width), dim=1))
        self.register_buffer("seeded", torch.zeros(sum(counts), dtype=torch.bool))
        sizes, slot = torch.tensor(counts)[:, None], torch.arange(max(counts))
        self.register_buffer("owner", torch.repeat_interleave(sizes[:, 0]), persistent=False)
        self.register_buffer("slots", sizes.cumsum(0) - sizes + slot.minimum(sizes - 1), persistent=False)
        self.register_buffer("padding", torch.where(slot < sizes, 0, -torch.inf), persistent=False)

    def unit_prototypes(self) -> Tensor:
        return self.prototypes

    def cosine_prototypes(self) -> Prototypes:
        return Prototypes(self.settings.scale * self.prototypes, self.owner)

    def set_prototypes(self, rows: Tensor, embeddings: Tensor) -> None:
        self.prototypes[rows], self.seeded[rows] = functional.normalize(embeddings.to(self.prototypes)), True

    def inherit(self, other: Head, classes: Mapping[int, int]) -> None:
        if (prototypes := other.unit_prototypes()) is not None:
            for ours, theirs in classes.items():
                rows = np.flatnonzero(self.owners == ours)
                cycled = np.resize(np.flatnonzero(other.owners == theirs), len(rows))
                self.set_prototypes(torch.from_numpy(rows), prototypes[cycled, : self.prototypes.shape[1]])

    def prototype_scores(self, embeddings: Tensor) -> Tensor:
        every = torch.arange(len(self.prototypes), device=embeddings.device)
        return ops.best_matches(embeddings.float(), self.prototypes, every, len(every))

    def similarities(self, embeddings: Tensor) -> Tensor:
        """(C, K, N) cosines (Eq. 5)."""
        return self.prototypes[self.slots] @ functional.normalize(embeddings.float(), dim=1).T

    def forward(self, embeddings: Tensor) -> Tensor:
        return self.settings.scale * self.similarities(embeddings).amax(1).T

    def class_scores(self, embeddings: Tensor) -> Tensor:
        return ops.best_matches(embeddings.float(), *self.cosine_prototypes(), len(self.counts))

    def loss(self, embeddings: Tensor, labels: Tensor, generator: torch.Generator | None = None) -> Loss:
        settings, point = self.settings, torch.arange(len(labels), device=labels.device)
        unit = functional.normalize(embeddings.float(), dim=1)
        similarities = (self.prototypes[self.slots.flatten()] @ unit.T).unflatten(0, self.slots.shape)
        class_similarities = similarities.amax(1)  # (C, N)

        # Eq. 9, 10: split each class's points evenly among its prototypes
        own = (similarities.detach()[labels, :, point] + self.padding[labels]).T.contiguous()
        assigned = self.slots[labels, associate(own, labels, len(self.slots), settings.kappa)]
        to_assigned = (unit * self.prototypes[assigned]).sum(1)

        # Eq. 13 to 16. Cosines are at most 1, which bounds the exponentials.
        every = torch.exp((self.padding - 1 / settings.tau)[..., None].add(similarities, alpha=1 / settings.tau))
        pps = (every.sum((0, 1)).log() - (to_assigned - 1) / settings.tau).mean()
        ppc = (1 - to_assigned).square().mean()
        pcs = functional.cross_entropy(settings.scale * class_similarities[None], labels[None])

        correct = class_similarities.detach().amax(0) <= own.amax(0)
        tally = self._tally(unit.detach(), to_assigned.detach(), assigned, correct)
        return Loss(pcs + settings.alpha * pps + settings.beta * ppc, tally)

    def _tally(self, unit: Tensor, similarity: Tensor, assigned: Tensor, correct: Tensor) -> Tensor:
        """(2, P, D + 2): sums of embedding, calibration factor and 1, over wrong and over correct points."""
        terms = torch.cat([unit, similarity.sigmoid()[:, None], torch.ones_like(unit[:, :1])], dim=1)
        sums = terms.new_zeros(2 * len(self.prototypes), terms.shape[1])
        return sums.index_add_(0, assigned + correct * len(self.prototypes), terms).unflatten(0, (2, -1))

    @torch.no_grad()
    def update(self, tally: Tensor | None, progress: float = 1.0) -> None:
        """Eq. 12: P <- normalise(mu P + w (1 - mu) f), with the sums of all ranks."""
        if tally is None:
            tally = self.prototypes.new_zeros(2, len(self.prototypes), self.prototypes.shape[1] + 2)
        if distributed.is_available() and distributed.is_initialized():
            distributed.all_reduce(tally)
        wrong, correct = tally
        # A class with no correct point learns from its wrong ones, or it would never start.
        class_correct = correct.new_zeros(len(self.slots)).index_add_(0, self.owner, correct[:, -1])
        sums = torch.where((class_correct[self.owner] > 0)[:, None] & self.seeded[:, None], correct, wrong + correct)
        count = sums[:, -1:]
        direction = functional.normalize(sums[:, :-2], dim=1)
        f = sums[:, :-2] if self.settings.summed else direction
        w = sums[:, -2:-1] / count.clamp_min(1)

        first, last = 1 - self.settings.first_mu, 1 - self.settings.mu
        mu = 1 - first * (last / first) ** progress
        moved = mu * self.prototypes + w * (1 - mu) * f
        # An untrained network's embeddings all point one way; seeds leave that shared part out.
        shared = tally[..., :-2].sum((0, 1)) / tally[..., -1].sum().clamp_min(1)
        moved = torch.where(self.seeded[:, None], moved, direction - 0.9 * shared)
        self.prototypes.copy_(torch.where(count > 0, functional.normalize(moved, dim=1), self.prototypes))
        self.seeded |= count[:, 0] > 0


@torch.no_grad()
def associate(similarities: Tensor, group: Tensor, groups: int, kappa: float, iterations: int = 3) -> Tensor:
    """Algorithm 1: splits each group's points evenly among its prototypes by Sinkhorn-Knopp, all groups at once.

    similarities: (K, N), each point to its own group's prototypes; -inf where a group has fewer than K.
    Returns each point's prototype, from 0 to K - 1. The algorithm's divisions by K and N scale a whole
    group alike, so they are left out.
    """

    def totals(transport: Tensor) -> Tensor:
        return transport.new_zeros(len(transport), groups).index_add_(1, group, transport).index_select(1, group)

    return sinkhorn(torch.exp((similarities.float() - 1) / kappa), totals, iterations).max(0).indices
