"""The inputs of voxels and of points, as `ops/cpu/features.py` defines them. Lengths are in voxels."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from protopoint.ops.cpu import features as layout
from protopoint.ops.cpu.features import HUE_GAIN, OFFSET_GAIN
from protopoint.ops.device.raw import RawTiles
from protopoint.ops.device.voxels import DeviceVoxels
from protopoint.ops.pyramid import Pyramid

_FAR = float(layout.FAR)


class Statistics(NamedTuple):
    """Of each voxel's distinct points."""

    count: Tensor  # type: ignore[assignment]
    mean: Tensor  # (V, 3) offset
    covariance: Tensor  # (V, 6): xx, yy, zz, xy, xz, yz
    bottom: Tensor  # (V, 3): the lowest point, or the mean of several
    top: Tensor
    attributes: Tensor  # (V, 6): the means of `attributes_of`


class Surroundings(NamedTuple):
    """What each voxel takes from those around it."""

    above: Tensor  # (V, 3) the lowest surface in each window of columns
    below: Tensor  # (V, 3) the highest point
    lowest_neighbour: Tensor  # from the voxel's middle
    usual_intensity: Tensor


def attributes_of(raw: RawTiles, rows: Tensor) -> Tensor:
    """(N, 6): red, green, blue, intensity, and whether an echo came before and after. What is absent is 0."""
    values = torch.zeros(len(rows), 6, device=rows.device)
    if raw.colour is not None:
        values[:, :3] = raw.colour[rows]
    if raw.intensity is not None:
        values[:, 3] = raw.intensity[rows]
    if raw.returns is not None:
        returns = raw.returns[rows]
        values[:, 4], values[:, 5] = returns & 1, returns >> 1
    return values


