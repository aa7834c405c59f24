"""Heights above the planes that the lowest points nearby lie on, as `ops/cpu/floors.py` defines them."""

import torch
from torch import Tensor

from protopoint.ops.cpu import floors as layout
from protopoint.ops.device.features import Statistics, lowest_in_cells
from protopoint.ops.device.raw import RawTiles
from protopoint.ops.device.voxels import DeviceVoxels


def fit_floors(neighbours: Tensor, own: Statistics) -> tuple[Tensor, Tensor]:
    """Each voxel's floor as (V, 3) height and slopes, and its (V, 3) inputs from that."""
    under, level, over = neighbours.view(-1, 9, 3).unbind(2)
    lowest = torch.where(under >= 0, under, torch.where(level >= 0, level, over))  # of each column around
    rise = (under < 0).float() + ((under < 0) & (level < 0)) - 1
    x, y, z = own.bottom[lowest].unbind(2)
    across, along = _columns(neighbours.device)
    height, a, b, spread = _fit_plane(x + across, y + along, z + rise, (lowest >= 0).float())
    floors, slope = torch.stack([height, a, b], dim=1), (a * a + b * b).sqrt().clamp_max(2)
    return floors, torch.stack([above_floor(own.mean, floors), _stretched(spread), slope], dim=1)


def above_floor(offsets: Tensor, floors: Tensor) -> Tensor:
    return _stretched(offsets[:, 2] - floors[:, 1] * offsets[:, 0] - floors[:, 2] * offsets[:, 1] - floors[:, 0])


def coarse_heights(raw: RawTiles, voxels: DeviceVoxels, bottom: Tensor) -> Tensor:
    """(V, WIDTH): how far each voxel's lowest point is above the plane of its cell, at each size of cell."""
    sizes = [2 << scale for scale in range(layout.WIDTH)]
    heights = torch.stack([_above_plane(raw, voxels, bottom, size) for size in sizes], dim=1)
    return 3 * heights / (heights.abs() + 1)


def _above_plane(raw: RawTiles, voxels: DeviceVoxels, bottom: Tensor, size: int) -> Tensor:
    # Each voxel's lowest point from its cell's corner, in cells
    x, y = ((voxels.cells[:, :2] % size + bottom[:, :2] + 0.5) / size).unbind(1)
    z = (voxels.cells[:, 2] + bottom[:, 2]) / size

    # The voxel that stands for each cell is the first of its lowest. An empty cell has the number after the last.
    place, shape = voxels.place(size, rim=1), raw.raster_shape(size, rim=1)
    numbers = torch.arange(len(z), device=z.device)
    is_lowest = z == lowest_in_cells(z, place, shape, torch.inf)[place]
    standing = lowest_in_cells(torch.where(is_lowest, numbers, len(z)).int(), place, shape, len(z))
    own = standing[place]

    # A plane through the 3 x 3 cells around. Each fit lets go of what is above the last.
    across, along = _columns(z.device)
    others = standing[place[0][:, None], place[1][:, None] + across, place[2][:, None] + along]
    weight = (others < len(z)) * torch.where((across == 0) & (along == 0), 0.1, 1.0)  # a point can't vouch for itself
    others = others.clamp_max(len(z) - 1)
    xs, ys, zs = x[others] + across, y[others] + along, (z[others] - z[own][:, None]) * (weight > 0)
    height = a = b = torch.zeros_like(z)
    for fit in range(layout.FITS):
        above = (zs - height[:, None] - a[:, None] * xs - b[:, None] * ys).clamp_min(0)
        height, a, b, _ = _fit_plane(xs, ys, zs, weight / (1 + (1 + 20 * fit * fit) * above * above))
    return size * (z - z[own] - height - a * x - b * y)


def _columns(device: torch.device) -> tuple[Tensor, Tensor]:
    """The steps in x and y to 3 x 3 columns."""
    taps = torch.arange(9, device=device)
    return taps // 3 - 1, taps % 3 - 1


def _fit_plane(x: Tensor, y: Tensor, z: Tensor, weight: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """By least squares, through each row's points: its height at the origin, its slopes, and their spread around it."""
    points, total = torch.stack([x, y, z], dim=2), weight.sum(1)
    mean = (points * weight[..., None]).sum(1) / total[:, None]
    points = points - mean[:, None]
    moments = (points * weight[..., None]).mT @ points
    xx, yy, xy = moments[:, 0, 0] + layout.RIDGE, moments[:, 1, 1] + layout.RIDGE, moments[:, 0, 1]
    xz, yz, zz = moments[:, 2].unbind(1)
    determinant = xx * yy - xy * xy
    a, b = (xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant
    spread = ((zz - a * xz - b * yz).abs() / total).sqrt()
    return mean[:, 2] - a * mean[:, 0] - b * mean[:, 1], a, b, spread


def _stretched(height: Tensor) -> Tensor:
    return 3 * height / (height.abs() + 0.25)
