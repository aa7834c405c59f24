"""DMLNet (Cen et al., ICCV 2021): a metric space whose prototypes are fixed, scaled one-hot vectors."""

from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from protopoint.heads.base import BaseHeadSettings, Head, Loss, Scorer


class DmlNetSettings(BaseHeadSettings):
    name: Literal["dmlnet"] = "dmlnet"
    length: float = Field(3.0, gt=0)  # of the prototypes
    variance_weight: float = Field(0.01, ge=0)

    def build(self, width: int, counts: Sequence[int]) -> "DmlNetHead":
        return DmlNetHead(width, len(counts), self)


class DmlNetHead(Head):
    def __init__(self, width: int, classes: int, settings: DmlNetSettings | None = None) -> None:
        super().__init__([1] * classes)
        self.project, self.settings = nn.Linear(width, classes), settings or DmlNetSettings()

    def forward(self, embeddings: Tensor) -> Tensor:
        """Minus the squared distance to each prototype."""
        features, length = self.project(embeddings).float(), self.settings.length
        return 2 * length * features - features.square().sum(1, keepdim=True) - length**2

    def loss(self, embeddings: Tensor, labels: Tensor, generator: torch.Generator | None = None) -> Loss:
        logits = self(embeddings)
        variance = -logits.gather(1, labels[:, None]).mean()
        return Loss(functional.cross_entropy(logits, labels) + self.settings.variance_weight * variance)

    def unknown_scores(self) -> dict[str, Scorer]:
        return {"dmlnet": lambda _, scores: scores.sum(0), **super().unknown_scores()}
