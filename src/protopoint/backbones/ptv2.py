"""Point Transformer V2 (Wu et al., NeurIPS 2022): grouped vector attention, and pooling on a grid."""

from itertools import pairwise
from typing import Annotated, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from protopoint.backbones.base import GROUP_WIDTH, Backbone, BaseBackboneSettings, Blocks, Channels, Neighbours, Stage
from protopoint.backbones.point_layers import Dense, Neighbourhood, Norm, Residual, check_lengths, interpolate
from protopoint.ops import Pyramid
from protopoint.ops.point_sets import PointSet, gather, group_max
from protopoint.ops.scene import voxel_centres


class PTv2Settings(BaseBackboneSettings):
    """The defaults are the published settings for S3DIS."""

    name: Literal["ptv2"] = "ptv2"
    widths: tuple[Channels, ...] = Field(default=(48, 96, 192, 384), min_length=2, max_length=5)
    encoder: tuple[Blocks, ...] = (2, 2, 6, 2)  # blocks on each level
    decoder: tuple[Blocks, ...] = (1, 1, 1)
    grids: tuple[Annotated[float, Field(ge=1, le=1024)], ...] = (2.5, 5.0, 10.0)  # pooling cells, in voxels
    neighbours: Neighbours = 16
    first_neighbours: Neighbours = 16  # in the encoder's first level
    unpool: Literal["interpolate", "map"] = "interpolate"
    drop_path: float = Field(default=0.3, ge=0, lt=1)  # in the deepest blocks

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_lengths(len(self.widths), encoder=(self.encoder, 0), decoder=(self.decoder, 1), grids=(self.grids, 1))
        return self

    def build(self, inputs: int) -> "PointTransformerV2":
        return PointTransformerV2(inputs, self)


class GroupedVectorAttention(nn.Module):
    """out_i = sum over neighbours j of softmax_j(weigh(k_j - q_i + d_ij)) * (v_j + d_ij), with one weight for
    each group of channels, and the position encoding d_ij = encode(place(p_j - p_i)).

    `encode` is linear, so it is moved outside the sums: no C x C product is taken for a pair of neighbours.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        groups = width // GROUP_WIDTH
        self.query, self.key, self.value = Dense(width, width), Dense(width, width), nn.Linear(width, width)
        self.place, self.encode = Dense(3, width), nn.Linear(width, width, bias=False)
        self.relate = nn.Linear(width, groups, bias=False)
        self.weigh = nn.Sequential(Norm(groups), nn.ReLU(inplace=True), nn.Linear(groups, groups, bias=False))

    def forward(self, x: Tensor, near: Neighbourhood) -> Tensor:
        query, key, value = self.relate(self.query(x)), self.relate(self.key(x)), self.value(x)
        relate_place = self.relate(self.encode.weight.T)  # (C, G)
        encode = self.encode.weight.unflatten(0, (-1, GROUP_WIDTH)).mT.contiguous()  # (G, C, 8)

        def attend(part: slice) -> Tensor:
            rows, place = near.rows[part], self.place(near.offsets[part])  # (n, k), (n, k, C)
            relation = place @ relate_place + gather(key, rows) - query[part, None]
            weights = self.weigh(relation).softmax(1)  # (n, k, G)
            values = (gather(value, rows).unflatten(2, (-1, GROUP_WIDTH)) * weights[..., None]).sum(1)
            places = (weights.mT @ place).transpose(0, 1)  # (G, n, C)
            return (values + (places @ encode).transpose(0, 1)).flatten(1)

        return near.in_slabs(attend, x.shape[1], self.training)


def _stages(widths: tuple[int, ...], depths: tuple[int, ...], drop_path: float) -> list[Stage]:
    """The chance of dropping a block's path rises with depth."""
    drops = torch.linspace(0, drop_path, sum(depths), device="cpu").split(depths)
    return [
        Stage(Residual(width, GroupedVectorAttention(width), drop) for drop in part.tolist())
        for width, part in zip(widths, drops, strict=True)
    ]


class PointTransformerV2(Backbone):
    def __init__(self, inputs: int, settings: PTv2Settings) -> None:
        super().__init__()
        self.settings = settings
        widths, steps = settings.widths, list(pairwise(settings.widths))
        self.widths, self.levels = widths[:1], 1
        self.stem = Dense(inputs, widths[0])
        self.encoder = nn.ModuleList(_stages(widths[:1], settings.encoder[:1], 0))
        self.encoder += _stages(widths[1:], settings.encoder[1:], settings.drop_path)
        self.widen = nn.ModuleList(Dense(fine, coarse) for fine, coarse in steps)
        self.narrow = nn.ModuleList(Dense(coarse, fine) for fine, coarse in steps)
        self.skip = nn.ModuleList(Dense(fine, fine) for fine, _ in steps)
        self.decoder = nn.ModuleList(_stages(widths[:-1], settings.decoder, settings.drop_path))

    def forward(self, inputs: Tensor, pyramid: Pyramid) -> list[Tensor]:
        settings = self.settings
        points = PointSet(voxel_centres(pyramid.cells, inputs), pyramid.sizes)
        near = Neighbourhood.among(points, points, max(settings.neighbours, settings.first_neighbours))
        x = self.encoder[0](self.stem(inputs), near.closest(settings.first_neighbours))
        finer = []
        for level, grid in enumerate(settings.grids):
            pooled, cell_of = points.on_grid(grid)
            finer.append((x, points, near.closest(settings.neighbours), cell_of))
            points, near = pooled, Neighbourhood.among(pooled, pooled, settings.neighbours)
            x = self.encoder[level + 1](group_max(self.widen[level](x), cell_of, len(near.rows)), near)
        for level, (skipped, fine, near, cell_of) in reversed(list(enumerate(finer))):
            x = self.narrow[level](x)
            x = gather(x, cell_of) if settings.unpool == "map" else interpolate(x, points, fine)
            x, points = self.decoder[level](x + self.skip[level](skipped), near), fine
        return [x]
