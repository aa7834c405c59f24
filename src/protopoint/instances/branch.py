"""The part of the network that tells things from surfaces, and gives each voxel of a thing its vote."""

import torch
from torch import Tensor, nn

from protopoint.backbones.layers import Linear, Mlp
from protopoint.instances import votes
from protopoint.instances.votes import ObjectSettings
from protopoint.ops import Pyramid
from protopoint.vocabulary.object_kinds import CLASS_KINDS, KINDS

_LANES = 16  # the narrowest layer that the kernels take
_USUAL_RADIUS, _USUAL_WIDTH = 1.5, -0.5  # logarithms, of voxels and of radii: where an untrained network starts
_LARGEST_RADIUS = 6.0


class ObjectBranch(nn.Module):
    def __init__(self, widths: tuple[int, ...], settings: ObjectSettings) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.from_levels = nn.ModuleList(Linear(level, width) for level in widths[: settings.levels])
        self.mix = Mlp(width, 2 * width, _LANES if settings.by_class else votes.COLUMNS, gain=0.2)
        if not settings.by_class:
            self.gate = Mlp(widths[0], 2 * _LANES, _LANES)
            self.kinds = nn.Parameter(0.1 * torch.randn(KINDS + CLASS_KINDS, votes.EMBEDDING))  # a direction for each

    def things(self, finest: Tensor) -> Tensor:
        """(V,): the log odds that each voxel holds a part of a thing."""
        return self.gate(finest)[:, 0].float()

    def context(self, levels: list[Tensor], pyramid: Pyramid) -> Tensor | None:
        """A row for each cell of level 1. Each level is projected at its own resolution, and handed down."""
        context = None
        for level in range(len(self.from_levels) - 1, 0, -1):
            above = None if context is None else context.index_select(0, pyramid.parent_of(level))
            context = self.from_levels[level](levels[level], above)
        return context

    def forward(self, finest: Tensor, context: Tensor | None, pyramid: Pyramid, voxels: Tensor) -> Tensor:
        """The votes of these voxels."""
        above = None
        if context is not None:
            above = context.index_select(0, pyramid.parents[0].table.index_select(0, voxels).amax(1))
        outputs = self.mix(self.from_levels[0](finest.index_select(0, voxels), above)).float()
        if self.settings.by_class:
            return outputs

        # Lengths are in radii of the object, so that one layer serves cups and buses alike.
        log_radius = (outputs[:, votes.RADIUS, None] + _USUAL_RADIUS).clamp(-1.0, _LARGEST_RADIUS)
        centre = outputs[:, votes.CENTRE] * log_radius.detach().exp()
        log_width = log_radius.detach() + _USUAL_WIDTH + outputs[:, votes.WIDTH, None].tanh()
        signature, rest = outputs[:, votes.WIDTH + 1 : votes.RADIUS], outputs[:, votes.RADIUS + 1 :]
        return torch.cat([centre, log_width, signature, log_radius, rest], dim=1)


def with_odds(found: Tensor, things: Tensor) -> Tensor:
    """These votes, with their voxels' log odds of being a thing's in its column."""
    return torch.cat([found[:, : votes.THING], things[:, None], found[:, votes.THING + 1 :]], dim=1)
