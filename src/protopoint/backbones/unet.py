"""The default backbone: a sparse U-Net of depthwise blocks."""

from functools import partial
from itertools import pairwise
from typing import Literal, Self

from pydantic import Field, model_validator
from torch import Tensor, nn

from protopoint.backbones.base import Backbone, BaseBackboneSettings, Depth, Width, stages
from protopoint.backbones.layers import Depthwise, Linear, Mlp
from protopoint.ops import Links, Pyramid
from protopoint.ops.primitives import block

_CENTRE_TAP = 13


class UNetSettings(BaseBackboneSettings):
    name: Literal["unet"] = "unet"
    widths: tuple[Width, ...] = Field((32, 48, 64, 96, 96, 96), min_length=3, max_length=7)
    encoder: tuple[Depth, ...] = (1, 1, 2, 2, 2, 1)  # blocks on each level
    decoder: tuple[Depth, ...] = (0, 1, 1, 1, 1)  # on the finest level, the points' own layer does that work
    expansion: int = Field(2, ge=1, le=8)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not len(self.widths) == len(self.encoder) == len(self.decoder) + 1:
            raise ValueError("encoder needs as many entries as widths, and decoder one fewer")
        return self

    def fewest_weights(self, prototypes: int) -> int:
        levels = zip(self.widths, self.encoder, (*self.decoder, 0), strict=True)
        blocks = sum((down + up) * 2 * self.expansion * width**2 for width, down, up in levels)
        return blocks + prototypes * self.widths[0]

    def build(self, inputs: int) -> "SparseUNet":
        return SparseUNet(inputs, self)


class DepthwiseBlock(nn.Module):
    def __init__(self, width: int, expansion: int) -> None:
        super().__init__()
        self.gather = Depthwise(27, width, mean=0.0, spread=0.2)
        self.gather.taps.data[_CENTRE_TAP] += 1
        self.mix = Mlp(width, expansion * width, width)

    def forward(self, x: Tensor, links: Links) -> Tensor:
        return block(x, links, self.gather.taps, self.mix.widen, self.mix.bias, self.mix.narrow)


class SparseUNet(Backbone):
    """Widths in multiples of 16 run fastest."""

    uses_torch_threads, exports = False, True

    def __init__(self, inputs: int, settings: UNetSettings) -> None:
        super().__init__()
        widths, steps = settings.widths, list(pairwise(settings.widths))
        self.widths, self.levels = widths, len(widths)
        new_block = partial(DepthwiseBlock, expansion=settings.expansion)
        self.stem = Linear(inputs, widths[0])
        self.encoder = stages(new_block, widths, settings.encoder)
        self.pool = nn.ModuleList(Depthwise(8, fine, mean=0.25, spread=0.15) for fine, _ in steps)
        self.widen = nn.ModuleList(Linear(fine, coarse) for fine, coarse in steps)
        self.narrow = nn.ModuleList(Linear(coarse, fine, gain=0.7) for fine, coarse in steps)
        self.unpool = nn.ModuleList(Depthwise(8, fine, mean=0.8, spread=0.1) for fine, _ in steps)
        self.decoder = stages(new_block, widths[:-1], settings.decoder)

    def ignore_inputs(self, columns: list[int]) -> None:
        self.stem.weight.data[columns] = 0

    def forward(self, inputs: Tensor, pyramid: Pyramid) -> list[Tensor]:
        levels = [self.encoder[0](self.stem(inputs), pyramid.around(0))]
        for fine in range(self.levels - 1):
            pooled = self.widen[fine](self.pool[fine](levels[fine], pyramid.down(fine)))
            levels.append(self.encoder[fine + 1](pooled, pyramid.around(fine + 1)))
        for fine in reversed(range(self.levels - 1)):
            levels[fine] = self.unpool[fine](self.narrow[fine](levels[fine + 1]), pyramid.up(fine), levels[fine])
            levels[fine] = self.decoder[fine](levels[fine], pyramid.around(fine))
        return levels
