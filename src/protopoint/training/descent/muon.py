"""Muon (Jordan et al., 2024) for the hidden matrices, and AdamW for everything else.

PyTorch's own Muon works in bfloat16, one matrix at a time, which is slow on most CPUs.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from protopoint.threads import each

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def orthogonalise(matrices: Tensor) -> Tensor:
    """(B, rows, columns) with rows <= columns: brings every singular value near 1."""
    a, b, c = _NEWTON_SCHULZ
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(4):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """Updates are scaled to the size of AdamW's, so that one learning rate serves both."""

    def __init__(self, matrices: list[Tensor], lr: float, weight_decay: float, momentum: float = 0.9) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})
        self._alike = defaultdict(list)
        for matrix in matrices:
            self._alike[tuple(sorted(matrix.shape))].append(matrix)

    def step(self, closure: Any = None) -> Any:
        list(each(self._step_alike, [self._alike[shape] for shape in sorted(self._alike, reverse=True)]))

    @torch.no_grad()
    def _step_alike(self, matrices: list[Tensor]) -> None:
        lr, decay, momentum = (self.param_groups[0][key] for key in ("lr", "weight_decay", "momentum"))
        wide, directions = [], []
        for matrix in matrices:
            if matrix.grad is not None:
                if not self.state[matrix]:
                    self.state[matrix]["velocity"] = torch.zeros_like(matrix)
                velocity = self.state[matrix]["velocity"].lerp_(matrix.grad, 1 - momentum)
                direction = matrix.grad.lerp(velocity, momentum)
                tall = matrix.shape[0] > matrix.shape[1]
                wide.append(matrix.T if tall else matrix)
                directions.append(direction.T if tall else direction)
        if wide:
            for matrix, update in zip(wide, orthogonalise(torch.stack(directions)), strict=True):
                matrix.mul_(1 - lr * decay).add_(update, alpha=-lr * 0.2 * matrix.shape[1] ** 0.5)