def summarise(voxels: DeviceVoxels, attributes: Tensor) -> Statistics:
    def mean(values: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        terms = functional.pad(values, (0, 1), value=1.0) * weight[:, None]
        # Unlike index_add_, this adds in one order on a GPU too.
        sums = terms.new_zeros(len(voxels), terms.shape[1]).index_put_((voxels.voxel_of,), terms, accumulate=True)
        return sums[:, :-1] / sums[:, -1:], sums[:, -1]

    means, count = mean(torch.cat([voxels.offsets, attributes], dim=1), voxels.distinct)
    x, y, z = (voxels.offsets - means[voxels.voxel_of, :3]).unbind(1)
    covariance, _ = mean(torch.stack([x * x, y * y, z * z, x * y, x * z, y * z], dim=1), voxels.distinct)

    height = voxels.offsets[:, 2]
    lowest = torch.ones_like(count).scatter_reduce_(0, voxels.voxel_of, height, "amin")
    top = (-torch.ones_like(count)).scatter_reduce_(0, voxels.voxel_of, height, "amax")
    bottom, _ = mean(voxels.offsets[:, :2], voxels.distinct & (height == lowest[voxels.voxel_of]))
    return Statistics(count, means[:, :3], covariance, torch.cat([bottom, lowest[:, None]], dim=1), top, means[:, 3:])


def lowest_in_cells(values: Tensor, place: tuple[Tensor, ...], shape: tuple[int, int, int], empty: float) -> Tensor:
    """A raster of the least of the values at each place."""
    flat = (place[0] * shape[1] + place[1]) * shape[2] + place[2]
    raster = values.new_full(shape, empty)
    return raster.view(-1).scatter_reduce_(0, flat, values, "amin").view(shape)


def relate(raw: RawTiles, voxels: DeviceVoxels, pyramid: Pyramid, own: Statistics) -> Surroundings:
    # Stray echoes are told by how few of the columns around their cell of level 2 hold anything.
    sides = (pyramid.neighbours[2].table.view(-1, 9, 3) >= 0).any(2).sum(1) - 1
    sides = sides[pyramid.parent_of(1)[pyramid.parent_of(0)]]
    counts, on_surface = sides >= 1, sides >= layout.SURFACE_SIDES
    floor = voxels.cells[:, 2].float()
    low, high, z = floor + own.bottom[:, 2], floor + own.top, floor + own.mean[:, 2]

    def least(values: Tensor, chosen: Tensor, width: int, reach: int) -> Tensor:
        place = voxels.place(1 << width)
        raster = lowest_in_cells(torch.where(chosen, values, _FAR), place, raw.raster_shape(1 << width), _FAR)
        return -functional.max_pool2d(-raster, 2 * reach + 1, 1, reach)[place]

    def window_sum(values: Tensor) -> Tensor:
        place = voxels.place(1 << layout.WIDE)
        raster = values.new_zeros(raw.raster_shape(1 << layout.WIDE)).index_put_(place, values, accumulate=True)
        return functional.avg_pool2d(raster, 2 * layout.RIM + 1, 1, layout.RIM, divisor_override=1)[place]

    above, below = [], []
    for window in (layout.NARROW, 0), (layout.NARROW, 1), (layout.WIDE, layout.RIM):
        surface = least(low, on_surface, *window)
        above.append(z - torch.where(surface < _FAR, surface, least(low, counts, *window)))
        below.append(-least(-high, counts, *window) - z)

    intensity, around = own.attributes[:, 3], window_sum(counts.float())
    usual = torch.where(around > 0, window_sum(intensity * counts) / around, intensity)
    table = pyramid.neighbours[0].table
    rises = torch.arange(27, device=table.device) % 3 - 1
    lowest_neighbour = torch.where(table >= 0, own.bottom[:, 2][table] + rises, _FAR).amin(1)
    return Surroundings(torch.stack(above, dim=1), torch.stack(below, dim=1), lowest_neighbour, usual)


def of_voxels(raw: RawTiles, own: Statistics, around: Surroundings, width: int) -> Tensor:
    """(V, width), with the first VOXEL_WIDTH columns filled."""
    inputs = own.mean.new_zeros(len(own.mean), width)
    inputs[:, layout.COUNT] = 2 - 3 / own.count.sqrt()
    inputs[:, layout.MEAN : layout.MEAN + 3] = OFFSET_GAIN * own.mean
    inputs[:, layout.SPREAD : layout.SPREAD + 3] = 5 * own.covariance[:, :3].sqrt()
    inputs[:, layout.SPREAD + 3 : layout.SPREAD + 6] = 25 * own.covariance[:, 3:]
    inputs[:, layout.BOTTOM] = OFFSET_GAIN * own.bottom[:, 2]
    inputs[:, layout.TOP] = OFFSET_GAIN * own.top
    inputs[:, layout.ABOVE_NEIGHBOURS] = own.mean[:, 2] - around.lowest_neighbour
    inputs[:, layout.ABOVE : layout.ABOVE + 3] = _height(around.above)
    inputs[:, layout.BELOW : layout.BELOW + 3] = _height(around.below)
    for column, attribute in enumerate((raw.colour, raw.intensity, raw.returns), layout.HAS):
        inputs[:, column].fill_(attribute is not None)
    inputs[:, layout.ATTRIBUTES : layout.ATTRIBUTES + 4] = _looks(raw, own.attributes, around.usual_intensity)
    inputs[:, layout.ATTRIBUTES + 4 : layout.ATTRIBUTES + 6] = 2 * own.attributes[:, 4:]
    inputs[:, layout.ONE].fill_(1)
    return inputs


def of_points(
    raw: RawTiles, offsets: Tensor, attributes: Tensor, voxel_of: Tensor, own: Statistics, around: Surroundings
) -> Tensor:
    """(N, POINT_WIDTH): what sets each of these points apart from the rest of its voxel."""
    inputs = offsets.new_zeros(len(offsets), layout.POINT_WIDTH)
    inputs[:, 0:3] = OFFSET_GAIN * offsets
    inputs[:, 3:6] = 2 * OFFSET_GAIN * (offsets - own.mean[voxel_of])
    inputs[:, 6] = 2 * OFFSET_GAIN * (offsets[:, 2] - own.bottom[voxel_of, 2])
    inputs[:, 7] = 2 * (offsets[:, 2] - around.lowest_neighbour[voxel_of])
    inputs[:, 8:12] = _looks(raw, attributes, around.usual_intensity[voxel_of])
    inputs[:, 12], inputs[:, 13] = attributes[:, 4], 2 * attributes[:, 5]
    inputs[:, layout.POINT_ONE].fill_(1)
    return inputs


def _looks(raw: RawTiles, attributes: Tensor, usual_intensity: Tensor) -> Tensor:
    """(N, 4): the shade, two hues, and the intensity against the usual one."""
    red, green, blue, intensity = attributes[:, :4].unbind(1)
    shade = layout.shade.py_func(red) * (raw.colour is not None)  # type: ignore[attr-defined]
    relative = layout.relative.py_func(intensity, usual_intensity)  # type: ignore[attr-defined]
    return torch.stack([shade, (green - red) * HUE_GAIN, (blue - green) * HUE_GAIN, relative], dim=1)


def _height(voxels: Tensor) -> Tensor:
    return voxels.clamp(0, 200).sqrt() * 0.35
