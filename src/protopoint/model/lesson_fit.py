"""Fits a lesson: the marked points, seen many ways, against the rest of their sites and the model's memory."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from protopoint.model.examples import OTHER, TAUGHT, UNSAID, Site
from protopoint.model.lesson import Lesson
from protopoint.model.memory import Memory
from protopoint.model.segmenter import Segmenter
from protopoint.points import Points, turning
from protopoint.threads import each

_VIEWS = 48
_VIEW_POINTS = 4_000_000  # over all views
_STEPS = 300
_BATCH = 256  # of each role
_NOISE = 0.3
_LEAST_RECALL = 0.9  # of the marked points themselves


def fit_lesson(
    segmenter: Segmenter, sites: list[Site], memory: Memory | None, taught_class: int
) -> tuple[Lesson, Tensor]:
    """Also returns the marked points' rows, as the memory keeps them."""
    views = max(len(sites), min(_VIEWS, _VIEW_POINTS * len(sites) // sum(len(site.points) for site in sites)))
    looks = list(
        each(lambda view: _look(segmenter, sites[view % len(sites)], view // len(sites)), range(views))
    )
    rows = {role: torch.cat([look[role] for look in looks]) for role in (TAUGHT, OTHER, UNSAID)}
    marked = torch.cat([look[TAUGHT] for look in looks[: len(sites)]])
    remembered = memory.rows[memory.labels != taught_class] if memory else marked[:0]
    lesson = Lesson(segmenter.network.backbone.widths)
    _train(lesson, rows[TAUGHT], [rows[OTHER], remembered], rows[UNSAID], marked)
    return lesson, marked


def _vary(points: Points, voxel_size: float, rng: np.random.Generator) -> Points:
    angle = rng.integers(4) * np.pi / 2 if rng.random() < 0.7 else rng.uniform(0, 2 * np.pi)
    matrix = turning(angle) * [[rng.choice([-1, 1])], [1], [1]] * rng.uniform(0.88, 1.12, 3)
    points = points.moved(matrix, rng.uniform(0, 64 * voxel_size, 3))
    if points.colour is not None:
        gain = rng.uniform(0.7, 1.3) * rng.uniform(0.95, 1.05, 3)
        points = replace(
            points, colour=(points.colour * gain.astype(np.float32)).clip(0, 255).astype(np.uint8)
        )
    return points.only(tuple(name for name in points.attributes if rng.random() > 0.25))


def _look(segmenter: Segmenter, site: Site, view: int) -> dict[int, Tensor]:
    """For some points of each role: their ancestry and unit embedding. View 0 is the site as it is."""
    rng, width = np.random.default_rng(view), segmenter.network.backbone.widths[0]
    reading = segmenter.read(_vary(site.points, segmenter.card.voxel_size, rng) if view else site.points)
    roles, found = site.roles[reading.scene.voxels.order], {}
    for role in (TAUGHT, OTHER, UNSAID):
        entries = np.flatnonzero(roles == role)
        entries = rng.choice(entries, min(len(entries), 600), replace=False)
        unit = functional.normalize(reading.embeddings(entries)[:, :width], dim=1)
        found[role] = torch.cat([reading.ancestry(entries), unit], dim=1).cpu()
    return found


@torch.enable_grad()
def _train(lesson: Lesson, taught: Tensor, others: list[Tensor], unsaid: Tensor, marked: Tensor) -> None:
    """A perceptron on standardised rows, whose weights then go into the lesson's layers."""
    others = [rows for rows in others if len(rows)]
    everything = torch.cat([taught[:2000], *others, unsaid])
    mean, spread = everything.mean(0), everything.std(0, correction=0) + 1e-3
    hidden, out = torch.nn.Linear(len(mean), lesson.bias.shape[1]), lesson.out
    optimiser = torch.optim.AdamW([*hidden.parameters(), *out.parameters()], 5e-3, weight_decay=0.05)

    def odds(rows: Tensor, noise: float = 0.0) -> Tensor:
        standard = (rows - mean) / spread
        return out(hidden(standard + noise * torch.randn_like(standard) if noise else standard).relu())[:, 0]

    def drawn(rows: Tensor) -> Tensor:
        return odds(rows[torch.randint(len(rows), (_BATCH,))], _NOISE)

    for step in range(_STEPS):
        optimiser.param_groups[0]["lr"] = 5e-3 * (1 - step / _STEPS)
        loss = functional.softplus(-drawn(taught)).mean() + sum(
            2 * functional.softplus(drawn(rows)).mean() for rows in others
        )
        if len(unsaid):
            # Most unmarked points are something else, but not all: this loss lets go of those that look taught.
            loss = loss + 2 * drawn(unsaid).sigmoid().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    with torch.no_grad():
        out.bias += (1 - odds(marked).quantile(1 - _LEAST_RECALL)).clamp_min(0)
        layers = [*lesson.from_levels, lesson.from_point]
        weights = (hidden.weight / spread).T.split([len(layer.weight) for layer in layers])
        for layer, weight in zip(layers, weights, strict=True):
            layer.weight.copy_(weight)
        lesson.bias.copy_(hidden.bias - hidden.weight @ (mean / spread))
