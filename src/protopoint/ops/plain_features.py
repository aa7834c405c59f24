"""The network's inputs in plain PyTorch. `cpu.features` explains them; a test holds the forms equal."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from protopoint.ops.cpu import features as f
from protopoint.ops.plain_layout import DeviceVoxels
from protopoint.ops.pyramid import Pyramid
from protopoint.points import Points

# These kernels are plain arithmetic, which tensors take as well.
mix, relative, shade = (kernel.py_func for kernel in (f.mix, f.relative, f.shade))  # type: ignore[attr-defined]
_FAR = float(f.FAR)


class Features:
    def __init__(self, points: Points, voxels: DeviceVoxels, pyramid: Pyramid) -> None:
        self.voxels, device = voxels, voxels.codes.device
        self.has = [part is not None for part in (points.colour, points.intensity, points.returns)]
        colour, self.intensity, returns = (
            torch.zeros(len(points), *shape, device=device) if part is None else torch.tensor(part, device=device)
            for part, shape in ((points.colour, (3,)), (points.intensity, ()), (points.returns, ()))
        )
        self.colour, self.returns = colour.int(), returns.int()
        self.inputs = self._summarise(self._distinct(torch.tensor(points.xyz, device=device)))
        self._relate(pyramid)

    def _distinct(self, xyz: Tensor) -> Tensor:
        """One row for each set of duplicated points."""
        marks = 0
        for part in (*xyz.view(torch.int64).T, *self.colour.T, self.intensity.view(torch.int32), self.returns):
            marks = mix(marks, part.long())
        ordered, rows = torch.as_tensor(marks).sort()
        return rows[functional.pad(ordered.diff() != 0, (1, 0), value=True)]

    def _hues(self, colour: Tensor) -> Tensor:
        return torch.column_stack([shade(colour[:, 0]) * self.has[0], colour.diff(dim=1) * f.HUE_GAIN])

    def _summarise(self, rows: Tensor) -> Tensor:
        voxel_of, offsets, count = self.voxels.voxel_of[rows], self.voxels.offsets[rows], len(self.voxels.codes)
        first, second, returns = [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2], self.returns[rows]
        products = offsets[:, first] * offsets[:, second]
        terms = torch.column_stack(
            [offsets, products, self.colour[rows], self.intensity[rows], returns & 1, returns >> 1]
        )
        points = voxel_of.bincount()[:, None]
        means = terms.new_zeros(count, terms.shape[1]).index_add_(0, voxel_of, terms) / points
        mean, moments, colour, bright, echoes = means.split([3, 6, 3, 1, 2], dim=1)
        spread = moments - mean[:, first] * mean[:, second]

        out = torch.zeros(count, f.VOXEL_WIDTH, device=rows.device)
        out[:, f.COUNT] = 2 - 3 * points[:, 0].rsqrt()
        out[:, f.MEAN : f.MEAN + 3] = f.OFFSET_GAIN * mean
        out[:, f.SPREAD : f.SPREAD + 6] = torch.cat([5 * spread[:, :3].relu().sqrt(), 25 * spread[:, 3:]], dim=1)
        for column, extreme in ((f.BOTTOM, "amin"), (f.TOP, "amax")):
            heights = mean[:, 2].scatter_reduce(0, voxel_of, offsets[:, 2], extreme, include_self=False)
            out[:, column] = f.OFFSET_GAIN * heights
        out[:, f.HAS : f.HAS + 3] = out.new_tensor(self.has)
        out[:, f.ATTRIBUTES : f.ATTRIBUTES + 6] = torch.cat([self._hues(colour), bright, 2 * echoes], dim=1)
        out[:, f.ONE] = 1
        return out

    def _relate(self, pyramid: Pyramid) -> None:
        inputs, cells, table = self.inputs, self.voxels.cells.long(), pyramid.neighbours[0].table
        rises = inputs[table.clamp_min(0), f.BOTTOM] + inputs.new_tensor(f.TAP_RISE)
        self.lowest = rises.masked_fill(table < 0, _FAR).amin(1) / f.OFFSET_GAIN
        inputs[:, f.ABOVE_NEIGHBOURS] = inputs[:, f.MEAN + 2] / f.OFFSET_GAIN - self.lowest

        sides = (pyramid.neighbours[2].table.unflatten(1, (9, 3)) >= 0).any(2).sum(1) - 1
        sides = sides[pyramid.parent_of(1)[pyramid.parent_of(0)]]
        z, low, high = (cells[:, 2] + inputs[:, at] / f.OFFSET_GAIN for at in (f.MEAN + 2, f.BOTTOM, f.TOP))
        surface, bright = low.where(sides >= f.SURFACE_SIDES, _FAR), inputs[:, f.ATTRIBUTES + 3].clone()
        peaks = torch.stack([-low, -surface, high]).where(sides >= 1, -_FAR)
        sums = torch.stack([bright, torch.ones_like(bright)]) * (sides >= 1)
        for window, (width, reach) in enumerate(((f.NARROW, 0), (f.NARROW, 1), (f.WIDE, f.RIM))):
            columns = cells[:, :2] >> width
            depth, surface_depth, top = _greatest_around(peaks, columns, reach)
            inputs[:, f.ABOVE + window] = _height(z + surface_depth.where(surface_depth > -_FAR, depth))
            inputs[:, f.BELOW + window] = _height(top - z)
        total, count = _mean_around(sums, columns, reach)
        self.usual = torch.where(count > 0, total / count, bright)
        inputs[:, f.ATTRIBUTES + 3] = relative(bright, self.usual)

    def of_points(self, points: np.ndarray, voxels: np.ndarray) -> Tensor:
        rows, voxel_of = (torch.as_tensor(part, device=self.inputs.device).long() for part in (points, voxels))
        offsets, returns = self.voxels.offsets[rows].float(), self.returns[rows]
        scaled = f.OFFSET_GAIN * offsets
        out = offsets.new_zeros(len(rows), f.POINT_WIDTH)
        out[:, :3], out[:, 3:6] = scaled, 2 * (scaled - self.inputs[voxel_of, f.MEAN : f.MEAN + 3])
        out[:, 6] = 2 * (scaled[:, 2] - self.inputs[voxel_of, f.BOTTOM])
        out[:, 7] = 2 * (offsets[:, 2] - self.lowest[voxel_of])
        out[:, 8:11] = self._hues(self.colour[rows])
        out[:, 11] = relative(self.intensity[rows], self.usual[voxel_of])
        out[:, 12], out[:, 13], out[:, f.POINT_ONE] = returns & 1, returns & 2, 1
        return out


def _height(voxels: Tensor) -> Tensor:
    return voxels.clamp(0, 200).sqrt() * 0.35


def _grid(values: Tensor, columns: Tensor, empty: float, reduce: str) -> tuple[Tensor, Tensor]:
    """(channels, X, Y) from (channels, V), and each voxel's place in a flattened channel."""
    across, along = (columns.amax(0) + 1).tolist()
    place = columns[:, 0] * along + columns[:, 1]
    grid = values.new_full((len(values), across * along), empty)
    return grid.scatter_reduce_(1, place.expand_as(values), values, reduce).unflatten(1, (across, along)), place


def _greatest_around(values: Tensor, columns: Tensor, reach: int) -> Tensor:
    grid, place = _grid(values, columns, -_FAR, "amax")
    return functional.max_pool2d(grid, 2 * reach + 1, 1, reach).flatten(1)[:, place]


def _mean_around(values: Tensor, columns: Tensor, reach: int) -> Tensor:
    grid, place = _grid(values, columns, 0, "sum")
    return functional.avg_pool2d(grid, 2 * reach + 1, 1, reach).flatten(1)[:, place]
