"""A small yes-or-no perceptron on a frozen backbone's levels. The unknown score and `teach` each fit one."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from protopoint import ops
from protopoint.backbones.layers import Linear
from protopoint.ops import Pyramid
from protopoint.ops.primitives import adamw

LEVELS = 4  # the finest alone has forgotten whatever no class needed
_WIDTH = 32
_BATCH = 256
_LEARNING_RATE = 5e-3

Odds = Callable[[Tensor], Tensor]


class Probe(nn.Module):
    """Reads levels of these `widths` from `first_level` up and, with a `point_width`, a point's embedding too."""

    def __init__(self, widths: tuple[int, ...], first_level: int = 0, point_width: int = 0) -> None:
        super().__init__()
        self.first_level, self.width = first_level, sum(widths) + point_width  # of the rows that `fit` takes
        self.from_levels = nn.ModuleList(Linear(width, _WIDTH) for width in widths)
        self.from_point = Linear(point_width, _WIDTH) if point_width else None
        self.bias = nn.Parameter(torch.zeros(1, _WIDTH))
        self.out = nn.Linear(_WIDTH, 1)

    def context(self, levels: list[Tensor], pyramid: Pyramid) -> Tensor:
        """A row for each voxel of the first level. Each level is projected at its own resolution, and handed down."""
        x: Tensor = self.bias
        for level, project in reversed(list(enumerate(self.from_levels, self.first_level))):
            x = project(levels[level].float(), x)
            if level > self.first_level:
                x = ops.convolve(x, pyramid.up(level - 1), x.new_ones(8, _WIDTH))
        return x

    def forward(self, context: Tensor, embeddings: Tensor | None = None) -> Tensor:
        """(N,) log odds of yes."""
        hidden = context if self.from_point is None else self.from_point(embeddings, context)
        return self.out(hidden.relu())[:, 0]

    def fit(self, typical: Tensor, loss: Callable[[Odds], Tensor], steps: int, noise: float = 0.0) -> Odds:
        """Trains on rows that hold all its inputs side by side, standardised as `typical` is.

        `loss` is handed a function that gives the odds of a random batch of any rows. The function returned
        gives the odds of all rows.
        """
        mean, spread = typical.mean(0), typical.std(0, correction=0) + 1e-3
        hidden, out = nn.Linear(len(mean), _WIDTH).to(mean.device), nn.Linear(_WIDTH, 1).to(mean.device)
        optimiser = adamw([*hidden.parameters(), *out.parameters()], weight_decay=0.1)

        def of_batch(rows: Tensor) -> Tensor:
            batch = (rows[torch.randint(len(rows), (_BATCH,))] - mean) / spread
            return out(hidden(batch + noise * torch.randn_like(batch) if noise else batch).relu())[:, 0]

        with torch.enable_grad():
            for step in range(steps):
                optimiser.param_groups[0]["lr"] = _LEARNING_RATE * (1 - step / steps)
                optimiser.zero_grad()
                loss(of_batch).backward()
                optimiser.step()

        with torch.no_grad():
            weight = (hidden.weight / spread).T
            layers = [*self.from_levels, *filter(None, [self.from_point])]
            for layer, part in zip(layers, weight.split([len(layer.weight) for layer in layers]), strict=True):
                layer.weight.copy_(part)
            self.bias.copy_(hidden.bias - mean @ weight)
            self.out.load_state_dict(out.state_dict())
        return lambda rows: self.out((rows @ weight + self.bias).relu())[:, 0].detach()


def ancestry(levels: list[Tensor], pyramid: Pyramid, voxels: Tensor) -> Tensor:
    """(N, sum of widths): the features of these voxels and of their ancestors, side by side."""
    parts = [levels[0].index_select(0, voxels)]
    for level, features in enumerate(levels[1:LEVELS]):
        voxels = pyramid.parents[level].table.index_select(0, voxels).amax(1)
        parts.append(features.index_select(0, voxels))
    return torch.cat(parts, dim=1).float()
