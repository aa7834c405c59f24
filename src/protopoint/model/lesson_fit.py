"""Fits a lesson: the marked points, seen many ways, against the rest of their sites and the model's memory."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from protopoint.backbones.probe import Odds, Probe
from protopoint.model.examples import OTHER, TAUGHT, UNSAID, Site
from protopoint.model.lesson import new_lesson
from protopoint.model.memory import Memory
from protopoint.model.segmenter import Segmenter
from protopoint.points import Points, turning
from protopoint.threads import each

_VIEWS = 48
_VIEW_POINTS = 4_000_000  # over all views
_STEPS = 300
_NOISE = 0.3
_LEAST_RECALL = 0.9  # of the marked points themselves


def fit_lesson(
    segmenter: Segmenter, sites: list[Site], memory: Memory | None, taught_class: int
) -> tuple[Probe, Tensor]:
    """Also returns the marked points' rows, as the memory keeps them."""
    views = max(len(sites), min(_VIEWS, _VIEW_POINTS * len(sites) // sum(len(site.points) for site in sites)))
    looks = list(each(lambda view: _look(segmenter, sites[view % len(sites)], view // len(sites)), range(views)))
    rows = {role: torch.cat([look[role] for look in looks]) for role in (TAUGHT, OTHER, UNSAID)}
    marked = torch.cat([look[TAUGHT] for look in looks[: len(sites)]])
    remembered = memory.rows[memory.labels != taught_class] if memory else marked[:0]
    lesson = new_lesson(segmenter.network.backbone.widths)
    _train(lesson, rows[TAUGHT], [rows[OTHER], remembered], rows[UNSAID], marked)
    return lesson, marked


def _vary(points: Points, voxel_size: float, rng: np.random.Generator) -> Points:
    angle = rng.integers(4) * np.pi / 2 if rng.random() < 0.7 else rng.uniform(0, 2 * np.pi)
    matrix = turning(angle) * [[rng.choice([-1, 1])], [1], [1]] * rng.uniform(0.88, 1.12, 3)
    points = points.moved(matrix, rng.uniform(0, 64 * voxel_size, 3))
    if points.colour is not None:
        gain = rng.uniform(0.7, 1.3) * rng.uniform(0.95, 1.05, 3)
        points = replace(points, colour=(points.colour * gain.astype(np.float32)).clip(0, 255).astype(np.uint8))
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


def _train(lesson: Probe, taught: Tensor, others: list[Tensor], unsaid: Tensor, marked: Tensor) -> None:
    others = [rows for rows in others if len(rows)]

    def loss(odds_of: Odds) -> Tensor:
        value = functional.softplus(-odds_of(taught)).mean()
        value = sum((2 * functional.softplus(odds_of(rows)).mean() for rows in others), value)
        # Most unmarked points are something else, but not all: this term lets go of those that look taught.
        return value + 2 * odds_of(unsaid).sigmoid().mean() if len(unsaid) else value

    odds = lesson.fit(torch.cat([taught[:2000], *others, unsaid]), loss, _STEPS, _NOISE)(marked)
    with torch.no_grad():
        lesson.out.bias += (1 - odds.quantile(1 - _LEAST_RECALL)).clamp_min(0)
