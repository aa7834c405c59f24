"""Fits a lesson: the marked points, seen many ways, against the rest of their sites and the model's memory."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from protopoint.backbones.probe import Odds, Probe
from protopoint.instances.components import components
from protopoint.model.lesson import new_lesson
from protopoint.model.lesson_views import vary
from protopoint.segment.label import Segmenter
from protopoint.segment.reading import Reading
from protopoint.teach.examples import OTHER, TAUGHT, UNSAID, Site
from protopoint.teach.memory import Memory
from protopoint.threads import each
from protopoint.unknown.density import neighbourhood_mean

_VIEWS = 36
_VIEW_POINTS = 3_000_000  # over all views
_STEPS = 300
_NOISE = 0.6
_LEAST_RECALL = 0.9  # of the marked points themselves
_GROWING_WEIGHT = 1.0  # of the unmarked points, while looking for the rest of what was marked


def fit_lesson(
    segmenter: Segmenter, sites: list[Site], memory: Memory | None, taught_class: int
) -> tuple[Probe, Tensor]:
    """Also returns the marked points' rows, as the memory keeps them."""
    readings = list(each(lambda site: segmenter.read(site.points), sites))
    first = [_sample(reading, site, 0) for reading, site in zip(readings, sites, strict=True)]
    marked = torch.cat([look[TAUGHT] for look in first])
    remembered = memory.rows[memory.labels != taught_class] if memory else marked[:0]
    lesson = new_lesson(segmenter.network.backbone.widths)

    # A few marks stand for the whole of what they lie on
    if any(len(look[UNSAID]) for look in first):
        odds = _train(lesson, first, remembered, _GROWING_WEIGHT, _STEPS // 3)
        sites = [_grown(site, reading, odds) for site, reading in zip(sites, readings, strict=True)]

    def look(view: int) -> dict[int, Tensor]:
        site, rng = sites[view % len(sites)], np.random.default_rng(view)
        if view < len(sites):
            return _sample(readings[view], site, view)
        return _sample(
            segmenter.read(vary(site.points, np.flatnonzero(site.roles == TAUGHT), segmenter.card, rng)), site, view
        )

    views = min(_VIEWS, _VIEW_POINTS * len(sites) // sum(len(site.points) for site in sites))
    odds = _train(lesson, list(each(look, range(max(views, len(sites))))), remembered, 2.0, _STEPS)
    with torch.no_grad():
        lesson.out.bias.add_((1 - odds(marked).quantile(1 - _LEAST_RECALL)).clamp_min(0))
    return lesson, marked


def _rows(reading: Reading, entries: np.ndarray) -> Tensor:
    """What a lesson reads of these points: their ancestry and unit embedding."""
    unit = functional.normalize(reading.embeddings(entries)[:, : reading.levels[0].shape[1]], dim=1)
    return torch.cat([reading.ancestry(entries), unit], dim=1).cpu()


def _sample(reading: Reading, site: Site, seed: int) -> dict[int, Tensor]:
    roles, rng = site.roles[reading.scene.voxels.order], np.random.default_rng(seed)
    return {
        role: _rows(reading, rng.permutation(np.flatnonzero(roles == role))[:600]) for role in (TAUGHT, OTHER, UNSAID)
    }


def _grown(site: Site, reading: Reading, odds_of: Odds) -> Site:
    """The site with the unmarked points that look like the marked ones, and hang together with them, marked too."""
    voxels = reading.scene.voxels
    roles = site.roles[voxels.order]
    odds = torch.cat(
        [odds_of(_rows(reading, part)) for part in np.array_split(voxels.starts[:-1], len(voxels) // 20_000 + 1)]
    )
    alike = (
        neighbourhood_mean(odds.clamp(-4, 4).to(reading.device), reading.pyramid.around(0), steps=2).cpu().numpy() > 0
    )
    entries = np.flatnonzero((roles == TAUGHT) | ((roles == UNSAID) & alike[voxels.voxel_of]))
    groups = components(site.points.xyz[voxels.order[entries]], voxels.size)
    grown = site.roles.copy()
    grown[voxels.order[entries[np.isin(groups, groups[roles[entries] == TAUGHT])]]] = TAUGHT
    return replace(site, roles=grown)


def _train(lesson: Probe, looks: list[dict[int, Tensor]], remembered: Tensor, unsaid_weight: float, steps: int) -> Odds:
    taught, other, unsaid = (torch.cat([look[role] for look in looks]) for role in (TAUGHT, OTHER, UNSAID))
    others = [rows for rows in (other, remembered) if len(rows)]

    def loss(odds_of: Odds) -> Tensor:
        terms = [functional.softplus(-odds_of(taught)), *(2 * functional.softplus(odds_of(rows)) for rows in others)]
        if len(unsaid):  # most are something else, but not all: this term lets go of those that look taught
            terms.append(unsaid_weight * odds_of(unsaid).sigmoid())
        return torch.stack(terms).sum(0).mean()

    return lesson.fit(torch.cat([taught[:2000], *others, unsaid]), loss, steps, _NOISE)
