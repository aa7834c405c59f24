"""DMLNet (Cen et al., ICCV 2021): a metric space whose prototypes are fixed, scaled one-hot vectors."""

from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from protopoint.heads.base import Head, Loss
from protopoint.settings import Settings


class DmlNetSettings(Settings):
    name: Literal["dmlnet"] = "dmlnet"
    length: float = Field(3.0, gt=0)  # of the prototypes
    variance_weight: float = Field(0.01, ge=0)

    def build(self, width: int, shares: Sequence[float]) -> "DmlNetHead":
        return DmlNetHead(width, len(shares), self)


class DmlNetHead(Head):
    def __init__(self, width: int, classes: int, settings: DmlNetSettings | None = None) -> None:
        super().__init__()
        self.project, self.settings = nn.Linear(width, classes), settings or DmlNetSettings()

    def forward(self, embeddings: Tensor) -> Tensor:
        """Minus the squared distance to each prototype."""
        features, length = self.project(embeddings).float(), self.settings.length
        return 2 * length * features - features.square().sum(1, keepdim=True) - length**2

    def loss(self, embeddings: Tensor, labels: Tensor, generator: torch.Generator | None = None) -> Loss:
        logits = self(embeddings)
        variance = -logits.gather(1, labels[:, None]).mean()
        return Loss(functional.cross_entropy(logits, labels) + self.settings.variance_weight * variance)
