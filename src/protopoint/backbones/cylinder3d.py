"""Cylinder3D (Zhu et al., CVPR 2021): cylindrical cells, and asymmetric sparse convolutions."""

import math
from collections.abc import Mapping
from itertools import pairwise, starmap
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from protopoint import ops
from protopoint.backbones.base import Backbone, BaseBackboneSettings
from protopoint.backbones.point_layers import Dense, Norm
from protopoint.ops import Links, Pyramid
from protopoint.ops.plain.cells import CUBE, Shape, adjacent, cloud_of, distinct, strided, within
from protopoint.ops.point_sets import gather, group_max
from protopoint.ops.scene import voxel_centres

# Kernels, as (range, azimuth, height)
_ACROSS, _ALONG = (1, 3, 3), (3, 1, 3)
_LINES = (3, 1, 1), (1, 3, 1), (1, 1, 3)
_STRIDES = (2, 2, 2), (2, 2, 2), (2, 2, 1), (2, 2, 1)
_PLACE = 8  # inputs that say where a point is

Kernels = Mapping[Shape, Links]  # of one level


class Cylinder3DSettings(BaseBackboneSettings):
    """With 5 cm voxels, the defaults are SemanticKITTI's published 480 x 360 x 32 cells over 50 m by 6 m."""

    name: Literal["cylinder3d"] = "cylinder3d"
    width: int = Field(default=32, ge=1, le=48)  # doubles on each of four levels; multiples of 16 run fastest
    ring: float = Field(default=2.08, ge=0.5, le=1024)  # a cell's length in range, in voxels
    sectors: int = Field(default=360, ge=1, le=2048)
    layer: float = Field(default=3.75, ge=0.5, le=1024)  # a cell's height, in voxels

    def build(self, inputs: int) -> "Cylinder3D":
        return Cylinder3D(inputs, self)


class Convolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, shape: Shape = CUBE) -> None:
        super().__init__()
        bound = (math.prod(shape) * inputs) ** -0.5
        self.weight = nn.Parameter(torch.empty(math.prod(shape), inputs, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor, links: Links) -> Tensor:
        return ops.convolve_fully(x, links, self.weight)


class Chain(nn.Module):
    """A convolution of each shape in turn, each followed by a leaky ReLU and normalisation."""

    def __init__(self, inputs: int, outputs: int, *shapes: Shape) -> None:
        super().__init__()
        self.shapes = shapes
        self.convolutions = nn.ModuleList(
            Convolution(outputs if step else inputs, outputs, shape) for step, shape in enumerate(shapes)
        )
        self.after = nn.ModuleList(nn.Sequential(nn.LeakyReLU(), Norm(outputs)) for _ in shapes)

    def forward(self, x: Tensor, kernels: Kernels) -> Tensor:
        for shape, convolution, after in zip(self.shapes, self.convolutions, self.after, strict=True):
            x = after(convolution(x, kernels[shape]))
        return x


class AsymmetricBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.one, self.other = (Chain(inputs, outputs, _ALONG, _ACROSS), Chain(inputs, outputs, _ACROSS, _ALONG))

    def forward(self, x: Tensor, kernels: Kernels) -> Tensor:
        return self.one(x, kernels) + self.other(x, kernels)


class Context(nn.Module):
    """Dimension-decomposition based context modelling: a gate from a line of cells along each axis."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lines = nn.ModuleList(Convolution(width, width, shape) for shape in _LINES)
        self.norms = nn.ModuleList(Norm(width) for _ in _LINES)

    def forward(self, x: Tensor, kernels: Kernels) -> Tensor:
        parts = zip(_LINES, self.lines, self.norms, strict=True)
        return x * sum(norm(line(x, kernels[shape])).sigmoid() for shape, line, norm in parts)


def _kernels(cells: Tensor, *shapes: Shape) -> Kernels:
    neighbours = adjacent(cells)
    return {shape: within(neighbours, shape) for shape in shapes}


class Cylinder3D(Backbone):
    """A backbone is not told where the sensor stood. The axis goes through each cloud's median point, which
    is near the sensor in a whole scan of a spinning lidar."""

    def __init__(self, inputs: int, settings: Cylinder3DSettings) -> None:
        super().__init__()
        self.settings, base = settings, settings.width
        self.widths, self.levels = (base,), 1
        widths = [base << level for level in range(len(_STRIDES) + 1)]
        own = (inputs + _PLACE, 2 * base, 4 * base, 8 * base)
        self.point_net = nn.Sequential(Norm(own[0]), *starmap(Dense, pairwise(own)), nn.Linear(8 * base, 8 * base))
        self.compress = nn.Sequential(nn.Linear(8 * base, 16), nn.ReLU())
        self.stem = AsymmetricBlock(16, base)
        self.encoder = nn.ModuleList(AsymmetricBlock(*step) for step in pairwise(widths))
        self.pool = nn.ModuleList(Convolution(width, width) for width in widths[1:])
        self.narrow = nn.ModuleList(Chain(min(2 * width, widths[-1]), width, CUBE) for width in widths[1:])
        self.unpool = nn.ModuleList(Convolution(width, width) for width in widths[1:])
        self.decoder = nn.ModuleList(Chain(width, width, _ACROSS, _ALONG, CUBE) for width in widths[1:])
        self.context = Context(2 * base)
        self.from_cell, self.from_point = Convolution(4 * base, base), nn.Linear(8 * base, base)

    def partition(self, positions: Tensor, sizes: list[int]) -> tuple[Tensor, Tensor, Tensor]:
        """The occupied cells, each point's cell, and (N, _PLACE) where it lies."""
        settings = self.settings
        x, y, z = torch.cat([cloud - cloud.median(0).values for cloud in positions.split(sizes)]).T
        turns = torch.atan2(y, x) / (2 * math.pi) + 0.5
        polar = torch.column_stack([x.hypot(y) / settings.ring, turns * settings.sectors, z / settings.layer])
        cells, cell_of = distinct(torch.column_stack([cloud_of(sizes, x.device), polar.floor().long()]))
        return cells, cell_of, torch.column_stack([polar - polar.floor(), polar, x, y])

    def forward(self, inputs: Tensor, pyramid: Pyramid) -> list[Tensor]:
        cells, cell_of, place = self.partition(voxel_centres(pyramid.cells, inputs), pyramid.sizes)
        own = self.point_net(torch.cat([inputs, place], dim=1))
        kernels = _kernels(cells, _ACROSS, _ALONG, CUBE, *_LINES)
        x = self.stem(self.compress(group_max(own, cell_of, len(cells))), kernels)
        finer = []
        for block, pool, stride in zip(self.encoder, self.pool, _STRIDES, strict=True):
            skipped, (cells, down) = block(x, kernels), strided(cells, stride)
            finer.append((skipped, kernels, down))
            x, kernels = pool(skipped, down), _kernels(cells, _ACROSS, _ALONG, CUBE)
        for level, (skipped, fine_kernels, down) in reversed(list(enumerate(finer))):
            assert down.backward is not None
            x = self.unpool[level](self.narrow[level](x, kernels), Links(down.backward, down.forward))
            x, kernels = self.decoder[level](x + skipped, fine_kernels), fine_kernels
        x = self.from_cell(torch.cat([self.context(x, kernels), x], dim=1), kernels[CUBE])
        return [gather(x, cell_of) + self.from_point(own)]
