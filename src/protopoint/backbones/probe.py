"""A small yes-or-no perceptron on a frozen backbone's levels. The unknown score and `teach` each fit one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from protopoint import ops
from protopoint.backbones.layers import Linear
from protopoint.ops import Pyramid
from protopoint.ops.primitives import adamw

LEVELS = 4  # the finest alone has forgotten whatever no class needed
_WIDTH = 32
_BATCH = 256  # rows of each term
_CONSTANT = 1e-5
_LEARNING_RATE = 5e-3

Odds = Callable[[Tensor], Tensor]


class Term(NamedTuple):
    """Of a probe's loss: rows that should get this answer."""

    yes: bool
    weight: float
    rows: Tensor
    lenient: bool = False  # most should, but not all: the loss lets go of those that are far from it


class Probe(nn.Module):
    """Reads levels of these `widths` from `first_level` up; a lesson's also reads a point's embedding, and shapes."""

    def __init__(self, widths: tuple[int, ...], first_level: int = 0, point_width: int = 0, shapes: int = 0) -> None:
        super().__init__()
        self.first_level, self.width = first_level, sum(widths) + point_width + shapes  # of the rows that `fit` takes
        self.from_levels = nn.ModuleList(Linear(width, _WIDTH) for width in widths)
        self.from_point = Linear(point_width, _WIDTH) if point_width else None
        self.from_shapes = Linear(shapes, _WIDTH) if shapes else None
        self.bias = nn.Parameter(torch.zeros(1, _WIDTH))
        self.out = nn.Linear(_WIDTH, 1)

    def context(self, levels: list[Tensor], pyramid: Pyramid, shapes: Tensor | None = None) -> Tensor:
        """A row for each voxel of the first level. Each level is projected at its own resolution, and handed down."""
        x: Tensor = self.bias
        for level, project in reversed(list(enumerate(self.from_levels, self.first_level))):
            x = project(levels[level].float(), x)
            if level > self.first_level:
                x = ops.convolve(x, pyramid.up(level - 1), x.new_ones(8, _WIDTH))
        if self.from_shapes is not None:
            x = ops.convolve(self.from_shapes(shapes), pyramid.up(0), x.new_ones(8, _WIDTH), x)
        return x

    def forward(self, context: Tensor, embeddings: Tensor | None = None) -> Tensor:
        """(N,) log odds of yes."""
        hidden = context if self.from_point is None else self.from_point(embeddings, context)
        return self.out(hidden.relu())[:, 0]

    def fit(self, typical: Tensor, terms: Sequence[Term], steps: int, noise: Tensor | None = None) -> Odds:
        """Trains on rows that hold all its inputs side by side, standardised as `typical` is. `noise` is rows to add
        at random, in standard deviations. The function returned gives the odds of any rows."""
        mean, spread = typical.mean(0), typical.std(0, correction=0)
        gain = (spread > _CONSTANT) / (spread + 1e-3)  # nothing is known of a column that never varied
        hidden, out = nn.Linear(len(mean), _WIDTH).to(mean.device), nn.Linear(_WIDTH, 1).to(mean.device)
        optimiser = adamw([*hidden.parameters(), *out.parameters()], weight_decay=0.1)

        terms = [term for term in terms if len(term.rows)]
        rows = torch.cat([term.rows for term in terms]).sub_(mean).mul_(gain)
        counts = torch.tensor([[len(term.rows)] for term in terms])
        firsts = counts.cumsum(0) - counts
        weights, signs, lenient = mean.new_tensor([[term.weight, 1 - 2 * term.yes, term.lenient] for term in terms]).T

        with torch.enable_grad():
            for step in range(steps):
                drawn = firsts + torch.randint(1 << 30, (len(terms), _BATCH)) % counts
                batch = rows.index_select(0, drawn.flatten().to(rows.device))
                if noise is not None:
                    batch += noise.narrow(0, int(torch.randint(len(noise) - len(batch), ())), len(batch))
                errors = signs * out(hidden(batch).relu()).view(drawn.shape).T
                optimiser.param_groups[0]["lr"] = _LEARNING_RATE * (1 - step / steps)
                optimiser.zero_grad()
                (weights * torch.where(lenient > 0, errors.sigmoid(), softplus(errors))).mean(0).sum().backward()
                optimiser.step()

        with torch.no_grad():
            weight = (hidden.weight * gain).T
            layers = [*self.from_levels, *filter(None, [self.from_point, self.from_shapes])]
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
