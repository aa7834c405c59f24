"""The usual softmax classifier, with dropout for MC dropout's sake."""

from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from protopoint.heads.base import BaseHeadSettings, Head, Loss, Scorer

_DROPOUT_PASSES = 10


class LinearSettings(BaseHeadSettings):
    name: Literal["linear"] = "linear"
    dropout: float = Field(0.0, ge=0, lt=1)

    def build(self, width: int, counts: Sequence[int]) -> "LinearHead":
        return LinearHead(width, len(counts), self.dropout)


class LinearHead(Head):
    def __init__(self, width: int, classes: int, dropout: float = 0.0) -> None:
        super().__init__([1] * classes)
        self.classifier, self.dropout = nn.Linear(width, classes), dropout

    def forward(self, embeddings: Tensor) -> Tensor:
        return self.classifier(embeddings)

    def dropout_masks(self, rows: int, generator: torch.Generator | None) -> Tensor:
        kept = torch.rand(rows, self.classifier.in_features, generator=generator) >= self.dropout
        return kept.to(self.classifier.weight) / (1 - self.dropout)

    def loss(self, embeddings: Tensor, labels: Tensor, generator: torch.Generator | None = None) -> Loss:
        if self.dropout:
            embeddings = embeddings * self.dropout_masks(len(embeddings), generator)
        return Loss(functional.cross_entropy(self(embeddings), labels))

    def unknown_scores(self) -> dict[str, Scorer]:
        def entropy_of_mean(embeddings: Tensor, _: Tensor) -> Tensor:
            """All points share the masks, so a point's score is its own."""
            masks = self.dropout_masks(_DROPOUT_PASSES, torch.Generator().manual_seed(0))
            mean = torch.stack([self(embeddings * mask).softmax(1) for mask in masks]).mean(0)
            return -torch.xlogy(mean, mean).sum(1)

        return {**({"mc-dropout": entropy_of_mean} if self.dropout else {}), **super().unknown_scores()}
