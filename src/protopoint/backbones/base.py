"""What every backbone does."""

from collections.abc import Callable, Sequence
from typing import Annotated, ClassVar

from pydantic import Field
from torch import Tensor, nn

from protopoint.errors import ModelError
from protopoint.support.settings import Settings

# Model files carry these settings, so their bounds also bound what a file can make us allocate.
Width = Annotated[int, Field(ge=1, le=2048)]
Depth = Annotated[int, Field(ge=0, le=24)]
GROUP_WIDTH = 8  # this and the rest are the Point Transformers'
Channels = Annotated[int, Field(ge=GROUP_WIDTH, le=512, multiple_of=GROUP_WIDTH)]
Blocks = Annotated[int, Field(ge=0, le=6)]
Neighbours = Annotated[int, Field(ge=1, le=32)]


class BaseBackboneSettings(Settings):
    fewest_crops: ClassVar[int] = 1  # in a step, on each process

    def fewest_weights(self, prototypes: int) -> int:
        """A floor on the network's size, from the settings that could make it huge."""
        return prototypes

    def around(self, module: nn.Module) -> "Backbone":
        raise ModelError("this model has a built-in backbone, so it takes none of your own")


class Backbone(nn.Module):
    """`forward(inputs, pyramid)` turns (V, inputs) into a list of features, one row per voxel of each of
    the pyramid's finest levels. A backbone with levels of its own returns only the first."""

    widths: tuple[int, ...]  # of the features returned
    levels: int  # that the pyramid needs
    uses_torch_threads = True  # its time goes into PyTorch's own operators rather than those of `ops`
    exports = False  # it can be traced into ONNX

    def ignore_inputs(self, columns: list[int]) -> None:
        """Zeroes their weights, if it can, so that training takes them up gently."""


class Stage(nn.ModuleList):
    """The blocks of one level, which all read the same neighbours."""

    def forward(self, x: Tensor, neighbours: object) -> Tensor:
        for block in self:
            x = block(x, neighbours)
        return x


def stages(block: Callable[[int], nn.Module], widths: Sequence[int], depths: Sequence[int]) -> nn.ModuleList:
    """One for each level, of blocks made from that level's width."""
    return nn.ModuleList(Stage(block(width) for _ in range(depth)) for width, depth in zip(widths, depths, strict=True))
