"""The optimisers that a recipe names, and the schedule of their learning rate."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal, cast

import torch
from pydantic import Field
from torch import Tensor, nn

from protopoint.ops.primitives import adamw, batches_operations
from protopoint.support.settings import Settings
from protopoint.support.threads import each

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class OptimiserSettings(Settings):
    name: Literal["muon", "adamw", "sgd"] = "muon"
    learning_rate: float = Field(0.014, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    momentum: float = Field(0.9, ge=0, lt=1)
    clip: float = Field(2.0, ge=0)  # the longest gradient, or 0 for any; a short limit quiets rare, hard crops
    schedule: Literal["linear", "cosine", "per-epoch"] = "linear"
    epoch_factor: float = Field(0.9, gt=0, le=1)  # of the per-epoch schedule
    warm_up: float = Field(0.03, ge=0, lt=1)  # share of the run

    def build(self, network: nn.Module) -> list[torch.optim.Optimizer]:
        named = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        rate, decay = self.learning_rate, self.weight_decay
        if self.name == "sgd":
            return [self.sgd(named.values())]
        if self.name == "adamw":
            return [adamw(list(named.values()), lr=rate, weight_decay=decay)]
        hidden = {
            name: weight
            for name, weight in named.items()
            if weight.ndim == 2
            and min(weight.shape) >= 16
            and not name.endswith(("taps", "kinds"))
            and not name.startswith("head")
        }
        rest = [weight for name, weight in named.items() if name not in hidden]
        return [
            Muon(list(hidden.values()), rate, decay, self.momentum),
            adamw(rest, lr=rate, betas=(self.momentum, 0.99), weight_decay=decay / 5),
        ]

    def sgd(self, weights: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        weights = list(weights)
        batched = batches_operations(weights[0].device)
        return torch.optim.SGD(
            weights, self.learning_rate, self.momentum, weight_decay=self.weight_decay, foreach=batched
        )

    def rate(self, progress: float, epoch: int) -> float:
        warmth = min(1.0, (progress + 1e-3) / self.warm_up) if self.warm_up else 1.0
        decay = {
            "linear": min(1.0, (1.005 - progress) / 0.8),
            "cosine": (1 + math.cos(math.pi * progress)) / 2,
            "per-epoch": self.epoch_factor**epoch,
        }
        return self.learning_rate * warmth * decay[self.schedule]


def orthogonalise(matrices: Tensor) -> Tensor:
    """(B, rows, columns) with rows <= columns: brings every singular value near 1."""
    a, b, c = _NEWTON_SCHULZ
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(4):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """Jordan et al., 2024. Updates are scaled to the size of AdamW's, so that one learning rate serves both.

    PyTorch's own works in bfloat16, one matrix at a time, which is slow on most CPUs.
    """

    def __init__(self, matrices: list[Tensor], lr: float, weight_decay: float, momentum: float = 0.9) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})
        self._alike = defaultdict(list)
        for matrix in matrices:
            # On a GPU, fewer operations save more than padding costs.
            self._alike[tuple(sorted(matrix.shape)) if matrix.is_cpu else ()].append(matrix)

    def step(self, closure: Any = None) -> Any:
        list(each(self._step_alike, [self._alike[shape] for shape in sorted(self._alike, reverse=True)]))

    @torch.no_grad()
    def _step_alike(self, matrices: list[Tensor]) -> None:
        lr, decay, momentum = (self.param_groups[0][key] for key in ("lr", "weight_decay", "momentum"))
        matrices = [matrix for matrix in matrices if matrix.grad is not None]
        if not matrices:
            return
        shapes = [sorted(matrix.shape) for matrix in matrices]
        directions = matrices[0].new_zeros(len(matrices), *map(max, zip(*shapes, strict=True)))

        def places(stack: Tensor) -> list[Tensor]:
            parts = (part[:rows, :columns] for part, (rows, columns) in zip(stack, shapes, strict=True))
            return [
                part if part.shape == matrix.shape else part.T for part, matrix in zip(parts, matrices, strict=True)
            ]

        for matrix, direction in zip(matrices, places(directions), strict=True):
            if not self.state[matrix]:
                self.state[matrix]["velocity"] = torch.zeros_like(matrix)
            gradient = cast(Tensor, matrix.grad)
            torch.lerp(gradient, self.state[matrix]["velocity"].lerp_(gradient, 1 - momentum), momentum, out=direction)
        for matrix, update in zip(matrices, places(orthogonalise(directions)), strict=True):
            matrix.mul_(1 - lr * decay).add_(update, alpha=-lr * 0.2 * max(matrix.shape) ** 0.5)
