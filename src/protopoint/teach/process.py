"""A Gaussian process over a scan's graph. Its kernel joins nodes that look alike, lie close or share a surface."""

from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from protopoint.network.devices import torch_threads
from protopoint.support.threads import each
from protopoint.teach.graph import ScanGraph

_FAR, _NEAR = 200, 12  # steps: the reach of a look, and of a place
_LOOK, _PLACE, _SURFACES = 0.39, 0.26, (0.08, 0.08, 0.08, 0.08, 0.03)  # shares of the kernel
_FAMILY, _SEGMENT = 0.2, 0.13  # beside those, where the nodes come in groups
_BLOCK = 512  # nodes, whose part of the kernel stays in the cache


class Groups(NamedTuple):
    """How a model has cut up a scan. Each is an int64 for every node."""

    family: ndarray  # the model's class, whatever the user will call it
    segment: ndarray  # its object or surface


class Process:
    """Fitted to a row of `values` at each of the `supports`, which are nodes, with this much `noise` in them."""

    def __init__(
        self, graph: ScanGraph, supports: ndarray, values: ndarray, noise: ndarray | float, groups: Groups | None = None
    ) -> None:
        self.graph, self.supports = graph, supports
        self._regions = list(zip(_SURFACES, torch.from_numpy(graph.regions), strict=True))
        self._groups = list(zip((_FAMILY, _SEGMENT), map(torch.from_numpy, groups), strict=True)) if groups else []
        with torch_threads(1):
            among = self._kernel(supports).double() + torch.from_numpy(noise * np.eye(len(supports)))
            self.weights = torch.linalg.solve(among, torch.from_numpy(values).double()).float()

    def at(self, nodes: ndarray) -> ndarray:
        """Its mean at a few."""
        with torch_threads(1):
            return (self._kernel(nodes) @ self.weights).numpy()

    def everywhere(self) -> ndarray:
        """Its mean at all nodes. It is smoothed along the surfaces, but a group keeps its sharp edge."""
        with torch_threads(1):
            blocks = (slice(start, start + _BLOCK) for start in range(0, len(self.graph), _BLOCK))
            mean = torch.cat(list(each(lambda block: self._alike(block) @ self.weights, blocks)))
            for share, region in self._regions:
                mean += self._shared(share, region)
            smooth = self.graph.smoothed(mean.numpy(), 6)
            for share, group in self._groups:
                smooth += self._shared(share, group).numpy()
        return smooth

    def _shared(self, share: float, group: Tensor) -> Tensor:
        """What each node has from the supports in its own group."""
        sums = self.weights.new_zeros(int(group.max()) + 1, self.weights.shape[1])
        return sums.index_add_(0, group[self.supports], share * self.weights).index_select(0, group)

    def _kernel(self, nodes: ndarray) -> Tensor:
        kernel = self._alike(nodes)
        for share, group in self._regions + self._groups:
            kernel += share * (group[nodes, None] == group[self.supports])
        return kernel

    def _alike(self, nodes: ndarray | slice) -> Tensor:
        look, place = (_squares(values[nodes], values[self.supports]) for values in (self.graph.looks, self.graph.xyz))
        anywhere = _falling(look.add(place, alpha=_FAR**-2))
        return anywhere.mul_(_LOOK).add_(_falling(look.mul_(0.25).add_(place, alpha=_NEAR**-2)), alpha=_PLACE)


def _squares(rows: ndarray, others: ndarray) -> Tensor:
    """Of all distances, counted from the middle of `rows`: float32 loses small ones between large numbers."""
    ours, theirs = (torch.from_numpy(part - rows.mean(0)) for part in (rows, others))
    return torch.addmm(theirs.square().sum(1), ours, theirs.T, alpha=-2).add_(ours.square().sum(1, keepdim=True))


def _falling(squares: Tensor) -> Tensor:
    """exp(-distance ** 1.5), in place. The ceiling keeps the result clear of denormal numbers, which are slow."""
    root = squares.clamp_(0, 80).sqrt_()
    return root.mul_(root.sqrt()).neg_().exp_()
