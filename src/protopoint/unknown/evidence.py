"""What the network made of some points."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from protopoint.threads import kernel


@dataclass(frozen=True)
class Evidence:
    embeddings: Tensor  # (N, D)
    class_scores: Tensor  # (C, N) logits
    nearest: np.ndarray  # (N,) int16: the best class
    best: np.ndarray  # (N,) its logit
    margin: np.ndarray  # (N,) its lead over the runner-up
    strangeness: np.ndarray | None  # (N,) of each point's voxel, where it was asked for

    @staticmethod
    def of(embeddings: Tensor, class_scores: Tensor, strangeness: np.ndarray | None = None) -> "Evidence":
        if class_scores.is_cpu:
            nearest, best, margin = _top_two(class_scores.numpy())
        else:
            floor = torch.full_like(class_scores[:1], -torch.inf)
            scores, classes = torch.cat([class_scores, floor]).topk(2, dim=0)
            nearest, best, margin = (x.cpu().numpy() for x in (classes[0].short(), scores[0], scores[0] - scores[1]))
        return Evidence(embeddings, class_scores, nearest, best, margin, strangeness)


@kernel
def _top_two(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    points = scores.shape[1]
    nearest, best, second = np.zeros(points, np.int32), scores[0].copy(), np.full(points, -np.inf, np.float32)
    for c in range(1, len(scores)):
        for i in range(points):
            score, lead = scores[c, i], best[i]
            second[i] = max(second[i], min(score, lead))
            nearest[i] = c if score > lead else nearest[i]
            best[i] = max(score, lead)
    return nearest.astype(np.int16), best, best - second
