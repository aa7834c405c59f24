"""Lloyd's k-means, on any device."""

import torch
from torch import Tensor
from torch.nn import functional


def k_means(rows: Tensor, first: Tensor, rounds: int, spherical: bool = False) -> Tensor:
    """The centres that the `first` ones move to. A centre that wins no row stays.

    If `spherical`, the rows and the centres found are unit vectors, and each of the `first` counts for as many rows
    as it is long.
    """
    centres = functional.normalize(first, dim=1) if spherical else first
    for _ in range(rounds):
        nearest = (rows @ centres.T - centres.square().sum(1) / 2).argmax(1)
        if spherical:
            centres = functional.normalize(first.index_add(0, nearest, rows), dim=1)
        else:
            centres = group_means(rows, nearest, if_empty=centres)
    return centres


def group_means(rows: Tensor, group: Tensor, if_empty: Tensor) -> Tensor:
    counts = group.bincount(minlength=len(if_empty))[:, None]
    sums = torch.zeros_like(if_empty).index_add_(0, group, rows)
    return torch.where(counts > 0, sums / counts.clamp_min(1), if_empty)
