"""Fits a lesson: the marked points, seen many ways, against the rest of their sites and the model's memory."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from protopoint.backbones.probe import Odds, Probe
from protopoint.card import Card
from protopoint.instances.components import components
from protopoint.network import Network
from protopoint.ops import Pyramid
from protopoint.points import Points, turning
from protopoint.teach.examples import OTHER, TAUGHT, UNSAID, Site
from protopoint.threads import each
from protopoint.unknown.density import neighbourhood_mean

_VIEWS = 36
_VIEW_POINTS = 3_000_000  # over all views
_STEPS = 300
_NOISE = 0.6
_LEAST_RECALL = 0.9  # of the marked points themselves
_GROWING_WEIGHT = 1.0  # of the unmarked points, while looking for the rest of what was marked
_PLAIN_GREY = 150

Sample = dict[int, Tensor]  # some points' features, by role


@dataclass(frozen=True)
class Memory:
    """What the old classes look like: `Network.features` of some training points, at a byte a value. No position."""

    levels: Tensor  # (M, F) uint8
    low: Tensor  # (F,)
    step: Tensor  # (F,)
    labels: Tensor  # (M,) int16

    @staticmethod
    def of(rows: Tensor, labels: Tensor) -> "Memory":
        low = rows.amin(0)
        step = ((rows.amax(0) - low) / 255).clamp_min(1e-12)
        return Memory(((rows - low) / step).round().to(torch.uint8), low, step, labels.short())

    @property
    def rows(self) -> Tensor:
        return self.low + self.step * self.levels


def fit_lesson(
    card: Card, network: Network, sites: list[Site], memory: Memory | None, taught_class: int
) -> tuple[Probe, Tensor]:
    """Also returns the marked points' features, as the memory keeps them."""

    def look(view: int) -> Sample:
        site, rng = sites[view % len(sites)], np.random.default_rng(view)
        marks = np.flatnonzero(site.roles == TAUGHT)
        inputs = network.prepare(site.points if view < len(sites) else _vary(site.points, marks, card, rng))
        roles = site.roles[inputs.voxels.order]
        drawn = {role: rng.permutation(np.flatnonzero(roles == role))[:600] for role in (TAUGHT, OTHER, UNSAID)}
        features = network.features(inputs, np.concatenate(list(drawn.values())))
        return dict(zip(drawn, features.split([len(entries) for entries in drawn.values()]), strict=True))

    first, lesson = list(each(look, range(len(sites)))), network.new_lesson()
    marked = torch.cat([sample[TAUGHT] for sample in first])
    remembered = memory.rows[memory.labels != taught_class] if memory else marked[:0]

    # A few marks stand for the whole of what they lie on
    if any(len(sample[UNSAID]) for sample in first):
        odds = _train(lesson, first, remembered, _GROWING_WEIGHT, _STEPS // 3)
        sites = list(each(lambda site: _grown(site, network, odds), sites))

    views = min(_VIEWS, _VIEW_POINTS * len(sites) // sum(len(site.points) for site in sites))
    odds = _train(lesson, list(each(look, range(max(views, len(sites))))), remembered, 2.0, _STEPS)
    with torch.no_grad():
        lesson.out.bias.add_((1 - odds(marked).quantile(1 - _LEAST_RECALL)).clamp_min(0))
    return lesson, marked


def _grown(site: Site, network: Network, odds_of: Odds) -> Site:
    """The site with the unmarked points that look like the marked ones, and hang together with them, marked too."""
    inputs = network.prepare(site.points)
    voxels, roles = inputs.voxels, site.roles[inputs.voxels.order]
    odds = odds_of(network.features(inputs, voxels.starts[:-1])).clamp(-4, 4)
    alike = neighbourhood_mean(odds, Pyramid.of(voxels, inputs.tables).around(0), steps=2).numpy() > 0
    entries = np.flatnonzero((roles == TAUGHT) | ((roles == UNSAID) & alike[voxels.voxel_of]))
    groups = components(site.points.xyz[voxels.order[entries]], voxels.size)
    grown = site.roles.copy()
    grown[voxels.order[entries[np.isin(groups, groups[roles[entries] == TAUGHT])]]] = TAUGHT
    return replace(site, roles=grown)


def _train(lesson: Probe, looks: list[Sample], remembered: Tensor, unsaid_weight: float, steps: int) -> Odds:
    taught, other, unsaid = (torch.cat([look[role] for look in looks]) for role in (TAUGHT, OTHER, UNSAID))
    others = [rows for rows in (other, remembered) if len(rows)]

    def loss(odds_of: Odds) -> Tensor:
        terms = [functional.softplus(-odds_of(taught)), *(2 * functional.softplus(odds_of(rows)) for rows in others)]
        if len(unsaid):  # most are something else, but not all: this term lets go of those that look taught
            terms.append(unsaid_weight * odds_of(unsaid).sigmoid())
        return torch.stack(terms).sum(0).mean()

    return lesson.fit(torch.cat([taught[:2000], *others, unsaid]), loss, steps, _NOISE)


def _vary(points: Points, taught: np.ndarray, card: Card, rng: Generator) -> Points:
    """A site as it might have been: turned, rescaled, and with the taught thing looking different."""
    if rng.random() < 0.7:
        points = _another_of_its_kind(points, taught, card, rng)
    angle = rng.integers(4) * np.pi / 2 if rng.random() < 0.7 else rng.uniform(0, 2 * np.pi)
    matrix = turning(angle) * [[rng.choice([-1, 1])], [1], [1]] * rng.uniform(0.88, 1.12, 3)
    points = points.moved(matrix, rng.uniform(0, 64 * card.voxel_size, 3))
    if points.colour is not None:
        gain = rng.uniform(0.7, 1.3) * rng.uniform(0.95, 1.05, 3)
        points = replace(points, colour=_bytes(points.colour * gain.astype(np.float32)))
    return points.only(tuple(name for name in points.attributes if rng.random() > 0.25))


def _another_of_its_kind(points: Points, taught: np.ndarray, card: Card, rng: Generator) -> Points:
    """One example can't show how its class varies, so its shape is rippled and its colour tinted and blotched."""
    place = (points.xyz[taught] - points.xyz[taught[0]]) / card.voxel_size

    def waves() -> np.ndarray:
        return np.sin(np.einsum("ij,jk", place, rng.normal(size=(3, 3))) / rng.uniform(2, 10) + rng.uniform(0, 7, 3))

    xyz = points.xyz.copy()
    xyz[taught] += card.voxel_size * (rng.uniform(0, 0.5) * waves() + rng.normal(0, 0.4, 3))
    if "colour" not in card.attributes:
        return replace(points, xyz=xyz)
    colour = np.full(xyz.shape, _PLAIN_GREY, np.uint8) if points.colour is None else points.colour.copy()
    tint = rng.normal(-0.15, 0.4) + rng.normal(0, 0.15, 3) + rng.uniform(0, 1) * waves().mean(1, keepdims=True)
    colour[taught] = _bytes(colour[taught] * np.exp(tint))
    return replace(points, xyz=xyz, colour=colour)


def _bytes(colour: np.ndarray) -> np.ndarray:
    return colour.clip(0, 255).astype(np.uint8)
