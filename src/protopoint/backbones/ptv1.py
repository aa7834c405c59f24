"""Point Transformer (Zhao et al., ICCV 2021): vector attention, and farthest point sampling."""

from itertools import pairwise
from typing import ClassVar, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from protopoint.backbones.base import GROUP_WIDTH, Backbone, BaseBackboneSettings, Blocks, Channels, Neighbours, stages
from protopoint.backbones.point_layers import Dense, Neighbourhood, Norm, Residual, check_lengths, interpolate
from protopoint.ops import Pyramid
from protopoint.ops.plain.cells import cloud_of
from protopoint.ops.point_sets import PointSet, gather, group_mean
from protopoint.ops.scene import voxel_centres


class PTv1Settings(BaseBackboneSettings):
    """The defaults are the published settings for S3DIS."""

    # In one crop the cloud's mean is a constant, which batch normalisation cancels in training but not afterwards.
    fewest_crops: ClassVar[int] = 2

    name: Literal["ptv1"] = "ptv1"
    widths: tuple[Channels, ...] = Field(default=(32, 64, 128, 256, 512), min_length=2, max_length=5)
    encoder: tuple[Blocks, ...] = (1, 2, 3, 5, 2)  # blocks on each level, after its transition
    decoder: tuple[Blocks, ...] = (1, 1, 1, 1, 1)
    stride: int = Field(default=4, ge=2, le=16)  # a level keeps one point in this many
    neighbours: Neighbours = 16
    first_neighbours: Neighbours = 8  # on the finest level

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_lengths(len(self.widths), encoder=(self.encoder, 0), decoder=(self.decoder, 0))
        return self

    def build(self, inputs: int) -> "PointTransformer":
        return PointTransformer(inputs, self)


class VectorAttention(nn.Module):
    """out_i = sum over neighbours j of softmax_j(weigh(k_j - q_i + d_ij)) * (v_j + d_ij), with the position
    encoding d_ij = encode(p_j - p_i). Eight channels share each weight."""

    def __init__(self, width: int) -> None:
        super().__init__()
        groups = width // GROUP_WIDTH
        self.query, self.key, self.value = (nn.Linear(width, width) for _ in range(3))
        self.encode = nn.Sequential(Dense(3, 3), nn.Linear(3, width))
        self.weigh = nn.Sequential(
            Norm(width), nn.ReLU(inplace=True), Dense(width, groups), nn.Linear(groups, groups, bias=False)
        )

    def forward(self, x: Tensor, near: Neighbourhood) -> Tensor:
        query, key, value = self.query(x), self.key(x), self.value(x)

        def attend(part: slice) -> Tensor:
            rows, encoding = near.rows[part], self.encode(near.offsets[part])  # (n, k), (n, k, C)
            weights = self.weigh(gather(key, rows) - query[part, None] + encoding).softmax(1)
            values = (gather(value, rows) + encoding).unflatten(2, (GROUP_WIDTH, -1))
            return (values * weights[:, :, None]).sum(1).flatten(1)

        return near.in_slabs(attend, x.shape[1], self.training)


class TransitionDown(nn.Module):
    def __init__(self, fine: int, coarse: int) -> None:
        super().__init__()
        self.widen = Dense(3 + fine, coarse)

    def forward(self, x: Tensor, near: Neighbourhood) -> Tensor:
        def pool(part: slice) -> Tensor:
            return self.widen(torch.cat([near.offsets[part], gather(x, near.rows[part])], dim=2)).amax(1)

        return near.in_slabs(pool, 2 * x.shape[1], self.training)


def _block(width: int) -> Residual:
    return Residual(width, VectorAttention(width))


class PointTransformer(Backbone):
    def __init__(self, inputs: int, settings: PTv1Settings) -> None:
        super().__init__()
        self.settings = settings
        widths, steps = settings.widths, list(pairwise(settings.widths))
        self.widths, self.levels = widths[:1], 1
        self.stem = Dense(inputs, widths[0])
        self.down = nn.ModuleList(TransitionDown(fine, coarse) for fine, coarse in steps)
        self.encoder, self.decoder = stages(_block, widths, settings.encoder), stages(_block, widths, settings.decoder)
        self.summarise = nn.Sequential(nn.Linear(widths[-1], widths[-1]), nn.ReLU())
        self.join = Dense(2 * widths[-1], widths[-1])
        self.narrow = nn.ModuleList(Dense(coarse, fine) for fine, coarse in steps)
        self.skip = nn.ModuleList(Dense(fine, fine) for fine, _ in steps)

    def forward(self, inputs: Tensor, pyramid: Pyramid) -> list[Tensor]:
        settings = self.settings
        points = PointSet(voxel_centres(pyramid.cells, inputs), pyramid.sizes)
        near = Neighbourhood.among(points, points, settings.first_neighbours)
        x = self.encoder[0](self.stem(inputs), near)
        finer = []
        for level, down in enumerate(self.down):
            finer.append((x, points, near))
            sample = points.farthest(settings.stride)
            x = down(x, Neighbourhood.among(points, sample, settings.neighbours))
            points, near = sample, Neighbourhood.among(sample, sample, settings.neighbours)
            x = self.encoder[level + 1](x, near)

        # The coarsest level also sees the mean of its whole cloud
        clouds = cloud_of(points.sizes, x.device)
        whole = self.summarise(group_mean(x, clouds, len(points.sizes)))
        x = self.decoder[-1](self.join(torch.cat([x, gather(whole, clouds)], dim=1)), near)
        for level, (skipped, fine, near) in reversed(list(enumerate(finer))):
            x = self.skip[level](skipped) + interpolate(self.narrow[level](x), points, fine)
            x, points = self.decoder[level](x, near), fine
        return [x]
