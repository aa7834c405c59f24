"""The wide context, as `ops/cpu/context.py` defines it. Rasters are (tiles, X, Y), with infinity in empty cells."""

import torch
from torch import Tensor
from torch.nn import functional

from protopoint.ops.cpu import context as layout
from protopoint.ops.cpu.context import CELL, RIM
from protopoint.ops.device.features import Statistics, lowest_in_cells
from protopoint.ops.device.raw import RawTiles
from protopoint.ops.device.voxels import DeviceVoxels

_LINES = (0, 1), (1, 0), (1, 1), (1, -1)


def describe(raw: RawTiles, voxels: DeviceVoxels, own: Statistics) -> Tensor:
    """(V, WIDTH): each voxel's heights above the surfaces, and the texture of its cell."""
    middle, shape = voxels.cells[:, 2] + 0.5, raw.raster_shape(CELL, RIM)
    lowest = torch.minimum(
        lowest_in_cells(middle + own.bottom[:, 2], voxels.place(CELL, RIM), shape, torch.inf),
        lowest_in_cells(raw.surround_heights, raw.surround_cells.unbind(1), shape, torch.inf),
    )
    place = voxels.place(CELL)
    heights = ((middle + own.mean[:, 2])[:, None] - _surfaces(lowest)[place]).clamp(-100, 100)
    return torch.cat([heights / (heights.abs() + 1).sqrt() * 0.4, _texture(lowest)[place]], dim=1)


def _inner(raster: Tensor, step: tuple[int, int] = (0, 0)) -> Tensor:
    """Without the rim: each cell's value, or that of the cell a step away."""
    return raster[:, RIM + step[0] : step[0] - RIM, RIM + step[1] : step[1] - RIM]


def _least(raster: Tensor, radius: int) -> Tensor:
    """In a square around each cell."""
    rows = functional.max_pool2d(-raster, (2 * radius + 1, 1), 1, (radius, 0))
    return -functional.max_pool2d(rows, (1, 2 * radius + 1), 1, (0, radius))


def _greatest(raster: Tensor, radius: int) -> Tensor:
    """Of the cells that are not empty."""
    least = _least(torch.where(raster < torch.inf, -raster, torch.inf), radius)
    return torch.where(least < torch.inf, -least, torch.inf)


def _surfaces(lowest: Tensor) -> Tensor:
    closed = _least(_greatest(lowest, 1), 1)
    layers = [closed]
    for surface, radii in zip((lowest, closed), layout.OPENINGS, strict=True):
        layers += [_greatest(_least(surface, radius), radius) for radius in radii]
    layers.append(_least(closed, layout.VALLEY))
    filled = torch.where(closed < torch.inf, closed, _least(closed, layout.BANK))

    # The levels that steps lead down to in 8, 6 and 4 directions, and on both sides of a line
    drops = torch.stack([_drops(filled, line) for line in _LINES], dim=3)
    ranked, both_sides = drops.flatten(3).sort(3).values, drops.amin(4).amax(3, keepdim=True)
    levels = _inner(filled)[..., None] - torch.cat([ranked[..., 0:6:2], both_sides], dim=3)
    return torch.cat([torch.stack([_inner(layer) for layer in layers], dim=3), levels], dim=3)


def _drops(surface: Tensor, line: tuple[int, int]) -> Tensor:
    """(tiles, X, Y, 2) within the rim: how far steps lead down, either way along a line."""

    def ahead(raster: Tensor, cells: int) -> Tensor:
        return raster.roll((-cells * line[0], -cells * line[1]), (1, 2))  # what wraps around is out of sight

    following = ahead(surface, 1)
    rise = torch.where(torch.maximum(surface, following) < torch.inf, following - surface, 0)
    steps = rise - torch.stack([ahead(rise, cells) for cells in range(-2, 3)], dim=3).sort(3).values[..., 2]
    steps = torch.where(steps.abs() > layout.LEAST_STEP, steps, 0).contiguous()

    # For each cell, a view of the steps along the line from `sight` cells behind it to as many ahead
    sight, depth = layout.SIGHT if 0 in line else int(layout.SIGHT / 2**0.5), steps.shape[2]
    stride = line[0] * depth + line[1]
    first = RIM * depth + RIM - sight * stride
    seen = steps.as_strided((*_inner(steps).shape, 2 * sight), (*steps.stride(), stride), first)
    forwards, backwards = -seen[..., sight:].cumsum(3).amin(3), seen[..., :sight].flip(3).cumsum(3).amax(3)
    return torch.stack([forwards, backwards], dim=3).clamp_min(0)


def _texture(lowest: Tensor) -> Tensor:
    """(tiles, X, Y, 2) within the rim: how full of gaps, and how uneven, the surface is nearby."""
    others = torch.stack([_inner(lowest, (far * a, far * b)) for a, b in _LINES for far in (-3, -1, 1, 3)], dim=3)
    found = others < torch.inf
    uneven = torch.where(found, (others - _inner(lowest)[..., None]).abs().clamp_max(2), 0).sum(3)
    count = found.sum(3)
    return torch.stack([2 - count / 8, 2.5 * (uneven / count.clamp_min(1)) ** 0.25 - 1.5], dim=3)
