"""The default unknown score: how far a point lies from everything in training, at several scales."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from protopoint import ops
from protopoint.heads import ProtoSegHead
from protopoint.unknown.evidence import Evidence

FAMILIAR = -2.0
_LEVELS = (1, 2)
_CENTRES = 128


class Cloud(nn.Module):
    whitening: Tensor
    centres: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("whitening", torch.eye(width))
        self.register_buffer("centres", torch.zeros(_CENTRES, width))
        self.register_buffer("scale", torch.tensor([0.0, 1.0]))

    def forward(self, x: Tensor) -> Tensor:
        white = ops.linear(functional.normalize(x.float(), dim=1), self.whitening)
        match = ops.best_matches(
            white, self.centres, torch.zeros(_CENTRES, dtype=torch.long), 1, -self.centres.square().sum(1) / 2
        )[0]
        return ((white.square().sum(1) - 2 * match).clamp_min(1e-3).log() - self.scale[0]) / self.scale[1]

    def fit(self, x: Tensor) -> None:
        unit = functional.normalize(x, dim=1)
        values, vectors = torch.linalg.eigh(torch.atleast_2d(unit.T.cov(correction=0)))
        self.whitening.copy_(vectors / (values + 1e-3 * values.mean() + 1e-9).sqrt())
        self.centres.copy_(unit[torch.randint(len(x), (_CENTRES,))] @ self.whitening)
        self.scale.copy_(torch.tensor([0.0, 1.0]))
        d = self(x)
        self.scale.copy_(torch.stack([d.mean(), d.std() + 1e-3]))


class Familiarity(nn.Module):
    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.widths = widths[:4]
        self.cloud = Cloud(widths[1])

    def forward(self, levels: list[Tensor], pyramid: ops.Pyramid) -> Tensor:
        return self.cloud(levels[1])[pyramid.parent_of(0)]

    def fit(self, features: Tensor, labels: Tensor) -> None:
        self.cloud.fit(features.split(self.widths, 1)[1])


def familiarity_score(head: ProtoSegHead, evidence: Evidence) -> Tensor:
    return torch.from_numpy(evidence.strangeness - evidence.best / 3)
