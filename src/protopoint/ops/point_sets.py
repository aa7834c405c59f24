"""Neighbours, samples and pools of packed point sets."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor

from protopoint.ops import plain
from protopoint.ops.cpu import points as cpu
from protopoint.ops.plain.cells import cloud_of, distinct
from protopoint.support.threads import thread_count


@dataclass(frozen=True)
class PointSet:
    """Several clouds, one after another. No operation links one to another."""

    positions: Tensor  # (N, 3) float32
    sizes: list[int]

    def _clouds(self) -> Iterator[tuple[int, Tensor]]:
        return zip(accumulate(self.sizes, initial=0), self.positions.split(self.sizes), strict=False)

    def nearest(self, queries: "PointSet", count: int) -> Tensor:
        """(len(queries), count) rows, nearest first. A cloud with fewer points repeats them."""
        found = []
        for (first, points), (_, asking) in zip(self._clouds(), queries._clouds(), strict=True):
            there = min(count, len(points))
            rows = (_search_tree if points.is_cpu else plain.nearest)(points, asking, there)
            found.append(first + rows[:, torch.arange(count, device=rows.device) % there])
        return torch.cat(found)

    def offsets(self, rows: Tensor, queries: "PointSet") -> Tensor:
        """(len(queries), count, 3): from each query to its `rows`."""
        return gather(self.positions, rows) - queries.positions[:, None]

    def farthest(self, stride: int) -> "PointSet":
        """One point in `stride`, by farthest point sampling. It is serial, so the CPU always does it."""
        rows = [
            first + torch.from_numpy(cpu.farthest(points.cpu().numpy(), max(len(points) // stride, 1)))
            for first, points in self._clouds()
        ]
        return PointSet(self.positions[torch.cat(rows).sort().values], [len(part) for part in rows])

    def on_grid(self, size: float) -> tuple["PointSet", Tensor]:
        """The mean point of each occupied cell, and each point's cell."""
        clouds = cloud_of(self.sizes, self.positions.device)
        cells, cell_of = distinct(torch.column_stack([clouds, (self.positions / size).floor().long()]))
        means = group_mean(self.positions, cell_of, len(cells))
        return PointSet(means, cells[:, 0].bincount().tolist()), cell_of


def _search_tree(points: Tensor, queries: Tensor, count: int) -> Tensor:
    from scipy.spatial import KDTree

    tree = KDTree(points.numpy(), balanced_tree=False, compact_nodes=False)
    return torch.from_numpy(tree.query(queries.numpy(), count, workers=thread_count())[1]).view(-1, count)


def gather(x: Tensor, rows: Tensor) -> Tensor:
    """x[rows], several times faster in both directions."""
    return x.index_select(0, rows.flatten()).unflatten(0, rows.shape)


def group_mean(x: Tensor, group: Tensor, groups: int) -> Tensor:
    sums = x.new_zeros(groups, x.shape[1], dtype=torch.float32).index_add(0, group, x.float())
    return sums / group.bincount(minlength=groups)[:, None]


def group_max(x: Tensor, group: Tensor, groups: int) -> Tensor:
    """(groups, C): each channel's greatest value in each group. No group is empty."""
    if not (x.is_cpu and x.dtype == torch.float32):
        return plain.group_max(x, group, groups)
    return x.gather(0, torch.from_numpy(cpu.winners(x.detach().contiguous().numpy(), group.numpy(), groups)))
