"""REAL (Cen et al., ECCV 2022): spare logits learn "unknown" from rescaled objects. Label C means such an object."""

from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from protopoint.heads.base import BaseHeadSettings, Head, Loss, Scorer


class RealSettings(BaseHeadSettings):
    name: Literal["real"] = "real"
    spare_logits: int = Field(3, ge=1, le=100)
    calibration_weight: float = Field(0.1, ge=0)

    def build(self, width: int, counts: Sequence[int]) -> "RealHead":
        return RealHead(width, len(counts), self)


class RealHead(Head):
    learns_rescaled_objects = True

    def __init__(self, width: int, classes: int, settings: RealSettings | None = None) -> None:
        super().__init__([1] * classes)
        self.settings = settings or RealSettings()
        self.known, self.spare = nn.Linear(width, classes), nn.Linear(width, self.settings.spare_logits)

    def forward(self, embeddings: Tensor) -> Tensor:
        return self.known(embeddings)

    def open_logits(self, embeddings: Tensor) -> Tensor:
        """(N, C + 1): the last is "unknown"."""
        return torch.cat([self(embeddings), self.spare(embeddings).amax(1, keepdim=True)], dim=1).float()

    def loss(self, embeddings: Tensor, labels: Tensor, generator: torch.Generator | None = None) -> Loss:
        logits, unknown = self.open_logits(embeddings), self.known.out_features
        real = labels != unknown
        # With its true class masked, a known point should take "unknown" next.
        masked = logits[real].scatter(1, labels[real, None], -torch.inf)
        calibration = -masked.log_softmax(1)[:, unknown].sum() / real.sum().clamp_min(1)
        return Loss(functional.cross_entropy(logits, labels) + self.settings.calibration_weight * calibration)

    def unknown_scores(self) -> dict[str, Scorer]:
        def log_odds(embeddings: Tensor, scores: Tensor) -> Tensor:
            return self.spare(embeddings).amax(1) - scores.logsumexp(0)

        return {"real": log_odds, **super().unknown_scores()}
