"""What every head does. Embeddings are (N, D); labels are class indices, with ignored points left out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from protopoint.support.settings import Settings

Scorer = Callable[[Tensor, Tensor], Tensor]  # of embeddings and their (C, N) class scores; higher is odder
MakeOptimiser = Callable[[Iterable[nn.Parameter]], torch.optim.Optimizer]


class SecondStage(Protocol):
    """Trains a head further, on a frozen backbone's embeddings."""

    optimisers: list[torch.optim.Optimizer]

    def step(self, embeddings: Tensor, labels: Tensor) -> float: ...


class Loss(NamedTuple):
    value: Tensor
    tally: Tensor | None = None  # for `Head.update`; the tallies of several batches add up


class Prototypes(NamedTuple):
    """A class's logit is the greatest product of a unit embedding with one of its vectors."""

    vectors: Tensor  # (P, D), in class order
    owner: Tensor  # (P,) each one's class


class BaseHeadSettings(Settings):
    def counts(self, shares: Sequence[float]) -> list[int]:
        """How many prototypes each class gets, from its share of the points."""
        return [1] * len(shares)


class Head(nn.Module):
    """`forward` gives (N, C) logits. The attributes say what a head needs of training, and what it allows."""

    measure = "logit"  # what its prototypes' scores are
    second_stage_share = 0.0  # of the training budget, spent on a frozen backbone
    anchored: bool | None = False  # its prototypes become real points; None: if the run is long enough
    learns_rescaled_objects = False  # as label C

    def __init__(self, counts: Sequence[int]) -> None:
        super().__init__()
        self.counts = list(counts)  # of each class's prototypes
        self.owners = np.repeat(np.arange(len(counts)), counts)  # each prototype's class

    def loss(self, embeddings: Tensor, labels: Tensor, generator: torch.Generator | None = None) -> Loss:
        raise NotImplementedError

    def partial_loss(self, embeddings: Tensor, ruled_out: Tensor) -> Tensor:
        """For points of which only (N, C) `ruled_out` is known: the cross-entropy of all other classes together."""
        logits = self(embeddings).float()
        return (logits.logsumexp(1) - logits.masked_fill(ruled_out, -torch.inf).logsumexp(1)).mean()

    def update(self, tally: Tensor | None, progress: float = 1.0) -> None:
        """Learns what is not learnt by gradient. Call it after each step; progress runs from 0 to 1."""

    def second_stage(self, make_optimiser: MakeOptimiser | None = None) -> SecondStage:
        raise NotImplementedError

    def calibrate(self, embeddings: Tensor) -> None:
        """Fixes what its unknown scores need, from held-out points."""

    def inherit(self, other: "Head", classes: Mapping[int, int]) -> None:
        """Takes over what a head of the same kind knew. `classes` maps ours to the same ones of the other."""
        ours, theirs = ({key: value.shape for key, value in head.state_dict().items()} for head in (self, other))
        if ours == theirs and all(classes.get(index) == index for index in range(len(self.counts))):
            self.load_state_dict(other.state_dict())

    def unit_prototypes(self) -> Tensor | None:
        """(P, D), where prototypes are unit embeddings: such a head can be taught, and has the default score."""
        return None

    def cosine_prototypes(self) -> Prototypes | None:
        """Where `class_scores` is no more than this comparison, which can then be fused with the layers before it."""
        return None

    def set_prototypes(self, rows: Tensor, embeddings: Tensor) -> None:
        """For a head with unit prototypes."""
        raise NotImplementedError

    def class_scores(self, embeddings: Tensor) -> Tensor:
        """The logits as (C, N), for inference."""
        return self(embeddings).T.contiguous()

    def prototype_scores(self, embeddings: Tensor) -> Tensor:
        """(P, N) in class order; a class's score is the best of its prototypes'."""
        return self.class_scores(embeddings)

    def unknown_scores(self) -> dict[str, Scorer]:
        """By name, its own first. MSP is summed from the small probabilities, so that float32 keeps it."""
        return {
            "maxlogit": lambda _, scores: -scores.amax(0),
            "msp": lambda _, scores: scores.softmax(0).sort(0).values[:-1].sum(0),
        }
