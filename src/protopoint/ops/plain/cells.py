"""Sets of occupied cells in plain PyTorch, for any device: grouping, neighbours and strided links.

A cell is a row of int64: its cloud, then three coordinates.
"""

from collections.abc import Sequence
from functools import cache
from itertools import product

import torch
from torch import Tensor

from protopoint.ops.pyramid import Links, Taps

Shape = tuple[int, int, int]  # of a kernel; each side is 1 or 3
CUBE: Shape = (3, 3, 3)


def cloud_of(sizes: Sequence[int], device: torch.device) -> Tensor:
    """Each row's cloud, where clouds of these sizes are packed one after another."""
    return torch.repeat_interleave(torch.tensor(sizes, device=device), output_size=sum(sizes))


def _keys(cells: Tensor) -> tuple[Tensor, Tensor]:
    """A number for each cell that sorts as the rows do, and each column's step, with a spare rim."""
    cells = cells - cells.amin(0) + 1
    steps = torch.cat([(cells.amax(0)[1:] + 2).flip(0).cumprod(0).flip(0), cells.new_ones(1)])
    return (cells * steps).sum(1), steps


@cache  # so that it goes up to a device only once
def _offsets(device: torch.device) -> Tensor:
    """(27, 4), with the last axis fastest."""
    return torch.tensor([(0, *offset) for offset in product((-1, 0, 1), repeat=3)], device=device)


def distinct(cells: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct cells in order, and each row's place among them."""
    keys, place = _keys(cells)[0].unique(return_inverse=True)
    return cells.new_empty(len(keys), cells.shape[1]).index_copy_(0, place, cells), place


def adjacent(cells: Tensor) -> Taps:
    """The 3 x 3 x 3 neighbours of distinct cells, in any order."""
    keys, steps = _keys(cells)
    wanted = keys[:, None] + (_offsets(cells.device) * steps).sum(1)
    keys, order = keys.sort()
    place = torch.searchsorted(keys, wanted).clamp_max_(len(keys) - 1)
    return Taps.of(torch.where(keys[place] == wanted, order[place], -1))


def within(neighbours: Taps, shape: Shape) -> Links:
    """The links of a kernel of this shape."""
    reach = torch.tensor(shape) // 2
    kept = (_offsets(reach.device)[:, 1:].abs() <= reach).all(1)
    return Links(Taps.of(neighbours.table[:, kept]))


def strided(cells: Tensor, stride: Shape) -> tuple[Tensor, Links]:
    """The cells that a 3 x 3 x 3 kernel with this stride and a padding of 1 reaches, and their links."""
    step = cells.new_tensor((1, *stride))
    shifted = cells[:, None] - _offsets(cells.device)
    fine, tap = (shifted % step == 0).all(2).nonzero(as_tuple=True)
    coarser, coarse = distinct(shifted[fine, tap] // step)
    down, up = cells.new_full((len(coarser), 27), -1), cells.new_full((len(cells), 27), -1)
    down[coarse, tap], up[fine, tap] = fine, coarse
    return coarser, Links(Taps.of(down), Taps.of(up))
