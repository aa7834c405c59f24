"""APF (Li and Dong, CVPR 2023): the prototypical constraint module, and inference. Stage 2 is in `adversarial`."""

from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from protopoint.heads.base import Head, Loss
from protopoint.settings import Settings


class ApfSettings(Settings):
    name: Literal["apf"] = "apf"
    prototypes: int = Field(1, ge=1, le=200)  # a class (Figure 8c)
    lambda_attr: float = Field(0.1, ge=0)  # 0 drops the term (Table 4)
    lambda_info: float = Field(0.1, ge=0)
    lambda_s: float = Field(0.6, ge=0, le=1)
    lambda_adv: float = Field(0.1, ge=0)
    gan: bool = True  # Table 3's three modules
    feature_sampling: bool = True
    mapper: bool = True
    second_stage: float = Field(0.1, gt=0, lt=1)  # its share of the training budget

    def build(self, width: int, shares: Sequence[float]) -> "ApfHead":
        return ApfHead(width, len(shares), self)


class Mapper(nn.Module):
    """M, from [0, 1] to [0, 1]. It starts as the identity, so stage 2 begins where stage 1 ended."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.widen, self.narrow = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        nn.init.zeros_(self.narrow.weight)
        nn.init.zeros_(self.narrow.bias)

    def forward(self, features: Tensor) -> Tensor:
        return torch.sigmoid(torch.logit(features, eps=1e-6) + self.narrow(self.widen(features).relu()))


class ApfHead(Head):
    divisor: Tensor  # Eq. 13's maximum, fixed at calibration

    def __init__(self, width: int, classes: int, settings: ApfSettings | None = None) -> None:
        super().__init__()
        self.settings = settings or ApfSettings()
        self.prototypes = nn.Parameter(torch.rand(classes, self.settings.prototypes, width))
        self.mapper = Mapper(width).requires_grad_(False) if self.settings.mapper else nn.Identity()
        self.register_buffer("divisor", torch.ones(()))

    @staticmethod
    def features(embeddings: Tensor) -> Tensor:
        return embeddings.float().sigmoid()

    def squared_distances(self, features: Tensor) -> Tensor:
        """(N, C, K): |f - P|^2"""
        lengths = features.square().sum(1)[:, None, None] + self.prototypes.square().sum(2)
        return lengths - 2 * self._dots(features)

    def hybrid_distances(self, features: Tensor) -> Tensor:
        """(N, C, K): Eq. 1"""
        return self.squared_distances(features) - self._dots(features)

    def _dots(self, features: Tensor) -> Tensor:
        return torch.einsum("nd,ckd->nck", features, self.prototypes)

    def forward(self, embeddings: Tensor) -> Tensor:
        """The logits of Eq. 2, whose argmax is Eq. 14's class."""
        return -self.hybrid_distances(self.mapper(self.features(embeddings))).amin(2)

    def prototype_scores(self, embeddings: Tensor) -> Tensor:
        return -self.hybrid_distances(self.mapper(self.features(embeddings))).flatten(1).T

    def prototype_counts(self, classes: int) -> list[int]:
        return [self.settings.prototypes] * classes

    def constraint(self, features: Tensor, labels: Tensor) -> Tensor:
        """L_PCM"""
        distances, nearest = self.hybrid_distances(features).min(2)
        dce = functional.cross_entropy(-distances, labels)  # Eq. 2, 3
        slot = labels * self.settings.prototypes + nearest.gather(1, labels[:, None])[:, 0]
        attr = (features - self.prototypes.flatten(0, 1).index_select(0, slot)).square().sum(1).mean()  # Eq. 4
        info = (self.prototypes - 1).abs().mean()  # Eq. 5
        return dce + self.settings.lambda_attr * attr + self.settings.lambda_info * info  # Eq. 6

    def loss(self, embeddings: Tensor, labels: Tensor, generator: torch.Generator | None = None) -> Loss:
        """Stage 1, on the unmapped features."""
        return Loss(self.constraint(self.features(embeddings), labels))

    def distance_sums(self, embeddings: Tensor) -> Tensor:
        return self.squared_distances(self.mapper(self.features(embeddings))).sum((1, 2))

    def unseen_probability(self, embeddings: Tensor) -> Tensor:
        """Eq. 13, with the calibrated divisor in place of the scan's maximum."""
        return 1 - self.distance_sums(embeddings) / self.divisor
