"""What every head does. Embeddings are (N, D); labels are class indices, with ignored points left out."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn


class Loss(NamedTuple):
    value: Tensor
    tally: Tensor | None = None  # for `Head.update`; the tallies of several batches add up


class Head(nn.Module):
    """`forward` gives (N, C) logits."""

    def loss(self, embeddings: Tensor, labels: Tensor, generator: torch.Generator | None = None) -> Loss:
        raise NotImplementedError

    def update(self, tally: Tensor | None, progress: float = 1.0) -> None:
        """Learns what is not learnt by gradient. Call it after each step; progress runs from 0 to 1."""

    def class_scores(self, embeddings: Tensor) -> Tensor:
        """The logits as (C, N), for inference."""
        return self(embeddings).T.contiguous()

    def prototype_scores(self, embeddings: Tensor) -> Tensor:
        """(P, N) in class order; a class's score is the best of its prototypes'. By default each class is one."""
        return self.class_scores(embeddings)

    def prototype_counts(self, classes: int) -> list[int]:
        return [1] * classes

    def prototype_owners(self, classes: int) -> np.ndarray:
        """Each prototype's class index."""
        return np.repeat(np.arange(classes), self.prototype_counts(classes))
